//! Malformed and oversized requests are the caller's fault, and are told so.

use serde_json::{Value, json};

use super::{batch, batch_of, events_stored, illustrated, with};
use crate::support::{Home, Response};

const HUGE: &str = "99999999999999999999999999";

/// Names every response that is not a 4xx with a JSON `error`, not only the first.
#[track_caller]
fn assert_all_refused(responses: impl IntoIterator<Item = Response>) {
    let is_refusal = |response: &Response| {
        (400..500).contains(&response.status)
            && response.json()["error"].as_str().is_some_and(|said| !said.is_empty())
    };
    let others = responses.into_iter().filter(|response| !is_refusal(response));
    let others = Vec::from_iter(others.map(|response| response.to_string()));
    assert!(others.is_empty(), "{}", others.join("\n\n"));
}

/// A batch that begins well, so that storing a part of it would show.
fn ending_in(event: Value) -> Value {
    batch_of(json!([batch("Fine")["events"][0], event]))
}

#[test]
fn a_bad_body_is_refused_and_stores_nothing() {
    let home = Home::with(&illustrated());
    let server = home.serve();
    let (stored, sound) = (events_stored(&home), batch("Fine"));
    let (post, patch) = (server.api("POST", "/events"), server.api("PATCH", "/sessions/s"));
    let event = |fields| ending_in(with(fields, "at", "2026-03-01T10:00:01Z"));
    let dated = |at| ending_in(with(sound["events"][0].clone(), "at", at));
    let call = json!({"kind": "tool_called", "call": "1", "name": "read"});
    let usage = |tokens| event(json!({"kind": "usage_reported", "model": "m", "tokens": tokens}));
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));

    for (request, body) in [(&post, sound.to_string()), (&patch, r#"{"starred":true}"#.into())] {
        let whole = request.clone().body(&body);
        whole.clone().with("content-type", "text/plain").send().fails(415, "application/json");
        whole.without("content-type").send().fails(415, "application/json");
        request.clone().body(body.clone() + &" ".repeat(16 << 20)).send().fails(413, "16 MB");
        let broken = ["", "null", "\0", &body[..body.len() - 1], &format!("{body}x"), &deep];
        assert_all_refused(broken.map(|body| request.clone().body(body).send()));
    }

    for (body, status, reason) in [
        (with(sound.clone(), "colour", "red"), 422, "colour"),
        (with(sound.clone(), "id", "1"), 422, "id"),
        (with(sound.clone(), "agent", "My Bot"), 400, "`agent`"),
        (with(sound.clone(), "agent", "codex"), 400, "its own files"),
        (
            with(with(sound.clone(), "agent", "builtin:sde"), "source_id", "run-1"),
            400,
            "session of a built-in agent",
        ),
        (with(sound.clone(), "source_id", "a\0b"), 400, "`source_id`"),
        (with(sound.clone(), "source_id", "x".repeat(201)), 400, "`source_id`"),
        (batch_of(json!([])), 400, "`events`"),
        (batch_of(json!(vec![&sound["events"][0]; 10_001])), 400, "`events`"),
        (event(json!({"kind": "danced"})), 422, "danced"),
        (event(json!({"kind": "prompt_submitted"})), 422, "text"),
        (event(with(call.clone(), "colour", "red")), 422, "colour"),
        (event(with(call.clone(), "name", "\0")), 400, "`name`"),
        (dated("noon"), 422, "events[1]"),
        (dated("1969-12-31T00:00:00Z"), 400, "`at`"),
    ] {
        post.clone().body(body).send().fails(status, reason);
    }
    let batches = [
        event(with(call, "input", "DEEP")).to_string().replace("\"DEEP\"", &deep),
        batch("LONE").to_string().replace("LONE", "\\ud800"),
        usage(json!({"input": -1})).to_string(),
        usage(json!({"input": 1e30})).to_string(),
        usage(json!({"input": u64::MAX, "output": 2})).to_string(),
        with(sound.clone(), "expected_version", -1).to_string(),
        with(sound.clone(), "expected_version", i64::MAX).to_string(),
    ];
    let changes = [
        json!({"starred": "yes"}),
        json!({"starred": true, "colour": "red"}),
        json!({"starred": true, "title": "x".repeat(100_000)}),
    ];
    let batches = batches.map(|body| post.clone().body(body).send());
    assert_all_refused(batches.into_iter().chain(changes.map(|it| patch.clone().body(it).send())));
    server.api("PATCH", "/sessions/nobody").body("{}").send().fails(404, "nobody");

    assert_eq!(events_stored(&home), stored);
    post.body(sound).send().is(200);
    home.assert_verifies();
}

