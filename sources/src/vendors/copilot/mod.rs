//! GitHub Copilot: the CLI has a folder per session, and VS Code a file per chat.

mod chat;
mod cli;
pub(crate) mod tools;

use std::path::{Path, PathBuf};

use annals_domain::SessionId;

use crate::{
    Environment, Format, Layout, Vendor,
    json::{Fields, Json},
    parser::open,
    path::{file_name, jsonl_name, workspace_context},
};

const AGENT: &str = "copilot";
/// The prefix of the version of an editor's chat, which the CLI cannot resume.
const EDITOR: &str = "VS Code";
const EDITORS: [&str; 2] = ["Code", "Code - Insiders"];
/// Where the editors keep their state on a machine that they are connected to.
const EDITOR_SERVERS: [&str; 2] = [".vscode-server", ".vscode-server-insiders"];
/// The chats of a workspace, and those of windows without one.
const CHAT_FOLDERS: [&str; 2] = ["chatSessions", "emptyWindowChatSessions"];

pub(crate) static VENDOR: Vendor = Vendor {
    name: AGENT,
    aliases: &["github-copilot"],
    title: "Copilot",
    colour: Some("#9a62d6"),
    formats: &[&EVENTS, &WORKSPACE, &CHAT_LOG, &CHAT_DOCUMENT],
    enters: |below| match Vec::from_iter(below)[..] {
        [storage, folder] if storage == "globalStorage" => folder == CHAT_FOLDERS[1],
        [storage, _] => storage == "workspaceStorage",
        [_, _, folder] => folder == CHAT_FOLDERS[0],
        [folder] => folder != "History",
        ref deeper => deeper.is_empty(),
    },
    locations,
    resume_command: "copilot --resume={id}",
    can_resume: |version| !version.starts_with(EDITOR),
    ..Vendor::DEFAULT
};

static EVENTS: Format = Format {
    name: "copilot/events",
    version: 2,
    name_of: |path| match jsonl_name(path)? {
        name if name == "events.jsonl" => Some(format!("{}/{name}", file_name(path.parent()?)?)),
        name => path.parent()?.ends_with("session-state").then_some(name),
    },
    recognises: Some(|event| {
        event.str("type") == "session.start" && event.get("data").non_empty("sessionId").is_some()
    }),
    open: open::<cli::Events>,
    ..Format::DEFAULT
};

static WORKSPACE: Format = Format {
    name: "copilot/workspace",
    layout: Layout::Text,
    is_rewritten: true,
    folder_is_elsewhere: true,
    name_of: |path| {
        let session = path.parent().filter(|_| path.ends_with("workspace.yaml"))?;
        let name = format!("{}/workspace.yaml", file_name(session)?);
        session.parent()?.ends_with("session-state").then_some(name)
    },
    open: open::<cli::Workspace>,
    ..Format::DEFAULT
};

static CHAT_LOG: Format = Format {
    name: "copilot/chat-log",
    version: 2,
    is_rewritten: true,
    name_of: |path| chat_name(path, ".jsonl"),
    recognises: Some(|entry| entry.get("kind").as_u64() == Some(0) && is_chat(entry.get("v"))),
    context: |path, files| workspace_context(path, 2, files),
    open: open::<chat::Log>,
    ..Format::DEFAULT
};

static CHAT_DOCUMENT: Format = Format {
    name: "copilot/chat",
    version: 2,
    layout: Layout::Document,
    name_of: |path| chat_name(path, ".json"),
    recognises: Some(is_chat),
    context: |path, files| workspace_context(path, 2, files),
    open: open::<chat::Chat>,
    ..Format::DEFAULT
};

fn locations(environment: &Environment) -> Vec<PathBuf> {
    let cli = environment.path("COPILOT_HOME").or(environment.in_home(".copilot"));
    let editors = EDITORS.iter().flat_map(|editor| environment.in_config(editor));
    let servers = EDITOR_SERVERS.iter().filter_map(|server| environment.in_home(server));
    let portable = environment.path("VSCODE_PORTABLE").map(|root| root.join("user-data"));
    let editors = editors.chain(servers.map(|server| server.join("data"))).chain(portable);
    let cli = cli.map(|root| root.join("session-state"));
    cli.into_iter().chain(editors.map(|editor| editor.join("User"))).collect()
}

fn chat_name(path: &Path, extension: &str) -> Option<String> {
    let folder = path.parent()?;
    let name = file_name(path).filter(|name| name.to_ascii_lowercase().ends_with(extension));
    name.filter(|_| CHAT_FOLDERS.iter().any(|chats| folder.ends_with(chats)))
}

fn is_chat(chat: &Json) -> bool {
    let marks = ["responderUsername", "initialLocation", "creationDate"];
    chat.get("requests").is_array() && marks.iter().any(|mark| !chat.get(*mark).is_null())
}

/// The model's name, which is empty if it only says that Copilot chose one.
fn chosen_model(name: &str) -> &str {
    Some(name.strip_prefix("copilot/").unwrap_or(name))
        .filter(|name| *name != "auto")
        .unwrap_or_default()
}

fn session_id(vendor_id: &str, sub_agent: Option<&str>) -> SessionId {
    SessionId::derive(AGENT, vendor_id, sub_agent)
}
