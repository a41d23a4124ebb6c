//! Puts a CLI's calls to the gate, and asks the user about those it leaves open, one at a time.

use std::{collections::VecDeque, path::PathBuf};

use annals_domain::{
    Content, Decider, Fact, RecordKey,
    gate::{Call, DENIAL},
    policy::Verdict,
};
use annals_sources::live::{Dialect, LiveReader};
use chrono::Utc;
use tokio::time::Instant;

use super::{acp::PermissionReply, bypass::BypassDetector, file_request::FileRequest};
use crate::{
    journal::QuestionDetails,
    process::HookReply,
    run_config::RunConfig,
    runtime::Host,
    supervisor::{Attendance, Recorder, apply_answer},
};

const ALLOWED_FILES_KEPT: usize = 64;

/// How a decision is sent back to the CLI.
pub(super) enum ReplyChannel {
    Hook(HookReply, Dialect),
    Acp(Box<PermissionReply>),
    /// A file request, with its resolved path.
    File(Box<FileRequest>, PathBuf),
}

struct PendingCall {
    id: String,
    call: Call,
    reply: ReplyChannel,
}

pub(super) struct Gatekeeper<'a> {
    host: &'a Host,
    config: &'a RunConfig,
    attendance: Attendance,
    waiting: VecDeque<PendingCall>,
    /// The open question about the first waiting call, and when it expires.
    question: Option<(RecordKey, Instant)>,
    /// Replies to send once their decisions are committed, each with its denial if it is one.
    replies: Vec<(ReplyChannel, Option<String>)>,
    /// The files of recently allowed calls, since one edit makes several requests for its file.
    allowed_files: VecDeque<(String, Vec<String>)>,
    /// `None` if the user was told at launch that this CLI asks about nothing.
    pub bypasses: Option<BypassDetector>,
}

impl<'a> Gatekeeper<'a> {
    pub fn new(host: &'a Host, config: &'a RunConfig, attendance: Attendance) -> Self {
        let (waiting, question, replies, allowed_files, bypasses) = Default::default();
        Self { host, config, attendance, waiting, question, replies, allowed_files, bypasses }
    }

    /// When the open question expires, if there is one.
    pub fn deadline(&self) -> Option<Instant> {
        self.question.map(|(_, deadline)| deadline)
    }

    pub fn submit(&mut self, (id, call): (String, Call), reply: ReplyChannel) {
        if let Some(bypasses) = &mut self.bypasses {
            bypasses.asked(&id);
        }
        self.waiting.push_back(PendingCall { id, call, reply });
    }

    /// Handles a file request as part of the call that needs the file.
    pub fn submit_file(&mut self, request: Box<FileRequest>, live: &mut LiveReader) {
        let (path, own) = (&request.asked.path, request.call());
        let file = PathBuf::from(self.config.gate(self.host).locate(path));
        let reported = live.using_file(path, request.writes());
        let needs_no_decision = match &reported {
            Some((id, _)) => self.allowed_files.iter().any(|(allowed, files)| {
                allowed == id && files.iter().any(|it| file.as_os_str() == it.as_str())
            }),
            // Agents keep looking for their instruction files, which is not worth recording.
            None if !request.writes() => {
                !file.exists()
                    || self.config.gate(self.host).decide(self.config.mode, &own).verdict
                        == Verdict::Allow
            }
            None => false,
        };
        let reply = ReplyChannel::File(request, file);
        if needs_no_decision {
            return self.replies.push((reply, None));
        }
        self.submit(
            reported.unwrap_or_else(|| (format!("file-{}", uuid::Uuid::new_v4()), own)),
            reply,
        );
    }

    /// A warning, if `fact` ends a call that bypassed the gate and that the gate would have
    /// stopped.
    pub fn bypass_warning(&mut self, fact: &Fact, content: &Content) -> Option<String> {
        let call = self.bypasses.as_mut()?.found(fact, content)?;
        let decision = self.config.gate(self.host).decide(self.config.mode, &call);
        (decision.verdict != Verdict::Allow).then(|| {
            format!(
                "{} made that call without asking, so the gate could not stop it: {}. Check what its own settings and this project's settings allow.",
                self.config.agent.title,
                decision.explain("; ")
            )
        })
    }

