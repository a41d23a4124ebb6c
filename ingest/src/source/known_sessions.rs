//! The sessions that a file without ids is compared with.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
};

use annals_domain::SessionId;

use super::session_prefix::SessionPrefix;

/// Each agent's sessions, keyed by the vendor's id. Includes those that are about to be stored.
#[derive(Default)]
pub(crate) struct KnownSessions(
    pub(super) Mutex<HashMap<&'static str, BTreeMap<String, KnownSession>>>,
);

pub(super) struct KnownSession {
    pub session: SessionId,
    /// Read when it is first needed.
    pub prefix: Option<SessionPrefix>,
}
