//! Emits the events of a message that is reread whenever it changes. Its calls are keyed by
//! position, since their ids are missing or differ between copies.

use annals_domain::{Action, Content, Fact, Moment, SessionId};

use crate::{
    change::{Change, Edit},
    json::{self, Json},
    sink::Sink,
};

pub(crate) struct MessageWriter<'s, 'a> {
    pub session: SessionId,
    /// Names the message in the keys of its events.
    pub message: String,
    pub sink: &'s mut Sink<'a>,
}

/// A tool call of a message.
pub(crate) struct Call {
    /// Distinguishes it from the message's other calls, and is the same in every copy of the
    /// message.
    pub slot: String,
    /// The vendor's id.
    pub id: String,
}

impl MessageWriter<'_, '_> {
    /// `slot` distinguishes the event from others of its kind in the message.
    pub fn emit(&mut self, slot: &str, fact: Fact, content: Content) {
        self.sink.emit(self.session, &[&self.message, fact.kind(), slot], fact, content);
    }

    /// Emits `text`, unless it is blank.
    pub fn say(&mut self, slot: &str, fact: Fact, text: &str) {
        if !text.trim().is_empty() {
            self.emit(slot, fact, Content::text(text));
        }
    }

    pub fn call(&mut self, call: &Call, name: &str, action: Action, subject: &str, input: &Json) {
        let (name, response) = (json::ident(name), Some(json::ident(&self.message)));
        let fact = Fact::ToolCalled { call: call.id.clone(), name, action, within: None, response };
        self.emit(&call.slot, fact, Content { input: input.into(), ..Content::subject(subject) });
    }

    /// `nth` distinguishes the file from others that the call changed.
    pub fn change(&mut self, call: &Call, nth: usize, path: &str, edit: Edit, from: Option<&str>) {
        let mut change = Change::new(path, edit);
        change.from = from.map(Into::into);
        self.changed(call, nth, change);
    }

    pub fn changed(&mut self, call: &Call, nth: usize, change: Change) {
        for (part, fact, content) in change.events(&call.id) {
            self.emit(&format!("{} {nth}{part}", call.slot), fact, content);
        }
    }

    pub fn file_seen(&mut self, call: &Call, nth: usize, path: &str, moment: Moment, text: &str) {
        let fact = Fact::FileSeen { call: call.id.clone(), moment };
        let content = Content { text: text.into(), ..Content::subject(path) };
        self.emit(&format!("{} {nth} {}", call.slot, moment as u8), fact, content);
    }
}
