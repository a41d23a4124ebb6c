//! A chat file: one document, or a log of changes to such a document.

use annals_domain::{NoticeKind, Timestamp, TitleOrigin, TurnOutcome};
use serde::{Deserialize, Serialize};

use super::{messages::Messages, session::Session};
use crate::{
    json::{self, Fields, Json},
    parser::Parser,
    record::Record,
    sink::Sink,
};

const WITHDRAWN: &str = "Cancelled or failed; Gemini CLI took the prompt out of its conversation.";
const REWOUND: &str =
    "The conversation was rewound. The model no longer sees the last steps above.";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chat {
    session: Session,
    messages: Messages,
    /// The time of the newest message, which distinguishes new messages from repeated ones.
    newest: Option<Timestamp>,
}

impl Parser for Chat {
    fn record(&mut self, record: &Json, sink: &mut Sink) {
        if record.non_empty("type").is_some() {
            return self.message(record, &Json::Null, "", sink);
        }
        self.messages.end_copies();
        if record.non_empty("sessionId").is_some() {
            self.document(record, sink);
        } else if record.get("$set").is_object() {
            self.restated(record.get("$set").get("messages").items(), sink);
            self.title(record.get("$set"), sink);
        } else if record.get("$patch").is_object() {
            // Its updates only respell or shorten, for the model, what is already recorded.
            for id in record.get("$patch").get("removeIds").items().iter().filter_map(Json::as_str)
            {
                self.withdraw(id, sink);
            }
        } else if let Some(id) = record.non_empty("$rewindTo") {
            if !self.withdraw(id, sink) {
                let session = self.session.started(sink).id;
                Record::new(session, "", sink).notice(NoticeKind::Info, REWOUND, sink);
            }
        } else {
            sink.unknown("");
        }
    }
}

impl Chat {
    /// A log's header, which is a document without its messages.
    fn document(&mut self, document: &Json, sink: &mut Sink) {
        if let Some(start) = json::time(document.get("startTime")) {
            sink.date(start);
        }
        self.session.introduce(document);
        let messages = document.get("messages").items();
        for (index, message) in messages.iter().enumerate() {
            let next = messages.get(index + 1).unwrap_or(&Json::Null);
            self.message(message, next, &format!("message {index}"), sink);
        }
        self.title(document, sink);
    }

    /// Reads a replacement of the whole conversation. Most of it is already known, or is a copy
    /// under a new id. Only a real response has tokens.
    fn restated(&mut self, messages: &[Json], sink: &mut Sink) {
        let known_until = self.newest;
        for (index, message) in messages.iter().enumerate() {
            let next = messages.get(index + 1).unwrap_or(&Json::Null);
            let is_real = [message, next].iter().any(|one| one.get("tokens").is_object());
            let is_new = json::time(message.get("timestamp")) > known_until;
            if is_new && (is_real || super::messages::is_context_or_summary(message)) {
                self.message(message, next, "", sink);
            }
        }
        self.messages.end_copies();
    }

    fn message(&mut self, message: &Json, next: &Json, position: &str, sink: &mut Sink) {
        if let Some(at) = json::time(message.get("timestamp")) {
            self.newest = self.newest.max(Some(at));
            sink.date(at);
        }
        let id = message.non_empty("id").unwrap_or(position);
        self.messages.read(id, message, next, &mut self.session, sink);
    }

    fn title(&mut self, fields: &Json, sink: &mut Sink) {
        // A sub-agent's summary is its answer.
        if let Some(summary) = fields.non_empty("summary").filter(|_| !self.session.is_sub_agent) {
            self.session.started(sink).title(summary, TitleOrigin::Generated, sink);
        }
    }

    /// Returns whether `id` is a prompt that got no response. The prompt stays in the record.
    fn withdraw(&mut self, id: &str, sink: &mut Sink) -> bool {
        let prompt = self.messages.unanswered.take_if(|prompt| prompt.id == id);
        prompt
            .inspect(|prompt| prompt.end_turn(TurnOutcome::Interrupted, WITHDRAWN, sink))
            .is_some()
    }
}
