//! The older CLI's database, where one value holds a conversation. The same file holds the user's
//! credentials, in tables that are not named here and so cannot be read.

use annals_domain::{Content, Fact, NoticeKind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{AGENT, reply, session_id, tools};
use crate::{
    Conversation, Database, DatabaseError, Queries, QueryResult, Rows, Table,
    change::PendingChanges,
    json::{Fields, Json, embedded, time},
    parser::Parser,
    session_tracker::SessionTracker,
    sink::Sink,
    steps::StepWriter,
};

pub(super) static QUERIES: Queries = Queries {
    tables: &[
        Table { name: "conversations", keys: &[] },
        Table { name: "conversations_v2", keys: &[] },
    ],
    list,
    read,
};

/// The conversations in whichever of the two tables exist, as one.
fn conversations(db: &dyn Database) -> QueryResult<String> {
    let newer = "select conversation_id as id, key, value, created_at, updated_at
        from conversations_v2";
    let older = "select coalesce(iif(json_valid(cast(value as text)),
            cast(value as text) ->> 'conversation_id', null), 'row-' || rowid) as id,
        key, value, null as created_at, 0 as updated_at from conversations";
    match (db.has("conversations_v2"), db.has("conversations")) {
        (true, true) => Ok(format!("({newer} union all {older})")),
        (true, false) => Ok(format!("({newer})")),
        (false, true) => Ok(format!("({older})")),
        (false, false) => Err(DatabaseError::Schema("no table conversations_v2".into())),
    }
}

fn list(db: &dyn Database) -> QueryResult<Vec<Conversation>> {
    let sized =
        format!("select id, updated_at, octet_length(value) as size from {}", conversations(db)?);
    let sql = format!("select id, max(updated_at) || ' ' || sum(size) from ({sized}) group by id");
    let listed = |[id, stamp]: [String; 2]| Conversation::new(id, stamp, false);
    Ok(db.rows(&sql, &[])?.into_iter().map(listed).collect())
}

fn read(db: &dyn Database, listed: &Conversation, rows: &mut Rows) -> QueryResult {
    let id = listed.id.as_str();
    let sql = format!(
        "select key, created_at, value from {} where id = ?1 order by updated_at desc limit 1",
        conversations(db)?
    );
    let Some([folder, created, value]) = db.rows(&sql, &[id])?.pop() else { return Ok(()) };
    let value = embedded(&value);
    let Some(history) = value["history"].as_array() else {
        return rows.offer("head", None, || Ok(Some(json!({"unreadable": true}))));
    };
    if history.is_empty() && value["latest_summary"].is_null() {
        return Ok(());
    }
    let head = json!({
        "folder": folder,
        "timestamp": created.parse::<i64>().ok(),
        "latest_summary": value["latest_summary"],
    });
    rows.offer("head", None, || Ok(Some(head)))?;
    for (index, entry) in history.iter().enumerate() {
        // Compaction drops entries from the front, so a position is the last resort.
        let id = response_id(entry).map_or_else(|| index.to_string(), Into::into);
        rows.offer(&id, None, || Ok(Some(json!({"id": id, "entry": entry}))))?;
    }
    Ok(())
}

fn response_id(entry: &Value) -> Option<&str> {
    let answer = entry.get("assistant").unwrap_or(&entry[1]);
    answer.get("Response").unwrap_or(&answer["ToolUse"])["message_id"].as_str()
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct History {
    session: Option<SessionTracker>,
    pending: PendingChanges,
}

impl Parser for History {
    fn record(&mut self, record: &Json, sink: &mut Sink) {
        if record.flag("unreadable") {
            return sink.problem("the conversation is not JSON with a `history`");
        }
        let name = sink.origin.source_name;
        let session = self.session.get_or_insert_with(|| SessionTracker::new(session_id(name)));
        session.start(AGENT, name, None, sink);
        session.enter(record.str("folder"), "", sink);
        if let [Json::Str(summary), request] = record.get("latest_summary").items() {
            let mut steps = StepWriter::new(session.id, request.str("message_id"), sink);
            steps.emit("", Fact::ContextCompacted, Content::text(&**summary));
        }

        let entry = record.get("entry");
        let (user, assistant) = match entry.items() {
            [user, assistant] => (user, assistant),
            _ => (entry.get("user"), entry.get("assistant")),
        };
        let request = entry.get("request_metadata");
        session.model(request.str("model_id"), sink);
        let mut steps = StepWriter::new(session.id, record.str("id"), sink);
        let sent = time(user.get("timestamp")).or(time(request.get("request_start_timestamp_ms")));
        if let Some(at) = sent {
            steps.sink.date(at);
        }
        let known = ["ToolUseResults", "CancelledToolUses", "Prompt", "Response", "ToolUse"];
        let variants =
            [user.get("content"), assistant].map(Json::iter_object).into_iter().flatten().flatten();
        variants
            .filter(|(name, _)| !known.contains(name))
            .for_each(|(name, _)| steps.sink.unknown(name));
        self.sent(user, &mut steps);
        if let Some(at) = time(request.get("stream_end_timestamp_ms")) {
            steps.sink.date(at);
        }
        self.answered(record.str("id"), assistant, &mut steps);
    }
}

impl History {
    fn sent(&mut self, user: &Json, steps: &mut StepWriter) {
        for variant in ["ToolUseResults", "CancelledToolUses", "Prompt"] {
            let sent = user.get("content").get(variant);
            for result in sent.get("tool_use_results").items() {
                tools::finished(result.str("tool_use_id"), result, &mut self.pending, steps);
            }
            if let Some(prompt) = sent.non_empty("prompt") {
                steps.notice("", NoticeKind::Injected, user.str("additional_context"));
                steps.say("", Fact::PromptSubmitted, Content::text(prompt));
            }
        }
    }

    fn answered(&mut self, response: &str, assistant: &Json, steps: &mut StepWriter) {
        for variant in ["Response", "ToolUse"] {
            let answer = assistant.get(variant);
            if answer.is_null() {
                continue;
            }
            steps.say("", Fact::ReasoningNoted, Content::text(answer.get("thinking").str("text")));
            reply(answer.str("content"), variant == "Response", steps);
            for used in answer.get("tool_uses").items() {
                let call = tools::call(used.str("id"), used.str("name"), used.get("args"));
                tools::called(&call, Some(response), &mut self.pending, steps);
            }
        }
    }
}
