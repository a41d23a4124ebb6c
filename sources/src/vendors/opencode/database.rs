//! The queries of `opencode.db`. OpenCode 2 has tables of its own there, into which it copies the
//! older messages under the same ids.

use std::{cmp::Reverse, collections::BTreeMap};

use serde_json::{Value, json};

use super::extract::{self, ListedMessage, OriginalMessage};
use crate::{
    Conversation, Database, DatabaseError, Queries, QueryResult, Rows, Table, json::embedded,
};

/// A part can change while its session's row does not, so this many recent sessions are always
/// read.
const RECENT: usize = 8;

pub(super) static QUERIES: Queries = Queries {
    tables: &[
        Table { name: "session", keys: &[] },
        Table { name: "message", keys: &[] },
        Table { name: "part", keys: &[] },
        Table { name: "session_v2", keys: &[] },
        Table { name: "session_message", keys: &[] },
        Table { name: "session_part", keys: &[] },
    ],
    list,
    read,
};

/// The tables of sessions and of messages, for each generation that the database has.
fn generations(db: &dyn Database) -> Vec<(&'static str, &'static str)> {
    let both = [("session", "message"), ("session_v2", "session_message")];
    both.into_iter().filter(|(sessions, _)| db.has(sessions)).collect()
}

fn number(cell: &str) -> i64 {
    cell.parse().unwrap_or_default()
}

fn list(db: &dyn Database) -> QueryResult<Vec<Conversation>> {
    if generations(db).is_empty() {
        return Err(DatabaseError::Schema("no such table: session".into()));
    }
    let mut found = BTreeMap::<String, (i64, String)>::new();
    for (sessions, messages) in generations(db) {
        // The counts come from indexes alone.
        let parts = match sessions {
            "session" => "(select count(*) from part where session_id = s.id)",
            _ => "0",
        };
        let query = format!(
            "select id, time_updated, title,
                (select count(*) from {messages} where session_id = s.id), {parts}
            from {sessions} s"
        );
        for [id, updated, title, messages, parts] in db.rows(&query, &[])? {
            let (latest, stamp) = found.entry(id).or_default();
            *latest = number(&updated).max(*latest);
            *stamp += &[updated, title, messages, parts].join(" ");
        }
    }
    let mut found = Vec::from_iter(found);
    found.sort_by_key(|(_, (updated, _))| Reverse(*updated));
    let ranked = found.into_iter().enumerate();
    Ok(ranked.map(|(n, (id, (_, stamp)))| Conversation::new(id, stamp, n < RECENT)).collect())
}

fn read(db: &dyn Database, listed: &Conversation, rows: &mut Rows) -> QueryResult {
    let id = listed.id.as_str();
    let (mut session, mut messages) = (None, Vec::<ListedMessage>::new());
    for (sessions, table) in generations(db) {
        let is_first = sessions == "session";
        let fork = if is_first { "null" } else { "fork_session_id" };
        let query = format!(
            "select parent_id, {fork}, directory, title, version, time_created
            from {sessions} where id = ?1"
        );
        for [parent, fork, directory, title, version, created] in db.rows(&query, &[id])? {
            session = Some(json!({
                "parentID": parent, "forkID": fork, "directory": directory, "title": title,
                "version": version, "time": {"created": number(&created)},
            }));
        }
        let (parts, order) = match is_first {
            true => (parts_stamp("part", "total(time_updated)"), "time_created, id"),
            false if db.has("session_part") => (parts_stamp("session_part", "0"), "seq"),
            false => ("''".into(), "seq"),
        };
        let is_copied = match !is_first && db.has("message") {
            true => "exists (select 1 from message where id = m.id)",
            false => "false",
        };
        let query = format!(
            "select id, time_created, time_updated || ' ' || octet_length(data) || ' ' || {parts}
            from {table} m where session_id = ?1 and not {is_copied} order by {order}"
        );
        messages.extend(db.rows(&query, &[id])?.into_iter().map(|[id, created, stamp]| {
            ListedMessage {
                id,
                created: number(&created),
                stamp: Some(stamp).filter(|stamp| !stamp.is_empty()),
            }
        }));
    }
    let Some(session) = session else { return Ok(()) };
    extract::offer(session, &messages, |at| originals(db, at), |id| message(db, id), rows)
}

fn parts_stamp(table: &str, times: &str) -> String {
    format!(
        "(select count(*) || ' ' || total(octet_length(data)) || ' ' || {times}
        from {table} where message_id = m.id)"
    )
}

fn originals(db: &dyn Database, at: i64) -> QueryResult<Vec<OriginalMessage>> {
    let mut originals = Vec::new();
    for (sessions, messages) in generations(db) {
        let query = format!(
            "select m.id, s.id, m.time_created from {sessions} s cross join {messages} m
            where m.session_id = s.id and m.time_created >= s.time_created and exists (
                select 1 from {messages} where session_id = s.id and time_created = {at})
            order by m.id"
        );
        let found = db.rows(&query, &[])?.into_iter();
        originals.extend(found.map(|[id, session, at]| OriginalMessage {
            id,
            session,
            created: number(&at),
        }));
    }
    Ok(originals)
}

fn message(db: &dyn Database, id: &str) -> QueryResult<Option<Value>> {
    let parts = |query| -> QueryResult<Value> {
        Ok(db.rows(query, &[id])?.iter().map(|[part]| embedded(part)).collect())
    };
    if db.has("message")
        && let Some(message) = db.cell("select data from message where id = ?1", &[id])?
    {
        let parts = parts("select data from part where message_id = ?1 order by id")?;
        return Ok(Some(json!({"message": embedded(&message), "parts": parts})));
    }
    let query = "select type, data from session_message where id = ?1";
    let Some([kind, message]) = db.rows(query, &[id])?.pop() else { return Ok(None) };
    let parts = match db.has("session_part") {
        true => parts("select data from session_part where message_id = ?1 order by ordinal")?,
        false => Value::Null,
    };
    Ok(Some(json!({"type": kind, "message": embedded(&message), "parts": parts})))
}
