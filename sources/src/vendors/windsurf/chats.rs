//! Chats in a workspace's `state.vscdb`, where one value holds them all.

use annals_domain::{Content, Fact, SessionId, TitleOrigin};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::AGENT;
use crate::{
    Conversation, Database, DatabaseError, Queries, QueryResult, Rows, Table,
    json::{Fields, Json, first_of},
    parser::Parser,
    session_tracker::SessionTracker,
    sink::Sink,
    steps::StepWriter,
};

const KEYS: &[&str] =
    &["workbench.panel.aichat.view.aichat.chatdata", "aiChat.chatdata", "cascade.sessionData"];

pub(super) static QUERIES: Queries =
    Queries { tables: &[Table { name: "ItemTable", keys: KEYS }], list, read };

/// Every chat, with its id.
fn chats(db: &dyn Database) -> QueryResult<Vec<(String, Value)>> {
    if !db.has("ItemTable") {
        return Err(DatabaseError::Schema("no table ItemTable".into()));
    }
    let mut chats = Vec::new();
    for key in KEYS {
        let cell = db.cell("select value from ItemTable where key = ?1", &[key])?;
        let Some(cell) = cell.filter(|cell| !cell.is_empty()) else { continue };
        let unknown = || DatabaseError::Schema(format!("{key} is not a list of chats"));
        let value = crate::json::embedded(&cell);
        for chat in either(&value, ["tabs", "sessions"]).as_array().ok_or_else(unknown)? {
            let id = either(chat, ["tabId", "sessionId"]).as_str().ok_or_else(unknown)?;
            chats.push((id.to_owned(), chat.clone()));
        }
    }
    // An id under two keys is a chat that was carried over; the later key is the newer.
    chats.reverse();
    chats.sort_by(|one, other| one.0.cmp(&other.0));
    chats.dedup_by(|one, other| one.0 == other.0);
    chats.retain(|(_, chat)| !messages(chat).is_empty());
    Ok(chats)
}

fn either<'a>(object: &'a Value, [one, other]: [&str; 2]) -> &'a Value {
    object.get(one).unwrap_or(&object[other])
}

fn messages(chat: &Value) -> &[Value] {
    either(chat, ["bubbles", "messages"]).as_array().map_or(&[], Vec::as_slice)
}

fn list(db: &dyn Database) -> QueryResult<Vec<Conversation>> {
    Ok(chats(db)?.into_iter().map(|(id, chat)| Conversation::whole(id, &chat)).collect())
}

fn read(_: &dyn Database, listed: &Conversation, rows: &mut Rows) -> QueryResult {
    let chat = crate::json::embedded(&listed.json);
    let (title, time) =
        (either(&chat, ["chatTitle", "title"]), either(&chat, ["createdAt", "lastSendTime"]));
    let head = json!({"title": title, "timestamp": time});
    rows.offer("head", None, || Ok(Some(head)))?;
    for (index, message) in messages(&chat).iter().enumerate() {
        let record = || Ok(Some(json!({"index": index, "message": message})));
        rows.offer(&index.to_string(), None, record)?;
    }
    Ok(())
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chat {
    session: Option<SessionTracker>,
}

impl Parser for Chat {
    fn record(&mut self, record: &Json, sink: &mut Sink) {
        let name = sink.origin.source_name;
        let id = SessionId::derive(AGENT, name, None);
        let session = self.session.get_or_insert_with(|| SessionTracker::new(id));
        session.start(AGENT, name, None, sink);
        session.enter(sink.context("folder"), "", sink);
        session.title(record.str("title"), TitleOrigin::Generated, sink);

        let (Some(index), message) = (record.get("index").as_u64(), record.get("message")) else {
            return;
        };
        if let Some(at) = crate::json::time(message.get("timestamp")) {
            sink.date(at);
        }
        session.model(message.str("modelType"), sink);
        let fact = match (first_of(message, &["role", "type"]), message.get("type").as_u64()) {
            ("user", _) | (_, Some(1)) => Fact::PromptSubmitted,
            ("ai" | "assistant", _) | (_, Some(2)) => Fact::AssistantSpoke,
            (other, _) => return sink.unknown(other),
        };
        let text = Content::text(first_of(message, &["rawText", "text", "content"]));
        StepWriter::new(id, &format!("chat {index}"), sink).say("", fact, text);
    }
}
