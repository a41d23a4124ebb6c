//! A session of the Cursor CLI: the messages that it sent to the model, in the AI SDK's form.

mod protobuf;
mod store;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};

use annals_domain::{Action, Content, Fact, Outcome, Place, Relation, Timestamp, TitleOrigin};
use serde::{Deserialize, Serialize};
pub(super) use store::QUERIES;

use super::{AGENT, session_id, tools, transcript};
use crate::{
    change::PendingChanges,
    digest::hash,
    json::{self, Fields, Json, first_of, text_of},
    message::{Call, MessageWriter},
    parser::Parser,
    session_tracker::SessionTracker,
    sink::Sink,
};

const MAX_INDEX: i64 = (1 << 24) - 1;
const UNNAMED: &str = "New Agent";
/// How the results of calls that did nothing begin.
const FAILURES: [&str; 2] = ["Error", "No changes to the file were made"];
/// What the folder follows, in the context that the model is given.
const FOLDER_LABELS: [&str; 2] = ["\nWorkspace Path: ", "\nWorking directory: "];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chat {
    tracker: Option<SessionTracker>,
    folder: String,
    is_sub_agent: bool,
    /// The times of the prompts and replies to come, each with a [`digest`] of its text.
    times: VecDeque<(u64, Timestamp)>,
    /// A short digest of the prompt at each index.
    prompts: BTreeMap<i64, u16>,
    /// How often the user went back to an earlier prompt. The abandoned messages stay.
    returns: u16,
    touched: tools::TouchedFiles,
    pending: PendingChanges,
}

impl Parser for Chat {
    fn record(&mut self, record: &Json, sink: &mut Sink) {
        if let Some(at) = json::time(record.get("at")) {
            return self.times.extend(record.get("of").as_u64().map(|text| (text, at)));
        }
        match record.get("index").as_i64() {
            Some(index) => self.message(index.clamp(0, MAX_INDEX), record, sink),
            None if record.get("session").is_object() => self.describe(record.get("session"), sink),
            None => {}
        }
    }
}

impl Chat {
    fn describe(&mut self, session: &Json, sink: &mut Sink) {
        json::time(session.get("createdAt")).into_iter().for_each(|at| sink.date(at));
        sink.place = Place::default();
        let id = sink.origin.source_name;
        let tracker = self.tracker.get_or_insert_with(|| SessionTracker::new(session_id(id)));
        tracker.start(AGENT, id, None, sink);
        if let Some(name) = session.non_empty("name").filter(|name| *name != UNNAMED) {
            tracker.title(name, TitleOrigin::Generated, sink);
        }
        if let Some(parent) = session.get("subagentInfo").non_empty("parentAgentId") {
            tracker.link(session_id(parent), Relation::SubAgent, sink);
            self.is_sub_agent = true;
        }
        self.enter(sink.context("folder"), sink);
        self.name_model(session.str("lastUsedModel"), sink);
    }

    fn name_model(&mut self, model: &str, sink: &mut Sink) {
        // Cursor chose the model, and does not say which.
        if let Some(tracker) = self.tracker.as_mut().filter(|_| model != "default") {
            tracker.model(model, sink);
        }
    }

    fn enter(&mut self, folder: &str, sink: &mut Sink) {
        if let Some(tracker) = self.tracker.as_mut().filter(|_| self.folder.is_empty()) {
            self.folder = folder.into();
            tracker.enter(folder, "", sink);
        }
    }

    fn message(&mut self, index: i64, record: &Json, sink: &mut Sink) {
        let message = record.get("message");
        let (role, content) = (message.str("role"), message.get("content"));
        let (options, text) = (message.get("providerOptions").get("cursor"), text_of(content));
        let is_summary = record.flag("summary") || options.flag("isSummary");
        let is_sent = role == "user" && !is_summary;
        if let Some(at) = transcript::stated_time(&text).filter(|_| is_sent) {
            sink.date(at);
        }
        if let Some(typed) = transcript::typed(&text).filter(|_| is_sent) {
            self.date(typed, sink);
            let mark = digest(typed) as u16;
            if self.prompts.insert(index, mark).is_some_and(|was| was != mark) {
                self.prompts.split_off(&(index + 1));
                self.returns = self.returns.saturating_add(1);
            }
        }
        // Few messages have a time, so only the list gives the order.
        let line = 2 * (i64::from(self.returns) * (MAX_INDEX + 1) + index + 1);
        sink.place = Place { clock: Timestamp::default(), line: line - i64::from(is_summary) };
        let id = sink.origin.source_name;
        let steps = &mut MessageWriter {
            session: session_id(id),
            message: format!("{AGENT} {id} cli {line}"),
            sink,
        };
        match role {
            _ if is_summary => steps.emit("", Fact::ContextCompacted, Content::text(text)),
            "system" => self.enter(stated_folder(&text).unwrap_or_default(), steps.sink),
            "user" if text.starts_with("<user_info>") && !text.contains("<user_query>") => {
                self.enter(stated_folder(&text).unwrap_or_default(), steps.sink);
            }
            "user" => transcript::prompt(&text, self.is_sub_agent, steps),
            "assistant" | "tool" => {
                steps.say("", Fact::AssistantSpoke, content.as_str().unwrap_or_default());
                for (slot, part) in content.items().iter().enumerate() {
                    self.part(slot.to_string(), part, options, steps);
                }
            }
            _ if message.is_object() => steps.sink.unknown(role),
            _ => steps.sink.problem(format!("message {index} is not a JSON object")),
        }
    }

