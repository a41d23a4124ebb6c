//! One process steers the run of another, and another machine cannot.

use serde_json::json;

use super::*;

#[test]
fn the_api_starts_a_run_and_steers_a_terminals() {
    let home = equipped();
    script(&home, "first", claude("s", [json!({"call": "rm -rf build"})]));
    script(&home, "next", claude("s", []));
    let server = home.serve();
    let post = |path: &str, body: Value| server.api("POST", path).body(body).send();
    post("/runs", json!({"text": "first", "folder": "shop"})).fails(400, "whole path");
    post("/runs", json!({"text": "first", "folder": "~", "agent": "claude-code"})).is(200);
    let question = || {
        eventually("a question is put", || server.json("/sessions/s/run")["question"].is_object());
        server.json("/sessions/s/run")["question"]["id"].clone()
    };
    let earlier = question();
    assert_eq!(
        post("/sessions/s/messages", json!({"text": "next but dropped"})).is(200).json()["queued"],
        true
    );
    home.ok("agents cancel s");

    let mut run = home.start("run --json --wait --resume s first");
    await_question(&mut run, 1);
    let current = question();
    post("/sessions/s/answers", json!({"question": earlier, "answer": "allow"}))
        .fails(409, "No such question");
    home.run("run --resume s next").exits(1).says("--queue");
    home.ok("run --resume s --queue next one").says("Queued");
    post("/sessions/s/messages", json!({"text": "next two", "model": "-x"})).fails(400, "model");
    post("/sessions/s/messages", json!({"text": "next two", "mode": "ask"})).is(200);
    assert_eq!(server.json("/sessions/s/run")["queued"], json!(["next one", "next two"]));

    // Another machine of the same person sees it running, and can do nothing to it.
    let other = equipped();
    other.write("s.bundle", home.ok("export s -f bundle").stdout);
    other.ok("import s.bundle");
    for command in ["agents answer s allow", "agents cancel s", "run --resume s next"] {
        other.run(command).exits(1).says("read-only");
    }
    assert_eq!(other.json("list")[0]["status"], "waiting");

    post("/sessions/s/answers", json!({"question": current, "answer": "allow"})).is(204);
    let run = run.finish().exits(0);
    assert_eq!(of_kind(&events(&run), "run_started", "mode"), ["build", "build", "ask"]);
    assert_eq!(
        of_kind(&steps(&home, "s"), "prompt_submitted", "text"),
        ["first", "first", "next one", "next two"]
    );

    home.ok("forget s --yes");
    post("/sessions/s/messages", json!({"text": "next"})).fails(409, "read-only");
}

#[test]
fn stopping_a_run_at_its_terminal_drops_the_queue() {
    let home = equipped();
    script(&home, "first", claude("s", [json!({"call": "rm -rf build"})]));
    let mut run = home.start("run --json --wait -a claude-code first");
    await_question(&mut run, 1);
    home.ok("run --resume s --queue next").says("Queued");
    run.terminate().exits(1);
    assert_eq!(home.serve().json("/sessions/s/run")["queued"], json!([]));
}
