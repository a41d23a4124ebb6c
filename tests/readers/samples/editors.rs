//! VS Code and the editors that are built on it.

use serde_json::{Value, json};

use super::{CREDENTIAL, FOLDER, FOLDER_URI, START, Talk, Turn};
use crate::readers::files::{Body, File, Table};

fn workspace(storage: &str) -> File {
    Body::Document(json!({"folder": FOLDER_URI})).at(format!("{storage}/workspace.json"))
}

/// The table in which an editor keeps its settings and credentials.
fn items(mut rows: Vec<Value>) -> Table {
    rows.push(json!(["cursorAuth/accessToken", CREDENTIAL]));
    rows.push(json!(["windsurfAuthStatus", {"apiKey": CREDENTIAL}]));
    Table { definition: "ItemTable (key text unique on conflict replace, value blob)", rows }
}

fn request(turn: &Turn) -> Value {
    json!({"requestId": turn.id(1), "timestamp": turn.millis(1), "message": {"text": turn.prompt}, "response": []})
}

fn response(turn: &Turn) -> Value {
    let terminal = json!({"kind": "terminal", "commandLine": {"original": turn.command},
        "terminalCommandState": {"exitCode": 0}, "terminalCommandOutput": {"text": turn.output}});
    json!([
        {"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "toolCallId": turn.id(0),
            "isComplete": true, "toolSpecificData": terminal},
        {"value": turn.reply},
    ])
}

pub fn copilot_chat(talk: &Talk) -> Vec<File> {
    let requests = talk.each(|turn| {
        let mut request = request(turn);
        (request["response"], request["result"]) = (response(turn), json!({}));
        [request]
    });
    let chat = json!({"sessionId": talk.id, "creationDate": START, "requests": requests});
    let storage = "AppData/Roaming/Code/User/workspaceStorage/1";
    vec![
        Body::Document(chat).at(format!("{storage}/chatSessions/{}.json", talk.id)),
        workspace(storage),
    ]
}

pub fn copilot_changes(talk: &Talk) -> Vec<File> {
    let mut changes = vec![
        json!({"kind": 0, "v": {"sessionId": talk.id, "creationDate": START, "requests": []}}),
    ];
    for (index, turn) in talk.turns.iter().enumerate() {
        changes.extend([
            json!({"kind": 2, "k": ["requests"], "v": [request(turn)]}),
            json!({"kind": 2, "k": ["requests", index, "response"], "v": response(turn)}),
            json!({"kind": 1, "k": ["requests", index, "result"], "v": {}}),
        ]);
    }
    let storage = ".config/Code/User/workspaceStorage/2";
    vec![
        Body::Lines(changes).at(format!("{storage}/chatSessions/{}.jsonl", talk.id)),
        workspace(storage),
    ]
}

pub fn windsurf_transcript(talk: &Talk) -> Vec<File> {
    let step = |kind: &str, body: Value| json!({"type": kind, "status": "done", kind: body});
    let steps = talk.each(|turn| {
        [
            step("user_input", json!({"user_response": turn.prompt})),
            step("run_command", json!({"command": turn.command, "cwd": FOLDER, "exit_code": 0, "output": turn.output})),
            step("planner_response", json!({"response": turn.reply})),
        ]
    });
    vec![Body::Lines(steps).at(format!(".windsurf/transcripts/{}.jsonl", talk.id))]
}

pub fn windsurf_chats(talk: &Talk) -> Vec<File> {
    let bubbles = talk.each(|turn| {
        [json!({"type": "user", "text": turn.prompt}), json!({"type": "ai", "rawText": turn.reply})]
    });
    let tabs =
        json!([{"tabId": talk.id, "chatTitle": "Café", "bubbles": bubbles}, {"tabId": "unused"}]);
    let table = items(vec![json!(["workbench.panel.aichat.view.aichat.chatdata", {"tabs": tabs}])]);
    let storage = "Library/Application Support/Windsurf/User/workspaceStorage/1";
    vec![Body::Database(vec![table]).at(format!("{storage}/state.vscdb")), workspace(storage)]
}