#[test]
fn a_bad_path_or_parameter_is_refused_with_its_reason() {
    let home = Home::with(&illustrated());
    let server = home.serve();
    let id = home.session("s")["id"].as_str().unwrap().to_owned();
    let get = |path: &str| server.api("GET", path).send();
    for (path, status, reason) in [
        ("/nowhere", 404, "openapi.json"),
        ("/sessions/nobody", 404, "nobody"),
        ("/sessions?under=nobody", 404, "nobody"),
        ("/sessions/s/steps/0", 404, "count from 1"),
        ("/sessions/s/steps/4294967295", 404, "no step"),
        ("/sessions/s/steps/1/images/1", 404, "no image"),
        ("/sessions/s/steps?cursor=-1", 400, "`cursor`"),
        ("/sessions?cursor=1_2_3", 400, "`cursor`"),
        ("/sessions?limit=0", 400, "`limit`"),
        ("/search?q=a&limit=1001", 400, "`limit`"),
        ("/sessions?since=someday", 400, "`since`"),
        ("/usage?until=2026-02-30", 400, "`until`"),
        ("/usage?timezone=Mars/Olympus", 400, "`timezone`"),
        ("/usage?by=colour", 400, "project"),
        ("/search", 400, "empty"),
        ("/search?q=a&in=nowhere", 400, "prompts"),
        ("/search?q=(unclosed&regex=true", 400, "unclosed"),
        ("/search?q=a%00b", 400, "NUL"),
    ] {
        get(path).fails(status, reason);
    }
    server.api("DELETE", "/sessions/s").send().fails(405, "method");

    let paths = [
        "/sessions/%00".into(),
        "/sessions/%ff".into(),
        "/sessions?starred=maybe".into(),
        "/sessions?limit=1&limit=2".into(),
        "/sessions/s/steps/-1".into(),
        "/search?q=(a%7B1000%7D)%7B1000%7D&regex=true".into(),
        format!("/search?regex=true&q={}a{}", "(".repeat(3000), ")".repeat(3000)),
        format!("/search?q={}", "a".repeat(20_000)),
        format!("/search?q=a&context={HUGE}"),
        format!("/sessions?limit={HUGE}"),
        format!("/sessions?since={HUGE}d"),
        format!("/sessions?cursor={}_{id}_0", i64::MAX),
        format!("/sessions?cursor={}_{id}_0", i64::MIN),
        format!("/sessions/s/steps?cursor={HUGE}"),
        format!("/sessions/s/steps/{HUGE}"),
        format!("/sessions/s/steps/1/images/{HUGE}"),
        format!("/events?after={HUGE}"),
    ];
    assert_all_refused(paths.map(|path| get(&path)));
}

#[test]
fn a_number_at_the_edge_of_its_type_is_answered_or_refused_but_breaks_nothing() {
    let home = Home::with(&illustrated());
    let server = home.serve();
    let id = home.session("s")["id"].as_str().unwrap().to_owned();
    let edges = [0, -1, 3_000_000, 90_000_000, u32::MAX.into(), i64::MAX.into(), i64::MIN.into()];
    let mut faults = Vec::new();
    for n in edges.into_iter().chain([i128::from(u64::MAX), 8_000_000_000_000_000_000]) {
        for target in [
            format!("/api/v1/sessions?since={n}d"),
            format!("/api/v1/sessions?cursor={n}_{id}_0"),
            format!("/api/v1/usage?until={n}-12-31"),
            format!("/api/v1/search?q=walrus&cursor=1772445600000000_{id}_{n}"),
            format!("/api/v1/sessions/s/steps?cursor={n}"),
            format!("/usage?since={n}d"),
            format!("/sessions?skip={n}"),
            format!("/sessions/s?step={n}"),
            format!("/steps/{id}/{n}"),
            format!("/ui/sessions/{id}/steps?page={n}&embedded=true"),
            format!("/ui/sessions/{id}/steps/{n}"),
        ] {
            let response = server.get(&target);
            faults.extend((response.status >= 500).then(|| response.to_string()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn a_bad_run_schedule_or_presence_is_refused_with_its_reason() {
    let home = Home::with(&illustrated());
    let server = home.serve();
    let (stored, sound) =
        (events_stored(&home), json!({"text": "Go", "folder": "~", "model": "ollama/none"}));
    let routine = with(sound.clone(), "cron", "0 9 * * *");
    for (path, body, status, reason) in [
        ("/runs", with(sound.clone(), "base_url", "http://127.0.0.1:9"), 422, "base_url"),
        ("/runs", with(sound.clone(), "effort", "some"), 422, "xhigh"),
        ("/runs", with(sound.clone(), "max_cost_usd", -1), 400, "dollars"),
        ("/runs", with(sound.clone(), "team", "nobody"), 400, "no team"),
        ("/runs", json!({"text": "Go"}), 400, "`folder`"),
        ("/sessions/s/forks", with(sound.clone(), "step", 0), 400, "steps are 1 to"),
        ("/sessions/s/forks", with(sound.clone(), "org", "Acme"), 400, "`org`"),
        ("/schedules", sound.clone(), 400, "`cron`"),
        ("/schedules", with(routine.clone(), "at", "2h"), 400, "not both"),
        ("/schedules", with(routine.clone(), "zone", "Mars"), 400, "time zone"),
        ("/schedules", with(routine.clone(), "session", "s"), 400, "Leave out the choices"),
        ("/schedules", with(sound.clone(), "at", "yesterday"), 400, "has passed"),
        ("/schedules", json!({"text": "Go", "at": "2h", "session": "s"}), 409, "read-only"),
    ] {
        server.api("POST", path).body(body).send().fails(status, reason);
    }
    let presence = |body| server.api("PUT", "/presence").body(body).send();
    presence(json!({"presence": "online", "until": "2h"})).fails(400, "away");
    presence(json!({"presence": "gone"})).fails(422, "invisible");
    server.api("DELETE", "/schedules/nothing").send().fails(400, "no schedule");
    server.get("/orgs/nobody").is(404);
    assert_eq!(events_stored(&home), stored);
}
