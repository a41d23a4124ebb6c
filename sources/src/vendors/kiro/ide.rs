//! The IDE before 1.0. A session's file holds its title and prompts. The response to each prompt is
//! in an execution file and, in the earliest versions, a `.chat` file. Steps are keyed by the
//! execution, so that one found in two files is shown once.

use std::path::Path;

use annals_domain::{Content, Fact, NoticeKind, Outcome, TurnOutcome};
use serde::{Deserialize, Serialize};

use super::{AGENT, EXECUTIONS, PROMPT_TAGS, session_id, tools};
use crate::{
    Context, Files,
    digest::sha256,
    json::{self, Fields, Json, first_of, text_of, to_text},
    parser::Parser,
    session_tracker::SessionTracker,
    sink::Sink,
    steps::StepWriter,
};

/// What a session's file holds in place of a reply that is in an execution file.
const STUB: &str = "On it.";
/// The prefixes of instructions that a `.chat` file records as the user's messages.
const INSTRUCTIONS: &[&str] = &[
    "<identity>",
    "# Identity",
    "# System Prompt",
    "## Included Rules",
    "You are operating in a workspace",
];
const BOOKKEEPING: &[&str] =
    &["model", "steering", "intentClassification", "specAgent", "taskStatus"];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct SessionParser;

