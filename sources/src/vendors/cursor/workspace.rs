//! A workspace's `state.vscdb`. It lists the workspace's conversations, and in 2024 held them whole:
//! the chat panel's as tabs, and the composer's in its list.

use annals_domain::{Content, Fact};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{composer::Composer, database, session_id};
use crate::{
    Conversation, Database, Queries, QueryResult, Rows, Table,
    json::{Json, embedded},
    parser::Parser,
    sink::Sink,
};

pub(super) static QUERIES: Queries = Queries {
    tables: &[Table {
        name: "ItemTable",
        keys: &[
            "composer.composerData",
            "composer.composerHeaders",
            "workbench.panel.aichat.view.aichat.chatdata",
        ],
    }],
    list,
    read,
};

/// The fields of each layout.
struct Fields {
    list: &'static str,
    id: &'static str,
    bubbles: &'static str,
}

const LAYOUTS: [Fields; 2] = [
    Fields { list: "allComposers", id: "composerId", bubbles: "conversation" },
    Fields { list: "tabs", id: "tabId", bubbles: "bubbles" },
];

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn list(db: &dyn Database) -> QueryResult<Vec<Conversation>> {
    let mut listed = Vec::new();
    let named = |id: &str| Conversation::new(id.into(), String::new(), false);
    for [value] in db.rows("select value from ItemTable", &[])? {
        let value = embedded(&value);
        for Fields { list, id, bubbles } in LAYOUTS {
            listed.extend(items(&value[list]).iter().filter_map(|entry| {
                let (id, is_whole) = (entry[id].as_str()?, !items(&entry[bubbles]).is_empty());
                Some(if is_whole { Conversation::whole(id.into(), entry) } else { named(id) })
            }));
        }
        listed.extend(
            items(&value["selectedComposerIds"]).iter().filter_map(Value::as_str).map(named),
        );
    }
    // An id may also be listed without its bubbles.
    listed.sort_by(|one, other| (&one.id, &other.stamp).cmp(&(&other.id, &one.stamp)));
    listed.dedup_by(|one, other| one.id == other.id);
    Ok(listed)
}

fn read(_: &dyn Database, listed: &Conversation, rows: &mut Rows) -> QueryResult {
    // The folder comes from a file beside the database.
    rows.offer("", None, || Ok(Some(json!({"composerId": listed.id}))))?;
    let entry = embedded(&listed.json);
    let mut layouts = LAYOUTS.iter().map(|fields| items(&entry[fields.bubbles]));
    layouts
        .find(|bubbles| !bubbles.is_empty())
        .map_or(Ok(()), |bubbles| offer(&entry, bubbles, rows))
}

/// Offers the same records as the editor's own database has for a conversation.
fn offer(entry: &Value, bubbles: &[Value], rows: &mut Rows) -> QueryResult {
    let header = match entry.get("tabId") {
        Some(_) => {
            json!({"composer": {"name": entry["chatTitle"], "createdAt": entry["lastSendTime"]}})
        }
        None => database::header(entry),
    };
    rows.offer("header", None, || Ok(Some(header)))?;
    for (index, bubble) in bubbles.iter().enumerate() {
        let id = bubble["bubbleId"].as_str().or(bubble["id"].as_str());
        let id = id.map_or(index.to_string(), Into::into);
        let record = || Ok(Some(json!({"id": id, "index": index, "bubble": bubble})));
        rows.offer(&format!("bubble {index}"), None, record)?;
    }
    let last = bubbles.last().filter(|last| last["type"] == 2);
    rows.offer("end", None, || Ok(last.map(|last| database::end(entry, last, bubbles.len()))))
}

/// A conversation that a workspace lists as its own, with its reader if it is there whole.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entry(Option<Composer>);

impl Parser for Entry {
    fn record(&mut self, record: &Json, sink: &mut Sink) {
        if record.get("composerId").is_null() {
            return self.0.get_or_insert_default().record(record, sink);
        }
        let (session, folder) = (session_id(sink.origin.source_name), sink.context("folder"));
        // After the folder that the conversation itself may name, and before its steps.
        sink.place.line = 1;
        if !folder.is_empty() {
            sink.describe(session, "workspace", Fact::FolderEntered, Content::subject(folder));
        }
    }
}
