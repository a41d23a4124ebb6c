//! An agent's transcript as JSON lines, and what it has in common with the older text.

use annals_domain::{
    Action, Content, Fact, NoticeKind, Outcome, RecordKey, Relation, Timestamp, TurnOutcome,
};
use chrono::{NaiveDateTime, TimeDelta};
use serde::{Deserialize, Serialize};

use super::{AGENT, project, session_id, tools};
use crate::{
    change::Edit,
    json::{self, Fields, Json, any_of, text_of},
    message::{Call, MessageWriter},
    parser::Parser,
    path::absolute,
    recent_map::RecentMap,
    session_tracker::SessionTracker,
    sink::Sink,
};

/// The placeholder for the model's reasoning.
const WITHHELD: &str = "[REDACTED]";

/// Records have no ids, so they are known by their number among the messages.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Transcript {
    /// Digests of the paths that calls have named.
    touched: RecentMap<(), 128>,
    messages: u64,
    folder: String,
}

impl Parser for Transcript {
    fn record(&mut self, line: &Json, sink: &mut Sink) {
        let (role, content) = (line.str("role"), line.get("message").get("content"));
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
        match role {
            "user" => prompt(&typed, steps),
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
        json::tagged(typed, "timestamp")
            .and_then(stated_time)
            .into_iter()
            .for_each(|at| sink.date(at));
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
        let patched = Vec::from_iter(input.as_str().into_iter().flat_map(patched_files));
        let subject = tools::subject(input).or(patched.first().map(|(path, _)| *path));
        steps.call(&call, name, action, subject.unwrap_or_default(), input);
        let file = RecordKey::derive(&[path]).to_string();
        let was_touched = self.touched.get(&file).is_some();
        self.touched.insert(file, ());
        if action == Action::Edit {
            // The transcript does not say whether the file existed, but an agent reads a file
            // before it overwrites it.
            let edit = match tools::edit(name, input) {
                Edit::Written(text) if !was_touched => Edit::Created(text),
                other => other,
            };
            let edits = [(path, edit)].into_iter().chain(patched);
            for (nth, (path, edit)) in edits.enumerate() {
                steps.change(&call, nth, &absolute(&self.folder, path), edit, None);
            }
        }
        call.id
    }
}

fn vendor_id<'a>(sink: &Sink<'a>) -> &'a str {
    sink.known_as(sink.origin.source_name.trim_end_matches(".jsonl").trim_end_matches(".txt"))
}

/// The user's text is in tags, surrounded by what Cursor adds.
pub(super) fn prompt(text: &str, steps: &mut MessageWriter) {
    let is_sub_agent = !steps.sink.context("parent").is_empty();
    let fact = if is_sub_agent { Fact::MessageReceived } else { Fact::PromptSubmitted };
    match text.split_once("<user_query>") {
        Some((_, rest)) => {
            let typed = rest.rsplit_once("</user_query>").map_or(rest, |(typed, _)| typed);
            steps.say("", fact, typed.trim());
        }
        None if text.trim_start().starts_with('<') && text.trim_end().ends_with('>') => {
            steps.say("", Fact::NoticeGiven { notice: NoticeKind::Injected }, text.trim());
        }
        None => steps.say("", fact, text.trim()),
    }
}

fn spoken(text: &str) -> &str {
    text.trim_end().trim_end_matches(WITHHELD).trim_end()
}

/// The files that a patch in OpenAI's form names.
fn patched_files(patch: &str) -> impl Iterator<Item = (&str, Edit<'_>)> {
    patch.lines().filter_map(|line| match line.strip_prefix("*** ")?.split_once(" File: ")? {
        ("Delete", path) => Some((path.trim(), Edit::Deleted(""))),
        (_, path) => Some((path.trim(), Edit::Patched(""))),
    })
}

/// As in `Monday, Mar 2, 2026, 3:04 PM (UTC+5:30)`.
fn stated_time(text: &str) -> Option<Timestamp> {
    let (local, zone) = text.trim().strip_suffix(')')?.split_once(" (UTC")?;
    let local = NaiveDateTime::parse_from_str(local, "%A, %B %d, %Y, %I:%M %p").ok()?;
    let (hours, minutes) = zone.split_once(':').unwrap_or((zone, "0"));
    let hours: i8 = if hours.is_empty() { 0 } else { hours.parse().ok()? };
    let minutes =
        i64::from(minutes.parse::<u8>().ok()?) * if zone.starts_with('-') { -1 } else { 1 };
    let at = local.checked_sub_signed(TimeDelta::minutes(i64::from(hours) * 60 + minutes))?;
    json::time(&Json::from(at.and_utc().timestamp_millis()))
}
