//! What `annals run --json` prints.

use annals_domain::{Event, Fact, RecordKey, SessionId, Timestamp, secrets};
use serde::Serialize;
use serde_json::Value;

/// One event of a run, as it is recorded. It also has `kind`, and the fields of that kind.
#[derive(Serialize)]
pub struct RunEvent {
    #[serde(flatten)]
    fact: Fact,
    session: SessionId,
    /// For a question, what an answer names.
    id: RecordKey,
    at: Timestamp,
    #[serde(skip_serializing_if = "String::is_empty")]
    subject: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    text: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    input: Value,
}

/// Masks secrets, since this often ends up in a CI log.
impl From<Event> for RunEvent {
    fn from(Event { session, key, at, fact, mut content, .. }: Event) -> Self {
        secrets::mask_content(&mut content);
        let (subject, text, input) = (content.subject, content.text, content.input);
        Self { fact, session, id: key, at, subject, text, input }
    }
}
