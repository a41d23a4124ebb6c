//! A tool part, which holds both the call and its result.

use std::collections::HashSet;

use annals_domain::{Action, Content, Decider, Fact, Moment, Outcome};

use super::{
    fields::{date, error_text, image},
    session_id,
};
use crate::{
    change::Edit,
    json::{self, Fields, Json, any_of},
    message::{Call, MessageWriter},
    path::absolute,
};

/// The arguments that can describe a call, best first.
const SUBJECT_FIELDS: &[&str] =
    &["command", "filePath", "pattern", "query", "url", "description", "name", "path"];

/// The calls of one message.
#[derive(Default)]
pub(super) struct Calls {
    last_command: Option<Call>,
    changed: HashSet<String>,
}

pub(crate) fn action(tool: &str) -> Action {
    match tool {
        "bash" | "shell" => Action::RunCommand,
        "read" => Action::Read,
        "edit" | "multiedit" | "write" | "patch" | "apply_patch" => Action::Edit,
        "glob" | "grep" | "list" | "websearch" | "codesearch" => Action::Search,
        "task" | "subagent" => Action::Delegate,
        _ => Action::Other,
    }
}

impl Calls {
    pub fn read(&mut self, slot: String, part: &Json, folder: &str, steps: &mut MessageWriter) {
        let (state, name) = (part.get("state"), any_of(part, &["tool", "name"]).unwrap_or(""));
        let (input, details, status) =
            (state.get("input"), state.get("metadata"), state.str("status"));
        if matches!(status, "pending" | "streaming") {
            return;
        }
        let call = Call { slot, id: json::ident(any_of(part, &["callID", "id"]).unwrap_or("")) };
        let (action, files) = (action(name), details.get("files").items());
        let subject = any_of(input, SUBJECT_FIELDS).or(files.first().map(|it| it.str("filePath")));
        let subject = subject.unwrap_or_default();
        date(state.get("time").get("start"), steps);
        steps.call(&call, name, action, subject, input);
        let child = any_of(details, &["sessionId", "sessionID"]);
        if let Some(child) = child.filter(|_| action == Action::Delegate).map(session_id) {
            let fact = Fact::SubAgentStarted { child, call: Some(call.id.clone()) };
            steps.emit(&call.slot, fact, Content::subject(subject));
        }
        if status == "running" {
            return;
        }

        date(state.get("time").get("end"), steps);
        let (output, exit_code) = (output(state), details.get("exit").as_i64());
        let outcome = outcome(state, exit_code, &output.text);
        // An unattended run is refused with the same text as a user who gives no reason.
        let by = [("following feedback", Decider::Person), ("specified a rule", Decider::Rule)]
            .into_iter()
            .find(|(words, _)| outcome == Outcome::Refused && output.text.contains(words));
        if let Some((_, by)) = by {
            let fact = Fact::PermissionDecided { call: call.id.clone(), allowed: false, by };
            steps.emit(&call.slot, fact, Content::default());
        }
        let fact = Fact::ToolFinished { call: call.id.clone(), outcome, exit_code };
        steps.emit(&call.slot, fact, output);

        let path = absolute(folder, subject);
        match (action, outcome) {
            (Action::RunCommand, Outcome::Ok | Outcome::Failed) => self.last_command = Some(call),
            (Action::Read, Outcome::Ok) => {
                if let Some(text) = whole_file(state) {
                    steps.file_seen(&call, 0, &path, Moment::After, &text);
                }
            }
            (Action::Edit, Outcome::Ok) if files.is_empty() => {
                steps.change(&call, 0, &path, edit(input, details), None);
                self.changed.insert(path);
            }
            (Action::Edit, Outcome::Ok) => {
                for (nth, file) in files.iter().enumerate() {
                    let from = absolute(folder, any_of(file, &["filePath", "file"]).unwrap_or(""));
                    let to = file.non_empty("movePath").map(|to| absolute(folder, to));
                    let moved_from = to.as_ref().map(|_| from.as_str());
                    steps.change(
                        &call,
                        nth,
                        to.as_ref().unwrap_or(&from),
                        patched(file),
                        moved_from,
                    );
                    self.changed.extend(to.into_iter().chain([from]));
                }
            }
            (Action::Other, Outcome::Ok) if name == "skill" => {
                steps.emit(&call.slot, Fact::SkillLoaded, Content::subject(subject));
            }
            _ => {}
        }
    }

