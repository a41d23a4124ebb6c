//! An agent's transcript as JSON lines, and what it has in common with the older text.

use annals_domain::{Action, Content, Fact, NoticeKind, Outcome, Relation, Timestamp, TurnOutcome};
use chrono::{NaiveDateTime, TimeDelta};
use serde::{Deserialize, Serialize};

use super::{AGENT, project, session_id, tools};
use crate::{
    json::{self, Fields, Json, any_of, text_of},
    message::{Call, MessageWriter},
    parser::Parser,
    session_tracker::SessionTracker,
    sink::Sink,
};

/// The placeholder for the model's reasoning.
const WITHHELD: &str = "[REDACTED]";
/// What Cursor asks in the user's place when a background task ends.
const FOLLOW_UPS: [&str; 2] =
    ["Briefly inform the user about the task result", "Perform any necessary follow-up actions"];

/// Records have no ids, so they are known by their number among the messages.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Transcript {
    touched: tools::TouchedFiles,
    messages: u64,
    folder: String,
}

impl Parser for Transcript {
    fn record(&mut self, line: &Json, sink: &mut Sink) {
        // Tools that export a session may put the role in the message, as Claude Code does.
        let message = line.get("message");
        let (role, content) =
            (line.non_empty("role").unwrap_or(message.str("role")), message.get("content"));
        if line.str("type") == "turn_ended" && self.messages > 0 {
            let outcome = match line.str("status") {
                "error" => TurnOutcome::Failed,
                "aborted" | "cancelled" => TurnOutcome::Interrupted,
                _ => TurnOutcome::Completed,
            };
            let content = Content::text(line.str("error"));
            return self.steps(sink).emit("", Fact::TurnEnded { outcome }, content);
        } else if !matches!(role, "user" | "assistant" | "tool") {
            // The editor writes the ends of turns even where it writes nothing else.
            if line.str("type") != "turn_ended" {
                sink.unknown(line.non_empty("type").unwrap_or(role));
            }
            return;
        }
        let typed = if role == "user" { text_of(content) } else { String::new() };
        let steps = &mut self.next_message(&typed, sink);
        self.enter(line.str("cwd"), steps.sink);
        if let Some(model) = message.non_empty("model").map(json::ident) {
            steps.emit("", Fact::ModelNamed { model }, Content::default());
        }
        match role {
            "user" => prompt(&typed, is_sub_agent(steps.sink), steps),
            _ => steps.say("", Fact::AssistantSpoke, spoken(content.as_str().unwrap_or_default())),
        }
        for (slot, block) in content.items().iter().enumerate() {
            let slot = slot.to_string();
            match block.str("type") {
                "text" if role == "user" => {}
                "text" => steps.say(&slot, Fact::AssistantSpoke, spoken(block.str("text"))),
                "thinking" => {
                    let text = any_of(block, &["thinking", "text"]).unwrap_or_default();
                    steps.say(&slot, Fact::ReasoningNoted, text);
                }
                "tool_use" => {
                    _ = self.call(
                        slot,
                        block.non_empty("id"),
                        block.str("name"),
                        block.get("input"),
                        steps,
                    );
                }
                "tool_result" => {
                    let outcome =
                        if block.flag("is_error") { Outcome::Failed } else { Outcome::Ok };
                    let call = json::ident(block.str("tool_use_id"));
                    let fact = Fact::ToolFinished { call, outcome, exit_code: None };
                    steps.emit(&slot, fact, Content::text(text_of(block.get("content"))));
                }
                "image" | "redacted_thinking" => {}
                other => steps.sink.unknown(other),
            }
        }
    }

    fn pause(&mut self, sink: &mut Sink) {
        if let Some(folder) = project::guess(sink.context("dashed")).filter(|_| self.messages > 0) {
            self.enter(&folder, sink);
        }
    }
}

impl Transcript {
    /// Starts a message. `typed` is its text if it is from the user.
    pub fn next_message<'s, 'a>(
        &mut self,
        typed: &str,
        sink: &'s mut Sink<'a>,
    ) -> MessageWriter<'s, 'a> {
        stated_time(typed).into_iter().for_each(|at| sink.date(at));
        if self.messages == 0 {
            let mut tracker = SessionTracker::new(session_id(vendor_id(sink)));
            tracker.start(AGENT, vendor_id(sink), None, sink);
            if let Some(parent) = Some(sink.context("parent")).filter(|it| !it.is_empty()) {
                tracker.link(session_id(parent), Relation::SubAgent, sink);
            }
            self.enter(sink.context("folder"), sink);
        }
        self.messages += 1;
        self.steps(sink)
    }

