//! One row of a transcript, and the content of its message.

use annals_domain::{Content, Fact, NoticeKind, SessionId};

use super::session::RowSession;
use crate::{
    json::{self, Fields, Json},
    sink::Sink,
};

/// A row of the conversation.
pub(super) struct Row<'a> {
    pub json: &'a Json<'a>,
    pub session: SessionId,
    pub owner: &'a RowSession,
    /// The same in every copy of the row.
    pub id: String,
    /// Whether it is a sub-agent's row as its parent's `progress` row relays it.
    pub is_relayed: bool,
}

impl Row<'_> {
    /// Emits an event that belongs to this row alone. `part` distinguishes it from others of its
    /// kind.
    pub fn emit(&self, part: &str, fact: Fact, content: Content, sink: &mut Sink) {
        sink.emit(self.session, &[super::AGENT, &self.id, fact.kind(), part], fact, content);
    }

    pub fn notice(&self, notice: NoticeKind, text: &str, sink: &mut Sink) {
        if !text.trim().is_empty() {
            self.emit("", Fact::NoticeGiven { notice }, Content::text(text), sink);
        }
    }
}

/// The text and images of a message, whose content is a string, a block or a list of blocks.
pub(crate) fn blocks(content: &Json) -> Content {
    let mut written = Content::text(content.as_str().unwrap_or(content.str("text")));
    for block in content.items() {
        if let Some(text) = block.non_empty("text") {
            written.text.push_str(if written.text.is_empty() { "" } else { "\n" });
            written.text.push_str(text);
        } else if block.str("type") == "image" {
            let source = block.get("source");
            written.images.extend(
                source
                    .non_empty("data")
                    .and_then(|data| json::image(source.str("media_type"), data)),
            );
        }
    }
    written
}
