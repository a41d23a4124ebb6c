//! Tool calls. A result comes in its call, in the next `user` message, or in both.

use annals_domain::{
    Action, ChangeKind, Content, Decider, Fact, Moment, Outcome, Relation, TurnOutcome, text,
};
use serde::{Deserialize, Serialize};

use super::{content::parts, session::Session, session_id};
use crate::{
    diff,
    json::{self, Fields, Json},
    path::absolute,
    recent_map::RecentMap,
    record::Record,
    session_tracker::SessionTracker,
    sink::Sink,
};

/// The arguments that can describe a call, best first.
const SUBJECT_FIELDS: &[&str] = &[
    "command",
    "file_path",
    "absolute_path",
    "pattern",
    "query",
    "url",
    "dir_path",
    "path",
    "agent_name",
    "name",
    "title",
    "prompt",
];
const RANGE_FIELDS: [&str; 4] = ["offset", "limit", "start_line", "end_line"];
/// Output that has one of these is not simply the file.
const NOT_THE_FILE: [&str; 5] = [
    "IMPORTANT: The file content has been truncated",
    "--- Newly Discovered Project Context ---",
    "<tool_output_masked>",
    "Binary content",
    "Cannot display content of binary file",
];
const MAX_SUBJECT_BYTES: usize = 4096;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Calls(RecentMap<Call, 128>);

#[derive(Serialize, Deserialize)]
struct Call {
    response: Record,
    tool: String,
    /// Empty for a command, whose result does not need it.
    subject: String,
    reads_whole_file: bool,
    finished: bool,
}

pub(crate) fn action(tool: &str) -> Action {
    match tool {
        "run_shell_command" => Action::RunCommand,
        "read_file" | "read_many_files" => Action::Read,
        "replace" | "write_file" => Action::Edit,
        "glob" | "grep_search" | "search_file_content" | "list_directory" | "google_web_search" => {
            Action::Search
        }
        "invoke_agent" | "delegate_to_agent" | "codebase_investigator" => Action::Delegate,
        _ => Action::Other,
    }
}

impl Calls {
    /// Reads what is new in a response's list of calls.
    pub fn read(
        &mut self,
        response: &Record,
        calls: &[Json],
        session: &mut Session,
        sink: &mut Sink,
    ) {
        let id = |(index, call): (usize, &Json)| {
            call.non_empty("id").map_or_else(|| format!("call-{index}"), json::ident)
        };
        let ids: Vec<_> = calls.iter().enumerate().map(id).collect();
        let mut opened = Vec::new();
        for (id, call) in ids.iter().zip(calls) {
            session.learn_folder_from(call, sink);
            let known = self.0.remove(id).filter(|known| known.response == *response);
            opened.push(known.unwrap_or_else(|| Call::open(id, call, response, session, sink)));
        }
        for ((id, json), mut call) in ids.iter().zip(calls).zip(opened) {
            if !call.finished && matches!(json.str("status"), "success" | "error" | "cancelled") {
                if let Some(at) = json::time(json.get("timestamp")) {
                    sink.date(at);
                }
                call.finish(id, json, json.get("result").items(), session, sink);
            }
            self.0.insert(id, call);
        }
    }

    /// Reads the results that are sent back to the model, for calls that never got their own.
    pub fn answered(&mut self, results: &[Json], session: &Session, sink: &mut Sink) {
        for result in results {
            let id = json::ident(result.get("functionResponse").str("id"));
            let open = self.0.iter_mut().rfind(|(known, call)| *known == id && !call.finished);
            if let Some((_, call)) = open {
                call.finish(&id, &Json::Null, std::slice::from_ref(result), session, sink);
            }
        }
    }
}

