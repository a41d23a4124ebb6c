//! Cursor's tools, which have other names and arguments in the editor than in a transcript.

use annals_domain::{Action, Content, Decider, Fact, Moment, Outcome, RecordKey};
use serde::{Deserialize, Serialize};

use super::session_id;
use crate::{
    change::{Change, Edit},
    json::{self, Fields, Json, any_of},
    message::{Call, MessageWriter},
    path::absolute,
    recent_map::RecentMap,
};

pub(super) const PATH_FIELDS: &[&str] = &[
    "path",
    "file_path",
    "target_file",
    "targetFile",
    "relativeWorkspacePath",
    "target_notebook",
    "target_directory",
    "targetDirectory",
    "directoryPath",
    "working_directory",
];
/// The arguments that describe a call better than its path does.
pub(super) const SUBJECT_FIELDS: &[&str] = &[
    "command",
    "pattern",
    "glob_pattern",
    "globPattern",
    "query",
    "search_term",
    "searchTerm",
    "url",
];
/// The id under which Cursor stores a file that has no text, or was not there.
const NO_TEXT: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

/// Digests of the paths that calls have named. No record says whether a file existed, but an agent
/// reads a file before it overwrites it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct TouchedFiles(RecentMap<(), 128>);

impl TouchedFiles {
    /// Notes that a call named `path`, and says whether it is the first to.
    pub fn is_first_use(&mut self, path: &str) -> bool {
        let file = RecordKey::derive(&[path]).to_string();
        let is_first = self.0.get(&file).is_none();
        self.0.insert(file, ());
        is_first
    }
}

pub(super) fn action(tool: &str) -> Action {
    match tool.trim_end_matches("_v2") {
        "Shell" | "run_terminal_cmd" | "run_terminal_command" => Action::RunCommand,
        "Read" | "ReadFile" | "read_file" => Action::Read,
        "Write" | "StrReplace" | "MultiStrReplace" | "Edit" | "MultiEdit" | "Delete"
        | "ApplyPatch" | "EditNotebook" | "write" | "edit_file" | "search_replace"
        | "delete_file" | "apply_patch" | "edit_notebook" => Action::Edit,
        "Grep" | "Glob" | "LS" | "grep" | "rg" | "list_dir" => Action::Search,
        "Task" | "Subagent" | "task" => Action::Delegate,
        other if !other.starts_with("mcp") && other.to_lowercase().contains("search") => {
            Action::Search
        }
        _ => Action::Other,
    }
}

pub(super) fn subject<'a>(input: &'a Json<'a>) -> Option<&'a str> {
    any_of(input, SUBJECT_FIELDS).or(any_of(input, PATH_FIELDS)).or(input.non_empty("description"))
}

/// The patch that a tool was given, in OpenAI's form.
fn patch<'a>(input: &'a Json<'a>) -> Option<&'a str> {
    input.as_str().or(any_of(input, &["patch_content", "patch"]))
}

/// What an editing tool was asked to do to each file. If `is_new`, a file that it writes whole did
/// not exist.
pub(super) fn changes(tool: &str, input: &Json, folder: &str, is_new: bool) -> Vec<Change> {
    let mut changes = patch(input).map(crate::patch::changes).unwrap_or_default();
    if changes.is_empty() {
        let (path, edits) = (json::first_of(input, PATH_FIELDS), input.get("edits").items());
        changes.push(match edit(tool, input) {
            Edit::Written(text) if is_new => Change::created(path, text),
            _ if !edits.is_empty() && !edits.iter().any(|it| it.flag("replace_all")) => {
                Change::replaced(
                    path,
                    edits.iter().map(|it| (it.str("old_string"), it.str("new_string"))),
                )
            }
            edit => Change::new(path, edit),
        });
    }
    for change in &mut changes {
        change.path = absolute(folder, &change.path);
        change.from = change.from.take().map(|from| absolute(folder, &from));
    }
    changes
}

/// What an editing tool was asked to do to its one file.
fn edit<'a>(tool: &str, input: &'a Json<'a>) -> Edit<'a> {
    match (input.non_empty("old_string"), input.get("contents").as_str()) {
        _ if matches!(tool, "Delete" | "delete_file") => Edit::Deleted(""),
        (Some(old), _) if !input.flag("replace_all") => {
            Edit::Replaced(old, input.str("new_string"))
        }
        (None, Some(text)) => Edit::Written(text),
        _ => Edit::Patched(""),
    }
}

