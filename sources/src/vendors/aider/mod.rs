//! Aider: one Markdown file in each repository, to which every launch is appended.

mod blocks;
mod edits;
mod output;
mod session;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use crate::{
    Context, Environment, Files, Format, Identity, Layout, Vendor, parser::open, path::file_name,
};

const AGENT: &str = "aider";
const FILE: &str = ".aider.chat.history.md";
const HEADER: &str = "# aider chat started at ";

pub(crate) static VENDOR: Vendor = Vendor {
    name: AGENT,
    title: "Aider",
    colour: Some("#6cb33f"),
    formats: &[&HISTORY],
    workspace_files: &[FILE],
    locations,
    resume_command: "aider --restore-chat-history",
    ..Vendor::DEFAULT
};

static HISTORY: Format = Format {
    name: "aider/history",
    version: 2,
    layout: Layout::TextLines,
    identity: Identity::TimeAndFolder,
    // Every repository's file has the same name.
    name_of: |path| {
        let is_markdown = file_name(path)?.to_ascii_lowercase().ends_with(".md");
        is_markdown.then(|| path.to_string_lossy().into())
    },
    recognises: Some(|start| {
        start.as_str().is_some_and(|text| text.trim_start().starts_with(HEADER))
    }),
    context,
    open: open::<blocks::ChatHistory>,
    ..Format::DEFAULT
};

fn locations(environment: &Environment) -> Vec<PathBuf> {
    // A relative path is one in each repository.
    let moved = environment.path("AIDER_CHAT_HISTORY_FILE").filter(|path| path.is_absolute());
    [environment.in_home(".aider/history"), moved].into_iter().flatten().collect()
}

fn context(path: &Path, _: &dyn Files) -> Context {
    let folder = path.parent().filter(|_| path.ends_with(FILE));
    Context::from_iter(folder.map(|folder| ("folder".into(), folder.to_string_lossy().into())))
}
