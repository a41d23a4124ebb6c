//! One run of a hook.

use std::{fs, io, path::PathBuf, thread, time::Duration};

use annals_config::Paths;
use annals_domain::{Content, Decider, Fact, WaitingFor, gate::DENIAL, policy::Verdict};
use annals_sources::{
    Environment,
    hooks::{HookEvent, HookInput, HookedAgent, Reply, Request, ToolUse},
};
use chrono::TimeDelta;

use super::{
    agent_process::AgentProcess,
    folder,
    inbox::Message,
    open_question::{Asker, GivenAnswer, OpenQuestion},
    rules::{Place, Rules},
    signals::{self, Away},
};
use crate::{
    RUN_VARIABLE,
    journal::{QuestionDetails, QuestionPart},
    supervisor::refusal,
};

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// Claude Code reports a dialog at about the time that it starts the hook.
const DIALOG_IS_REPORTED_WITHIN: TimeDelta = TimeDelta::milliseconds(200);
const CALL_IDS_FOLDER: &str = "calls";
/// An id is needed only from just before a call until the agent asks about it.
const CALL_IDS_KEPT: Duration = Duration::from_secs(600);

/// Acts on what an agent told its hook, and returns the JSON to print.
pub fn handle(paths: &Paths, environment: &Environment, input: &HookInput) -> serde_json::Value {
    // A launched agent runs the person's hooks too, but its calls have been put to the gate.
    if environment.variables.contains_key(RUN_VARIABLE) {
        return Reply::Pass.to_json(input, None);
    }
    let (rules, place) = (Rules::load(paths, environment), Place::of(&input.folder));
    let hook = Hook { paths, input, is_recorded: rules.records(&place), rules, place };
    // The agent shows its own dialog if the question cannot be recorded.
    let reply = hook.run().unwrap_or(Reply::Pass);
    let warning = hook.rules.warning().filter(|_| matches!(input.event, HookEvent::Prompt));
    reply.to_json(input, warning.as_deref())
}

struct Hook<'a> {
    paths: &'a Paths,
    input: &'a HookInput,
    rules: Rules<'a>,
    place: Place,
    is_recorded: bool,
}

