//! What hooks need to know of the record, left in files since they cannot wait for the database.

use std::{fs::File, io, path::Path};

use annals_config::Paths;
use annals_domain::{SessionId, Timestamp};
use chrono::Utc;
use serde::{Deserialize, Serialize};

use super::folder;

const STOPS_FILE: &str = "stops.json";
const AWAY_FILE: &str = "away";

/// A budget that is spent, and that stops sessions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpendingStop {
    /// Whose work it stops.
    pub of: Spending,
    /// When the budget starts afresh, if it does.
    pub until: Option<Timestamp>,
    /// What to tell the agent and the person.
    pub reason: String,
}

/// Whose spending a budget counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spending {
    /// That of every session.
    All,
    /// That of the sessions in this folder, or in a worktree of it.
    Project(String),
    /// That of one session and its sub-agents.
    Session(SessionId),
}

impl Spending {
    /// Whether it counts `session`, which works in these folders.
    pub fn covers(&self, session: Option<SessionId>, folders: &[&Path]) -> bool {
        match self {
            Self::All => true,
            Self::Project(project) => folders.iter().any(|it| it.starts_with(project)),
            Self::Session(counted) => Some(*counted) == session,
        }
    }
}

impl SpendingStop {
    /// Whether it now stops `session`, which works in these folders.
    pub fn covers(&self, session: Option<SessionId>, folders: &[&Path]) -> bool {
        self.until.is_none_or(|until| Utc::now() < until) && self.of.covers(session, folders)
    }
}

pub(super) fn stops(paths: &Paths) -> Vec<SpendingStop> {
    folder::read(&folder::named(paths, STOPS_FILE)).unwrap_or_default()
}

/// Replaces the stops that hooks obey.
pub fn set_stops(paths: &Paths, new: &[SpendingStop]) -> io::Result<()> {
    if stops(paths) == new {
        Ok(())
    } else {
        folder::write(&folder::named(paths, STOPS_FILE), &new)
    }
}

/// While this lives, hooks know that the person is away and that Annals is there to reach them.
pub struct Away {
    _lock: File,
}

impl Away {
    /// Tells the hooks.
    pub fn announce(paths: &Paths) -> io::Result<Self> {
        folder::create(&folder::named(paths, ""))?;
        let lock = File::create(folder::named(paths, AWAY_FILE))?;
        lock.lock().map(|()| Self { _lock: lock })
    }

    pub(super) fn is_announced(paths: &Paths) -> bool {
        folder::is_locked(&folder::named(paths, AWAY_FILE))
    }
}
