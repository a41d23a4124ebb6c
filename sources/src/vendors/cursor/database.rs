//! Queries of `state.vscdb`, which also holds the user's login.

use std::{cmp::Reverse, collections::HashMap};

use serde_json::{Value, json};

use crate::{
    Conversation, Database, DatabaseError, Queries, QueryResult, Rows, Table, json::embedded,
};

/// A row that is replaced gets a new rowid, which the index shows. One that is updated in place
/// does not, so the last bubbles of the latest conversations are compared whole.
const RECENT_CONVERSATIONS: usize = 8;
const RECENT_BUBBLES: usize = 32;
/// The only fields kept from a conversation's own row, which also holds encryption keys.
const COMPOSER_FIELDS: [&str; 7] = [
    "_v",
    "name",
    "createdAt",
    "modelConfig",
    "trackedGitRepos",
    "workspaceIdentifier",
    "subagentInfo",
];
const CONTENT: &str = "composer.content.";

pub(super) static CONVERSATIONS: Queries = Queries {
    tables: &[Table {
        name: "cursorDiskKV",
        keys: &["bubbleId:*", "composerData:*", "composer.content.*"],
    }],
    list,
    read,
};

fn list(db: &dyn Database) -> QueryResult<Vec<Conversation>> {
    if !db.has("cursorDiskKV") {
        // In 2024 the conversations were in the workspaces' databases.
        return match db.has("ItemTable") {
            true => Ok(Vec::new()),
            false => Err(DatabaseError::Schema("no such table: cursorDiskKV".into())),
        };
    }
    let composers = "select substr(key, 14), rowid, octet_length(value) from cursorDiskKV
        where key > 'composerData:' and key < 'composerData;'";
    let bubbles = "select count(*), total(rowid), max(rowid) from cursorDiskKV
        where key > 'bubbleId:' || ?1 || ':' and key < 'bubbleId:' || ?1 || ';'";
    let mut found = Vec::new();
    for [id, row, length] in db.rows(composers, &[])? {
        let [count, sum, last] = db.rows(bubbles, &[&id])?.pop().unwrap_or_default();
        let written = [&row, &last].map(|row| row.parse::<i64>().ok()).into_iter().max();
        found.push((Reverse(written), id, [row, length, count, sum].join(" ")));
    }
    found.sort();
    Ok(Vec::from_iter(
        found.into_iter().enumerate().map(|(rank, (_, id, stamp))| {
            Conversation::new(id, stamp, rank < RECENT_CONVERSATIONS)
        }),
    ))
}

fn value(db: &dyn Database, key: &str) -> QueryResult<Option<String>> {
    let cell = db.cell("select value from cursorDiskKV where key = ?1", &[key])?;
    Ok(cell.filter(|cell| !cell.is_empty()))
}

fn read(db: &dyn Database, listed: &Conversation, rows: &mut Rows) -> QueryResult {
    let id = listed.id.as_str();
    let written = value(db, &format!("composerData:{id}"))?;
    let composer = written.as_deref().map_or_else(|| json!({}), embedded);
    let prefix = format!("bubbleId:{id}:");
    let stored = "select substr(key, length(?1) + 1), rowid || ' ' || octet_length(value)
        from cursorDiskKV where key > ?1 and key < ?2 order by +rowid";
    let stored = db.rows::<2>(stored, &[&prefix, &format!("bubbleId:{id};")])?;
    let inline = composer["conversation"].as_array().map_or(&[][..], Vec::as_slice);
    let order: Vec<_> = match composer["fullConversationHeadersOnly"].as_array() {
        Some(headers)
            if headers.is_empty() || headers.iter().any(|it| it["bubbleId"].is_string()) =>
        {
            headers.iter().filter_map(|header| header["bubbleId"].as_str()).collect()
        }
        // The list is lost, or has a form that a later version gave it.
        _ => stored.iter().map(|[bubble, _]| bubble.as_str()).collect(),
    };
    // A draft is not a session yet.
    if composer.is_object() && inline.is_empty() && (order.is_empty() || stored.is_empty()) {
        return Ok(());
    }
    rows.offer("", None, || Ok(Some(header(&composer))))?;

    for (index, bubble) in inline.iter().enumerate().filter(|_| order.is_empty()) {
        let id = bubble["bubbleId"].as_str().map_or(index.to_string(), Into::into);
        rows.offer(&id, None, || record(db, &id, index, bubble.clone()).map(Some))?;
    }
    let stamps: HashMap<_, _> = stored.iter().map(|[bubble, stamp]| (&bubble[..], stamp)).collect();
    for (index, &bubble) in order.iter().enumerate() {
        let Some(stamp) = stamps.get(bubble) else { continue };
        let cell = || value(db, &format!("{prefix}{bubble}"));
        let extract = |cell: Option<String>| {
            cell.map(|cell| record(db, bubble, index, embedded(&cell))).transpose()
        };
        if index + RECENT_BUBBLES < order.len() {
            rows.offer(bubble, Some(stamp), || extract(cell()?))?;
        } else {
            let cell = cell()?;
            // The text of an edited file may be stored later than the edit.
            let stamp = cell.clone().filter(|cell| !cell.contains(CONTENT));
            rows.offer(bubble, stamp.as_deref(), || extract(cell))?;
        }
    }

    let headers = composer["fullConversationHeadersOnly"].as_array().map_or(inline, Vec::as_slice);
    let last = headers.last().or(inline.last()).filter(|last| last["type"] == 2);
    let index = order.len().max(inline.len());
    rows.offer("end", None, || Ok(last.map(|last| end(&composer, last, index))))
}

/// The record of the conversation itself.
pub(super) fn header(composer: &Value) -> Value {
    let kept = COMPOSER_FIELDS.iter().map(|&field| (field, composer[field].clone()));
    json!({"composer": composer.is_object().then(|| Value::from_iter(kept))})
}

/// The record that follows the `last` bubble, which is a reply.
pub(super) fn end(composer: &Value, last: &Value, index: usize) -> Value {
    let (status, updated) = (&composer["status"], &composer["lastUpdatedAt"]);
    json!({"status": status, "id": last["bubbleId"], "index": index, "updated": updated})
}

/// A bubble, with the file as it was before and after if it is an edit.
fn record(db: &dyn Database, id: &str, index: usize, bubble: Value) -> QueryResult<Value> {
    let result = &bubble["toolFormerData"]["result"];
    let result = match result.as_str() {
        Some(text) if text.contains(CONTENT) => &embedded(text),
        _ => result,
    };
    let text = |field: &str| match result[field].as_str().filter(|key| key.starts_with(CONTENT)) {
        Some(key) => db.cell("select value from cursorDiskKV where key = ?1", &[key]),
        None => Ok(None),
    };
    let (before, after) = (text("beforeContentId")?, text("afterContentId")?);
    let mut record = json!({"id": id, "index": index, "before": before, "after": after});
    record["bubble"] = bubble;
    Ok(record)
}
