//! Listing and searching the files that git does not ignore.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_domain::{gate::Mode, policy::Verdict};
use ignore::{
    DirEntry, WalkBuilder,
    overrides::{Override, OverrideBuilder},
};
use regex::RegexBuilder;
use serde::Deserialize;

use super::{
    call::{PermissionRequest, PreparedCall},
    context::ToolContext,
    output::{ToolOutput, ToolResult},
};
use crate::{
    gate::{Limits, Tool},
    util::disk,
};

const MAX_NAMES: usize = 500;
const MAX_MATCHES: usize = 200;
const MAX_LINE_BYTES: usize = 300;
const OUTLINE_NAMES: usize = 120;

#[derive(Deserialize)]
pub(super) struct ListArgs {
    #[serde(default)]
    path: String,
    depth: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct FindArgs {
    pattern: String,
    #[serde(default)]
    path: String,
    glob: Option<String>,
    #[serde(default)]
    ignore_case: bool,
}

pub(super) fn list(
    context: Arc<ToolContext>,
    ListArgs { path, depth }: ListArgs,
) -> ToolResult<PreparedCall> {
    Ok(PreparedCall::blocking(Tool::ListDir, start(&context, &path)?, move |root| {
        let entries = walk(&root, depth.unwrap_or(1).max(1), &context.config.limits, |_| true);
        listing(&root, entries.map(|entry| name(&entry, &root)), MAX_NAMES)
    }))
}

pub(super) fn glob(
    context: Arc<ToolContext>,
    FindArgs { pattern, path, .. }: FindArgs,
) -> ToolResult<PreparedCall> {
    Ok(PreparedCall::blocking(Tool::Glob, start(&context, &path)?, move |root| {
        let files = files(&context, &root, names(&root, Some(&pattern))?);
        listing(&root, files.map(|entry| name(&entry, &context.config.workspace.folder)), MAX_NAMES)
    }))
}

pub(super) fn grep(
    context: Arc<ToolContext>,
    FindArgs { pattern, path, glob, ignore_case }: FindArgs,
    mode: Mode,
) -> ToolResult<PreparedCall> {
    let regex = RegexBuilder::new(&pattern)
        .case_insensitive(ignore_case)
        .build()
        .map_err(|fault| fault.to_string())?;
    Ok(PreparedCall::blocking(Tool::Grep, start(&context, &path)?, move |root| {
        // A search must not show a file that could be read only with permission.
        let is_open = |file: &Path| {
            let call = PermissionRequest::new(Tool::ReadFile, &file.to_string_lossy()).call;
            match context.config.gate(&context.runtime.host).decide(mode, &call).verdict {
                Verdict::Ask => file == root,
                verdict => verdict == Verdict::Allow,
            }
        };
        let matches = files(&context, &root, names(&root, glob.as_deref())?).flat_map(|entry| {
            let (text, file) = (
                disk::read_text(entry.path()).unwrap_or_default(),
                name(&entry, &context.config.workspace.folder),
            );
            let found = text
                .lines()
                .zip(1..)
                .filter(|(line, _)| regex.is_match(line))
                .take(MAX_MATCHES + 1);
            let found = Vec::from_iter(found.map(|(line, number)| {
                format!("{file}:{number}:{}", context.clip(line, MAX_LINE_BYTES))
            }));
            if !found.is_empty() && is_open(entry.path()) { found } else { Vec::new() }
        });
        listing(&root, matches, MAX_MATCHES)
    }))
}

/// The top of a workspace, for an agent to start from. It blocks.
pub(crate) fn workspace_outline(root: &Path, limits: &Limits) -> String {
    let is_shown =
        |name: &str| !name.starts_with('.') || [".gitignore", ".env.example"].contains(&name);
    let to_depth = |depth| {
        Vec::from_iter(
            walk(root, depth, limits, is_shown).map(|it| name(&it, root)).take(OUTLINE_NAMES),
        )
    };
    Some(to_depth(2))
        .filter(|names| names.len() < OUTLINE_NAMES)
        .unwrap_or_else(|| to_depth(1))
        .join("\n")
}

fn start(context: &ToolContext, path: &str) -> ToolResult<PathBuf> {
    context.locate(if path.is_empty() { "." } else { path })
}

fn names(root: &Path, pattern: Option<&str>) -> Result<Override, String> {
    let Some(pattern) = pattern.filter(|it| !it.is_empty()) else { return Ok(Override::empty()) };
    OverrideBuilder::new(root)
        .add(pattern.trim_start_matches("./"))
        .and_then(|it| it.build())
        .map_err(|fault| fault.to_string())
}

fn files(context: &ToolContext, root: &Path, names: Override) -> impl Iterator<Item = DirEntry> {
    let entries = walk(root, usize::MAX, &context.config.limits, |_| true)
        .take_while(|_| !context.stop.is_cancelled());
    entries
        .filter(move |entry| !is_folder(entry) && !names.matched(entry.path(), false).is_ignore())
}

fn walk(
    root: &Path,
    depth: usize,
    limits: &Limits,
    is_shown: fn(&str) -> bool,
) -> impl Iterator<Item = DirEntry> + use<> {
    let limits = limits.clone();
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false).require_git(false).max_depth(Some(depth)).sort_by_file_name(Ord::cmp);
    walk.filter_entry(move |entry| {
        let (name, path) = (entry.file_name().to_string_lossy(), entry.path().to_string_lossy());
        name != ".git"
            && is_shown(&name)
            && (limits.is_readable_anyway(&path) || !limits.forbids(&path))
    });
    walk.build().flatten().filter(|entry| entry.depth() > 0 || !is_folder(entry))
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

fn name(entry: &DirEntry, from: &Path) -> String {
    let path = entry.path().strip_prefix(from).ok().filter(|it| *it != Path::new(""));
    format!("{}{}", path.unwrap_or(entry.path()).display(), if is_folder(entry) { "/" } else { "" })
}

fn listing(root: &Path, lines: impl Iterator<Item = String>, most: usize) -> ToolResult {
    root.metadata().map_err(super::files::cannot("look in", root))?;
    let mut lines = Vec::from_iter(lines.take(most + 1));
    if let Some(last) = lines.get_mut(most) {
        *last = format!("[These are the first {most}. Narrow the search to see others.]");
    }
    Ok(ToolOutput::ok(if lines.is_empty() { "Nothing found.".into() } else { lines.join("\n") }))
}
