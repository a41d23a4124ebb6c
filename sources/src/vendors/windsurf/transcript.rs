//! The transcripts that Cascade writes for its hooks: a step a line, with no ids, times or tokens.

use annals_domain::{Action, ChangeKind, Content, Fact, NoticeKind, Outcome, SessionId};
use serde::{Deserialize, Serialize};

use super::AGENT;
use crate::{
    change::Change,
    json::{Fields, Json, first_of, to_text},
    parser::Parser,
    path::of_uri,
    session_tracker::SessionTracker,
    sink::Sink,
    steps::{Call, StepWriter},
};

/// The fields that can describe a step, best first.
const SUBJECT_FIELDS: &[&str] =
    &["command", "query", "pattern", "url", "path", "tool_name", "server_name"];
/// The fields of a step that are not what the model asked for.
const RESULT_FIELDS: &[&str] = &[
    "output",
    "content",
    "result",
    "exit_code",
    "total_results",
    "user_rejected",
    "original_content",
    "acknowledgement_type",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Transcript {
    session: Option<SessionTracker>,
    /// Steps are counted, because blank lines would make line numbers unreliable.
    steps: u64,
}

impl Parser for Transcript {
    fn record(&mut self, record: &Json, sink: &mut Sink) {
        let kind = record.str("type");
        let Some(step) = body(record) else { return sink.unknown(kind) };
        let name = sink.origin.source_name;
        let name = sink.known_as(name.strip_suffix(".jsonl").unwrap_or(name));
        let id = SessionId::derive(AGENT, name, None);
        let session = self.session.get_or_insert_with(|| SessionTracker::new(id));
        session.start(AGENT, name, None, sink);
        session.enter(step.str("cwd"), "", sink);

        self.steps += 1;
        let call = format!("step-{}", self.steps);
        let mut steps = StepWriter::new(id, &self.steps.to_string(), sink);
        match kind {
            "user_input" => {
                steps.say("", Fact::PromptSubmitted, Content::text(step.str("user_response")));
            }
            "planner_response" => {
                steps.say("", Fact::ReasoningNoted, Content::text(step.str("thinking")));
                steps.say("", Fact::AssistantSpoke, Content::text(step.str("response")));
            }
            "error_message" => steps.notice("", NoticeKind::ApiError, &to_text(step)),
            "checkpoint" => {}
            _ => tool(&call, record, step, &mut steps),
        }
    }
}

/// A step's data is in the field named by its type.
pub(super) fn body<'a>(record: &'a Json<'a>) -> Option<&'a Json<'a>> {
    record.as_object()?.get(record.str("type")).filter(|step| step.is_object())
}

fn action(tool: &str) -> Action {
    match tool {
        "run_command" => Action::RunCommand,
        "view_file" | "view_code_item" | "read_notebook" => Action::Read,
        "code_action" | "write_to_file" | "edit_notebook" => Action::Edit,
        "find" | "grep_search" | "list_directory" | "search_web" => Action::Search,
        _ => Action::Other,
    }
}

fn tool(id: &str, record: &Json, step: &Json, steps: &mut StepWriter) {
    let name = record.str("type");
    let subject = first_of(step, SUBJECT_FIELDS);
    let subject = &if subject.starts_with("file://") { of_uri(subject) } else { subject.into() };
    let asked = step.iter_object().into_iter().flatten();
    let asked = asked.filter(|(field, _)| !RESULT_FIELDS.contains(field));
    let input = Json::Object(Vec::from_iter(asked.map(|(key, value)| (key, value.clone()))).into());
    steps.called(&Call { id, name, action: action(name), subject, input: &input }, None);

    let rejected =
        step.flag("user_rejected") || step.str("acknowledgement_type").ends_with("_REJECT");
    let outcome = match record.str("status") {
        _ if rejected => Outcome::Refused,
        "done" => Outcome::Ok,
        "error" | "invalid" => Outcome::Failed,
        "canceled" | "cancelled" | "halted" => Outcome::Interrupted,
        _ => Outcome::Unknown,
    };
    if rejected {
        steps.user_decided(id, false);
    }
    let exit_code = step.get("exit_code").as_i64().filter(|_| !rejected);
    let output = first_of(step, &["output", "content", "result"]);
    steps.finished(id, outcome, exit_code, Content::text(output));

    if action(name) == Action::Edit && outcome == Outcome::Ok {
        let change = match (step.non_empty("original_content"), step.get("new_content").as_str()) {
            (None, Some(after)) => Change::created(subject, after),
            (before, Some(after)) => Change::rewritten(subject, before, after),
            (_, None) => Change::of(subject, ChangeKind::Modified),
        };
        steps.changed(id, change);
    }
}
