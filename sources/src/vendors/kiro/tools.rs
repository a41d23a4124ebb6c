//! Kiro's tools, which each of its generations names differently, and the CLI's results.

use annals_domain::{Action, ChangeKind, Content, Outcome};

use crate::{
    change::{Change, PendingChanges},
    json::{Fields, Json, first_of, to_text},
    steps::{Call, StepWriter},
};

const PATH_FIELDS: &[&str] = &["path", "file", "targetFile", "file_path"];

fn action(tool: &str) -> Action {
    match tool.replace('_', "").to_ascii_lowercase().as_str() {
        "shell" | "executebash" | "executecmd" | "executepwsh" | "runcommand"
        | "controlbashprocess" | "controlpwshprocess" => Action::RunCommand,
        "read" | "fsread" | "readfile" | "readfiles" | "readmultiplefiles" | "readcode" => {
            Action::Read
        }
        "write" | "fswrite" | "fsappend" | "strreplace" | "deletefile" | "editcode" | "create"
        | "replace" | "append" | "delete" => Action::Edit,
        "grep" | "glob" | "search" | "grepsearch" | "filesearch" | "listdirectory"
        | "websearch" => Action::Search,
        "subagent" | "usesubagent" | "invokesubagent" | "delegate" => Action::Delegate,
        _ => Action::Other,
    }
}

pub(super) fn call<'a>(id: &'a str, name: &'a str, input: &'a Json<'a>) -> Call<'a> {
    let action = action(name);
    let listed = ["operations", "files", "paths"].map(|list| input.get(list).items().first());
    let subject = match (action, listed.into_iter().flatten().next()) {
        (Action::RunCommand, _) => input.str("command"),
        (Action::Read, Some(first)) => first.as_str().unwrap_or(first.str("path")),
        // Here `command` is the kind of edit.
        (Action::Read | Action::Edit, _) => first_of(input, PATH_FIELDS),
        _ => first_of(input, &["pattern", "query", "url", "path", "task", "name"]),
    };
    Call { id, name, action, subject, input }
}

pub(super) fn called(
    call: &Call,
    response: Option<&str>,
    pending: &mut PendingChanges,
    steps: &mut StepWriter,
) {
    steps.called(call, response);
    if let Some(change) = change(call) {
        pending.asked(call.id, change);
    }
}

/// What the call does to a file if it succeeds.
pub(super) fn change(call: &Call) -> Option<Change> {
    let (input, path) = (call.input, call.subject);
    if call.action != Action::Edit {
        return None;
    }
    let text = |fields: &[&'static str]| fields.iter().find_map(|field| input.get(*field).as_str());
    let verb = input.non_empty("command").unwrap_or(call.name).to_ascii_lowercase();
    let new = text(&["newStr", "new_str", "content", "file_text", "fileText", "text"]);
    let whole = (input.non_empty("originalContent"), text(&["modifiedContent"]));
    Some(match (whole, text(&["oldStr", "old_str"]), new) {
        _ if verb.contains("delete") => Change::of(path, ChangeKind::Deleted),
        ((None, Some(after)), ..) if verb == "create" => Change::created(path, after),
        ((before, Some(after)), ..) => Change::rewritten(path, before, after),
        (_, Some(old), new) => Change::replaced(path, [(old, new.unwrap_or_default())]),
        (_, _, Some(new)) if verb == "insert" || verb.contains("append") => {
            Change::replaced(path, [("", new)])
        }
        (_, _, Some(new)) => Change::created(path, new),
        _ => Change::of(path, ChangeKind::Modified),
    })
}

/// Emits a result as either CLI writes one: a status, and blocks of text or JSON.
pub(super) fn finished(
    call: &str,
    result: &Json,
    pending: &mut PendingChanges,
    steps: &mut StepWriter,
) {
    let (mut texts, mut exit_code) = (Vec::new(), None);
    texts.extend(result.non_empty("content").map(String::from));
    for block in result.get("content").items() {
        let forms = ["data", "Text", "Json"].map(|field| block.get(field));
        let Some(data) = forms.into_iter().find(|data| !data.is_null()) else { continue };
        if let Some(status) = data.get("exit_status").as_str() {
            // "0", "exit status: 1", or on Windows "exit code: 1"; a signal has no code.
            let code = status.strip_prefix("exit ").and_then(|rest| rest.rsplit(' ').next());
            exit_code = code.unwrap_or(status).parse().ok();
            texts.extend(
                ["stdout", "stderr"].iter().filter_map(|s| data.non_empty(s)).map(String::from),
            );
        } else if block.str("kind") != "image" {
            texts.push(to_text(data));
        }
    }
    let text = texts.join("\n");
    let denied = text.starts_with("Tool use was denied by the user");
    let outcome = match result.str("status").to_ascii_lowercase().as_str() {
        "success" => Outcome::Ok,
        "" => Outcome::Unknown,
        _ if denied => Outcome::Refused,
        _ if text.starts_with("Tool use was cancelled") => Outcome::Interrupted,
        _ => Outcome::Failed,
    };
    if outcome == Outcome::Refused {
        steps.user_decided(call, false);
    }
    steps.finished(call, outcome, exit_code, Content::text(text));
    if let Some(change) = pending.ended(call, outcome) {
        steps.changed(call, change);
    }
}
