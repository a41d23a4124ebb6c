//! The agents that run in a terminal and write plain files.

use serde_json::{Value, json};

use super::{CREDENTIAL, FOLDER, STARTED, Talk, Turn, USED};
use crate::{
    readers::files::{Body, File},
    support::history::{Claude, Codex, History},
};

pub fn claude_code(talk: &Talk) -> Vec<File> {
    let session = talk.turns.iter().fold(Claude::new(&talk.id).project(FOLDER), |session, turn| {
        let session = session.prompt(&turn.prompt);
        session
            .bash_spilling(&turn.command, &turn.output, [0; 4])
            .reply(&turn.reply, [40, 2, 60, 0])
    });
    let sub_agents = format!(".claude/projects/-home-dev-shop/{}/subagents", talk.id);
    let calls = talk.each(|turn| {
        let came = json!({"requestId": turn.id(1), "usage": {"output_tokens": 3}});
        [json!({"sessionId": talk.id, "timestamp": turn.time(0), "attachment": {"came": came}})]
    });
    let mut files = Vec::from_iter(session.files().into_iter().map(File::from));
    files.extend([
        Body::Lines(calls).at(format!("{sub_agents}/model-calls/calls.jsonl.record")),
        Body::Document(json!({"description": "Café"}))
            .at(format!("{sub_agents}/agent-a.meta.json")),
        Body::Document(json!({"cliSessionId": talk.id, "title": "Café", "mcp": CREDENTIAL}))
            .at(format!(".config/Claude/claude-code-sessions/org/me/local_{}.json", talk.id)),
        Body::Document(json!({"accessToken": CREDENTIAL})).at(".claude/.credentials.json"),
    ]);
    files
}

pub fn codex(talk: &Talk) -> Vec<File> {
    let thread = talk.turns.iter().fold(Codex::new(&talk.id), |thread, turn| {
        let thread = thread.prompt(&turn.prompt);
        thread.exec(&turn.command, &turn.output, [0; 4]).reply(&turn.reply, USED)
    });
    let rollout = String::from_utf8(thread.file().bytes).unwrap().replace("/home/dev/api", FOLDER);
    let mut file = thread.file();
    file.bytes = rollout.into();
    let credentials = Body::Document(json!({"OPENAI_API_KEY": CREDENTIAL})).at(".codex/auth.json");
    vec![file.into(), thread.index("Café").into(), credentials]
}

fn gemini(talk: &Talk, extension: &str, body: impl FnOnce(Value, Vec<Value>) -> Body) -> Vec<File> {
    let messages = talk.each(|turn| {
        let answer = json!({"functionResponse": {"id": turn.id(4), "response": {"output": turn.output}}});
        let call = json!({"id": turn.id(4), "name": "run_shell_command", "status": "success",
            "args": {"command": turn.command}, "result": [answer]});
        [
            json!({"id": turn.id(1), "timestamp": turn.time(1), "type": "user", "content": [{"text": turn.prompt}]}),
            json!({"id": turn.id(2), "timestamp": turn.time(2), "type": "gemini", "content": "", "toolCalls": [call]}),
            json!({"id": turn.id(3), "timestamp": turn.time(3), "type": "gemini", "content": turn.reply,
                "model": "gemini-2.5-pro", "tokens": {"input": 100, "cached": 60, "output": 3, "thoughts": 2}}),
        ]
    });
    let header = json!({"sessionId": talk.id, "projectHash": "0f", "startTime": STARTED});
    let project = format!(".gemini/tmp/shop-{extension}");
    vec![
        body(header, messages).at(format!("{project}/chats/session-1.{extension}")),
        Body::Verbatim(FOLDER.into()).at(format!("{project}/.project_root")),
        Body::Document(json!({"access_token": CREDENTIAL})).at(".gemini/oauth_creds.json"),
    ]
}

pub fn gemini_log(talk: &Talk) -> Vec<File> {
    gemini(talk, "jsonl", |header, messages| Body::Lines([vec![header], messages].concat()))
}

pub fn gemini_document(talk: &Talk) -> Vec<File> {
    gemini(talk, "json", |mut document, messages| {
        document["messages"] = messages.into();
        Body::Document(document)
    })
}

pub fn copilot(talk: &Talk) -> Vec<File> {
    let data = json!({"sessionId": talk.id, "context": {"cwd": FOLDER}});
    let mut events =
        vec![json!({"type": "session.start", "id": talk.id, "timestamp": STARTED, "data": data})];
    events.extend(talk.each(|turn| {
        let event = |n: u32, kind: &str, data: Value| {
            json!({"type": kind, "id": turn.id(n), "timestamp": turn.time(n.into()), "data": data})
        };
        let request = json!({"toolCallId": turn.id(0), "name": "bash", "arguments": {"command": turn.command}});
        let usage = json!({"model": "gpt-5", "inputTokens": 100, "outputTokens": 5, "cacheReadTokens": 60});
        [
            event(1, "user.message", json!({"content": turn.prompt})),
            event(2, "assistant.message", json!({"toolRequests": [request]})),
            event(3, "tool.execution_complete", json!({"toolCallId": turn.id(0), "success": true, "result": {"content": turn.output}})),
            event(4, "session.usage_record", json!({"usage": usage})),
            event(5, "assistant.message", json!({"content": turn.reply})),
            event(6, "assistant.turn_end", json!({})),
        ]
    }));
    let folder = format!(".copilot/session-state/{}", talk.id);
    vec![
        Body::Lines(events).at(format!("{folder}/events.jsonl")),
        Body::Text(format!("id: {}\nsummary: Café\n", talk.id))
            .at(format!("{folder}/workspace.yaml")),
        Body::Document(json!({"copilot_tokens": CREDENTIAL})).at(".copilot/config.json"),
    ]
}

pub fn workbuddy(talk: &Talk) -> Vec<File> {
    let usage = json!({"inputTokens": 100, "outputTokens": 5, "inputTokensDetails": [{"cached_tokens": 60}]});
    let rows = talk.each(|turn| {
        let arguments = json!({"command": turn.command}).to_string();
        let rows = [
            json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": turn.prompt}]}),
            json!({"type": "function_call", "callId": turn.id(0), "name": "Bash", "arguments": arguments}),
            json!({"type": "function_call_result", "callId": turn.id(0), "status": "completed", "output": {"text": turn.output}}),
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn.reply}],
                "providerData": {"model": "glm-5", "usage": usage}}),
        ];
        let mut n = 0;
        rows.map(|mut row| {
            n += 1;
            (row["id"], row["timestamp"]) = (turn.id(n).into(), turn.millis(n.into()).into());
            (row["sessionId"], row["cwd"]) = (talk.id.clone().into(), FOLDER.into());
            row
        })
    });
    vec![
        Body::Lines(rows).at(format!(".workbuddy/projects/shop/{}.jsonl", talk.id)),
        Body::Document(json!({"models": [{"apiKey": CREDENTIAL}]})).at(".workbuddy/models.json"),
    ]
}

pub fn aider(talk: &Talk) -> Vec<File> {
    let start = "\n# aider chat started at 2026-03-01 10:00:00\n\n> Aider v0.86.0  \n\
        > Model: gpt-5 with diff edit format  \n";
    let turn = |Turn { prompt, reply, .. }: &Turn| {
        [format!("\n#### {prompt}  \n\n{reply}\n\n> Tokens: 100 sent, 5 received.  \n")]
    };
    vec![Body::Text(format!("{start}{}", talk.each(turn).concat())).at(".aider/history/shop.md")]
}
