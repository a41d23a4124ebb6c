//! Splits the file into what the user typed, what the model said and what Aider printed.
//!
//! Nothing is escaped, so the model's headings and quotations look like Aider's markers. They
//! differ in that Aider ends its lines with two spaces, and follows a reply with its token counts.

use annals_domain::text;
use chrono::NaiveDateTime;
use serde::{Deserialize, Serialize};

use super::{HEADER, edits::Fence, output, session::Session};
use crate::{json::Json, parser::Parser, sink::Sink};

const MAX_BLOCK_BYTES: usize = 4 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ChatHistory {
    #[serde(rename = "launch")]
    session: Session,
    block: Option<Block>,
    follows_blank: bool,
    /// False until a line shows that no editor has trimmed the trailing spaces.
    has_breaks: bool,
    /// Whether this Aider reports tokens, so that a reply cannot run straight into a prompt.
    closes_replies: bool,
}

#[derive(Serialize, Deserialize)]
struct Block {
    kind: Kind,
    line: i64,
    text: String,
    is_cut: bool,
    fence: Fence,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Kind {
    Typed,
    Reply,
    /// One message. Only its first line is marked, and only its last has the two spaces.
    Output,
}

impl Parser for ChatHistory {
    fn record(&mut self, line: &Json, sink: &mut Sink) {
        let line = line.as_str().unwrap_or_default();
        let (is_blank, has_break) = (line.trim().is_empty(), line.ends_with("  "));
        let follows_blank = std::mem::replace(&mut self.follows_blank, is_blank);
        let open = self.block.as_ref().map(|block| block.kind);
        let in_reply = open == Some(Kind::Reply);
        let in_fence = self.block.as_ref().is_some_and(|block| block.fence.is_open());

        if let Some(started) = header(line).filter(|_| !(in_fence && self.closes_replies)) {
            self.close(sink);
            self.session.finish(sink);
            self.session.end_response(sink);
            self.session = self.session.next(started, sink);
            return;
        }
        let is_unmarked = self.has_breaks && !has_break;
        let (kind, text) = match (marked(line, "####"), marked(line, ">")) {
            _ if open == Some(Kind::Output) && self.has_breaks => (Kind::Output, line),
            (Some(_), _) if in_reply && (self.closes_replies || is_unmarked) => (Kind::Reply, line),
            (Some(_), _) if is_unmarked && self.session.awaits_reply() => (Kind::Reply, line),
            (Some(typed), _) if has_break || !in_fence => (Kind::Typed, typed.trim_end()),
            (_, Some(said)) if self.is_output(said, has_break, follows_blank) => {
                self.close(sink);
                self.closes_replies |= output::tokens(said).is_some();
                (Kind::Output, said)
            }
            _ if is_blank && !in_reply => return self.close(sink),
            _ => (Kind::Reply, line),
        };
        if self.block.as_ref().is_some_and(|block| block.kind != kind) {
            self.close(sink);
        }
        self.add(kind, text, sink);
        self.has_breaks |= has_break && kind != Kind::Reply;
        if kind == Kind::Output && (has_break || !self.has_breaks) {
            self.close(sink);
        }
    }

    fn pause(&mut self, sink: &mut Sink) {
        let is_echo =
            |block: &mut Block| block.kind == Kind::Typed && self.session.may_be_echo(&block.text);
        self.block.take_if(is_echo);
        self.close(sink);
        self.session.finish(sink);
        self.session.pause(sink);
    }
}

impl ChatHistory {
    fn is_output(&self, said: &str, has_break: bool, follows_blank: bool) -> bool {
        let reply = self.block.as_ref().filter(|block| block.kind == Kind::Reply);
        let is_fenced = reply.is_some_and(|reply| reply.fence.is_open());
        if reply.is_none() && !(follows_blank && self.session.awaits_reply()) {
            return true;
        }
        // A reply has a blank line on either side.
        if has_break {
            return follows_blank;
        }
        !is_fenced && (output::tokens(said).is_some() || !self.has_breaks && output::is_known(said))
    }

    fn add(&mut self, kind: Kind, line: &str, sink: &mut Sink) {
        let block = self.block.get_or_insert_with(|| Block {
            kind,
            line: sink.origin.line,
            text: String::new(),
            is_cut: false,
            fence: Fence::default(),
        });
        if kind == Kind::Reply {
            block.fence.pass(line);
        }
        if block.is_cut {
            return;
        }
        let room = MAX_BLOCK_BYTES.saturating_sub(block.text.len());
        block.text.extend([text::clip(line, room), "\n"]);
        if line.len() >= room {
            block.is_cut = true;
            let limit = MAX_BLOCK_BYTES >> 20;
            sink.problem(format!("a message is over {limit} MB; the rest is kept but not read"));
        }
    }

    fn close(&mut self, sink: &mut Sink) {
        let Some(Block { kind, line, text, .. }) = self.block.take() else { return };
        let text = text.trim_end();
        match kind {
            Kind::Typed => self.session.typed(text, line, sink),
            Kind::Reply => self.session.replied(text, line, sink),
            Kind::Output => output::read(&mut self.session, text, line, sink),
        }
    }
}

fn header(line: &str) -> Option<NaiveDateTime> {
    let started = line.strip_prefix(HEADER)?.trim();
    // With a sign a year can be of any size, and overflow when its zone is applied.
    let started = Some(started).filter(|it| !it.starts_with(['+', '-']))?;
    NaiveDateTime::parse_from_str(started, "%Y-%m-%d %H:%M:%S").ok()
}

/// What follows `mark` and a space.
fn marked<'a>(line: &'a str, mark: &str) -> Option<&'a str> {
    let rest = line.strip_prefix(mark)?;
    rest.strip_prefix(' ').or(rest.is_empty().then_some(rest))
}
