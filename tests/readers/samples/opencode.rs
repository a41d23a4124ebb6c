//! OpenCode's database, and the tree of files before it.

use serde_json::{Value, json};

use super::{CREDENTIAL, FOLDER, START, Talk};
use crate::readers::files::{Body, File, Table};

const DATA: &str = ".local/share/opencode";

/// Each message's id, data and parts.
fn messages(talk: &Talk) -> Vec<(String, Value, Vec<Value>)> {
    talk.each(|turn| {
        let state = json!({
            "status": "completed", "input": {"command": turn.command}, "output": turn.output,
        });
        let reply = json!({
            "role": "assistant", "modelID": "gpt-5", "finish": "stop",
            "time": {"created": turn.millis(1), "completed": turn.millis(2)},
            "tokens": {"input": 40, "output": 3, "reasoning": 2, "cache": {"read": 60, "write": 0}},
        });
        let parts = vec![
            json!({"type": "tool", "tool": "bash", "callID": turn.id, "state": state}),
            json!({"type": "text", "text": turn.reply}),
        ];
        let prompt = json!({"role": "user", "time": {"created": turn.millis(0)}});
        [
            (turn.id(1), prompt, vec![json!({"type": "text", "text": turn.prompt})]),
            (turn.id(2), reply, parts),
        ]
    })
}

pub fn database(talk: &Talk) -> Vec<File> {
    let (mut rows, mut part_rows) = (Vec::new(), Vec::new());
    for (id, message, parts) in messages(talk) {
        let at = &message["time"]["created"];
        rows.push(json!([id, talk.id, at, at, message]));
        let row = |(n, part)| json!([format!("{id}-{n}"), id, talk.id, at, part]);
        part_rows.extend(parts.into_iter().enumerate().map(row));
    }
    let session = json!([talk.id, null, FOLDER, "Opening hours", "1.2.15", START, talk.updated()]);
    let tables = vec![
        Table {
            definition: "session (id, parent_id, directory, title, version, time_created, time_updated)",
            rows: vec![session],
        },
        Table { definition: "message (id, session_id, time_created, time_updated, data)", rows },
        Table {
            definition: "part (id, message_id, session_id, time_updated, data)",
            rows: part_rows,
        },
        Table { definition: "credential (value)", rows: vec![json!([CREDENTIAL])] },
    ];
    vec![Body::Database(tables).at(format!("{DATA}/opencode.db"))]
}

pub fn tree(talk: &Talk) -> Vec<File> {
    let file =
        |path: String, value| Body::Document(value).at(format!("{DATA}/storage/{path}.json"));
    let session = json!({
        "directory": FOLDER, "title": "Opening hours", "share": {"secret": CREDENTIAL},
        "time": {"created": START, "updated": talk.updated()},
    });
    let mut files = vec![file(format!("session/global/{}", talk.id), session)];
    for (id, message, parts) in messages(talk) {
        files.push(file(format!("message/{}/{id}", talk.id), message));
        files.extend(
            parts.into_iter().enumerate().map(|(n, it)| file(format!("part/{id}/{n}"), it)),
        );
    }
    files
}