impl Call {
    fn open(id: &str, call: &Json, response: &Record, session: &Session, sink: &mut Sink) -> Self {
        let (tool, input) = (json::ident(call.str("name")), call.get("args"));
        let action = action(&tool);
        let given =
            SUBJECT_FIELDS.iter().find_map(|field| input.non_empty(field)).unwrap_or_default();
        let subject = if matches!(action, Action::Read | Action::Edit) {
            absolute(&session.folder, given)
        } else {
            given.into()
        };
        let kept = if action == Action::RunCommand { 0 } else { MAX_SUBJECT_BYTES };
        let opened = Self {
            response: response.clone(),
            subject: text::clip(&subject, kept).into(),
            reads_whole_file: tool == "read_file"
                && RANGE_FIELDS.iter().all(|field| input.get(*field).is_null()),
            finished: false,
            tool: tool.clone(),
        };
        let fact = Fact::ToolCalled {
            call: id.into(),
            name: tool,
            action,
            within: None,
            response: Some(response.id.clone()),
        };
        response.emit(id, fact, Content { input: input.into(), ..Content::subject(subject) }, sink);
        opened
    }

    fn finish(
        &mut self,
        id: &str,
        call: &Json,
        result: &[Json],
        session: &Session,
        sink: &mut Sink,
    ) {
        self.finished = true;
        let record = &self.response;
        let (mut output, is_error) = output(id, result);
        if output.text.is_empty() {
            output.text = call.str("resultDisplay").into();
        }
        let status = call.non_empty("status").unwrap_or(if is_error { "error" } else { "success" });
        let refused_by = refusal(&output.text).filter(|_| status != "success");
        let mut outcome = match status {
            _ if refused_by.is_some() => Outcome::Refused,
            "cancelled" => Outcome::Interrupted,
            "error" => Outcome::Failed,
            _ => Outcome::Ok,
        };
        let mut exit_code = None;
        if action(&self.tool) == Action::RunCommand && refused_by.is_none() {
            (outcome, exit_code) = command_ended(&mut output.text, outcome);
        }

        if let Some(by) = refused_by {
            let fact = Fact::PermissionDecided { call: id.into(), allowed: false, by };
            record.emit(id, fact, Content::default(), sink);
        }
        if let Some(child) = call.non_empty("agentId").map(|id| session_id(&json::ident(id))) {
            SessionTracker::new(child).link(record.session, Relation::SubAgent, sink);
            let fact = Fact::SubAgentStarted { child, call: Some(id.into()) };
            record.emit(id, fact, Content::subject(&self.subject), sink);
        }
        let is_the_file =
            output.images.is_empty() && !NOT_THE_FILE.iter().any(|mark| output.text.contains(mark));
        if outcome == Outcome::Ok && self.reads_whole_file && is_the_file && !result.is_empty() {
            record.file_seen(id, Moment::After, &self.subject, &output.text, sink);
        }
        let skill = (outcome == Outcome::Ok && self.tool == "activate_skill").then(|| Content {
            text: std::mem::take(&mut output.text),
            ..Content::subject(&self.subject)
        });
        record.emit(id, Fact::ToolFinished { call: id.into(), outcome, exit_code }, output, sink);

        if let Some(skill) = skill {
            record.emit(id, Fact::SkillLoaded, skill, sink);
        } else if outcome == Outcome::Ok && action(&self.tool) == Action::Edit {
            self.changed_file(id, call, &session.folder, sink);
        } else if outcome == Outcome::Ok && self.tool == "complete_task" {
            record.end_turn(TurnOutcome::Completed, "", sink);
        }
    }

