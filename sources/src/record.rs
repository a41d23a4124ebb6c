//! Emits the events of a vendor's record, keyed by the record's id.

use annals_domain::{Content, Fact, Moment, NoticeKind, SessionId, TurnOutcome};
use serde::{Deserialize, Serialize};

use crate::{json, sink::Sink};

const UUID_DIGITS: usize = 32;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub session: SessionId,
    pub id: String,
}

impl Record {
    /// A record without an id is identified by its line.
    pub fn new(session: SessionId, id: &str, sink: &Sink) -> Self {
        let id = if id.is_empty() { format!("line {}", sink.origin.line) } else { json::ident(id) };
        Self { session, id }
    }

    /// Emits an event. `part` distinguishes it from others of its kind in the record.
    pub fn emit(&self, part: &str, fact: Fact, content: Content, sink: &mut Sink) {
        // Only a UUID proves that a record in another session is a copy of this one.
        let is_unique = self.id.bytes().filter(u8::is_ascii_hexdigit).count() >= UUID_DIGITS;
        let scope = if is_unique { String::new() } else { self.session.to_string() };
        sink.emit(self.session, &[&scope, &self.id, fact.kind(), part], fact, content);
    }

    /// Emits an event with `text`, unless that is blank.
    pub fn say(&self, part: &str, fact: Fact, text: &str, sink: &mut Sink) {
        if !text.trim().is_empty() {
            self.emit(part, fact, Content::text(text), sink);
        }
    }

    pub fn notice(&self, notice: NoticeKind, text: &str, sink: &mut Sink) {
        self.say("", Fact::NoticeGiven { notice }, text, sink);
    }

    pub fn end_turn(&self, outcome: TurnOutcome, error: &str, sink: &mut Sink) {
        self.emit("", Fact::TurnEnded { outcome }, Content::text(error), sink);
    }

    /// Records that the whole file at `path` held `text` before or after `call`.
    pub fn file_seen(&self, call: &str, moment: Moment, path: &str, text: &str, sink: &mut Sink) {
        let content = Content { text: text.into(), ..Content::subject(path) };
        let part = format!("{call} {}", moment as u8);
        self.emit(&part, Fact::FileSeen { call: call.into(), moment }, content, sink);
    }
}
