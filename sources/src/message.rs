//! A message that is read again whenever it changes, and whose calls are known by their position,
//! since their ids are missing or differ between copies.

use annals_domain::{Action, ChangeKind, Content, Fact, Moment, SessionId};

use crate::{
    diff,
    json::{self, Fields, Json},
    sink::Sink,
};

pub(crate) struct Message<'s, 'a> {
    pub session: SessionId,
    /// Names the message in the keys of its events.
    pub message: String,
    pub sink: &'s mut Sink<'a>,
}

/// A tool call of a message.
pub(crate) struct Call {
    /// Tells it from the message's other calls, in every copy of the message.
    pub slot: String,
    /// The vendor's id.
    pub id: String,
}

/// What is known of a change to a file.
pub(crate) enum Edit<'e> {
    Created(&'e str),
    /// Its whole text before and after.
    Between(&'e str, &'e str),
    /// Its whole text after.
    Written(&'e str),
    /// One piece of text, and what took its place.
    Replaced(&'e str, &'e str),
    /// A unified diff, or nothing.
    Patched(&'e str),
    /// Its last text, or nothing.
    Deleted(&'e str),
}

impl Message<'_, '_> {
    /// `slot` tells the event from the message's others of its kind.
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

    /// `nth` tells the file from others that the call changed.
    pub fn change(&mut self, call: &Call, nth: usize, path: &str, edit: Edit, from: Option<&str>) {
        use ChangeKind::*;
        let (change, text) = match edit {
            _ if path.is_empty() => return,
            Edit::Created(text) => (Created, diff::of_whole_file(text, Created)),
            Edit::Deleted(text) => (Deleted, diff::of_whole_file(text, Deleted)),
            Edit::Between(before, after) => {
                (Modified, annals_domain::files::unified(before, after))
            }
            Edit::Replaced(old, new) => (Modified, diff::of_replacement(old, new)),
            Edit::Patched(patch) => (Modified, hunks(patch).into()),
            Edit::Written(_) => (Modified, String::new()),
        };
        if let Edit::Between(before, _) = edit {
            self.see(call, nth, from.unwrap_or(path), Moment::Before, before);
        }
        let input = from.map(|from| serde_json::json!({"from": from})).unwrap_or_default();
        let fact = Fact::FileChanged { call: call.id.clone(), change };
        let content = Content { text, input, ..Content::subject(path) };
        self.emit(&format!("{} {nth}", call.slot), fact, content);
        if let Edit::Between(_, after) | Edit::Written(after) = edit {
            self.see(call, nth, path, Moment::After, after);
        }
    }

    pub fn see(&mut self, call: &Call, nth: usize, path: &str, moment: Moment, text: &str) {
        let fact = Fact::FileSeen { call: call.id.clone(), moment };
        let content = Content { text: text.into(), ..Content::subject(path) };
        self.emit(&format!("{} {nth} {}", call.slot, moment as u8), fact, content);
    }
}

/// The first of `fields` that `input` has.
pub(crate) fn any_of<'a>(input: &'a Json<'a>, fields: &[&'static str]) -> Option<&'a str> {
    fields.iter().find_map(|field| input.filled(field))
}

/// A diff without the lines that name its files.
fn hunks(patch: &str) -> &str {
    match patch.find("\n@@ ") {
        _ if patch.starts_with("@@ ") => patch,
        Some(start) => &patch[start + 1..],
        None => "",
    }
}
