//! The summary of a tool call that the ledger stores for the audit.

use std::collections::{HashMap, HashSet};

use annals_domain::{
    Action, Content, Fact, SessionId,
    files::ShellCommand,
    paths,
    policy::{self, Policy, Verdict},
    test_runs::TestOutput,
    text,
};
use annals_eventstore::RecordedEvent;
use serde::{Deserialize, Serialize};

/// A longer command is read from its event when it is wanted.
const MAX_SUBJECT_BYTES: usize = 2048;

/// A command, or the path that a tool was given. It includes the default policy's verdict, so a
/// change to the classifier needs a new version of the ledger.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AuditedCall {
    #[serde(rename = "s")]
    pub subject: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_cut: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub risky: bool,
    #[serde(rename = "p", skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deletes: Vec<String>,
}

/// Classifies calls. Agents repeat the same few commands, so each is parsed once per batch.
#[derive(Default)]
pub(crate) struct CallAuditor {
    policy: Policy,
    /// By command and folder.
    seen: HashMap<(String, Option<String>), String>,
    /// The calls that are no commands, whose output need not be searched.
    other_calls: HashSet<(SessionId, String)>,
}

impl CallAuditor {
    /// The stored form of [`AuditedCall`], for a call that the audit lists. For an output that reports
    /// a run of tests, the name of its [`TestOutput`]. `whole` is all of the event's content.
    pub fn note(
        &mut self,
        RecordedEvent { event, erased, .. }: &RecordedEvent,
        whole: &Content,
    ) -> Option<String> {
        let content = &event.content;
        let call = || (event.session, event.fact.call().unwrap_or_default().to_owned());
        match event.fact {
            Fact::ToolCalled { action: Action::RunCommand, .. } => {
                _ = self.other_calls.remove(&call())
            }
            Fact::ToolCalled { .. } => _ = self.other_calls.insert(call()),
            _ => {}
        }
        match event.fact {
            _ if *erased => None,
            Fact::ToolFinished { .. } if self.other_calls.contains(&call()) => None,
            Fact::ToolFinished { .. } | Fact::OutputSpilled { .. } => {
                TestOutput::of(&whole.text).map(|found| found.name().into())
            }
            _ if content.subject.trim().is_empty() => None,
            Fact::ToolCalled { action: Action::RunCommand, .. } => Some(self.command(whole)),
            Fact::ToolCalled { action: Action::Read | Action::Edit, .. } => {
                Some(AuditedCall::about(&content.subject).encode())
            }
            _ => None,
        }
    }

    fn command(&mut self, call: &Content) -> String {
        let (command, folder) = (call.subject.as_str(), ShellCommand::folder(&call.input));
        let key = (command.to_owned(), folder.map(String::from));
        if let Some(known) = self.seen.get(&key) {
            return known.clone();
        }
        let mut judged = self.policy.classify(command);
        // The policy trusts no variable, misreads some here-strings and skips patches, yet all of
        // them can name a file.
        let may_name_more = command.contains('$') && command.contains('=')
            || command.contains("<<<")
            || command.contains("\n+++ ");
        for edit in if may_name_more { policy::edits(command) } else { Vec::new() } {
            let files =
                if edit.written.is_some() { &mut judged.alters } else { &mut judged.removes };
            if !files.contains(&edit.path) {
                files.push(edit.path);
            }
        }
        let placed = |path: &String| match folder {
            Some(folder) if !paths::is_absolute(path) => stored_text(&paths::resolve(folder, path)),
            _ => stored_text(path),
        };
        let audited = AuditedCall {
            risky: judged.verdict != Verdict::Allow,
            programs: judged.programs.iter().map(|it| stored_text(it)).collect(),
            reads: judged.reads.iter().map(placed).collect(),
            writes: judged.alters.iter().map(placed).collect(),
            deletes: judged.removes.iter().map(placed).collect(),
            ..AuditedCall::about(command)
        };
        self.seen.entry(key).or_insert(audited.encode()).clone()
    }
}

impl AuditedCall {
    fn about(subject: &str) -> Self {
        let stored = stored_text(subject);
        Self { is_cut: stored != subject, subject: stored, ..Self::default() }
    }

    fn encode(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn decode(stored: &str) -> Option<Self> {
        serde_json::from_str(stored).ok()
    }
}

fn stored_text(written: &str) -> String {
    text::without_nul(text::clip(written, MAX_SUBJECT_BYTES))
}
