//! Cursor: the editor's conversations in `state.vscdb`, and the transcripts that its agent writes
//! of those and of its own. A transcript lacks results and times, so it yields to the database.

mod composer;
mod database;
mod project;
#[cfg(test)]
mod tests;
mod text;
mod tools;
mod transcript;

use std::path::{Component, Path, PathBuf};

use annals_domain::SessionId;

use crate::{
    Context, Environment, Extractor, Files, Format, Identity, Layout, Vendor,
    json::Fields,
    parser::open,
    path::{file_name, workspace_context},
};

const AGENT: &str = "cursor";
const TRANSCRIPTS: &str = "agent-transcripts";

pub(crate) static VENDOR: Vendor = Vendor {
    name: AGENT,
    aliases: &["cursor-agent"],
    title: "Cursor",
    formats: &[&DATABASE, &WORKSPACE, &TRANSCRIPT, &TEXT],
    locations,
    enters: |below| below.iter().nth(1).is_none_or(|folder| folder == TRANSCRIPTS),
    ..Vendor::DEFAULT
};

static DATABASE: Format = Format {
    name: "cursor/database",
    layout: Layout::Rows,
    folder_is_elsewhere: true,
    extractor: Some(Extractor::Sqlite(&database::CONVERSATIONS)),
    name_of: |path| state_file(path, 1, "globalStorage"),
    open: open::<composer::Composer>,
    ..Format::DEFAULT
};

/// Older conversations name no folder; each workspace lists its own.
static WORKSPACE: Format = Format {
    name: "cursor/workspace",
    layout: Layout::Rows,
    extractor: Some(Extractor::Sqlite(&database::WORKSPACE)),
    name_of: |path| state_file(path, 2, "workspaceStorage"),
    context: |path, files| workspace_context(path, 1, files),
    open: open::<composer::WorkspaceEntry>,
    ..Format::DEFAULT
};

static TRANSCRIPT: Format = Format {
    name: "cursor/transcript",
    is_rewritten: true,
    identity: Identity::FileName,
    yields_to: &["cursor/database"],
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
    layout: Layout::TextLines,
    is_rewritten: true,
    identity: Identity::FileName,
    yields_to: &["cursor/database", "cursor/transcript"],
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
    editor.chain(environment.in_home(".cursor/projects")).collect()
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
    ])
}

fn session_id(vendor_id: &str) -> SessionId {
    SessionId::derive(AGENT, vendor_id, None)
}
