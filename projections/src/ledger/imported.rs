//! Turns that one agent imported from another's history.

use annals_domain::{Fact, SessionId};

use super::{Entry, Standing};

/// Marks the messages of imported turns as inherited. No verdict can, since they share no key with
/// their originals. Holds the session whose current turn is imported.
#[derive(Clone, Default)]
pub(crate) struct ImportedTurns(Option<SessionId>);

impl ImportedTurns {
    pub fn mark(&mut self, entry: &mut Entry) {
        let is_copy = match entry.fact {
            Fact::TurnImported => {
                self.0 = Some(entry.session);
                false
            }
            Fact::PromptSubmitted | Fact::AssistantSpoke => self.0 == Some(entry.session),
            Fact::TurnEnded { .. } => self.0.take() == Some(entry.session),
            _ => false,
        };
        if is_copy {
            entry.standing = Standing::Inherited;
        }
    }
}