    fn changed_file(&self, id: &str, call: &Json, folder: &str, sink: &mut Sink) {
        let (shown, input) = (call.get("resultDisplay"), call.get("args"));
        let path = absolute(folder, shown.non_empty("filePath").unwrap_or(&self.subject));
        let (before, after) = (shown.get("originalContent"), shown.get("newContent").as_str());
        let said = output(id, call.get("result").items()).0.text;
        let created = shown.flag("isNewFile")
            || ["Successfully created", "Created new file"].iter().any(|s| said.starts_with(s));
        let after = after.or(input.get("content").as_str());

        let hunks = shown.str("fileDiff").split_once("\n@@").map(|(_, rest)| format!("@@{rest}"));
        let text = hunks.unwrap_or_else(|| match (created, input.non_empty("old_string")) {
            (true, _) => {
                diff::of_whole_file(after.unwrap_or(input.str("new_string")), ChangeKind::Created)
            }
            (false, Some(old)) => diff::of_replacement(old, input.str("new_string")),
            (false, None) => String::new(),
        });
        if let Some(before) = before.as_str().filter(|_| !created) {
            self.response.file_seen(id, Moment::Before, &path, before, sink);
        }
        let change = if created { ChangeKind::Created } else { ChangeKind::Modified };
        let content = Content { text, ..Content::subject(&path) };
        self.response.emit(id, Fact::FileChanged { call: id.into(), change }, content, sink);
        if let Some(after) = after {
            self.response.file_seen(id, Moment::After, &path, after, sink);
        }
    }
}

/// What the call `id` gave the model, and whether that was an error.
fn output(id: &str, result: &[Json]) -> (Content, bool) {
    let (mut output, mut is_error) = (Content::default(), false);
    for part in result {
        let answer = part.get("functionResponse");
        // Once the history is synchronised, a result also holds those of the calls beside it.
        if answer.non_empty("id").is_some_and(|other| json::ident(other) != id) {
            continue;
        }
        let response = answer.get("response");
        is_error |= response.non_empty("error").is_some();
        output.text.push_str(response.non_empty("error").unwrap_or(response.str("output")));
        for more in [parts(part), parts(answer.get("parts"))] {
            output.text.push_str(&more.text);
            output.images.extend(more.images);
        }
    }
    (output, is_error)
}

fn refusal(error: &str) -> Option<Decider> {
    let first_line = error.lines().next()?;
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| first_line.contains(phrase));
    if says(&["User denied execution", "User did not allow", "was canceled by the user"]) {
        return Some(Decider::Person);
    }
    // With nobody to ask, the tools that need approval are left out.
    let is_withheld = ["run_shell_command", "write_file", "replace"]
        .iter()
        .any(|tool| first_line.starts_with(&format!("Tool \"{tool}\" not found")));
    (is_withheld || says(&["denied by policy", "Tool execution blocked"])).then_some(Decider::Rule)
}

/// Strips Gemini's report from around a command's output. A failed command still has the status
/// `success`, and an exit code of 0 is not always stated.
fn command_ended(report: &mut String, outcome: Outcome) -> (Outcome, Option<i64>) {
    let bare = report.trim().strip_prefix("<untrusted_context>");
    let bare =
        bare.map_or(&report[..], |rest| rest.trim_end_matches("</untrusted_context>")).trim();
    if bare.starts_with("Command was cancelled") || bare.starts_with("Command was automatically") {
        return (Outcome::Interrupted, None);
    }
    let Some((_, mut printed)) = bare.split_once("Output: ") else { return (outcome, None) };
    let (mut exit_code, mut was_killed) = (Some(0), false);
    // From the end and in the reverse of their order, since the command can print the same words.
    for label in ["Process Group PGID: ", "Background PIDs: ", "Signal: ", "Exit Code: ", "Error: "]
    {
        let Some((rest, last)) = printed.rsplit_once('\n') else { break };
        match (label, last.strip_prefix(label)) {
            (_, None) => continue,
            ("Error: ", Some(error)) if error != "(none)" => continue,
            ("Exit Code: ", Some(code)) => exit_code = code.trim().parse().ok(),
            ("Signal: ", Some(signal)) => was_killed = signal != "(none)",
            _ => {}
        }
        printed = rest;
    }
    *report = if printed == "(empty)" { String::new() } else { printed.into() };
    match exit_code {
        _ if was_killed => (Outcome::Interrupted, None),
        Some(0) => (outcome, exit_code.filter(|_| outcome == Outcome::Ok)),
        _ => (Outcome::Failed, exit_code),
    }
}
