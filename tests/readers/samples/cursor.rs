//! Cursor's database, and the transcripts of its agent.

use serde_json::{Value, json};

use super::{CREDENTIAL, FOLDER, FOLDER_URI, START, Talk};
use crate::readers::files::{Body, File, Table};

const USER: &str = ".config/Cursor/User";
const TRANSCRIPTS: &str = ".cursor/projects/home-dev-caf-shop/agent-transcripts";
const ITEMS: &str = "ItemTable (key text unique on conflict replace, value blob)";

pub fn database(talk: &Talk) -> Vec<File> {
    let bubbles = talk.each(|turn| {
        let tool = json!({
            "name": "run_terminal_command_v2", "toolCallId": turn.id(4), "status": "completed",
            "params": json!({"command": turn.command}).to_string(),
            "result": json!({"output": turn.output, "exitCodeV2": 0}).to_string(),
        });
        let used = json!({"inputTokens": 100, "outputTokens": 5});
        [
            json!({"bubbleId": turn.id(1), "type": 1, "text": turn.prompt, "createdAt": turn.time(0)}),
            json!({"bubbleId": turn.id(2), "type": 2, "toolFormerData": tool}),
            json!({"bubbleId": turn.id(3), "type": 2, "text": turn.reply, "tokenCount": used}),
        ]
    });
    let header = |bubble: &Value| json!({"bubbleId": bubble["bubbleId"], "type": bubble["type"]});
    let composer = json!({
        "createdAt": START, "status": "completed", "blobEncryptionKey": CREDENTIAL,
        "fullConversationHeadersOnly": Value::from_iter(bubbles.iter().map(header)),
    });
    let key =
        |bubble: &Value| format!("bubbleId:{}:{}", talk.id, bubble["bubbleId"].as_str().unwrap());
    let mut rows = Vec::from_iter(bubbles.iter().map(|bubble| json!([key(bubble), bubble])));
    rows.push(json!([format!("composerData:{}", talk.id), composer]));
    let listed = json!(["composer.composerData", {"allComposers": [{"composerId": talk.id}]}]);
    vec![
        Body::Database(vec![
            Table { definition: ITEMS, rows: vec![json!(["cursorAuth/accessToken", CREDENTIAL])] },
            Table {
                definition: "cursorDiskKV (key text unique on conflict replace, value blob)",
                rows,
            },
        ])
        .at(format!("{USER}/globalStorage/state.vscdb")),
        Body::Document(json!({"folder": FOLDER_URI}))
            .at(format!("{USER}/workspaceStorage/1f/workspace.json")),
        Body::Database(vec![Table { definition: ITEMS, rows: vec![listed] }])
            .at(format!("{USER}/workspaceStorage/1f/state.vscdb")),
    ]
}

/// A workspace's database of 2024, in which `key` holds whole conversations.
fn workspace(folder: &str, key: &str, value: Value) -> Vec<File> {
    let folder = format!("{USER}/workspaceStorage/{folder}");
    let rows = vec![json!([key, value]), json!(["cursorAuth/accessToken", CREDENTIAL])];
    vec![
        Body::Document(json!({"folder": FOLDER_URI})).at(format!("{folder}/workspace.json")),
        Body::Database(vec![Table { definition: ITEMS, rows }]).at(format!("{folder}/state.vscdb")),
    ]
}

pub fn tabs(talk: &Talk) -> Vec<File> {
    let bubbles = talk.each(|turn| {
        [
            json!({"id": turn.id(1), "type": "user", "text": turn.prompt}),
            json!({"id": turn.id(2), "type": "ai", "rawText": turn.reply, "modelType": "gpt-4o"}),
        ]
    });
    let tab = json!({"tabId": talk.id, "lastSendTime": talk.updated(), "bubbles": bubbles});
    workspace("2f", "workbench.panel.aichat.view.aichat.chatdata", json!({"tabs": [tab]}))
}