/// Arguments and results are JSON in a string, or plain JSON, or plain text.
fn unpacked(field: &Json) -> serde_json::Value {
    field.as_str().map_or_else(|| field.into(), json::embedded)
}

/// The call in a bubble, and its result.
pub(super) fn in_bubble(record: &Json, folder: &str, steps: &mut MessageWriter) {
    let tool = record.get("bubble").get("toolFormerData");
    let Some(name) = tool.non_empty("name") else { return };
    let values = ["rawArgs", "params", "result", "error"].map(|field| unpacked(tool.get(field)));
    let [asked, parsed, result, error] = values.each_ref().map(Json::from);
    let has_arguments = asked.as_object().is_some_and(|arguments| !arguments.is_empty());
    let input = if has_arguments || parsed.is_null() { &asked } else { &parsed };
    let id = json::ident(tool.non_empty("toolCallId").unwrap_or(record.str("id")));
    let (call, action) = (Call { slot: String::new(), id }, action(name));
    let subject = subject(input).or(subject(&parsed)).unwrap_or_default();
    steps.call(&call, name, action, subject, input);

    let child =
        tool.get("additionalData").non_empty("subagentComposerId").or(result.non_empty("agentId"));
    if let Some(child) = child.filter(|_| action == Action::Delegate).map(session_id) {
        let fact = Fact::SubAgentStarted { child, call: Some(call.id.clone()) };
        steps.emit("", fact, Content::subject(subject));
    }
    let decision = tool.non_empty("userDecision");
    // Cursor also notes `accepted` where a setting let the call through.
    if decision == Some("rejected") {
        let (call, by) = (call.id.clone(), Decider::Person);
        steps.emit("", Fact::PermissionDecided { call, allowed: false, by }, Content::default());
    }
    let exit_code = ["exitCodeV2", "exitCode"].iter().find_map(|field| result.get(*field).as_i64());
    let is_stored = record.get("after").is_string();
    let outcome = match tool.str("status") {
        _ if result.flag("rejected") || decision == Some("rejected") && !is_stored => {
            Outcome::Refused
        }
        "completed" if exit_code.is_some_and(|code| code != 0) => Outcome::Failed,
        "completed" => Outcome::Ok,
        "error" => Outcome::Failed,
        "cancelled" => Outcome::Interrupted,
        _ if result.is_null() => return,
        _ => Outcome::Unknown,
    };
    let reason = any_of(&error, &["modelVisibleErrorMessage", "clientVisibleErrorMessage"]);
    let printed = [result.get("output"), result.get("contents"), &result, &error];
    let text = match reason.or(printed.iter().find_map(|text| text.as_str())) {
        Some(text) => text.into(),
        None if result.is_null() || action == Action::Edit => String::new(),
        None => values[2].to_string(),
    };
    steps.emit(
        "",
        Fact::ToolFinished { call: call.id.clone(), outcome, exit_code },
        Content::text(text),
    );

    let path = absolute(folder, subject);
    let whole = result.non_empty("contents").filter(|text| {
        result.get("totalLinesInFile").as_u64() == Some(text.split('\n').count() as u64)
    });
    match (action, outcome, whole) {
        (Action::Edit, Outcome::Ok, _) => {
            let was_empty =
                result.non_empty("beforeContentId").is_none_or(|id| id.ends_with(NO_TEXT));
            let edit = match (record.get("before").as_str(), record.get("after").as_str()) {
                (_, Some(after)) if was_empty => Edit::Created(after),
                (Some(before), Some(after)) => Edit::Between(before, after),
                (None, Some(after)) => Edit::Written(after),
                (_, None) if patch(input).is_some() => {
                    let changes = changes(name, input, folder, false).into_iter().enumerate();
                    return changes.for_each(|(nth, change)| steps.changed(&call, nth, change));
                }
                (_, None) => edit(name, input),
            };
            steps.change(&call, 0, &path, edit, None);
        }
        (Action::Read, Outcome::Ok, Some(text)) => {
            steps.file_seen(&call, 0, &path, Moment::After, text)
        }
        _ => {}
    }
}