    /// Decides on calls until one needs a user.
    pub fn advance(&mut self, live: &mut LiveReader, recorder: &mut Recorder) {
        while let Some(PendingCall { id, call, reply }) =
            self.waiting.front().filter(|_| self.question.is_none())
        {
            let decision = self.config.gate(self.host).decide(self.config.mode, call);
            let (verdict, reason) = (decision.verdict, decision.explain("; "));
            match (verdict, self.attendance) {
                (Verdict::Ask, Attendance::Attended) => {
                    let timeout = self.config.settings.answer_within;
                    let (tool, rule) =
                        (call.tool.clone(), decision.rule.as_ref().map(|rule| rule.to_string()));
                    let details = QuestionDetails {
                        tool,
                        rule,
                        until: Some(Utc::now() + timeout),
                        takes_no_reason: matches!(reply, ReplyChannel::Acp(_)),
                        ..QuestionDetails::default()
                    };
                    let content = details.content(&call.subject, decision.explain("\n"));
                    let question =
                        recorder.add(Fact::PermissionAsked { call: id.clone() }, content);
                    self.question = Some((question, Instant::now() + timeout));
                }
                (Verdict::Ask, Attendance::Unattended) => {
                    let reason = format!("{reason}, and nobody is there to allow it");
                    self.settle(false, Decider::Rule, &reason, live, recorder);
                }
                _ => self.settle(verdict == Verdict::Allow, Decider::Rule, &reason, live, recorder),
            }
        }
    }

    /// Applies the user's answer, unless that question is no longer open.
    pub fn answered(
        &mut self,
        question: RecordKey,
        allowed: bool,
        answer: &Content,
        live: &mut LiveReader,
        recorder: &mut Recorder,
    ) {
        if self.question.is_none_or(|(open, _)| open != question) {
            return;
        }
        let reason = apply_answer(self.host, self.config, allowed, answer, recorder);
        self.settle(allowed, Decider::Person, &reason, live, recorder);
    }

    pub fn expire_question(&mut self, live: &mut LiveReader, recorder: &mut Recorder) {
        let reason =
            format!("nobody answered within {} s", self.config.settings.answer_within.as_secs());
        self.settle(false, Decider::Rule, &reason, live, recorder);
    }

    /// Denies every call that is still waiting.
    pub fn close(&mut self, live: &mut LiveReader, recorder: &mut Recorder) {
        while !self.waiting.is_empty() {
            self.settle(false, Decider::Rule, "the run was stopped", live, recorder);
        }
    }

    pub fn reply(&mut self) {
        for (reply, denial) in self.replies.drain(..) {
            match reply {
                // Codex accepts no approval from a hook. It needs none, since it has its own
                // sandbox.
                ReplyChannel::Hook(hook, Dialect::Codex) if denial.is_none() => hook.pass(),
                ReplyChannel::Hook(hook, _) => hook.decide(denial.as_deref()),
                ReplyChannel::Acp(request) => request.decide(denial.is_none()),
                ReplyChannel::File(request, file) => match denial {
                    Some(denial) => request.refuse(&denial),
                    None => request.serve(&file),
                },
            }
        }
    }

    fn settle(
        &mut self,
        allowed: bool,
        by: Decider,
        reason: &str,
        live: &mut LiveReader,
        recorder: &mut Recorder,
    ) {
        let Some(PendingCall { id, call, reply }) = self.waiting.pop_front() else { return };
        self.question = None;
        if allowed && !call.paths.is_empty() {
            let files = call.paths.iter().map(|path| self.config.gate(self.host).locate(path));
            self.allowed_files.push_front((id.clone(), files.collect()));
            self.allowed_files.truncate(ALLOWED_FILES_KEPT);
        }
        let content = Content { text: reason.into(), ..Content::subject(call.subject) };
        recorder.add(Fact::PermissionDecided { call: id.clone(), allowed, by }, content);
        let denial = (!allowed).then(|| format!("{DENIAL}: {reason}."));
        if let Some(denial) = &denial {
            live.refused(&id, denial);
            // ACP has no place for a reason, so the call's output will not show it.
            if matches!(reply, ReplyChannel::Acp(_)) && by == Decider::Rule {
                recorder.note(denial);
            }
        }
        self.replies.push((reply, denial));
    }
}
