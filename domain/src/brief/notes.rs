//! What is worth keeping of a session's steps.

use std::collections::HashMap;

use super::{fit::shortened, split};
use crate::{
    Action, ChangeKind, Content, Decider, Fact, Outcome, WaitingFor, test_runs::TestResult, text,
    todos::Todos,
};

/// No brief has room for more of one message.
const MAX_MESSAGE_BYTES: usize = 32 << 10;
const MAX_CONCLUSION_BYTES: usize = 400;
const MAX_COMMAND_CHARS: usize = 200;
const MAX_FAILURES: usize = 6;
/// These fail whenever they find nothing.
const LOOK_UPS: [&str; 10] =
    ["grep", "rg", "ls", "find", "cat", "head", "tail", "which", "test", "diff"];
const MAX_OUTPUT_BYTES: usize = 300;
const MAX_TEST_OUTPUT_BYTES: usize = 1500;

/// A fold over a session's steps, whose secrets must be masked already.
#[derive(Default)]
pub struct Notes {
    pub(super) prompts: Vec<String>,
    /// The agent's last summary of its context, or the brief that it was started with.
    pub(super) summary: Option<String>,
    pub(super) decisions: Vec<String>,
    /// For each prompt, the end of the reply that it answers.
    pub(super) replies_before: Vec<Option<String>>,
    pub(super) outcomes: Vec<String>,
    pub(super) last_reply: Option<String>,
    pub(super) todos: Todos,
    calls: HashMap<String, OpenCall>,
    /// Each file with what became of it, and when it last changed.
    files: HashMap<String, (ChangeKind, usize)>,
    /// Each command whose last run failed, with when that was and what it said.
    failures: HashMap<String, (usize, String)>,
    tests: Option<(usize, String)>,
    /// Counts what has been taken in.
    clock: usize,
}

enum OpenCall {
    Command(String),
    Question(String),
    Plan(String),
    Other(String),
}

impl Notes {
    /// Takes in the next step. `tests` is how they ended, if it is the result of running some.
    pub fn apply(&mut self, fact: &Fact, content: &Content, tests: Option<TestResult>) {
        let message = |text: &str| shortened(text.trim(), MAX_MESSAGE_BYTES);
        self.clock += 1;
        match fact {
            // What a sub-agent is first sent is its task.
            Fact::MessageReceived if !self.prompts.is_empty() => {}
            Fact::PromptSubmitted | Fact::MessageReceived => {
                let (own, earlier) = split(&content.text);
                self.summarise(earlier);
                self.prompted(message(own));
            }
            Fact::PullRequestLinked => {
                self.outcomes.push(format!("Pull request {}", content.subject))
            }
            Fact::AssistantSpoke if !content.text.trim().is_empty() => {
                self.last_reply = Some(message(&content.text));
            }
            Fact::ContextCompacted => self.summarise(&content.text),
            Fact::NoticeGiven { notice: crate::NoticeKind::Supervisor } => {
                self.summarise(split(&content.text).1)
            }
            Fact::ToolCalled { call, name, action, .. } => {
                self.todos.apply(name, &content.input);
                self.calls.insert(call.clone(), OpenCall::of(name, *action, content));
            }
            Fact::PermissionDecided { call, allowed: false, by: Decider::Person } => {
                let refused = self.calls.get(call).map(OpenCall::name).unwrap_or_default();
                self.decisions
                    .push(format!("The user refused {refused}. {}", message(&content.text)));
            }
            Fact::ToolFinished { call, outcome, .. } => {
                self.finished(call, *outcome, &content.text, tests)
            }
            Fact::FileChanged { change, .. } => self.changed(&content.subject, *change),
            _ => {}
        }
    }

    /// Takes in a change to a file that no step of the session shows, such as a sub-agent's.
    pub fn changed(&mut self, path: &str, change: ChangeKind) {
        let was_created =
            self.files.get(path).is_some_and(|(kind, _)| *kind == ChangeKind::Created);
        let kind = if was_created && change == ChangeKind::Modified {
            ChangeKind::Created
        } else {
            change
        };
        if !path.is_empty() {
            self.files.insert(path.into(), (kind, self.clock));
        }
    }

    /// Takes in a commit that the session made.
    pub fn committed(&mut self, hash: &str, subject: &str) {
        self.outcomes.push(format!("Commit {} {subject}", text::clip(hash, 10)));
    }

    fn prompted(&mut self, prompt: String) {
        // A prompt that is sent again, after an error or an edit, says nothing new.
        if prompt.is_empty() || prompt.len() > MAX_COMMAND_CHARS && self.prompts.contains(&prompt) {
            return;
        }
        // A command's name alone does not say what is wanted, but the reply to it may.
        let room = if self.prompts.len() == 1 && self.prompts[0].starts_with('/') {
            MAX_TEST_OUTPUT_BYTES
        } else {
            MAX_CONCLUSION_BYTES
        };
        self.replies_before.push(self.last_reply.take().map(|reply| shortened(&reply, room)));
        self.prompts.push(prompt);
    }

