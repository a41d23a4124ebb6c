//! Kiro, whose CLI and IDE have each had their own stores and now share one.

mod database;
mod folder;
mod ide;
mod log;
#[cfg(test)]
mod tests;
mod tools;

use std::path::{Path, PathBuf};

use annals_domain::{Content, Fact, SessionId, TitleOrigin, TurnOutcome};

use crate::{
    Context, Environment, Extractor, Format, Identity, Layout, Source, Vendor, context,
    json::{self, Fields},
    parser::open,
    path::{file_name, jsonl_name},
    prompt_tags::PromptTags,
    session_tracker::SessionTracker,
    sink::Sink,
    steps::StepWriter,
};

/// Recorded as the version of sessions that the CLI cannot resume.
const OLDER_IDE: &str = "IDE";
const AGENT: &str = "kiro";
/// The IDE names its folder of executions by the digest of a constant.
const EXECUTIONS: &str = "414d1636299d2b9e4ce7e17fb11f63e9";
const PROMPT_TAGS: PromptTags = PromptTags {
    added: &["EnvironmentContext", "steering-reminder", "session_context"],
    typed: "kiro-ide-message",
};
/// The replies that the CLI records for the model when the user stops it.
const INTERRUPTIONS: &[&str] = &[
    "Response was interrupted by the user",
    "Tool uses were interrupted, waiting for the next user prompt",
];

pub(crate) static VENDOR: Vendor = Vendor {
    name: AGENT,
    aliases: &["kiro-cli"],
    title: "Kiro",
    colour: Some("#d9569f"),
    formats: &[
        &LOG,
        &LOG_DETAILS,
        &MESSAGES,
        &MESSAGES_DETAILS,
        &DATABASE,
        &IDE_SESSION,
        &IDE_EXECUTION,
        &IDE_CHAT,
    ],
    locations,
    enters,
    resume_command: "kiro-cli chat --resume-id {id}",
    can_resume: |version| version != OLDER_IDE,
    ..Vendor::DEFAULT
};

static LOG: Format = Format {
    name: "kiro/log",
    version: 2,
    identity: Identity::FileName,
    folder_is_elsewhere: true,
    name_of: |path| jsonl_name(path).filter(|_| folder_name(path, 1) == "cli"),
    recognises: Some(|record| {
        record.str("kind") == "Prompt" && record.get("data").get("content").is_array()
    }),
    context: |path, files| {
        let details = json::embedded(&files.read(&path.with_extension("json")).unwrap_or_default());
        let parent = details["parent_session_id"].as_str();
        let parent = parent.filter(|_| details["session_created_reason"] != log::REWIND);
        Context::from([
            (log::DELEGATED_BY.into(), parent.unwrap_or_default().into()),
            context::started(&details["created_at"]),
        ])
    },
    open: open::<log::Log>,
    ..Format::DEFAULT
};

static LOG_DETAILS: Format = Format {
    name: "kiro/log-details",
    version: 2,
    layout: Layout::Document,
    name_of: |path| with_suffix(path, ".json").filter(|_| folder_name(path, 1) == "cli"),
    recognises: Some(|file| {
        file.non_empty("session_id").is_some() && file.get("session_state").is_object()
    }),
    open: open::<log::Details>,
    ..Format::DEFAULT
};

static MESSAGES: Format = Format {
    name: "kiro/messages",
    version: 2,
    identity: Identity::FolderName(conversation_beside),
    folder_is_elsewhere: true,
    name_of: |path| match (jsonl_name(path)?.as_str(), folder_name(path, 1).as_str()) {
        (_, "sub-executions") => in_session(path, 2),
        ("messages.jsonl", _) => in_session(path, 1),
        _ => None,
    },
    recognises: Some(|record| {
        matches!(record.get("payload").str("type"), "user" | "assistant" | "tool_call")
            && record.get("type").is_null()
    }),
    open: open::<folder::Messages>,
    ..Format::DEFAULT
};

static MESSAGES_DETAILS: Format = Format {
    name: "kiro/messages-details",
    version: 2,
    identity: Identity::FolderName(conversation_beside),
    layout: Layout::Document,
    name_of: |path| in_session(path, 1).filter(|name| name.ends_with("/session.json")),
    recognises: Some(|file| {
        file.non_empty("createdAt").is_some()
            && folder::FOLDER_LISTS.iter().any(|list| file.get(*list).is_array())
    }),
    open: open::<folder::Details>,
    ..Format::DEFAULT
};

static DATABASE: Format = Format {
    name: "kiro/database",
    version: 2,
    layout: Layout::Rows,
    extractor: Some(Extractor::Sqlite(&database::QUERIES)),
    name_of: |path| file_name(path).filter(|name| name == "data.sqlite3"),
    open: open::<database::History>,
    ..Format::DEFAULT
};

