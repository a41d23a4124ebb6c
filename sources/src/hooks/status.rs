//! The file in which each running Claude Code says what it is doing: `sessions/PID.json`.

use std::path::{Path, PathBuf};

use annals_domain::{SessionId, Timestamp, WaitingFor};

use crate::{
    Environment,
    json::{self, Fields},
    vendors::claude_code,
};

const FOLDER: &str = "sessions";

/// What one Claude Code process is doing. The file outlives a process that is killed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionStatus {
    /// The process.
    pub pid: u32,
    /// The session that it has open.
    pub session: SessionId,
    /// The folder in which it was started.
    pub folder: String,
    /// Whether it runs in a terminal, where it shows its own dialogs.
    pub is_in_terminal: bool,
    /// What it needs from the person before it can work on.
    pub waiting_for: Option<WaitingFor>,
    /// When that last changed.
    pub since: Timestamp,
}

impl SessionStatus {
    /// Reads a status file. `None` if it is half written, or from a version that reports no status.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let mut read = None;
        let outcome = json::for_each_record(bytes, |file| read = Self::of(file));
        outcome.ok().and(read)
    }

    fn of(file: &json::Json) -> Option<Self> {
        let waiting_for = match (file.non_empty("status")?, file.str("waitingFor")) {
            // The person opened this themselves, as with /config.
            ("waiting", "dialog open") => None,
            ("waiting", "input needed") => Some(WaitingFor::Question),
            ("waiting", what) if what.contains("plan") => Some(WaitingFor::Plan),
            ("waiting", _) => Some(WaitingFor::Permission),
            _ => None,
        };
        Some(Self {
            pid: file.get("pid").as_u64()?.try_into().ok()?,
            session: SessionId::derive(claude_code::AGENT, file.non_empty("sessionId")?, None),
            folder: file.str("cwd").into(),
            is_in_terminal: file.str("entrypoint") == "cli",
            waiting_for,
            since: Timestamp::from_timestamp_millis(file.get("statusUpdatedAt").as_i64()?)?,
        })
    }
}

/// The folders of status files, which need not exist.
pub fn status_folders(environment: &Environment) -> Vec<PathBuf> {
    claude_code::homes(environment).into_iter().map(|home| home.join(FOLDER)).collect()
}

/// That folder, given `HOME/projects/PROJECT/SESSION.jsonl`.
pub(super) fn folder_beside(transcript: &Path) -> Option<PathBuf> {
    Some(transcript.ancestors().nth(3)?.join(FOLDER))
}
