//! Messages. A response is written again whenever it gains tokens, calls or results. Most `user`
//! messages were not written by the user.

use annals_domain::{Content, Fact, NoticeKind, Tokens, TurnOutcome, Usage};
use serde::{Deserialize, Serialize};

use super::{content::parts, session::Session, tools::Calls};
use crate::{
    json::{self, BadCount, Fields, Json, count},
    recent_map::RecentMap,
    record::Record,
    sink::Sink,
};

/// Markers where the user's text ends and Gemini CLI's additions begin.
const ADDITIONS: [&str; 2] = ["--- Content from referenced files ---", "<hook_context>"];
/// Messages that Gemini CLI sends as the user, to make the model continue.
const NUDGES: [&str; 2] = ["Please continue.", "System: Please continue."];
const SHELL_ESCAPE: &str = "I ran the following shell command:\n```sh\n";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Messages {
    #[serde(rename = "told")]
    emitted: RecentMap<EmittedParts, 32>,
    calls: Calls,
    /// After a summary, the messages that were kept are written again under new ids.
    in_copies: bool,
    /// The last prompt, until it gets a response.
    pub unanswered: Option<Record>,
    /// The last response, if it called no tool. Only the next prompt shows that it never will.
    #[serde(rename = "last_word")]
    last_reply: Option<Record>,
}

/// How much of a response has been emitted.
#[derive(Default, Serialize, Deserialize)]
struct EmittedParts {
    thoughts: usize,
    text_bytes: usize,
    usage: Option<Usage>,
}

impl Messages {
    pub fn read(
        &mut self,
        id: &str,
        message: &Json,
        next: &Json,
        session: &mut Session,
        sink: &mut Sink,
    ) {
        let kind = message.str("type");
        self.in_copies &= ![message, next].iter().any(|one| one.get("tokens").is_object());
        if self.in_copies {
            return;
        }
        let written = parts(message.get("content"));
        if kind == "user" && is_context(&written.text) {
            return session.set_context(&written.text);
        }
        let record = Record::new(session.started(sink).id, id, sink);
        match kind {
            "user" => self.user(record, message, written, session, sink),
            "gemini" => self.response(record, message, written, session, sink),
            "info" if written.text.starts_with("Request cancelled") => {
                self.end_turn(&record, TurnOutcome::Interrupted, "", sink);
            }
            "error" if written.text.contains("API Error") => {
                self.end_turn(&record, TurnOutcome::Failed, &written.text, sink);
            }
            "info" | "warning" | "error" => record.notice(NoticeKind::Info, &written.text, sink),
            other => sink.unknown(other),
        }
    }

    pub fn end_copies(&mut self) {
        self.in_copies = false;
    }

    fn end_turn(&mut self, record: &Record, outcome: TurnOutcome, error: &str, sink: &mut Sink) {
        (self.unanswered, self.last_reply) = (None, None);
        record.end_turn(outcome, error, sink);
    }

    fn user(
        &mut self,
        record: Record,
        message: &Json,
        written: Content,
        session: &Session,
        sink: &mut Sink,
    ) {
        let content = message.get("content");
        let text = written.text.trim();
        if content.items().iter().any(|part| part.get("functionResponse").is_object()) {
            self.calls.answered(content.items(), session, sink);
            record.notice(NoticeKind::Injected, text, sink);
        } else if is_summary(text) {
            self.in_copies = true;
            record.say("", Fact::ContextCompacted, text, sink);
        } else if NUDGES.contains(&text) || text.starts_with("System: Potential loop detected") {
            record.notice(NoticeKind::Injected, text, sink);
        } else if let Some(escape) = text.strip_prefix(SHELL_ESCAPE) {
            let (command, output) = escape.split_once("\n```\n").unwrap_or((escape, ""));
            record.emit("", Fact::CommandTyped, Content::subject(format!("!{command}")), sink);
            let output = output.split_once("```\n").map_or(output, |(_, inside)| inside);
            record.notice(NoticeKind::CommandOutput, output.trim_end_matches("\n```"), sink);
        } else if session.is_sub_agent {
            record.emit("", Fact::MessageReceived, written, sink);
        } else {
            self.prompt(record, &parts(message.get("displayContent")).text, written, sink);
        }
    }