impl Parser for SessionParser {
    fn record(&mut self, file: &Json, sink: &mut Sink) {
        let (name, history) = (file.str("sessionId"), file.get("history").items());
        if name.is_empty() || history.is_empty() {
            return;
        }
        // The file has no times. Its modification time is later than its executions', so their
        // times place the prompts.
        sink.place.clock = sink.origin.modified;
        let mut session = SessionTracker::new(session_id(name));
        session.start(AGENT, name, Some(super::OLDER_IDE), sink);
        session.enter(first_of(file, &["workspaceDirectory", "workspacePath"]), "", sink);
        super::title(&mut session, file.str("title"), sink);

        for (index, entry) in history.iter().enumerate() {
            let message = entry.get("message");
            let (role, text) = (message.str("role"), text_of(message.get("content")));
            let answer = if role == "user" { history.get(index + 1) } else { Some(entry) };
            let execution = answer.and_then(|answer| answer.non_empty("executionId"));
            let position = index.to_string();
            let id = execution.or(message.non_empty("id")).unwrap_or(&position);
            let mut steps = StepWriter::new(session.id, id, sink);
            match role {
                // Its execution is about to be named, which would change its key.
                "user" if answer.is_none() => {}
                "user" => steps.prompt(Fact::PromptSubmitted, Content::text(text), &PROMPT_TAGS),
                "assistant" if text != STUB => {
                    steps.say("0", Fact::AssistantSpoke, Content::text(text))
                }
                _ => {}
            }
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Execution;

impl Parser for Execution {
    fn record(&mut self, file: &Json, sink: &mut Sink) {
        let Some(mut steps) = begin(file, file.get("startTime"), sink) else { return };
        let sent = file.get("input").get("data").get("messages").items().last();
        if let Some(message) = sent.filter(|message| message.str("role") != "assistant") {
            let text = text_of(message.get("content"));
            steps.prompt(Fact::PromptSubmitted, Content::text(text), &PROMPT_TAGS);
        }
        let mut replies = 0..;
        for (index, action) in file.get("actions").items().iter().enumerate() {
            if let Some(at) = json::time(action.get("emittedAt")) {
                steps.sink.date(at);
            }
            let position = index.to_string();
            let id = action.non_empty("actionId").unwrap_or(&position);
            let said = || Content::text(action.get("output").str("message"));
            match action.str("actionType") {
                "say" => {
                    let nth: u64 = replies.next().unwrap_or_default();
                    steps.say(&nth.to_string(), Fact::AssistantSpoke, said());
                }
                "reasoning" => steps.say(id, Fact::ReasoningNoted, said()),
                "displayError" => {
                    steps.notice(id, NoticeKind::ApiError, action.str("errorMessage"))
                }
                kind if BOOKKEEPING.contains(&kind) => {}
                _ => tool(id, action, &mut steps),
            }
        }
        if let Some(at) = json::time(file.get("endTime")) {
            steps.sink.date(at);
        }
        match file.str("status") {
            "succeed" | "yielded" => steps.turn_ended(TurnOutcome::Completed, ""),
            "aborted" => steps.turn_ended(TurnOutcome::Interrupted, ""),
            "failed" => steps.turn_ended(TurnOutcome::Failed, ""),
            _ => {}
        }
    }
}

fn tool(id: &str, action: &Json, steps: &mut StepWriter) {
    let outcome = match action.str("actionState") {
        "Success" | "Accepted" => Outcome::Ok,
        "Error" => Outcome::Failed,
        "Rejected" => Outcome::Refused,
        "Canceled" | "Cancelled" => Outcome::Interrupted,
        // Its input may still be arriving; a later state of the file has the whole call.
        "Running" | "PendingAction" => return,
        other => return steps.sink.unknown(&format!("action/{other}")),
    };
    let (input, output) = (action.get("input"), action.get("output"));
    let call = match input.non_empty("toolName") {
        Some(name) => tools::call(id, name, input.get("toolArgs")),
        None => tools::call(id, action.str("actionType"), input),
    };
    steps.called(&call, None);
    if outcome == Outcome::Refused {
        steps.user_decided(id, false);
    }
    let fields = ["output", "response", "message"].into_iter();
    let text = fields.filter_map(|field| output.get(field).as_str()).next();
    let text =
        text.or(action.non_empty("errorMessage")).map_or_else(|| to_text(output), Into::into);
    steps.finished(id, outcome, output.get("exitCode").as_i64(), Content::text(text));
    if let Some(change) = tools::change(&call).filter(|_| outcome == Outcome::Ok) {
        steps.changed(id, change);
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chat;

impl Parser for Chat {
    fn record(&mut self, file: &Json, sink: &mut Sink) {
        let started = file.get("metadata").get("startTime");
        let Some(mut steps) = begin(file, started, sink) else { return };
        let chat = file.get("chat").items();
        let is_prompt = |message: &Json| {
            let text = message.str("content").trim_start();
            let is_instruction = INSTRUCTIONS.iter().any(|start| text.starts_with(start));
            matches!(message.str("role"), "human" | "user") && !text.is_empty() && !is_instruction
        };
        // Each file repeats the turns before its own, which have their own files.
        let (context, turn) = chat.split_at(chat.iter().rposition(is_prompt).unwrap_or(0));
        let context = context.iter().filter_map(|message| message.non_empty("content"));
        steps.notice("context", NoticeKind::Injected, &Vec::from_iter(context).join("\n\n"));

        let mut replies = 0..;
        for (index, message) in turn.iter().enumerate() {
            let Some(text) = message.non_empty("content") else { continue };
            if is_prompt(message) {
                steps.prompt(Fact::PromptSubmitted, Content::text(text), &PROMPT_TAGS);
            } else if matches!(message.str("role"), "bot" | "assistant") {
                let nth: u64 = replies.next().unwrap_or_default();
                steps.say(&nth.to_string(), Fact::AssistantSpoke, Content::text(text));
            } else {
                steps.notice(&index.to_string(), NoticeKind::Injected, text);
            }
        }
    }
}

/// A `.chat` file does not name its session, but the execution's file may.
pub(super) fn chat_context(path: &Path, files: &dyn Files) -> Context {
    let field = |path: &Path, name: &str| {
        json::embedded(&files.read(path)?)[name].as_str().map(String::from)
    };
    let session = field(path, "executionId").and_then(|id| {
        field(&path.with_file_name(EXECUTIONS).join(&sha256(id)[..32]), "chatSessionId")
    });
    Context::from([("session".into(), session.unwrap_or_default())])
}

/// Starts the session that an execution is part of. One that names none is a session itself.
fn begin<'s, 'a>(
    file: &Json,
    started: &Json,
    sink: &'s mut Sink<'a>,
) -> Option<StepWriter<'s, 'a>> {
    let Some(execution) = file.non_empty("executionId") else {
        sink.unknown("execution without an id");
        return None;
    };
    if let Some(at) = json::time(started) {
        sink.date(at);
    }
    let names = [file.str("chatSessionId"), sink.context("session")];
    let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or(execution);
    let mut session = SessionTracker::new(session_id(name));
    session.start(AGENT, name, Some(super::OLDER_IDE), sink);
    session.model(file.get("metadata").str("modelId"), sink);
    Some(StepWriter::new(session.id, execution, sink))
}
