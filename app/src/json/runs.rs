//! What `annals run --json` prints.

use annals_domain::{Event, Fact, RecordKey, SessionId, Timestamp, secrets::Masker};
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
    /// The name of the worker whose event it is, if it is not the run's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    worker: Option<String>,
}

impl RunEvent {
    /// `event` with its secrets masked, since this often ends up in a CI log.
    pub fn new(Event { session, key, at, fact, mut content, .. }: Event, masker: &Masker) -> Self {
        masker.content(&mut content);
        let (subject, text, input) = (content.subject, content.text, content.input);
        Self { fact, session, id: key, at, subject, text, input, worker: None }
    }

    /// The same, as an event of `worker`.
    #[must_use]
    pub fn by(self, worker: Option<&str>) -> Self {
        Self { worker: worker.map(Into::into), ..self }
    }
}