    /// `shown` is what was typed, where Gemini CLI recorded that apart from what it `sent`.
    fn prompt(&mut self, record: Record, shown: &str, mut sent: Content, sink: &mut Sink) {
        if let Some(response) = self.last_reply.take() {
            response.end_turn(TurnOutcome::Completed, "", sink);
        }
        let whole = std::mem::take(&mut sent.text);
        let additions = ADDITIONS.iter().filter_map(|mark| whole.find(mark)).min();
        let (typed, added) = match (shown, additions) {
            ("", None) => (&whole[..], ""),
            ("", Some(start)) => (whole[..start].trim_end(), &whole[start..]),
            _ => (shown, whole.strip_prefix(shown).unwrap_or(&whole).trim_start()),
        };
        if !typed.trim().is_empty() || !sent.images.is_empty() {
            record.emit("", Fact::PromptSubmitted, Content { text: typed.into(), ..sent }, sink);
        }
        record.notice(NoticeKind::Injected, added, sink);
        self.unanswered = Some(record);
    }

    fn response(
        &mut self,
        record: Record,
        message: &Json,
        written: Content,
        session: &mut Session,
        sink: &mut Sink,
    ) {
        let mut emitted = self.emitted.remove(&record.id).unwrap_or_default();
        let thoughts = message.get("thoughts").items();
        if thoughts.len() > emitted.thoughts {
            emitted.thoughts = thoughts.len();
            let thoughts: Vec<_> = thoughts.iter().map(thought).collect();
            record.say("", Fact::ReasoningNoted, &thoughts.join("\n\n"), sink);
        }
        if written.text.len() != emitted.text_bytes {
            emitted.text_bytes = written.text.len();
            record.say("", Fact::AssistantSpoke, &written.text, sink);
        }
        let model = json::ident(message.str("model"));
        let tokens = tokens(message.get("tokens")).unwrap_or_else(|bad| {
            sink.problem(bad.to_string());
            Tokens::default()
        });
        // A message of tool calls alone may be the rest of a response that was counted.
        let is_new_call = self.unanswered.is_some() || !written.text.is_empty();
        let is_unrecorded = is_new_call && !model.is_empty() && emitted.usage.is_none();
        let usage = Usage::of_call(model, tokens);
        if (tokens.total() > 0 || is_unrecorded) && emitted.usage.as_ref() != Some(&usage) {
            emitted.usage = Some(usage.clone());
            record.emit("", Fact::UsageReported(usage), Content::default(), sink);
        }
        self.emitted.insert(&record.id, emitted);

        let calls = message.get("toolCalls").items();
        self.calls.read(&record, calls, session, sink);
        (self.unanswered, self.last_reply) = (None, calls.is_empty().then_some(record));
    }
}

pub(super) fn is_context_or_summary(message: &Json) -> bool {
    let text = parts(message.get("content")).text;
    message.str("type") == "user" && (is_context(&text) || is_summary(text.trim()))
}

fn is_context(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with("<session_context>") || text.starts_with("This is the Gemini CLI. We are")
}

/// The model that writes a summary often thinks aloud before it.
fn is_summary(text: &str) -> bool {
    text.contains("<state_snapshot>")
        && text.trim_end_matches(['`', '\n']).ends_with("</state_snapshot>")
}

fn thought(thought: &Json) -> String {
    match (thought.str("subject"), thought.str("description")) {
        ("", description) => description.into(),
        (subject, description) => format!("**{subject}**\n{description}"),
    }
}

/// Google counts cached tokens as input, but neither thoughts as output nor tool prompts as input.
fn tokens(counts: &Json) -> Result<Tokens, BadCount> {
    let cached = count(counts, "cached")?;
    Ok(Tokens {
        input: count(counts, "input")?.saturating_sub(cached) + count(counts, "tool")?,
        output: count(counts, "output")? + count(counts, "thoughts")?,
        cache_read: cached,
        cache_write: 0,
    })
}
