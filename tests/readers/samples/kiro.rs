//! Kiro's stores.

use serde_json::{Value, json};

use super::{CREDENTIAL, FOLDER, START, STARTED, Talk, Turn};
use crate::readers::files::{Body, File, Table};

const IDE: &str = ".config/Kiro/User/globalStorage/kiro.kiroagent";
const EXECUTIONS: &str = "0f/414d1636299d2b9e4ce7e17fb11f63e9";
/// The file of each [`execution_id`] is named by the start of its SHA-256.
const DIGESTS: [&str; 3] = [
    "63093cff69b83efb32db20a75f993612",
    "44fa60e2d5d4523ad9d07852a1e951de",
    "5e53289f84829b336d2d9eef25d7899c",
];

pub fn log(talk: &Talk) -> Vec<File> {
    let records = talk.each(|turn| {
        let record = |n, kind: &str, block: &str, data: Value| {
            json!({"version": "v1", "kind": kind, "data": {"message_id": turn.id(n), "content": [{"kind": block, "data": data}]}})
        };
        let mut prompt = record(1, "Prompt", "text", json!(turn.prompt));
        prompt["data"]["meta"] = json!({"timestamp": turn.millis(1) / 1000});
        let output = json!({"kind": "json", "data": {"exit_status": "exit status: 0", "stdout": turn.output}});
        [
            prompt,
            record(2, "AssistantMessage", "toolUse", json!({"toolUseId": turn.id(0), "name": "shell", "input": {"command": turn.command}})),
            record(3, "ToolResults", "toolResult", json!({"toolUseId": turn.id(0), "status": "success", "content": [output]})),
            record(4, "AssistantMessage", "text", json!(turn.reply)),
        ]
    });
    let turns = talk.each(|turn| {
        [json!({"message_ids": [turn.id(1)], "end_reason": "UserTurnEnd", "end_timestamp": turn.time(5), "input_token_count": 0})]
    });
    let details = json!({"session_id": talk.id, "cwd": FOLDER, "title": "Café", "created_at": STARTED,
        "session_state": {"conversation_metadata": {"user_turn_metadatas": turns}}});
    let path = format!(".kiro/sessions/cli/{}", talk.id);
    vec![
        Body::Lines(records).at(format!("{path}.jsonl")),
        Body::Document(details).at(format!("{path}.json")),
    ]
}

pub fn folder(talk: &Talk) -> Vec<File> {
    let records = talk.each(|turn| {
        let record = |n: u32, payload: Value| json!({"id": turn.id(n), "timestamp": turn.time(n.into()), "payload": payload});
        [
            record(1, json!({"type": "user", "content": turn.prompt})),
            record(2, json!({"type": "tool_call", "toolCallId": turn.id(0), "toolName": "execute_bash", "args": {"command": turn.command}})),
            record(3, json!({"type": "tool_result", "toolCallId": turn.id(0), "success": true, "content": turn.output})),
            record(4, json!({"type": "assistant", "operationType": "Say", "content": turn.reply})),
            record(5, json!({"type": "turn_end", "stopReason": "end_turn"})),
        ]
    });
    let details = json!({"title": "Café", "workspacePaths": [FOLDER], "createdAt": STARTED});
    let folder = format!(".kiro/sessions/0f/sess_{}", talk.id);
    vec![
        Body::Lines(records).at(format!("{folder}/messages.jsonl")),
        Body::Document(details).at(format!("{folder}/session.json")),
    ]
}

pub fn database(talk: &Talk) -> Vec<File> {
    let history = talk.each(|turn| {
        let uses = json!([{"id": turn.id(0), "name": "execute_bash", "args": {"command": turn.command}}]);
        let results = json!([{"tool_use_id": turn.id(0), "status": "Success",
            "content": [{"Json": {"exit_status": "0", "stdout": turn.output}}]}]);
        [
            json!({"user": {"timestamp": turn.time(1), "content": {"Prompt": {"prompt": turn.prompt}}},
                "assistant": {"ToolUse": {"message_id": turn.id(1), "content": "", "tool_uses": uses}}}),
            json!({"user": {"content": {"ToolUseResults": {"tool_use_results": results}}},
                "assistant": {"Response": {"message_id": turn.id(2), "content": turn.reply}},
                "request_metadata": {"stream_end_timestamp_ms": turn.millis(4)}}),
        ]
    });
    let value = json!({"conversation_id": talk.id, "history": history});
    // The older table keeps the conversation as it stood when the CLI was upgraded.
    let older = json!({"conversation_id": talk.id, "history": history.first().as_slice()});
    let tables = vec![
        Table {
            definition: "conversations_v2 (key text, conversation_id text, value text, created_at integer, updated_at integer)",
            rows: vec![json!([FOLDER, talk.id, value, START, talk.updated()])],
        },
        Table {
            definition: "conversations (key text primary key, value text)",
            rows: vec![json!([FOLDER, older])],
        },
        Table {
            definition: "auth_kv (key text, value text)",
            rows: vec![json!(["kirocli:social:token", CREDENTIAL])],
        },
    ];
    vec![Body::Database(tables).at(".local/share/kiro-cli/data.sqlite3")]
}

/// The file that has a session's title, folder and prompts.
fn session(talk: &Talk) -> File {
    let history = talk.each(|turn| {
        [
            json!({"message": {"role": "user", "content": [{"type": "text", "text": turn.prompt}]}}),
            json!({"message": {"role": "assistant", "content": "On it."}, "executionId": execution_id(turn)}),
        ]
    });
    let file = json!({"sessionId": talk.id, "title": "Café", "workspaceDirectory": FOLDER, "history": history});
    Body::Document(file).at(format!("{IDE}/workspace-sessions/L2hvbWU/{}.json", talk.id))
}

pub fn executions(talk: &Talk) -> Vec<File> {
    let mut files = talk.each(|turn| {
        let file = json!({
            "executionId": execution_id(turn), "chatSessionId": talk.id, "status": "succeed", "startTime": turn.millis(1),
            "input": {"data": {"messages": [{"role": "user", "content": [{"type": "text", "text": turn.prompt}]}]}},
            "actions": [
                {"actionId": turn.id(0), "actionType": "runCommand", "actionState": "Success",
                    "input": {"command": turn.command}, "output": {"output": turn.output, "exitCode": 0}},
                {"actionType": "say", "actionState": "Success", "output": {"message": turn.reply}},
            ],
        });
        [Body::Document(file).at(format!("{IDE}/{EXECUTIONS}/{}", turn.id(1)))]
    });
    files.push(session(talk));
    files.push(Body::Document(json!({"arn": CREDENTIAL})).at(format!("{IDE}/profile.json")));
    files
}

pub fn chats(talk: &Talk) -> Vec<File> {
    let mut files = talk.each(|turn| {
        let chat = json!({"executionId": execution_id(turn), "metadata": {"startTime": turn.millis(1)},
            "chat": [{"role": "human", "content": turn.prompt}, {"role": "bot", "content": turn.reply}]});
        [Body::Document(chat).at(format!("{IDE}/0f/{}.chat", turn.id(1)))]
    });
    files.extend(talk.turns.iter().zip(DIGESTS).map(|(turn, digest)| {
        let file = json!({"executionId": execution_id(turn), "chatSessionId": talk.id, "startTime": turn.millis(1)});
        Body::Document(file).at(format!("{IDE}/{EXECUTIONS}/{digest}"))
    }));
    files.push(session(talk));
    files
}

fn execution_id(turn: &Turn) -> String {
    format!("execution-{}", turn.number)
}
