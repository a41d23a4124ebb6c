//! Windsurf. Cascade's own history is encrypted; what can be read is the transcripts that it
//! writes for a hook, and chats in the editor's database for each workspace.

mod chats;
#[cfg(test)]
mod tests;
mod transcript;

use std::path::{Path, PathBuf};

use crate::{
    Environment, Extractor, Format, Identity, Layout, Vendor,
    json::Fields,
    parser::open,
    path::{file_name, jsonl_name, workspace_context},
    retention::Retention,
};

const AGENT: &str = "windsurf";
const KEPT_TRANSCRIPTS: u64 = 100;
const EDITIONS: [&str; 2] = ["Windsurf", "Windsurf - Next"];

pub(crate) static VENDOR: Vendor = Vendor {
    name: AGENT,
    title: "Windsurf",
    colour: Some("#35b8dc"),
    formats: &[&TRANSCRIPT, &CHATS, &CASCADE],
    locations,
    retention: |location, _| {
        location.path.ends_with("transcripts").then(|| Retention {
            max_sessions: Some(KEPT_TRANSCRIPTS),
            settings_file: None,
            ..Retention::unlimited(location)
        })
    },
    enters: |below| below.iter().count() < 2,
    ..Vendor::DEFAULT
};

static TRANSCRIPT: Format = Format {
    name: "windsurf/transcript",
    version: 2,
    // It is written anew after every response.
    is_rewritten: true,
    identity: Identity::FileName,
    name_of: |path| jsonl_name(path).filter(|_| is_in(path, "transcripts")),
    recognises: Some(|record| {
        matches!(record.str("type"), "user_input" | "planner_response" | "code_action")
            && transcript::body(record).is_some()
    }),
    open: open::<transcript::Transcript>,
    ..Format::DEFAULT
};

static CHATS: Format = Format {
    name: "windsurf/chats",
    version: 2,
    layout: Layout::Rows,
    extractor: Some(Extractor::Sqlite(&chats::QUERIES)),
    name_of: |path| {
        let edition = file_name(path.ancestors().nth(4)?)?;
        file_name(path).filter(|name| name == "state.vscdb" && EDITIONS.contains(&&*edition))
    },
    // Cursor has used the same keys, so only the path tells whose they are.
    recognises: Some(|_| false),
    context: |path, files| workspace_context(path, 1, files),
    open: open::<chats::Chat>,
    ..Format::DEFAULT
};

static CASCADE: Format = Format {
    name: "windsurf/cascade",
    layout: Layout::Unreadable(
        "Windsurf encrypts this session; to record new ones, give it a \
        post_cascade_response_with_transcript hook",
    ),
    name_of: |path| {
        let is_ours = is_in(path, "cascade") && path.ancestors().nth(3)?.ends_with(".codeium");
        file_name(path).filter(|name| is_ours && name.ends_with(".pb"))
    },
    ..Format::DEFAULT
};

fn locations(environment: &Environment) -> Vec<PathBuf> {
    let in_home =
        [".windsurf/transcripts", ".codeium/windsurf/cascade", ".codeium/windsurf-next/cascade"];
    let storage = |edition| environment.in_config(&format!("{edition}/User/workspaceStorage"));
    let in_home = in_home.into_iter().filter_map(|path| environment.in_home(path));
    in_home.chain(EDITIONS.into_iter().flat_map(storage)).collect()
}

fn is_in(path: &Path, folder: &str) -> bool {
    path.parent().is_some_and(|parent| parent.ends_with(folder))
}
