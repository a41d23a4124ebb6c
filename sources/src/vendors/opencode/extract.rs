//! Turns a session's messages into records, for both the database and the tree of files.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::{QueryResult, Rows};

/// A message, as far as it is known without reading its parts.
pub(super) struct ListedMessage {
    pub id: String,
    pub created: i64,
    /// Changes when the message does. `None` if that cannot be known.
    pub stamp: Option<String>,
}

/// A message in the session that first wrote it.
pub(super) struct OriginalMessage {
    pub id: String,
    pub session: String,
    pub created: i64,
}

/// Offers `session` and its `messages`, of which `read` gives the record.
///
/// A fork copies messages under new ids and does not say so: only their times, from before the
/// fork began, give them away. `originals` gives the messages that were first written in any
/// session which has a message of the given time.
pub(super) fn offer(
    session: Value,
    messages: &[ListedMessage],
    originals: impl FnOnce(i64) -> QueryResult<Vec<OriginalMessage>>,
    read: impl Fn(&str) -> QueryResult<Option<Value>>,
    rows: &mut Rows,
) -> QueryResult {
    let began = session["time"]["created"].as_i64().unwrap_or_default();
    let is_called_fork = session["title"].as_str().is_some_and(|title| title.contains("(fork #"));
    let mut by_time = HashMap::<i64, Vec<OriginalMessage>>::new();
    if let Some(first) = messages.first().filter(|first| first.created < began) {
        let originals = originals(first.created)?.into_iter().rev();
        originals.for_each(|it| by_time.entry(it.created).or_default().push(it));
    }
    rows.offer("", None, || Ok(Some(json!({"session": session}))))?;

    let (mut clock, mut ties) = (0, 0);
    for (index, ListedMessage { id, created, stamp }) in messages.iter().enumerate() {
        ties = if *created == clock { ties + 1 } else { 0 };
        clock = clock.max(*created);
        let original = match by_time.get_mut(created).and_then(Vec::pop) {
            _ if *created >= began => Value::Null,
            Some(original) => json!({"id": original.id, "session": original.session}),
            // The original has been deleted, but other forks of it can still be matched.
            None if is_called_fork => json!({"id": format!("{created} {ties}")}),
            None => Value::Null,
        };
        rows.offer(id, stamp.as_deref(), || {
            Ok(read(id)?.map(|mut record| {
                (record["id"], record["original"]) = (id.as_str().into(), original);
                (record["index"], record["clock"]) = (index.into(), clock.into());
                record
            }))
        })?;
    }
    Ok(())
}