pub fn composers(talk: &Talk) -> Vec<File> {
    let bubbles = talk.each(|turn| {
        [
            json!({"bubbleId": turn.id(1), "type": 1, "text": turn.prompt}),
            json!({"bubbleId": turn.id(2), "type": 2, "text": turn.reply}),
        ]
    });
    let composer = json!({"composerId": talk.id, "createdAt": START, "conversation": bubbles});
    let list = json!({"allComposers": [composer], "selectedComposerIds": [talk.id]});
    workspace("3f", "composer.composerData", list)
}

pub fn cli(talk: &Talk) -> Vec<File> {
    let hex = |text: &str| String::from_iter(text.bytes().map(|byte| format!("{byte:02x}")));
    let messages = talk.each(|turn| {
        let part = |kind, field: &str, value: Value| json!([{"type": kind, "toolCallId": turn.id, "toolName": "Shell", field: value}]);
        [
            json!({"role": "user", "content": format!("<user_query>\n{}\n</user_query>", turn.prompt)}),
            json!({"role": "assistant", "content": part("tool-call", "args", json!({"command": turn.command}))}),
            json!({"role": "tool", "content": part("tool-result", "result", json!(turn.output))}),
            json!({"role": "assistant", "content": [{"type": "text", "text": turn.reply}]}),
        ]
    });
    // Ids of 32 digits make the root valid text: field 1 is a newline, and their length a space.
    let id = |n: usize| format!("{n:032}");
    let root = String::from_iter((0..messages.len()).map(|n| format!("\n {}", id(n))));
    let root_id = hex(&id(messages.len() + 1000));
    let blobs = messages.iter().enumerate().map(|(n, message)| json!([hex(&id(n)), message]));
    let session = json!({
        "agentId": talk.id, "latestRootBlobId": root_id, "createdAt": START, "blobEncryptionKey": CREDENTIAL,
    });
    let folder = format!(".cursor/chats/4f/{}", talk.id);
    vec![
        Body::Document(json!({"cwd": FOLDER})).at(format!("{folder}/meta.json")),
        Body::Database(vec![
            Table {
                definition: "meta (key text primary key, value text)",
                rows: vec![json!(["0", hex(&session.to_string())])],
            },
            Table {
                definition: "blobs (id text primary key, data blob)",
                rows: blobs.chain([json!([root_id, root])]).collect(),
            },
        ])
        .at(format!("{folder}/store.db")),
    ]
}

pub fn transcript(talk: &Talk) -> Vec<File> {
    let line = |role, block| json!({"role": role, "message": {"content": [block]}});
    let lines = talk.each(|turn| {
        let typed = format!("<user_query>\n{}\n</user_query>", turn.prompt);
        let input = json!({"command": turn.command, "working_directory": FOLDER});
        [
            line("user", json!({"type": "text", "text": typed})),
            line(
                "assistant",
                json!({"type": "tool_use", "id": turn.id, "name": "Shell", "input": input}),
            ),
            line(
                "user",
                json!({"type": "tool_result", "tool_use_id": turn.id, "content": turn.output}),
            ),
            line("assistant", json!({"type": "text", "text": turn.reply})),
        ]
    });
    vec![Body::Lines(lines).at(format!("{TRANSCRIPTS}/{0}/{0}.jsonl", talk.id))]
}

pub fn text(talk: &Talk) -> Vec<File> {
    let turns = talk.each(|turn| {
        [
            format!("user:\n<user_query>\n{}\n</user_query>\n\n", turn.prompt),
            format!("assistant:\n[Tool call] Shell\n  command: {}\n", turn.command),
            format!("  working_directory: {FOLDER}\n\n[Tool result] Shell\n{}\n\n", turn.output),
            format!("assistant:\n{}\n\n", turn.reply),
        ]
    });
    vec![Body::Text(turns.concat()).at(format!("{TRANSCRIPTS}/{}.txt", talk.id))]
}