    /// OpenCode lists the files that differ after each step. A change that no edit explains was
    /// made by a command.
    pub fn note_changes(&mut self, files: &Json, steps: &mut MessageWriter) {
        let Some(call) = self.last_command.take() else { return };
        let edited: HashSet<_> = self.changed.iter().map(|path| path.replace('\\', "/")).collect();
        for (nth, path) in files.items().iter().filter_map(Json::as_str).enumerate() {
            if !edited.contains(&path.replace('\\', "/")) {
                steps.change(&call, nth, path, Edit::Patched(""), None);
            }
        }
    }
}

fn output(state: &Json) -> Content {
    let blocks = state.get("content").items().iter().map(|block| block.str("text"));
    let texts = [state.str("output"), error_text(state.get("error"))].into_iter().chain(blocks);
    let text = Vec::from_iter(texts.filter(|text| !text.is_empty())).join("\n");
    let attached = state.get("attachments").items().iter();
    Content {
        images: attached.filter_map(|it| image(it.str("url"))).collect(),
        ..Content::text(text)
    }
}

fn outcome(state: &Json, exit_code: Option<i64>, output: &str) -> Outcome {
    let was_stopped = ["terminated command after exceeding timeout", "User aborted the command"];
    match (state.str("status"), exit_code) {
        ("completed", Some(0)) => Outcome::Ok,
        ("completed", Some(_)) => Outcome::Failed,
        ("completed", None)
            if json::tagged(output, "bash_metadata")
                .or(json::tagged(output, "shell_metadata"))
                .is_some_and(|note| was_stopped.iter().any(|words| note.contains(words))) =>
        {
            Outcome::Interrupted
        }
        ("completed", None) => Outcome::Ok,
        ("error", _) => match output.trim_start_matches("Error: ") {
            error if error.starts_with("The user rejected permission") => Outcome::Refused,
            error if error.starts_with("The user has specified a rule") => Outcome::Refused,
            error if error.starts_with("Tool execution aborted") => Outcome::Interrupted,
            _ => Outcome::Failed,
        },
        _ => Outcome::Unknown,
    }
}

fn edit<'a>(input: &'a Json<'a>, details: &'a Json<'a>) -> Edit<'a> {
    let whole = details.get("filediff");
    let (old, new) = (input.get("oldString").as_str(), input.str("newString"));
    match (input.get("content").as_str(), whole.non_empty("before"), whole.get("after").as_str()) {
        (Some(text), ..) if details.get("exists").as_bool() == Some(false) => Edit::Created(text),
        (Some(text), ..) => Edit::Written(text),
        (_, Some(before), Some(after)) => Edit::Between(before, after),
        _ if old == Some("") => Edit::Created(new),
        // OpenCode's own diff has lost the indentation that its lines share.
        _ => match old.filter(|_| !input.flag("replaceAll")) {
            Some(old) => Edit::Replaced(old, new),
            None => Edit::Patched(details.str("diff")),
        },
    }
}

fn patched<'a>(file: &'a Json<'a>) -> Edit<'a> {
    match (file.str("type"), file.get("before").as_str(), file.get("after").as_str()) {
        ("add", _, Some(text)) => Edit::Created(text),
        ("delete", text, _) => Edit::Deleted(text.unwrap_or_default()),
        (_, Some(before), Some(after)) => Edit::Between(before, after),
        _ => Edit::Patched(any_of(file, &["patch", "diff"]).unwrap_or_default()),
    }
}

/// The file, if all of it was read.
fn whole_file(state: &Json) -> Option<String> {
    let (listing, end) = state.str("output").rsplit_once("\n\n(End of file - total ")?;
    let count: usize = end.split(' ').next()?.parse().ok()?;
    let listing = listing.split_once("<content>")?.1.trim_start_matches('\n');
    let numbered = listing.split('\n').zip(1..);
    let lines = numbered.map(|(line, number): (_, u64)| line.strip_prefix(&format!("{number}: ")));
    let lines = lines.collect::<Option<Vec<_>>>().filter(|lines| lines.len() == count)?;
    // Some versions list an empty line after the last newline, and the others do not show whether
    // there is one.
    let end = if lines.last() == Some(&"") { "" } else { "\n" };
    let is_clipped = |line: &&str| line.len() >= 2000;
    (!lines.iter().any(is_clipped)).then(|| lines.join("\n") + end)
}
