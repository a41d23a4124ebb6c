//! Reads the files in which a project gives instructions to agents, such as AGENTS.md.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use annals_domain::text;

use crate::{
    definitions::frontmatter::{self, MarkdownFile},
    gate::Limits,
};

/// The size limits for one file and for all of them together.
const MAX_FILE_BYTES: usize = 64 << 10;
const MAX_BYTES: usize = 192 << 10;
const MAX_DEPTH: usize = 4;

const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const FOLDERS: [&str; 2] = [".annals/rules", ".cursor/rules"];

/// The rules from the top of `workspace` down to `folder`, each under its path, for the system
/// prompt. Empty if there are none.
pub fn rule_files(workspace: &Path, folder: &Path, limits: &Limits) -> String {
    let Ok(workspace) = workspace.canonicalize() else { return String::new() };
    let folder = folder.canonicalize().ok().filter(|folder| folder.starts_with(&workspace));
    let levels = folder.as_ref().unwrap_or(&workspace).ancestors();
    let mut levels = Vec::from_iter(levels.take_while(|level| level.starts_with(&workspace)));
    levels.reverse();

    let mut files = Vec::new();
    for entries in levels.iter().map(|level| frontmatter::entries(level)) {
        let called =
            |name| entries.iter().filter(move |it| frontmatter::is_called(it, name)).cloned();
        files.extend(NAMES.into_iter().flat_map(called));
    }
    for folder in levels.iter().flat_map(|level| FOLDERS.map(|name| level.join(name))) {
        collect(&workspace, folder, MAX_DEPTH, &mut files);
    }

    let (mut seen, mut sections, mut room) = (HashSet::new(), Vec::new(), MAX_BYTES);
    // A link could lead to what the agent may not read.
    files.retain(|file| {
        file.canonicalize().is_ok_and(|real| !limits.keeps_private(&real.to_string_lossy()))
    });
    for file in files {
        let Some((condition, body)) = read(&workspace, &file) else { continue };
        if body.is_empty() || !seen.insert(body.clone()) {
            continue;
        }
        let path = file.strip_prefix(&workspace).unwrap_or(&file).display();
        let shown = text::clip(&body, MAX_FILE_BYTES.min(room));
        let cut = if shown.len() < body.len() {
            "\n[This is truncated. Read the file for the rest.]"
        } else {
            ""
        };
        let section = format!("# {path}\n{condition}\n{shown}{cut}");
        room = room.saturating_sub(section.len());
        sections.push(section);
        if room == 0 {
            sections.push("[Further rule files are left out because of the size limit.]".into());
            break;
        }
    }
    sections.join("\n\n")
}

fn collect(workspace: &Path, path: PathBuf, depth: usize, files: &mut Vec<PathBuf>) {
    if frontmatter::has_extension(&path, &["md", "mdc"]) {
        files.push(path);
    } else if depth > 0 && frontmatter::confined(workspace, &path).is_ok() {
        for entry in frontmatter::entries(&path) {
            collect(workspace, entry, depth - 1, files);
        }
    }
}

/// Returns a line that says when the rule applies (empty if always), and the rule's text.
fn read(workspace: &Path, file: &Path) -> Option<(String, String)> {
    let real = frontmatter::confined(workspace, file).ok()?;
    // A file with invalid UTF-8, or one that is too large, is still shown to the agent.
    let text = frontmatter::read(&real).ok().or_else(|| annals_workspace::read_text(&real).ok())?;
    let Ok(page) = MarkdownFile::parse(file, &text) else { return Some((String::new(), text)) };
    let globs = page.list("globs").ok().flatten().filter(|globs| !globs.is_empty());
    let condition = match (page.flag("alwaysApply").ok().flatten(), globs) {
        (Some(true), _) | (None, None) => String::new(),
        (_, Some(globs)) => format!("Applies to files that match: {}\n", globs.join(", ")),
        (Some(false), None) => match page.text("description").ok().flatten() {
            Some(topic) => {
                format!("Applies when the work concerns: {}\n", text::one_line(&topic, 500))
            }
            None => "Applies only when the user mentions it.\n".into(),
        },
    };
    Some((text::clip(&condition, 2000).into(), page.body.into()))
}
