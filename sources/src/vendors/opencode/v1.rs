//! A message and its parts, as OpenCode 1 writes them.

use std::collections::HashMap;

use annals_domain::{Content, Fact, Image, NoticeKind, Tokens, TurnOutcome, Usage, pricing};

use super::{
    Session,
    fields::{date, error_text, image},
    tools,
};
use crate::{
    json::{self, BadCount, Fields, Json},
    message::MessageWriter,
};

const SHELL_NOTICE: &str = "The following tool was executed by the user";
const BOOKKEEPING: [&str; 7] =
    ["step-start", "step-finish", "snapshot", "patch", "agent", "compaction", "file"];

impl Session {
    pub(super) fn message(&mut self, record: &Json, steps: &mut MessageWriter) {
        let (message, parts) = (record.get("message"), record.get("parts").items());
        if parts.iter().any(|part| !part.is_object()) {
            let id = json::ident(record.str("id"));
            steps.sink.problem(format!("a part of message {id} is not a JSON object"));
        }
        let parts = Vec::from_iter(parts.iter().filter(|part| part.is_object()));
        match message.str("role") {
            "user" => {
                if parts.iter().any(|it| it.flag("synthetic") && it.str("text") == SHELL_NOTICE) {
                    self.typed = record.str("id").into();
                } else {
                    self.user(&parts, steps);
                }
            }
            "assistant" if message.non_empty("parentID") == Some(&self.typed) => {
                for state in parts.iter().map(|part| part.get("state")).filter(|it| it.is_object())
                {
                    typed(state.get("input").str("command"), state.str("output"), steps);
                }
            }
            "assistant" => self.assistant(message, &parts, steps),
            other => steps.sink.unknown(other),
        }
    }

    fn user(&self, parts: &[&Json], steps: &mut MessageWriter) {
        let (mut typed, mut injected, mut images) = (Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            match part.str("type") {
                "text" if part.flag("synthetic") || part.flag("ignored") => {
                    injected.push(part.str("text"));
                }
                "text" => typed.push(part.str("text")),
                "subtask" => typed.push(part.str("prompt")),
                "file" => images.extend(image(part.str("url"))),
                other if BOOKKEEPING.contains(&other) => {}
                other => steps.sink.unknown(other),
            }
        }
        self.prompt(&typed.join("\n"), images, steps);
        steps.sink.place.line += 1;
        steps.say("", Fact::NoticeGiven { notice: NoticeKind::Injected }, &injected.join("\n"));
    }

    pub(super) fn prompt(&self, text: &str, images: Vec<Image>, steps: &mut MessageWriter) {
        if !text.trim().is_empty() || !images.is_empty() {
            let fact =
                if self.is_sub_agent { Fact::MessageReceived } else { Fact::PromptSubmitted };
            steps.emit("", fact, Content { images, ..Content::text(unquoted(text)) });
        }
    }

    pub(super) fn assistant(&self, message: &Json, parts: &[&Json], steps: &mut MessageWriter) {
        // A fork's copy has the same parts in the same order, under other ids.
        let (mut counts, mut calls) = (HashMap::<&str, usize>::new(), tools::Calls::default());
        for part in parts {
            let kind = part.str("type");
            let slot = counts.entry(kind).and_modify(|count| *count += 1).or_default().to_string();
            steps.sink.place.line += 1;
            date(part.get("time").get("start"), steps);
            match kind {
                "text" if message.flag("summary") => {
                    steps.say(&slot, Fact::ContextCompacted, part.str("text"));
                }
                "text" => steps.say(&slot, Fact::AssistantSpoke, part.str("text")),
                "reasoning" => steps.say(&slot, Fact::ReasoningNoted, part.str("text")),
                "tool" => calls.read(slot, part, &self.folder, steps),
                "patch" => calls.note_changes(part.get("files"), steps),
                "retry" => {
                    let fact = Fact::NoticeGiven { notice: NoticeKind::ApiError };
                    steps.say(&slot, fact, error_text(part.get("error")));
                }
                other if BOOKKEEPING.contains(&other) => {}
                other => steps.sink.unknown(other),
            }
        }
        steps.sink.place.line += super::PLACES / 2;
        date(message.get("time").get("completed"), steps);

        // A message of several model calls has only the last one's figures itself.
        let ends = parts.iter().copied().filter(|part| part.str("type") == "step-finish");
        let counted = if ends.clone().count() > 1 { ends.collect() } else { vec![message] };
        let error = message.get("error");
        let is_over = error.is_object() || !message.get("time").get("completed").is_null();
        // OpenCode writes a message of one tool call itself, when a command starts a sub-agent.
        let is_models =
            ["text", "reasoning", "step-finish"].iter().any(|it| counts.contains_key(it));
        for (nth, counted) in counted.into_iter().enumerate() {
            let counts = counted.get("tokens");
            report_usage(&nth.to_string(), message, counts, is_over && is_models, steps);
        }
        let outcome = match message.str("finish") {
            _ if error.str("name") == "MessageAbortedError" || error.str("type") == "aborted" => {
                TurnOutcome::Interrupted
            }
            _ if error.is_object() => TurnOutcome::Failed,
            "" | "tool-calls" | "unknown" => return,
            _ => TurnOutcome::Completed,
        };
        let text = if outcome == TurnOutcome::Failed { error_text(error) } else { "" };
        steps.emit("", Fact::TurnEnded { outcome }, Content::text(text));
    }
}

/// A shell command that the user ran.
pub(super) fn typed(command: &str, output: &str, steps: &mut MessageWriter) {
    steps.emit("", Fact::CommandTyped, Content::subject(command));
    steps.say("", Fact::NoticeGiven { notice: NoticeKind::CommandOutput }, output);
}

/// The counts are zero while a call is under way, and stay so if it was cut off or its provider
/// reports none. Once the model `has_answered`, that is use which was not recorded.
pub(super) fn report_usage(
    slot: &str,
    message: &Json,
    counts: &Json,
    has_answered: bool,
    steps: &mut MessageWriter,
) {
    let tokens = tokens(counts).unwrap_or_else(|bad| {
        steps.sink.problem(bad.to_string());
        Tokens::default()
    });
    if tokens.total() > 0 || has_answered {
        let model = message.non_empty("modelID").unwrap_or(message.get("model").str("id"));
        let provider =
            message.non_empty("providerID").unwrap_or(message.get("model").str("providerID"));
        let usage = Usage::of_call(json::ident(&pricing::served_by(provider, model)), tokens);
        steps.emit(slot, Fact::UsageReported(usage), Content::default());
    }
}

fn tokens(counts: &Json) -> Result<Tokens, BadCount> {
    let mut tokens = Tokens {
        input: json::count(counts, "input")?,
        output: json::count(counts, "output")?,
        cache_read: json::count(counts.get("cache"), "read")?,
        cache_write: json::count(counts.get("cache"), "write")?,
    };
    // Some versions count reasoning within the output, which only the total shows.
    if json::count(counts, "total")? != tokens.total() {
        tokens.output += json::count(counts, "reasoning")?;
    }
    Ok(tokens)
}

/// `opencode run` stores an argument that has spaces in quotes.
fn unquoted(text: &str) -> String {
    let inside = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    match inside.filter(|it| it.contains(' ') && !it.replace("\\\"", "").contains('"')) {
        Some(inside) => inside.replace("\\\"", "\""),
        None => text.into(),
    }
}
