//! Gemini CLI: `tmp/PROJECT/chats/` has a file per session, and a folder of its sub-agents' files.

mod chat;
mod messages;
mod session;
#[cfg(test)]
mod tests;
pub(crate) mod tools;

use std::path::{Path, PathBuf};

use annals_domain::SessionId;

use crate::{
    Context, Environment, Files, Format, Layout, Vendor,
    json::{Fields, Json},
    path::file_name,
    reader::open,
};

const AGENT: &str = "gemini";

pub(crate) static VENDOR: Vendor = Vendor {
    agent: AGENT,
    title: "Gemini CLI",
    formats: &[&LOG, &DOCUMENT],
    enters: |below| below.iter().nth(1).is_none_or(|folder| folder == "chats"),
    locations,
    resume_command: "gemini --resume {id}",
    ..Vendor::USUAL
};

static LOG: Format = Format {
    name: "gemini/log",
    name_of: |path| name(path, ".jsonl"),
    wrote: Some(|header| is_header(header) && header.get("messages").is_null()),
    context,
    open: open::<chat::Chat>,
    ..Format::USUAL
};

static DOCUMENT: Format = Format {
    name: "gemini/document",
    layout: Layout::Document,
    name_of: |path| name(path, ".json"),
    wrote: Some(|document| is_header(document) && document.get("messages").is_array()),
    context,
    open: open::<chat::Chat>,
    ..Format::USUAL
};

fn locations(environment: &Environment) -> Vec<PathBuf> {
    // The variable stands for the home folder, not for `.gemini` in it.
    let home = environment.path("GEMINI_CLI_HOME").or(environment.home.clone());
    Vec::from_iter(home.map(|home| home.join(".gemini/tmp")))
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
    record.filled("sessionId").is_some() && record.filled("projectHash").is_some()
}

fn session_id(vendor_id: &str) -> SessionId {
    SessionId::derive(AGENT, vendor_id, None)
}
