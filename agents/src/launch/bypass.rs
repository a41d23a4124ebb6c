//! Detects commands, edits and reads that a CLI ran without asking, which its own settings can
//! allow.

use std::collections::HashMap;

use annals_domain::{Action, Content, Fact, Outcome, gate::Call};

/// The calls in progress, by id. A call that went through the gate maps to `None`.
#[derive(Default)]
pub(super) struct BypassDetector(HashMap<String, Option<Call>>);

impl BypassDetector {
    pub fn asked(&mut self, id: &str) {
        self.0.insert(id.into(), None);
    }

    /// If `fact` shows that a call ran without asking, returns that call.
    pub fn found(&mut self, fact: &Fact, content: &Content) -> Option<Call> {
        match fact {
            Fact::ToolCalled { call, name, action, .. }
                if matches!(action, Action::RunCommand | Action::Edit | Action::Read) =>
            {
                let (tool, action, subject) = (name.clone(), *action, content.subject.clone());
                let paths = Vec::from_iter((action != Action::RunCommand).then(|| subject.clone()));
                let unasked = Call { tool, action, subject, paths, folder: None, is_opaque: false };
                self.0.entry(call.clone()).or_insert(Some(unasked));
                None
            }
            // A call can also fail before it is run, and so before it is asked about.
            Fact::ToolFinished { call, outcome, exit_code } => {
                self.0.remove(call)?.filter(|_| *outcome == Outcome::Ok || exit_code.is_some())
            }
            _ => None,
        }
    }
}
