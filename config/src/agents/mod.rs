//! Settings and keys of launched agents.

use crate::{Error, jsonc::Field};

/// The settings whose keys start with `agents.`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AgentSettings;

impl AgentSettings {
    /// Says whether `field` is one of them.
    pub(crate) fn take(&mut self, _field: Field) -> Result<bool, Error> {
        Ok(false)
    }
}