    pub fn steps<'s, 'a>(&self, sink: &'s mut Sink<'a>) -> MessageWriter<'s, 'a> {
        let message = format!("{AGENT} {} {}", vendor_id(sink), self.messages);
        MessageWriter { session: session_id(vendor_id(sink)), message, sink }
    }

    /// The key is fixed, so that a path in a later call can amend a guessed folder.
    fn enter(&mut self, folder: &str, sink: &mut Sink) {
        if self.folder.is_empty() && !folder.is_empty() {
            self.folder = folder.into();
            let place = std::mem::take(&mut sink.place);
            let session = session_id(vendor_id(sink));
            sink.describe(session, "transcript", Fact::FolderEntered, Content::subject(folder));
            sink.place = place;
        }
    }

    /// Emits a call and returns its id. No result is recorded, so an edit is assumed to have
    /// succeeded.
    pub fn call(
        &mut self,
        slot: String,
        id: Option<&str>,
        name: &str,
        input: &Json,
        steps: &mut MessageWriter,
    ) -> String {
        let id = id.map_or_else(|| format!("{}.{slot}", self.messages), json::ident);
        let (call, action) = (Call { slot, id }, tools::action(name));
        let path = any_of(input, tools::PATH_FIELDS).unwrap_or_default();
        if let Some(folder) = project::around(steps.sink.context("dashed"), path) {
            self.enter(folder, steps.sink);
        }
        let is_new = self.touched.is_first_use(path);
        let changes = match action {
            Action::Edit => tools::changes(name, input, &self.folder, is_new),
            _ => Vec::new(),
        };
        let subject = tools::subject(input).or(changes.first().map(|it| &it.path[..]));
        steps.call(&call, name, action, subject.unwrap_or_default(), input);
        // A patch's files are numbered from 1 in the keys of stored events.
        for (change, nth) in changes.into_iter().zip(usize::from(input.is_string())..) {
            steps.changed(&call, nth, change);
        }
        call.id
    }
}

fn vendor_id<'a>(sink: &Sink<'a>) -> &'a str {
    sink.known_as(sink.origin.source_name.trim_end_matches(".jsonl").trim_end_matches(".txt"))
}

/// The user's text, which is in tags, surrounded by what Cursor adds. `None` if Cursor wrote all of
/// the message.
pub(super) fn typed(message: &str) -> Option<&str> {
    let message = message.trim();
    let Some((_, rest)) = message.split_once("<user_query>") else {
        return (!(message.starts_with('<') && message.ends_with('>'))).then_some(message);
    };
    let query = rest.rsplit_once("</user_query>").map_or(rest, |(typed, _)| typed).trim();
    (!FOLLOW_UPS.iter().any(|start| query.starts_with(start))).then_some(query)
}

pub(super) fn prompt(text: &str, is_sub_agent: bool, steps: &mut MessageWriter) {
    match typed(text) {
        Some(typed) if is_sub_agent => steps.say("", Fact::MessageReceived, typed),
        Some(typed) => steps.say("", Fact::PromptSubmitted, typed),
        None => steps.say("", Fact::NoticeGiven { notice: NoticeKind::Injected }, text.trim()),
    }
}

pub(super) fn is_sub_agent(sink: &Sink) -> bool {
    !sink.context("parent").is_empty()
}

fn spoken(text: &str) -> &str {
    text.trim_end().trim_end_matches(WITHHELD).trim_end()
}

/// The time that Cursor adds to a prompt, as in `Monday, Mar 2, 2026, 3:04 PM (UTC+5:30)`.
pub(super) fn stated_time(message: &str) -> Option<Timestamp> {
    let text = json::tagged(message, "timestamp")?;
    let (local, zone) = text.trim().strip_suffix(')')?.split_once(" (UTC")?;
    let local = NaiveDateTime::parse_from_str(local, "%A, %B %d, %Y, %I:%M %p").ok()?;
    let (hours, minutes) = zone.split_once(':').unwrap_or((zone, "0"));
    let hours: i8 = if hours.is_empty() { 0 } else { hours.parse().ok()? };
    let minutes =
        i64::from(minutes.parse::<u8>().ok()?) * if zone.starts_with('-') { -1 } else { 1 };
    let at = local.checked_sub_signed(TimeDelta::minutes(i64::from(hours) * 60 + minutes))?;
    json::time(&Json::from(at.and_utc().timestamp_millis()))
}