impl Hook<'_> {
    fn run(&self) -> io::Result<Reply> {
        // A sub-agent in the background can go on asking after its session's turn, and a prompt can
        // be queued behind a dialog.
        let is_over = |asker: &Asker| asker.caller == self.input.caller && !asker.shows_dialog();
        match &self.input.event {
            HookEvent::BeforeCall(tool) => return Ok(self.judge(tool)),
            HookEvent::Asking(tool, request) if self.is_recorded => return self.ask(tool, request),
            HookEvent::AfterCall(tool) => {
                let _ = fs::remove_file(self.call_id_file(tool));
                self.settle(Decider::Person, |it| {
                    Some(&it.call) == tool.id.as_ref() || it.call.is_empty() && is_over(it)
                });
            }
            HookEvent::Prompt => {
                self.settle(Decider::Person, is_over);
                return Ok(self.spending_stop().map_or(Reply::Pass, Reply::Stop));
            }
            HookEvent::TurnOver => {
                self.settle(Decider::Person, is_over);
                self.prune_call_ids();
            }
            HookEvent::SessionOver => self.settle(Decider::Rule, |_| true),
            HookEvent::Asking(..) | HookEvent::Other => {}
        }
        Ok(Reply::Pass)
    }

    fn judge(&self, tool: &ToolUse) -> Reply {
        if let Some(reason) = self.spending_stop() {
            return Reply::Stop(reason);
        }
        let decision = self.rules.decide(&self.place, &tool.call);
        let reason = decision.explain("; ");
        let reason = match decision.verdict {
            Verdict::Deny => reason,
            Verdict::Ask if !self.input.agent.can_be_made_to_ask() => {
                format!("{reason}, and this agent cannot be made to ask. Leave it to the user")
            }
            verdict => {
                // Without the id, a question is settled by the end of any call.
                let _ = tool.id.as_ref().map(|id| folder::write(&self.call_id_file(tool), id));
                let is_asked = verdict == Verdict::Ask;
                return if is_asked {
                    Reply::Ask(format!("Annals: {reason}"))
                } else {
                    Reply::Pass
                };
            }
        };
        if self.is_recorded {
            let call = tool.id.clone().unwrap_or_default();
            // A denial holds even if it cannot be recorded.
            let _ = self.decision(tool, call, false, Decider::Rule, &reason).post(self.paths);
        }
        Reply::Deny(format!("{DENIAL}: {reason}."))
    }

    fn spending_stop(&self) -> Option<String> {
        let mut stops = signals::stops(self.paths).into_iter();
        let stop = stops.find(|it| it.covers(Some(self.input.session), &self.place.folders()))?;
        Some(format!("{DENIAL}: {}", stop.reason))
    }

    fn ask(&self, tool: &ToolUse, request: &Request) -> io::Result<Reply> {
        let HookInput { session, caller, status_folder, .. } = self.input;
        let (process, call) =
            (AgentProcess::of_this_hook(), folder::read(&self.call_id_file(tool)));
        let status_file = status_folder.as_ref().map(|it| it.join(format!("{}.json", process.pid)));
        let call: String = call.unwrap_or_default();
        self.settle(Decider::Person, |earlier| earlier.call == call);
        let asker = Asker { session: *session, caller: *caller, call, process, status_file };
        let details = QuestionDetails {
            tool: tool.call.tool.clone(),
            options: request.options.clone(),
            parts: Vec::from_iter(
                request.parts.iter().cloned().map(|(text, options)| QuestionPart { text, options }),
            ),
            shows_diff: request.is_diff,
            can_be_answered_when_away: self.input.agent != HookedAgent::Gemini,
            ..QuestionDetails::default()
        };
        let content =
            Content { text: request.text.clone(), ..Content::subject(&tool.call.subject) };
        let (question, _lock) =
            OpenQuestion::ask(self.paths, asker, request.wants, details, content)?;
        let Some(GivenAnswer { allowed, words }) = self.wait_for_answer(&question)? else {
            return Ok(Reply::Pass);
        };
        let reason = if allowed { words.clone() } else { refusal(&words) };
        let mut decision =
            self.decision(tool, question.asker.call.clone(), allowed, Decider::Person, &reason);
        decision.key = question.decision_key();
        decision.post(self.paths)?;
        Ok(match (allowed, request.wants) {
            (false, _) => Reply::Deny(format!("{DENIAL}: {reason}.")),
            (true, WaitingFor::Question) => Reply::Answer(words),
            (true, _) => Reply::Allow,
        })
    }

    /// The answer that was given in Annals, if that came first.
    fn wait_for_answer(&self, question: &OpenQuestion) -> io::Result<Option<GivenAnswer>> {
        let mut has_shown_dialog = false;
        while question.is_open(self.paths) {
            let shows_dialog = question.asker.shows_dialog();
            if has_shown_dialog && !shows_dialog {
                question.settle(self.paths, Decider::Person)?;
            } else if !self.can_wait(question, shows_dialog) {
                break;
            } else if let Some(answer) = question.offered(self.paths) {
                return Ok(question.settle(self.paths, Decider::Person)?.then_some(answer));
            } else {
                thread::sleep(LOOK_EVERY);
            }
            has_shown_dialog |= shows_dialog;
        }
        Ok(None)
    }

    /// Whether waiting keeps nothing from a person at the agent's terminal.
    fn can_wait(&self, question: &OpenQuestion, shows_dialog: bool) -> bool {
        let is_away = || Away::is_announced(self.paths);
        let is_free = match self.input.agent {
            // It shows its dialog while the hook runs, except for a sub-agent in the background.
            HookedAgent::ClaudeCode => {
                question.asker.status().is_some_and(|status| status.is_in_terminal)
                    && (shows_dialog || question.age() < DIALOG_IS_REPORTED_WITHIN || is_away())
            }
            // It shows its dialog once the hook has ended.
            HookedAgent::Codex => is_away(),
            HookedAgent::Gemini => false,
        };
        is_free && question.asker.process.has_lived_since(question.asked_at)
    }

    fn decision(
        &self,
        tool: &ToolUse,
        call: String,
        allowed: bool,
        by: Decider,
        reason: &str,
    ) -> Message {
        let content = Content { text: reason.into(), ..Content::subject(&tool.call.subject) };
        Message::new(self.input.caller, Fact::PermissionDecided { call, allowed, by }, content)
    }

    /// Settles those of the session's questions that `is_over` picks. What fails here is left to
    /// the collector.
    fn settle(&self, by: Decider, is_over: impl Fn(&Asker) -> bool) {
        for question in OpenQuestion::all(self.paths) {
            if question.asker.session == self.input.session && is_over(&question.asker) {
                let _ = question.settle(self.paths, by);
            }
        }
    }

    fn call_id_file(&self, tool: &ToolUse) -> PathBuf {
        folder::named(self.paths, CALL_IDS_FOLDER).join(format!("{}.json", tool.digest))
    }

    /// A call that is refused leaves its id behind.
    fn prune_call_ids(&self) {
        for file in folder::list(&folder::named(self.paths, CALL_IDS_FOLDER)) {
            let age = fs::metadata(&file).and_then(|it| it.modified()).map(|it| it.elapsed());
            if matches!(age, Ok(Ok(age)) if age > CALL_IDS_KEPT) {
                let _ = fs::remove_file(file);
            }
        }
    }
}
