//! Queries of a session's `store.db`. Its blobs are named by their digests: the root lists the
//! messages, which are JSON, and the turns, which have the times.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{digest, protobuf};
use crate::{
    Conversation, Database, DatabaseError, Queries, QueryResult, Rows, Table, json::embedded,
};

/// The only fields kept from the session's own row, which also holds an encryption key.
const SESSION_FIELDS: [&str; 4] = ["name", "createdAt", "lastUsedModel", "subagentInfo"];

// The fields of the root.
const MESSAGES: u64 = 1;
const UNFINISHED_MESSAGES: u64 = 4;
const TURNS: u64 = 8;
const ARCHIVES: u64 = 13;
// The fields of an archive, which lists the messages that a summary replaced.
const ARCHIVED_MESSAGES: u64 = 1;
const SUMMARY: u64 = 4;
// The fields of a turn, and of its prompt and replies.
const AGENT_TURN: u64 = 1;
const PROMPT: u64 = 1;
const STEPS: u64 = 2;
const REPLY: u64 = 1;
const TEXT: u64 = 1;
const PROMPT_TIME: u64 = 25;
const REPLY_TIME: u64 = 2;

pub(in crate::vendors::cursor) static QUERIES: Queries = Queries {
    tables: &[Table { name: "meta", keys: &["0"] }, Table { name: "blobs", keys: &[] }],
    list,
    read,
};

/// The session's own row, which is JSON in hexadecimal. It is null before anything is asked.
fn session(db: &dyn Database) -> QueryResult<Value> {
    let Some(cell) = db.cell("select value from meta", &[])? else { return Ok(Value::Null) };
    let text = hex::decode(cell.trim()).unwrap_or(cell.into_bytes());
    Some(embedded(&String::from_utf8_lossy(&text)))
        .filter(|session| session["agentId"].is_string())
        .ok_or_else(|| DatabaseError::Schema("`meta` names no session".into()))
}

fn list(db: &dyn Database) -> QueryResult<Vec<Conversation>> {
    // The file is one session, so any change to it is worth a look.
    let listed = |id: &str| Conversation::new(id.into(), String::new(), true);
    Ok(Vec::from_iter(session(db)?["agentId"].as_str().map(listed)))
}

/// A missing blob is empty.
fn blob(db: &dyn Database, id: &[u8]) -> QueryResult<Vec<u8>> {
    let cell = db.cell("select hex(data) from blobs where id = ?1", &[&hex::encode(id)])?;
    Ok(cell.and_then(|cell| hex::decode(cell).ok()).unwrap_or_default())
}

fn read(db: &dyn Database, _: &Conversation, rows: &mut Rows) -> QueryResult {
    let session = session(db)?;
    let root = hex::decode(session["latestRootBlobId"].as_str().unwrap_or_default());
    let root = blob(db, &root.unwrap_or_default())?;
    let current = Vec::from_iter(protobuf::repeated(&root, MESSAGES));
    // Without a readable message this is no session, and must not replace its transcript.
    if !current.last().map_or(Ok(false), |id| blob(db, id).map(|it| it.starts_with(b"{")))? {
        return Ok(());
    }
    let kept = SESSION_FIELDS.iter().map(|&field| (field, session[field].clone()));
    rows.offer("", None, || Ok(Some(json!({"session": Value::from_iter(kept)}))))?;
    for turn in protobuf::repeated(&root, TURNS) {
        offer_times(db, &blob(db, turn)?, rows)?;
    }

    let archives = protobuf::repeated(&root, ARCHIVES).map(|id| blob(db, id));
    let archives = archives.collect::<QueryResult<Vec<_>>>()?;
    let mut index = 0;
    for (id, is_summary) in in_order(&current, &archives) {
        let record = || Ok(Some(message(index, is_summary, &blob(db, id)?)));
        rows.offer(&format!("{index} {is_summary}"), Some(&hex::encode(id)), record)?;
        // Summaries are not counted, so that a compaction moves no message.
        index += usize::from(!is_summary);
    }
    for (text, index) in protobuf::repeated(&root, UNFINISHED_MESSAGES).zip(index..) {
        rows.offer(&format!("{index} false"), None, || Ok(Some(message(index, false, text))))?;
    }
    Ok(())
}

fn message(index: usize, is_summary: bool, text: &[u8]) -> Value {
    let message = embedded(&String::from_utf8_lossy(text));
    json!({"index": index, "summary": is_summary, "message": message})
}

/// The ids of all messages that there have been, and whether each is a summary.
fn in_order<'b>(current: &[&'b [u8]], archives: &'b [Vec<u8>]) -> Vec<(&'b [u8], bool)> {
    let summaries: HashSet<_> = archives.iter().map(|it| protobuf::bytes(it, SUMMARY)).collect();
    // The instructions stay before the summary.
    let start = current.iter().position(|id| summaries.contains(id)).unwrap_or(0);
    let (instructions, rest) = current.split_at(start);
    let mut ordered = Vec::from_iter(instructions.iter().map(|&id| (id, false)));
    for archive in archives {
        let archived = protobuf::repeated(archive, ARCHIVED_MESSAGES);
        let archived = archived.filter(|id| !summaries.contains(id) && !instructions.contains(id));
        ordered.extend(archived.map(|id| (id, false)));
        ordered.extend(protobuf::repeated(archive, SUMMARY).map(|id| (id, true)));
    }
    ordered.extend(rest.iter().filter(|id| !summaries.contains(*id)).map(|&id| (id, false)));
    ordered
}

/// Offers the times of a turn's prompt and replies. Versions of 2025 have none.
fn offer_times(db: &dyn Database, turn: &[u8], rows: &mut Rows) -> QueryResult {
    let turn = protobuf::bytes(turn, AGENT_TURN);
    for field in [PROMPT, STEPS] {
        for id in protobuf::repeated(turn, field) {
            rows.offer(&hex::encode(id), Some(""), || {
                let blob = blob(db, id)?;
                let (said, time) = match field {
                    PROMPT => (&blob[..], PROMPT_TIME),
                    _ => (protobuf::bytes(&blob, REPLY), REPLY_TIME),
                };
                let text = String::from_utf8_lossy(protobuf::bytes(said, TEXT));
                Ok(protobuf::integer(said, time).map(|at| json!({"at": at, "of": digest(&text)})))
            })?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compacted_messages_return_to_their_places() {
        // Summary S replaced a and b, and then T replaced S and c.
        let archives =
            [b"\x0a\x01a\x0a\x01b\x22\x01S".to_vec(), b"\x0a\x01S\x0a\x01c\x22\x01T".to_vec()];
        let ordered = in_order(&[b"i", b"T", b"d"], &archives);
        assert_eq!(Vec::from_iter(ordered.iter().map(|(id, _)| id[0])), b"iabScTd");
        assert!(ordered.iter().all(|(id, is_summary)| id[0].is_ascii_uppercase() == *is_summary));
    }
}
