//! Threads that Codex made from another agent's session. They start with a copy of its prompts and
//! replies, written at the time of the import.

use std::path::Path;

use annals_domain::SessionId;

use super::thread::id_in_name;
use crate::{Context, Files, json, path::file_name, sink::Sink};

/// The start of the id of every copied turn.
pub(super) const TURN_PREFIX: &str = "external-import-turn-";
/// What Codex adds as the last reply of the copy.
pub(super) const END_MARKER: &str = "<EXTERNAL SESSION IMPORTED>";
const LIST_FILE: &str = "external_agent_session_imports.json";
const AGENT_KEY: &str = "imported agent";
const SESSION_KEY: &str = "imported session";

/// Only the list of imports in Codex's home names the original.
pub(super) fn context(rollout: &Path, files: &dyn Files) -> Context {
    let find = || {
        let name = file_name(rollout)?;
        let thread = id_in_name(name.trim_end_matches(".zst"));
        let is_root = |it: &&Path| it.ends_with("sessions") || it.ends_with("archived_sessions");
        let list = files.read(&rollout.ancestors().find(is_root)?.with_file_name(LIST_FILE))?;
        let list = list.contains(thread).then(|| json::embedded(&list))?;
        let mut imports = list["records"].as_array()?.iter();
        let path =
            imports.find(|it| it["imported_thread_id"] == thread)?["source_path"].as_str()?;
        let agent = if path.contains("agent-transcripts") { "cursor" } else { "claude-code" };
        let session = json::ident(path.rsplit(['/', '\\']).next()?.strip_suffix(".jsonl")?);
        Some([(AGENT_KEY.into(), agent.into()), (SESSION_KEY.into(), session)])
    };
    Context::from_iter(find().into_iter().flatten())
}

/// The session that this thread was imported from, if any.
pub(super) fn original(sink: &Sink) -> Option<SessionId> {
    let session = sink.context(SESSION_KEY);
    (!session.is_empty()).then(|| SessionId::derive(sink.context(AGENT_KEY), session, None))
}
