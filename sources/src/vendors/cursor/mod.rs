//! Cursor: the editor's conversations in `state.vscdb`, the CLI's in `store.db`, and the
//! transcripts of both. A transcript lacks results and times, so it yields to the databases.

mod cli;
mod composer;
mod database;
mod project;
#[cfg(test)]
mod tests;
mod text;
mod tools;
mod transcript;
mod workspace;

use std::{
    ffi::OsStr,
    path::{Component, Path, PathBuf},
};

use annals_domain::SessionId;

use crate::{
    Context, Environment, Extractor, Files, Format, Identity, Layout, Vendor, context,
    identity::is_vendor_id,
    json::{self, Fields},
    parser::open,
    path::{file_name, workspace_context},
};

const AGENT: &str = "cursor";
const TRANSCRIPTS: &str = "agent-transcripts";
const CHATS: &str = "chats";

pub(crate) static VENDOR: Vendor = Vendor {
    name: AGENT,
    aliases: &["cursor-agent"],
    title: "Cursor",
    formats: &[&DATABASE, &WORKSPACE, &CLI, &TRANSCRIPT, &TEXT],
    locations,
    // The CLI's sessions are in folders named by their ids.
    enters: |below| {
        let is_session = |folder: &OsStr| folder.to_str().is_some_and(is_vendor_id);
        below.iter().nth(1).is_none_or(|folder| folder == TRANSCRIPTS || is_session(folder))
    },
    ..Vendor::DEFAULT
};

static DATABASE: Format = Format {
    name: "cursor/database",
    version: 2,
    layout: Layout::Rows,
    folder_is_elsewhere: true,
    extractor: Some(Extractor::Sqlite(&database::CONVERSATIONS)),
    name_of: |path| state_file(path, 1, "globalStorage"),
    open: open::<composer::Composer>,
    ..Format::DEFAULT
};

/// Older conversations name no folder; each workspace lists its own. In 2024 it held them whole.
static WORKSPACE: Format = Format {
    name: "cursor/workspace",
    version: 2,
    layout: Layout::Rows,
    extractor: Some(Extractor::Sqlite(&workspace::QUERIES)),
    name_of: |path| state_file(path, 2, "workspaceStorage"),
    context: |path, files| workspace_context(path, 1, files),
    open: open::<workspace::Entry>,
    ..Format::DEFAULT
};

static CLI: Format = Format {
    name: "cursor/cli",
    layout: Layout::Rows,
    yields_to: &["cursor/database"],
    extractor: Some(Extractor::Sqlite(&cli::QUERIES)),
    name_of: |path| {
        let is_in_place = path.ancestors().nth(3)?.ends_with(CHATS);
        file_name(path).filter(|name| is_in_place && name == "store.db")
    },
    context: |path, files| {
        let details =
            json::embedded(&files.read(&path.with_file_name("meta.json")).unwrap_or_default());
        Context::from([("folder".into(), details["cwd"].as_str().unwrap_or_default().into())])
    },
    open: open::<cli::Chat>,
    ..Format::DEFAULT
};

static TRANSCRIPT: Format = Format {
    name: "cursor/transcript",
    version: 2,
    is_rewritten: true,
    identity: Identity::FileName,
    yields_to: &["cursor/database", "cursor/cli"],
    name_of: |path| transcript_id(path, ".jsonl"),
    recognises: Some(|line| {
        let content = line.get("message").get("content");
        matches!(line.str("role"), "user" | "assistant")
            && line.get("type").is_null()
            && (content.is_array() || content.is_string())
    }),
    context: transcript_context,
    open: open::<transcript::Transcript>,
    ..Format::DEFAULT
};

static TEXT: Format = Format {
    name: "cursor/text",
    version: 2,
    layout: Layout::TextLines,
    is_rewritten: true,
    identity: Identity::FileName,
    yields_to: &["cursor/database", "cursor/cli", "cursor/transcript"],
    name_of: |path| transcript_id(path, ".txt"),
    recognises: Some(|start| {
        let start = start.as_str().unwrap_or_default().trim_start();
        start.starts_with("user:") && start.contains("<user_query>")
    }),
    context: transcript_context,
    open: open::<text::Text>,
    ..Format::DEFAULT
};

fn locations(environment: &Environment) -> Vec<PathBuf> {
    let editor = ["Cursor/User/globalStorage/state.vscdb", "Cursor/User/workspaceStorage"];
    let editor = editor.into_iter().flat_map(|path| environment.in_config(path));
    let agent = [".cursor/projects", ".cursor/chats"].map(|path| environment.in_home(path));
    editor.chain(agent.into_iter().flatten()).chain(environment.in_config("cursor/chats")).collect()
}

/// Every editor built on VS Code has files of this name.
fn state_file(path: &Path, depth: usize, storage: &str) -> Option<String> {
    let is_cursors = path.ancestors().nth(depth)?.ends_with(Path::new("Cursor/User").join(storage));
    file_name(path).filter(|name| is_cursors && name == "state.vscdb")
}

fn transcript_id(path: &Path, ending: &str) -> Option<String> {
    let is_in_place = path.components().any(|it| it == Component::Normal(TRANSCRIPTS.as_ref()));
    Some(file_name(path)?.strip_suffix(ending).filter(|_| is_in_place)?.into())
}

fn transcript_context(path: &Path, files: &dyn Files) -> Context {
    let above = |folder| file_name(path.ancestors().find(|it| it.ends_with(folder))?.parent()?);
    let dashed = above(TRANSCRIPTS).unwrap_or_default();
    Context::from([
        ("folder".into(), project::on_disk(&dashed, files).unwrap_or_default()),
        ("dashed".into(), dashed),
        ("parent".into(), above("subagents").unwrap_or_default()),
        context::started(&cli_details(path, files).unwrap_or_default()["createdAtMs"]),
    ])
}

/// The `meta.json` that the CLI keeps for the session of the transcript at `path`.
fn cli_details(path: &Path, files: &dyn Files) -> Option<serde_json::Value> {
    let transcripts = path.ancestors().find(|it| it.ends_with(TRANSCRIPTS))?;
    let (chats, id) = (transcripts.ancestors().nth(3)?.join(CHATS), path.file_stem()?);
    let read = |workspace| files.read(&chats.join(workspace).join(id).join("meta.json"));
    files.list(&chats).into_iter().find_map(read).map(|text| json::embedded(&text))
}

fn session_id(vendor_id: &str) -> SessionId {
    SessionId::derive(AGENT, vendor_id, None)
}
