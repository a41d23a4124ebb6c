//! Claude Code: a transcript per session under `projects/`, with sub-agents and spilled output in
//! a folder beside it. Claude Desktop keeps such a `projects/` for each of its tasks.

mod assistant;
mod background;
mod desktop;
mod files;
mod responses;
pub(crate) mod row;
mod session;
mod side_files;
pub(crate) mod status;
#[cfg(test)]
mod tests;
pub(crate) mod tools;
mod transcript;
pub(crate) mod usage;
mod user;

use std::path::{Path, PathBuf};

use annals_domain::SessionId;

use crate::{
    Environment, Files, Format, Layout, Location, Vendor,
    json::{Fields, Json},
    parser::open,
    path::{file_name, jsonl_name},
    retention::{self, Retention},
};

pub(crate) const AGENT: &str = "claude-code";

pub(crate) static VENDOR: Vendor = Vendor {
    name: AGENT,
    aliases: &["claude"],
    title: "Claude Code",
    colour: Some("#d97757"),
    formats: &[
        &SPILLED_OUTPUT,
        &SUB_AGENT_META,
        &MODEL_CALLS,
        &TRANSCRIPT,
        &desktop::SESSION_DETAILS,
    ],
    locations,
    enters: desktop::enters,
    retention: |location, files| {
        location.path.ends_with("projects").then(|| cleanup_period(location, files))
    },
    resume_command: "claude --resume {id}",
    can_resume: |version| !version.starts_with(desktop::VERSION_PREFIX),
    ..Vendor::DEFAULT
};

static TRANSCRIPT: Format = Format {
    name: "claude-code/transcript",
    version: 2,
    name_of: transcript_name,
    recognises: Some(is_transcript_row),
    context: desktop::context,
    open: open::<transcript::Transcript>,
    ..Format::DEFAULT
};

static MODEL_CALLS: Format = Format {
    name: "claude-code/model-calls",
    name_of: |path| in_session(path, "subagents").filter(|name| name.ends_with(".jsonl.record")),
    open: open::<side_files::ModelCalls>,
    ..Format::DEFAULT
};

static SUB_AGENT_META: Format = Format {
    name: "claude-code/sub-agent-meta",
    layout: Layout::Document,
    name_of: |path| in_session(path, "subagents").filter(|name| name.ends_with(".meta.json")),
    belongs_to: |name| Some(session_id(name.split_once('/')?.0, None)),
    open: open::<side_files::SubAgentMeta>,
    ..Format::DEFAULT
};

static SPILLED_OUTPUT: Format = Format {
    name: "claude-code/spilled-output",
    layout: Layout::Text,
    name_of: |path| {
        in_session(path, "tool-results")
            .filter(|name| name.ends_with(".txt") || name.ends_with(".json"))
    },
    open: open::<side_files::SpilledOutput>,
    ..Format::DEFAULT
};

/// The folders in which Claude Code keeps its settings and history.
pub(crate) fn homes(environment: &Environment) -> Vec<PathBuf> {
    match environment.path("CLAUDE_CONFIG_DIR") {
        // Claude Code takes one folder; people who use several give usage tools a list.
        Some(list) => match list.to_str() {
            Some(list) => {
                list.split(',').filter_map(|one| environment.expand(one.trim())).collect()
            }
            None => vec![list],
        },
        None => {
            let config = environment.path("XDG_CONFIG_HOME").or(environment.in_home(".config"));
            let roots =
                [environment.in_home(".claude"), config.map(|config| config.join("claude"))];
            roots.into_iter().flatten().collect()
        }
    }
}

fn locations(environment: &Environment) -> Vec<PathBuf> {
    let projects = homes(environment).into_iter().map(|root| root.join("projects"));
    projects.chain(desktop::locations(environment)).collect()
}

fn transcript_name(path: &Path) -> Option<String> {
    let name = jsonl_name(path)?;
    // Desktop has other logs, such as `audit.jsonl`, which repeats the conversation.
    let mut folders = path.ancestors().take_while(|it| !it.ends_with(".claude/projects"));
    let desktop = [desktop::TASKS, desktop::CODE_SESSIONS];
    if desktop.iter().any(|name| mentions(path, name))
        && folders.any(|folder| desktop.iter().any(|name| folder.ends_with(name)))
    {
        return None;
    }
    Some(in_session(path, "subagents").unwrap_or(name)).filter(|name| !is_journal(name))
}

/// A workflow's journal only says which sub-agents ran, and each has a transcript of its own.
fn is_journal(source_name: &str) -> bool {
    source_name.ends_with("/journal.jsonl")
}

/// Claude Code deletes sessions after `cleanupPeriodDays`, and so do the programs modelled on it.
pub(crate) fn cleanup_period(location: &Location, files: &dyn Files) -> Retention {
    let days = retention::setting(location, files, &["cleanupPeriodDays"]);
    let days = days.and_then(|days| retention::number(&days));
    Retention {
        max_days: days.or(Some(30.0)),
        is_default: days.is_none(),
        remedy: Some(r#""cleanupPeriodDays": 36500"#),
        ..Retention::unlimited(location)
    }
}

/// `SESSION/FILE` for a file at any depth under `SESSION/folder`.
fn in_session(path: &Path, folder: &str) -> Option<String> {
    let mut ancestors = mentions(path, folder).then(|| path.ancestors().skip(1))?;
    let session = ancestors.find(|ancestor| ancestor.ends_with(folder))?.parent()?;
    Some(format!("{}/{}", file_name(session)?, file_name(path)?))
}

/// Far quicker than going through a path's folders, which every scan would do for every file.
fn mentions(path: &Path, name: &str) -> bool {
    path.to_string_lossy().contains(name)
}

fn is_transcript_row(row: &Json) -> bool {
    let has_session = row.non_empty("sessionId").is_some();
    match row.str("type") {
        "user" | "assistant" => has_session && row.get("message").is_object(),
        "summary" => row.non_empty("leafUuid").is_some(),
        "file-history-snapshot" => true,
        "attachment" | "ai-title" | "custom-title" | "pr-link" | "progress" => has_session,
        other => has_session && transcript::BOOKKEEPING.contains(&other),
    }
}

fn session_id(vendor_id: &str, sub_agent: Option<&str>) -> SessionId {
    SessionId::derive(AGENT, vendor_id, sub_agent)
}
