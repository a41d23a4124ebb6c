//! Puts a run's calls to the gate, and what the gate leaves open to a person, one at a time.

use std::{
    collections::VecDeque,
    fs,
    path::{Component, Path, PathBuf},
};

use annals_config::agents::Project;
use annals_domain::{
    Content, Decider, Fact, RecordKey,
    gate::{Call, DENIAL, Decision, Gate, Limits, Rule},
    policy::Verdict,
};
use annals_sources::live::{Dialect, Live};
use chrono::Utc;
use tokio::time::Instant;

use super::{acp::PermissionReply, bypass::Bypasses, recorder::Recorder};
use crate::{Attendance, Host, journal::Terms, plan::Plan, process::HookReply};

const MAX_LINKS: u32 = 40;

/// The way back to the agent.
pub(super) enum Reply {
    Hook(HookReply, Dialect),
    Acp(Box<PermissionReply>),
}

struct Waiting {
    id: String,
    call: Call,
    reply: Reply,
}

pub(super) struct Gatekeeper<'a> {
    host: &'a Host,
    plan: &'a Plan,
    attendance: Attendance,
    limits: Limits,
    waiting: VecDeque<Waiting>,
    /// The question about the first of them, and when it lapses.
    question: Option<(RecordKey, Instant)>,
    /// Each with its denial. They are sent once their decisions are committed.
    replies: Vec<(Reply, Option<String>)>,
    /// `None` where the person was told at launch that nothing is asked about.
    pub bypasses: Option<Bypasses>,
}

impl<'a> Gatekeeper<'a> {
    pub fn new(host: &'a Host, plan: &'a Plan, attendance: Attendance) -> Self {
        let located = |path: &PathBuf| locate(host, &plan.folder, &path.to_string_lossy());
        let own_home = host.paths.home().into();
        let limits = Limits {
            workspace: plan
                .choices
                .extra_folders
                .iter()
                .chain([&plan.workspace])
                .map(located)
                .collect(),
            workspace_only: plan.settings.workspace_only,
            forbidden: plan
                .settings
                .forbidden_paths
                .iter()
                .chain([&own_home])
                .map(located)
                .collect(),
        };
        let (waiting, replies) = Default::default();
        Self { host, plan, attendance, limits, waiting, question: None, replies, bypasses: None }
    }

    /// When the open question lapses, if there is one.
    pub fn deadline(&self) -> Option<Instant> {
        self.question.map(|(_, deadline)| deadline)
    }

    pub fn submit(&mut self, (id, call): (String, Call), reply: Reply) {
        self.bypasses.iter_mut().for_each(|bypasses| bypasses.asked(&id));
        self.waiting.push_back(Waiting { id, call, reply });
    }

    /// What to say if `fact` ends a call that the gate never saw, and would have stopped.
    pub fn missed(&mut self, fact: &Fact, content: &Content) -> Option<String> {
        let call = self.bypasses.as_mut()?.found(fact, content)?;
        let Decision { verdict, reasons, .. } = self.decide(&call);
        (verdict != Verdict::Allow).then(|| {
            format!(
                "{} made that call without asking, so the gate could not stop it: {}. Check what its own settings, and this project's, allow.",
                self.plan.agent.title,
                reasons.join("; ")
            )
        })
    }

    /// Decides on calls until one needs a person.
    pub fn advance(&mut self, live: &mut Live, recorder: &mut Recorder) {
        while let Some(Waiting { id, call, .. }) =
            self.waiting.front().filter(|_| self.question.is_none())
        {
            let Decision { verdict, reasons, rule } = self.decide(call);
            let reason = reasons.join("; ");
            match (verdict, self.attendance) {
                (Verdict::Ask, Attendance::Attended) => {
                    let patience = self.plan.settings.answer_within;
                    let (tool, rule) = (call.tool.clone(), rule.map(|rule| rule.to_string()));
                    let terms = Terms { tool, rule, until: Utc::now() + patience };
                    let input = serde_json::to_value(terms).unwrap_or_default();
                    let content = Content {
                        text: reasons.join("\n"),
                        input,
                        ..Content::subject(&call.subject)
                    };
                    let question =
                        recorder.add(Fact::PermissionAsked { call: id.clone() }, content);
                    self.question = Some((question, Instant::now() + patience));
                }
                (Verdict::Ask, Attendance::Unattended) => {
                    let reason = format!("{reason}, and nobody is there to allow it");
                    self.settle(false, Decider::Rule, &reason, live, recorder);
                }
                _ => self.settle(verdict == Verdict::Allow, Decider::Rule, &reason, live, recorder),
            }
        }
    }

