//! The tools of Copilot CLI and of Copilot in VS Code, and the edits that their arguments describe.

use annals_domain::{Action, ChangeKind};

use crate::{
    change::Change,
    diff,
    json::{Fields, Json},
};

/// The arguments that can describe a call, best first.
const SUBJECT_FIELDS: &[&str] =
    &["filePath", "pattern", "query", "path", "url", "skill", "description", "intent"];

/// VS Code has two names for a tool: the model's, and one in camel case after `copilot_`.
pub(crate) fn action(tool: &str, input: &Json) -> Action {
    match tool.strip_prefix("copilot_").unwrap_or(tool) {
        "bash" | "powershell" | "local_shell" | "run_in_terminal" | "runInTerminal" => {
            Action::RunCommand
        }
        "view" | "read_file" | "readFile" => Action::Read,
        "str_replace_editor" if input.str("command") == "view" => Action::Read,
        "str_replace_editor" | "edit" | "create" | "str_replace" | "insert" => Action::Edit,
        "apply_patch" | "applyPatch" | "create_file" | "createFile" => Action::Edit,
        "replace_string_in_file" | "replaceString" | "insert_edit_into_file" => Action::Edit,
        "multi_replace_string_in_file" | "multiReplaceString" | "insertEdit" => Action::Edit,
        "grep" | "rg" | "glob" | "web_search" | "list_dir" | "listDirectory" => Action::Search,
        "grep_search" | "findTextInFiles" | "file_search" | "findFiles" => Action::Search,
        "semantic_search" | "searchCodebase" => Action::Search,
        "task" | "runSubagent" => Action::Delegate,
        _ => Action::Other,
    }
}

pub(super) fn subject<'a>(action: Action, input: &'a Json, changes: &'a [Change]) -> &'a str {
    match (action, changes.first()) {
        (Action::RunCommand, _) => input.str("command"),
        (_, Some(change)) => &change.path,
        _ => SUBJECT_FIELDS.iter().find_map(|field| input.non_empty(field)).unwrap_or_default(),
    }
}

/// What an edit with these arguments does, if it succeeds.
pub(super) fn changes(input: &Json) -> Vec<Change> {
    if let Some(patch) = input.as_str().or(input.non_empty("input")).or(input.non_empty("patch")) {
        return crate::patch::changes(patch);
    }
    let mut changes = Vec::<Change>::new();
    for edit in input.get("replacements").as_array().unwrap_or(std::slice::from_ref(input)) {
        let either =
            |a: &'static str, b: &'static str| edit.get(a).as_str().or(edit.get(b).as_str());
        let Some(path) = either("path", "filePath").map(str::trim) else { continue };
        let (old, new) = (either("old_str", "oldString"), either("new_str", "newString"));
        let (kind, diff) = match (either("file_text", "content"), old) {
            (Some(text), _) => {
                (ChangeKind::Created, diff::of_whole_file(text, ChangeKind::Created))
            }
            (_, Some(old)) => (ChangeKind::Modified, diff::of_replacement(old, new.unwrap_or(""))),
            _ => (ChangeKind::Modified, String::new()),
        };
        if changes.last().is_none_or(|last| last.path != path) {
            changes.push(Change::of(path, kind));
        }
        if let Some(last) = changes.last_mut() {
            last.diff.push_str(&diff);
        }
    }
    changes
}