    /// Sets the time that the store has for the prompt or reply `text`, if any.
    fn date(&mut self, text: &str, sink: &mut Sink) {
        let (wanted, place) = (digest(text), sink.place);
        let found = self.times.iter().position(|(text, _)| *text == wanted);
        if let Some((_, at)) = found.and_then(|found| self.times.drain(..=found).next_back()) {
            sink.date(at);
            sink.place = place;
        }
    }

    fn part(&mut self, slot: String, part: &Json, options: &Json, steps: &mut MessageWriter) {
        let model = part.get("providerOptions").get("cursor").str("modelName");
        self.name_model(model, steps.sink);
        let call = Call { slot, id: json::ident(part.str("toolCallId")) };
        match part.str("type") {
            "text" => {
                self.date(part.str("text"), steps.sink);
                steps.say(&call.slot, Fact::AssistantSpoke, part.str("text"));
            }
            "reasoning" => steps.say(&call.slot, Fact::ReasoningNoted, part.str("text")),
            "tool-call" => self.called(&call, part, steps),
            "tool-result" => {
                self.finished(&call, part, options.get("highLevelToolCallResult"), steps)
            }
            "redacted-reasoning" | "image" | "file" => {}
            other => steps.sink.unknown(other),
        }
    }

    fn called(&mut self, call: &Call, part: &Json, steps: &mut MessageWriter) {
        let (name, input) = (part.str("toolName"), part.get("args"));
        let action = tools::action(name);
        let is_new = self.touched.is_first_use(first_of(input, tools::PATH_FIELDS));
        let changes = match action {
            Action::Edit => tools::changes(name, input, &self.folder, is_new),
            _ => Vec::new(),
        };
        let subject = tools::subject(input).or(changes.first().map(|it| &it.path[..]));
        steps.call(call, name, action, subject.unwrap_or_default(), input);
        // The last is remembered first, so that a patch of too many files loses its end.
        for (nth, change) in changes.into_iter().enumerate().rev() {
            self.pending.asked(&format!("{nth} {}", call.id), change);
        }
    }

    fn finished(&mut self, call: &Call, part: &Json, details: &Json, steps: &mut MessageWriter) {
        let (text, output) = (json::to_text(part.get("result")), details.get("output"));
        let action = tools::action(part.str("toolName"));
        let exit_code = exit_code(&text).filter(|_| action == Action::RunCommand);
        let outcome = match exit_code {
            Some(0) => Outcome::Ok,
            Some(_) => Outcome::Failed,
            None if output.get("rejected").is_object() || text.starts_with("Rejected") => {
                Outcome::Refused
            }
            None if details.flag("isError") => Outcome::Failed,
            None if FAILURES.iter().any(|start| text.starts_with(start))
                && details.get("isError").is_null() =>
            {
                Outcome::Failed
            }
            None if action == Action::RunCommand => Outcome::Unknown,
            None => Outcome::Ok,
        };
        if let Some(child) = output.get("success").non_empty("agentId").map(session_id) {
            let fact = Fact::SubAgentStarted { child, call: Some(call.id.clone()) };
            steps.emit(&call.slot, fact, Content::default());
        }
        let fact = Fact::ToolFinished { call: call.id.clone(), outcome, exit_code };
        steps.emit(&call.slot, fact, Content::text(text));
        let ended = |nth| self.pending.ended(&format!("{nth} {}", call.id), outcome);
        for (nth, change) in (0..).map_while(ended).enumerate() {
            steps.changed(call, nth, change);
        }
    }
}

/// Matches a message with its time, which the store keeps with another copy of the text.
fn digest(text: &str) -> u64 {
    hash(&[text.trim().as_bytes()])
}

fn stated_folder(context: &str) -> Option<&str> {
    let (_, rest) = FOLDER_LABELS.iter().find_map(|label| context.split_once(label))?;
    rest.lines().next().map(str::trim)
}

fn exit_code(result: &str) -> Option<i64> {
    let rest =
        result.strip_prefix("Exit code: ").or(result.strip_prefix("Finished with exit code "));
    rest?.lines().next()?.trim_end_matches('.').parse().ok()
}