    /// Takes a person's answer, unless it is to a question that has been settled.
    pub fn answered(
        &mut self,
        question: RecordKey,
        allowed: bool,
        rule: &str,
        live: &mut Live,
        recorder: &mut Recorder,
    ) {
        if self.question.is_none_or(|(open, _)| open != question) {
            return;
        }
        let mut reason = if allowed { String::new() } else { "the user said no".into() };
        if let Ok(rule) = rule.parse::<Rule>() {
            match self.project().allow(&rule) {
                Ok(()) => reason = format!("always allow {rule}"),
                Err(error) => recorder.note(format!("The rule was not stored: {error}")),
            }
        }
        self.settle(allowed, Decider::Person, &reason, live, recorder);
    }

    pub fn lapse(&mut self, live: &mut Live, recorder: &mut Recorder) {
        let reason =
            format!("nobody answered within {} s", self.plan.settings.answer_within.as_secs());
        self.settle(false, Decider::Rule, &reason, live, recorder);
    }

    /// Denies whatever waits.
    pub fn close(&mut self, live: &mut Live, recorder: &mut Recorder) {
        while !self.waiting.is_empty() {
            self.settle(false, Decider::Rule, "the run was stopped", live, recorder);
        }
    }

    pub fn reply(&mut self) {
        for (reply, denial) in self.replies.drain(..) {
            match reply {
                // Codex takes no approval from a hook, and needs none: it has its sandbox.
                Reply::Hook(hook, Dialect::Codex) if denial.is_none() => hook.pass(),
                Reply::Hook(hook, _) => hook.decide(denial.as_deref()),
                Reply::Acp(request) => request.decide(denial.is_none()),
            }
        }
    }

    fn settle(
        &mut self,
        allowed: bool,
        by: Decider,
        reason: &str,
        live: &mut Live,
        recorder: &mut Recorder,
    ) {
        let Some(Waiting { id, call, reply }) = self.waiting.pop_front() else { return };
        self.question = None;
        let content = Content { text: reason.into(), ..Content::subject(call.subject) };
        recorder.add(Fact::PermissionDecided { call: id.clone(), allowed, by }, content);
        let denial = (!allowed).then(|| format!("{DENIAL}: {reason}."));
        if let Some(denial) = &denial {
            live.refused(&id, denial);
            // ACP has no place for a reason, so the call's output will not show it.
            if matches!(reply, Reply::Acp(_)) && by == Decider::Rule {
                recorder.note(denial);
            }
        }
        self.replies.push((reply, denial));
    }

    /// The policy and the rules are read each time, so that an edit takes effect at once.
    fn decide(&self, call: &Call) -> Decision {
        let (host, plan) = (self.host, self.plan);
        let decided = annals_config::load_policy(&host.paths).and_then(|policy| {
            let gate = Gate {
                mode: plan.mode,
                limits: &self.limits,
                policy: &policy,
                rules: &self.project().load()?.in_force,
                folder: &plan.workspace.to_string_lossy(),
                locate: &|path| locate(host, &plan.folder, path),
            };
            Ok(gate.decide(call))
        });
        decided.unwrap_or_else(|error| Decision {
            verdict: Verdict::Deny,
            reasons: vec![error.to_string()],
            rule: None,
        })
    }

    fn project(&self) -> Project<'_> {
        Project { paths: &self.host.paths, root: &self.plan.project }
    }
}

/// Where `path` leads from `folder`, through every link, whether or not the file exists yet.
fn locate(host: &Host, folder: &Path, path: &str) -> String {
    fn walk(at: &mut PathBuf, path: &Path, links_left: &mut u32) {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => _ = at.pop(),
                _ => at.push(part),
            }
            if let Some(target) = fs::read_link(&at).ok().filter(|_| *links_left > 0) {
                *links_left -= 1;
                at.pop();
                walk(at, &target, links_left);
            }
        }
    }
    let mut at = folder.to_owned();
    walk(&mut at, &host.environment.expand(path).unwrap_or_default(), &mut { MAX_LINKS });
    at.to_string_lossy().into()
}
