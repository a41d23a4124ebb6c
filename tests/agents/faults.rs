//! A CLI that goes wrong, and a supervisor that dies.

use serde_json::json;

use super::*;
use crate::support::assert_has;

#[test]
fn a_faulty_child_is_a_failed_session_with_the_reason_and_no_process_left() {
    let home = equipped();
    let forever = json!({"await": "never"});
    let failure = json!({"type": "result", "subtype": "success", "is_error": true, "result": "API Error: 400"});
    for (name, fault, reason) in [
        (
            "floods",
            vec![json!({"stderr": "x ".repeat(50_000), "times": 1_000_000})],
            "over 64 MB to stderr",
        ),
        ("babbles", vec![json!({"sh": "yes '<html>'"})], "10,000 lines that are not JSON"),
        (
            "garbage",
            vec![json!({"print": "\u{1b}[2J oops"}), json!({"exit": 0})],
            "exited with status 0 before it had finished",
        ),
        (
            "torn",
            vec![json!({"raw": r#"{"type":"assi"#}), json!({"sh": "kill -9 $PPID"})],
            "signal 9 before it had finished. Its last line could not be read",
        ),
        ("dies", vec![json!({"stderr": "Out of memory"}), json!({"exit": 3})], "Out of memory"),
        ("lies", vec![json!({"print": failure}), json!({"exit": 0})], "API Error: 400"),
    ] {
        script(&home, name, claude(name, [says("Before"), daemon(name)].into_iter().chain(fault)));
        home.run(["run", "-a", "claude-code", name])
            .exits(1)
            .prints(reason)
            .never_mentions("\u{1b}");
        let steps = steps(&home, name);
        assert_eq!(of_kind(&steps, "assistant_spoke", "text"), ["Before"], "{name}");
        assert_has(steps.last().unwrap(), json!({"kind": "turn_ended", "outcome": "failed"}));
        assert!(steps.last().unwrap()["text"].as_str().unwrap().contains(reason));
        assert!(!is_alive(&home, name), "{name}");
    }

    script(&home, "hangs", [forever]);
    home.run("run -a kiro --timeout 1s hangs").exits(1).prints("time limit of 1 s");
    home.configure(r#""agents.silenceSeconds": 1, "agents.custom": {"gone": "no-such-agent"}"#);
    home.run("run -a claude-code hangs").exits(1).prints("reported nothing for 1 s");
    home.configure(r#""agents.custom": {"gone": "no-such-agent"}"#);
    home.run("run -a gone hello").exits(1).prints("`no-such-agent` was not found");
    let listed = home.json("list");
    assert_eq!(listed.as_array().unwrap().len(), 9);
    assert!(listed.as_array().unwrap().iter().all(|it| it["status"] == "failed"), "{listed}");
}

#[test]
fn cancelling_or_annals_own_death_ends_the_whole_tree() {
    let home = equipped();
    for (name, reason) in
        [("cancelled", "Cancelled."), ("killed", "Annals stopped while this was running.")]
    {
        script(
            &home,
            name,
            claude(name, [daemon(name), says("Waiting"), json!({"await": "never"})]),
        );
        let mut run = home.start(["run", "-a", "claude-code", name]);
        run.await_output("Waiting");
        assert!(is_alive(&home, name));
        assert_eq!(home.json("list")[0]["status"], "running");
        if name == "cancelled" {
            home.ok("agents cancel cancelled");
            assert!(!is_alive(&home, name));
            run.finish().exits(1).says("interrupted");
        } else {
            run.kill();
            eventually("the guard records it", || home.json("list")[0]["status"] == "interrupted");
            assert!(!is_alive(&home, name));
        }
        assert_eq!(of_kind(&steps(&home, name), "turn_ended", "text"), [reason]);
    }
    home.run("agents cancel killed").exits(1).says("not running");
    script(&home, "again", claude("killed", []));
    home.ok("run --resume killed again");
    assert_has(
        &home.json("list")[0],
        json!({"source_id": "killed", "status": "completed", "prompts": 2}),
    );
}