    fn summarise(&mut self, summary: &str) {
        if !summary.trim().is_empty() {
            self.summary = Some(shortened(summary, MAX_MESSAGE_BYTES));
        }
    }

    fn finished(&mut self, call: &str, outcome: Outcome, output: &str, tests: Option<TestResult>) {
        let output = text::without_colour(output.trim());
        let end = |max_bytes: usize| {
            &output[output.ceil_char_boundary(output.len().saturating_sub(max_bytes))..]
        };
        match (self.calls.remove(call), outcome, tests) {
            (Some(OpenCall::Command(command)), _, Some(result)) => {
                let said = match result {
                    TestResult::Passed => "passed".into(),
                    TestResult::Failed => {
                        format!("failed, ending with:\n{}", end(MAX_TEST_OUTPUT_BYTES))
                    }
                };
                self.tests = Some((self.clock, format!("`{command}` {said}")));
                self.failures.remove(&command);
            }
            (Some(OpenCall::Command(command)), Outcome::Failed, _)
                if is_worth_knowing(&command, &output) =>
            {
                self.failures.insert(command, (self.clock, end(MAX_OUTPUT_BYTES).into()));
            }
            (Some(OpenCall::Command(command)), Outcome::Ok, _) => {
                _ = self.failures.remove(&command)
            }
            (Some(OpenCall::Question(question)), Outcome::Ok, _) => {
                // Claude Code quotes each question with its answer, amid advice for the model.
                let quoted =
                    output.find('"').zip(output.rfind('"')).filter(|_| output.contains("\"=\""));
                let decision = match quoted {
                    Some((start, end)) => output[start..=end].into(),
                    None => format!("Asked: {question}\nAnswer: {output}"),
                };
                self.decisions.push(shortened(&decision, MAX_TEST_OUTPUT_BYTES));
            }
            (Some(OpenCall::Plan(plan)), Outcome::Ok, _) => {
                let plan = if plan.is_empty() { &*output } else { &plan };
                self.decisions
                    .push(format!("The approved plan:\n{}", shortened(plan, MAX_MESSAGE_BYTES)));
            }
            _ => {}
        }
    }

    /// The one that changed last comes last.
    pub(super) fn changed_files(&self) -> Vec<String> {
        let mut files = Vec::from_iter(&self.files);
        files.sort_by_key(|(path, (_, when))| (*when, *path));
        let line = |(path, (kind, _)): (&String, &(ChangeKind, usize))| match kind {
            ChangeKind::Created => format!("{path} (new)"),
            ChangeKind::Modified => path.clone(),
            ChangeKind::Deleted => format!("{path} (deleted)"),
        };
        files.into_iter().map(line).collect()
    }

    pub(super) fn failed_commands(&self) -> Vec<String> {
        let mut failures = Vec::from_iter(&self.failures);
        failures.sort_by_key(|(_, (when, _))| *when);
        failures.drain(..failures.len().saturating_sub(MAX_FAILURES));
        failures
            .into_iter()
            .map(|(command, (_, output))| format!("`{command}`\n{output}"))
            .collect()
    }

    pub(super) fn last_test_run(&self) -> Option<String> {
        let (ran, said) = self.tests.as_ref()?;
        let is_stale = self.files.values().any(|(_, changed)| changed > ran);
        Some(format!("{}{said}", if is_stale { "Files were changed after this run. " } else { "" }))
    }
}

/// Whether a command really ran and failed, and did more than look for something.
fn is_worth_knowing(command: &str, output: &str) -> bool {
    let last = command.rsplit("&&").next().unwrap_or(command);
    !output.starts_with("<tool_use_error>")
        && !LOOK_UPS.contains(&last.split_whitespace().next().unwrap_or_default())
}

impl OpenCall {
    fn of(tool: &str, action: Action, Content { subject, input, .. }: &Content) -> Self {
        let line = text::one_line(subject, MAX_COMMAND_CHARS);
        match WaitingFor::of_tool(tool) {
            _ if action == Action::RunCommand => Self::Command(line),
            Some(WaitingFor::Question) => {
                let several = input["questions"].as_array().into_iter().flatten();
                let asked = several.chain([input]).filter_map(|it| it["question"].as_str());
                Self::Question(Vec::from_iter(asked).join(" "))
            }
            Some(_) => Self::Plan(input["plan"].as_str().unwrap_or_default().into()),
            None => Self::Other(format!("{tool} {line}").trim_end().into()),
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Command(what) | Self::Other(what) => format!("`{what}`"),
            Self::Question(_) => "to answer".into(),
            Self::Plan(_) => "a plan".into(),
        }
    }
}
