//! WorkBuddy, and the CodeBuddy Code CLI that it is built on: a transcript per session under
//! `projects/`, with sub-agents in a folder beside it.

#[cfg(test)]
mod tests;
mod tools;
mod transcript;
mod usage;

use std::path::{Path, PathBuf};

use crate::{
    Environment, Format, Vendor,
    json::{Fields, Json},
    parser::open,
    path::{file_name, jsonl_name},
    retention::Retention,
    vendors::claude_code::cleanup_period,
};

const AGENT: &str = "workbuddy";

pub(crate) static VENDOR: Vendor = Vendor {
    name: AGENT,
    aliases: &["codebuddy"],
    title: "WorkBuddy",
    colour: Some("#6a6ff0"),
    formats: &[&TRANSCRIPT],
    locations,
    enters: |below| below.iter().nth(2).is_none_or(|folder| folder == "subagents"),
    retention: |location, files| {
        let rule = || Retention { title: "CodeBuddy", ..cleanup_period(location, files) };
        location.path.ends_with(".codebuddy/projects").then(rule)
    },
    resume_command: "codebuddy --resume {id}",
    ..Vendor::DEFAULT
};

static TRANSCRIPT: Format = Format {
    name: "workbuddy/transcript",
    version: 2,
    name_of,
    recognises: Some(is_row),
    open: open::<transcript::Transcript>,
    ..Format::DEFAULT
};

fn locations(environment: &Environment) -> Vec<PathBuf> {
    let roots = [("WORKBUDDY_CONFIG_DIR", ".workbuddy"), ("CODEBUDDY_CONFIG_DIR", ".codebuddy")];
    let root = |(variable, usual)| environment.path(variable).or(environment.in_home(usual));
    let mut found =
        Vec::from_iter(roots.into_iter().filter_map(root).map(|it| it.join("projects")));
    found.dedup();
    found
}

/// The file's name; for a sub-agent, after its parent's.
fn name_of(path: &Path) -> Option<String> {
    let name = jsonl_name(path)?;
    match path.parent().filter(|folder| folder.ends_with("subagents")) {
        Some(folder) => Some(format!("{}/{name}", file_name(folder.parent()?)?)),
        None => Some(name),
    }
}

fn is_row(row: &Json) -> bool {
    let kinds = ["message", "reasoning", "function_call", "function_call_result"];
    kinds.contains(&row.str("type"))
        && row.non_empty("sessionId").is_some()
        && (row.get("providerData").is_object() || row.non_empty("cwd").is_some())
}
