//! Another program recording its own session.

use std::{sync::Barrier, thread};

use serde_json::{Value, json};

use super::{batch, batch_of, events_stored, with};
use crate::support::{Home, Response, Server, assert_has, column, figures, history::Claude};

fn post(server: &Server, batch: &Value) -> Response {
    server.api("POST", "/events").body(batch).send()
}

fn post_at_once(server: &Server, batches: [Value; 6]) -> [Response; 6] {
    let start = &Barrier::new(batches.len());
    thread::scope(|scope| {
        let senders = batches.map(|batch| {
            scope.spawn(move || {
                start.wait();
                post(server, &batch)
            })
        });
        senders.map(|sender| sender.join().unwrap())
    })
}

#[test]
fn an_appended_session_is_listed_searched_and_priced_like_any_other() {
    let home = Home::new();
    let server = home.serve();
    let events = [
        json!({"kind": "session_titled", "text": "A greeting"}),
        json!({"kind": "folder_entered", "subject": "/home/dev/zoo"}),
        json!({"kind": "branch_entered", "subject": "ice"}),
        json!({"kind": "prompt_submitted", "text": "Greet the walrus"}),
        json!({"kind": "reasoning_noted", "text": "Politely"}),
        json!({"kind": "tool_called", "call": "1", "name": "write", "action": "edit"}),
        json!({"kind": "file_changed", "call": "1", "change": "created", "subject": "hi.txt"}),
        json!({"kind": "tool_finished", "call": "1", "outcome": "ok", "text": "odd \0 narwhal"}),
        json!({"kind": "assistant_spoke", "text": "Done"}),
        json!({"kind": "usage_reported", "model": "gpt-5", "tokens": {"input": 12, "output": 3}}),
        json!({"kind": "turn_ended", "outcome": "completed"}),
    ];
    let events = events.map(|event| with(event, "at", "2026-03-01T10:00:00Z"));
    let stored = post(&server, &batch_of(json!(events))).is(200).json();

    let session = &server.json("/sessions")["items"][0];
    assert_has(session, json!({"id": stored["session"], "agent": "my-bot", "title": "A greeting"}));
    assert_has(
        session,
        json!({"project": "/home/dev/zoo", "branch": "ice", "status": "completed"}),
    );
    assert_eq!(figures(session), (1, 1, [12, 3, 0, 0]));
    assert!(session["cost_usd"].as_f64().unwrap() > 0.0);
    assert_eq!(column(&server.json("/search?q=walrus")["items"], "step"), [1]);
    assert_eq!(column(&server.json("/search?q=narwhal")["items"], "in"), ["output"]);
    assert!(server.get("/sessions/run").is(200).text().contains("Greet the walrus"));

    home.assert_verifies();
    let answers = home.answers();
    home.ok("rebuild");
    home.assert_answers(&answers, "after a rebuild");
}

#[test]
fn a_batch_is_stored_once_however_it_is_resent_and_conflicts_store_nothing() {
    let home = Home::new();
    let server = home.serve();
    let first = batch("One");
    let answers = post_at_once(&server, [(); 6].map(|()| first.clone()));
    let answers = answers.map(|answer| answer.is(200).json());
    assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:?}");
    assert_eq!(home.texts("run"), ["One"]);

    let second = with(batch("Two"), "expected_version", answers[0]["version"].clone());
    let answer = post(&server, &second).is(200).json();
    let stored = events_stored(&home);
    assert_eq!(post(&server, &first).is(200).json(), answers[0]);
    assert_eq!(post(&server, &second).is(200).json(), answer);
    for conflicting in [
        with(batch("Other"), "id", first["id"].clone()),
        with(first.clone(), "source_id", "another-run"),
        with(batch("Not new"), "expected_version", 0),
        with(batch("Behind"), "expected_version", answers[0]["version"].clone()),
        with(batch("Ahead"), "expected_version", 1000),
    ] {
        post(&server, &conflicting).fails(409, "");
    }
    assert_eq!(events_stored(&home), stored);
    assert_eq!(home.texts("run"), ["One", "Two"]);

    let rivals =
        [(); 6].map(|()| with(batch("Won"), "expected_version", answer["version"].clone()));
    let mut statuses = post_at_once(&server, rivals).map(|answer| answer.status);
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 409, 409, 409, 409, 409]);
    for answer in post_at_once(&server, [(); 6].map(|()| batch("Any order"))) {
        answer.is(200);
    }
    assert_eq!(home.texts("run"), [&["One", "Two", "Won"][..], &["Any order"; 6]].concat());
    home.assert_verifies();
}

#[test]
fn an_imported_session_takes_no_message_and_says_how_to_continue_it() {
    let home = Home::with(&Claude::new("s").prompt("Hello"));
    let server = home.serve();
    post(&server, &batch("Mine")).is(200);
    let stored = events_stored(&home);
    let send = |session: &str| {
        server
            .api("POST", &format!("/sessions/{session}/messages"))
            .body(json!({"text": "Go on"}))
            .send()
    };
    send("s").fails(409, "`claude --resume s`");
    send("run").fails(409, "Continue it in my-bot");
    send("nowhere").fails(404, "No session matches");
    let onto_it = with(with(batch("Go on"), "agent", "claude-code"), "source_id", "s");
    post(&server, &onto_it).fails(409, "`claude --resume s`");
    assert_eq!(events_stored(&home), stored);
    assert_eq!(server.json("/sessions/s")["resume_command"], "claude --resume s");
}