static IDE_SESSION: Format = Format {
    name: "kiro/ide-session",
    version: 2,
    layout: Layout::Document,
    name_of: |path| {
        let is_in_place = folder_name(path, 2) == "workspace-sessions";
        with_suffix(path, ".json").filter(|name| is_in_place && name != "sessions.json")
    },
    // The IDE took this form from Continue, which has no modes of autonomy and no executions.
    recognises: Some(|file| {
        let has_execution = |entry: &json::Json| entry.non_empty("executionId").is_some();
        file.non_empty("sessionId").is_some()
            && (file.non_empty("autonomyMode").is_some()
                || file.get("history").items().iter().any(has_execution))
    }),
    context: |path, files| {
        let index = files.read(&path.with_file_name("sessions.json")).unwrap_or_default();
        let index: Vec<serde_json::Value> = serde_json::from_str(&index).unwrap_or_default();
        let id = path.file_stem().and_then(|id| id.to_str());
        let entry = index.iter().find(|it| it["sessionId"].as_str() == id);
        // Milliseconds, in a string.
        let created = entry.and_then(|it| it["dateCreated"].as_str()?.parse().ok());
        Context::from([context::started(&created.unwrap_or_default())])
    },
    open: open::<ide::SessionParser>,
    ..Format::DEFAULT
};

static IDE_EXECUTION: Format = Format {
    name: "kiro/ide-execution",
    version: 2,
    layout: Layout::Document,
    folder_is_elsewhere: true,
    name_of: |path| {
        file_name(path).filter(|name| folder_name(path, 1) == EXECUTIONS && !name.starts_with('.'))
    },
    open: open::<ide::Execution>,
    ..Format::DEFAULT
};

static IDE_CHAT: Format = Format {
    name: "kiro/ide-chat",
    version: 2,
    layout: Layout::Document,
    name_of: |path| with_suffix(path, ".chat"),
    recognises: Some(|file| file.non_empty("executionId").is_some() && file.get("chat").is_array()),
    context: ide::chat_context,
    open: open::<ide::Chat>,
    ..Format::DEFAULT
};

fn locations(environment: &Environment) -> Vec<PathBuf> {
    let home = environment.path("KIRO_HOME").or(environment.in_home(".kiro"));
    let mut found = Vec::from_iter(home.map(|home| home.join("sessions")));
    found.extend(environment.in_data("kiro-cli/data.sqlite3"));
    found.extend(environment.in_config("Kiro/User/globalStorage/kiro.kiroagent"));
    found.extend(environment.in_home(".kiro-server/data/User/globalStorage/kiro.kiroagent"));
    found
}

/// Beside its history, Kiro keeps search indexes and copies of whole projects.
fn enters(below: &Path) -> bool {
    let name = folder_name(below, 0);
    match below.iter().count() {
        0 | 1 => true,
        2 => {
            name.starts_with("sess_")
                || name == EXECUTIONS
                || below.starts_with("workspace-sessions")
        }
        _ => name == "sub-executions",
    }
}

/// The name of the folder that is `levels` above `path`, or nothing.
fn folder_name(path: &Path, levels: usize) -> String {
    path.ancestors().nth(levels).and_then(file_name).unwrap_or_default()
}

fn with_suffix(path: &Path, suffix: &str) -> Option<String> {
    file_name(path).filter(|name| name.ends_with(suffix))
}

/// `SESSION/FILE`, for a file `levels` below a session's folder.
fn in_session(path: &Path, levels: usize) -> Option<String> {
    let session = Some(folder_name(path, levels)).filter(|name| !name.is_empty())?;
    Some(format!("{session}/{}", file_name(path)?))
}

/// The conversation in the session's folder that `path` is in.
fn conversation_beside(path: &Path) -> Option<(PathBuf, Source)> {
    let levels = match folder_name(path, 1).as_str() {
        "sub-executions" => 2,
        _ if path.ends_with("session.json") => 1,
        _ => return None,
    };
    let conversation = path.ancestors().nth(levels)?.join("messages.jsonl");
    MESSAGES.source(&conversation).map(|source| (conversation, source))
}

fn session_id(vendor_id: &str) -> SessionId {
    SessionId::derive(AGENT, vendor_id, None)
}

/// The first prompt says more than the title that the IDE starts every session with.
fn title(session: &mut SessionTracker, title: &str, sink: &mut Sink) {
    if title != "New Session" {
        session.title(title, TitleOrigin::Generated, sink);
    }
}

/// Emits the text of a CLI response. A response that calls no tool is the last of its turn.
fn reply(text: &str, is_last: bool, steps: &mut StepWriter) {
    if INTERRUPTIONS.contains(&text) {
        return steps.turn_ended(TurnOutcome::Interrupted, "");
    }
    steps.say("", Fact::AssistantSpoke, Content::text(text));
    if is_last {
        steps.turn_ended(TurnOutcome::Completed, "");
    }
}
