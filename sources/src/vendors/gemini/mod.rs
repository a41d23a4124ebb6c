//! Gemini CLI: `tmp/PROJECT/chats/` has a file per session, and a folder of its sub-agents' files.

mod chat;
mod content;
mod messages;
mod session;
#[cfg(test)]
mod tests;
pub(crate) mod tools;

use std::path::{Path, PathBuf};

use annals_domain::SessionId;

use crate::{
    Context, Environment, Files, Format, Layout, Location, Vendor,
    json::{Fields, Json},
    parser::open,
    path::file_name,
    retention::{self, Retention},
};

pub(crate) const AGENT: &str = "gemini";

pub(crate) static VENDOR: Vendor = Vendor {
    name: AGENT,
    aliases: &["gemini-cli"],
    title: "Gemini CLI",
    colour: Some("#4c8df6"),
    formats: &[&LOG, &DOCUMENT],
    enters: |below| below.iter().nth(1).is_none_or(|folder| folder == "chats"),
    locations,
    retention: session_retention,
    resume_command: "gemini --resume {id}",
    ..Vendor::DEFAULT
};

static LOG: Format = Format {
    name: "gemini/log",
    version: 2,
    name_of: |path| name(path, ".jsonl"),
    recognises: Some(|header| is_header(header) && header.get("messages").is_null()),
    context,
    open: open::<chat::Chat>,
    ..Format::DEFAULT
};

static DOCUMENT: Format = Format {
    name: "gemini/document",
    version: 2,
    layout: Layout::Document,
    name_of: |path| name(path, ".json"),
    recognises: Some(|document| is_header(document) && document.get("messages").is_array()),
    context,
    open: open::<chat::Chat>,
    ..Format::DEFAULT
};

fn locations(environment: &Environment) -> Vec<PathBuf> {
    // The variable stands for the home folder, not for `.gemini` in it.
    let home = environment.path("GEMINI_CLI_HOME").or(environment.home.clone());
    Vec::from_iter(home.map(|home| home.join(".gemini/tmp")))
}

fn session_retention(location: &Location, files: &dyn Files) -> Option<Retention> {
    if !location.path.ends_with(".gemini/tmp") {
        return None;
    }
    let get = |key| retention::setting(location, files, &["general", "sessionRetention", key]);
    let days = get("maxAge").and_then(|age| days_in(&age));
    let max_sessions = get("maxCount").and_then(|count| count.parse().ok());
    (get("enabled").as_deref() != Some("false")).then(|| Retention {
        max_days: days.or(Some(30.0)),
        max_sessions,
        is_default: days.is_none() && max_sessions.is_none(),
        remedy: Some(r#""general": {"sessionRetention": {"enabled": false}}"#),
        ..Retention::unlimited(location)
    })
}

/// Parses an age in Gemini's own syntax, in which `2m` is two months.
fn days_in(age: &str) -> Option<f64> {
    [('h', 1.0), ('d', 24.0), ('w', 168.0), ('m', 720.0)]
        .iter()
        .find_map(|(unit, hours)| Some(retention::number(age.strip_suffix(*unit)?)? * hours / 24.0))
}

/// `FILE` for a session, and `PARENT/FILE` for a sub-agent, whose file does not name its parent.
fn name(path: &Path, extension: &str) -> Option<String> {
    let file = file_name(path).filter(|name| name.to_ascii_lowercase().ends_with(extension))?;
    let folder = path.parent()?;
    if folder.parent().is_some_and(|above| above.ends_with("chats")) && !folder.ends_with("chats") {
        return Some(format!("{}/{file}", file_name(folder)?));
    }
    (folder.ends_with("chats") || file.starts_with("session-")).then_some(file)
}

fn context(path: &Path, files: &dyn Files) -> Context {
    let chats = path.ancestors().find(|ancestor| ancestor.ends_with("chats"));
    let folder = chats.and_then(|chats| files.read(&chats.with_file_name(".project_root")));
    Context::from([("folder".into(), folder.unwrap_or_default())])
}

fn is_header(record: &Json) -> bool {
    record.non_empty("sessionId").is_some() && record.non_empty("projectHash").is_some()
}

fn session_id(vendor_id: &str) -> SessionId {
    SessionId::derive(AGENT, vendor_id, None)
}
