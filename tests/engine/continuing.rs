//! Going on in a session that exists: with other choices, and from a restored backup.

use serde_json::json;

use super::{
    workers::{done, last_for},
    *,
};
use crate::support::{
    column,
    model::{call, say},
};

#[test]
fn an_org_or_a_singleton_refuses_an_agent_or_a_place_that_its_session_does_not_have() {
    let (home, model) = (shop(), Model::playing([]));
    home.write("other/README", "");
    home.write(".annals/teams.json", r#"[{"name": "Makers", "agentId": "builtin:os", "children": [{"name": "A", "agentId": "builtin:general"}]}]"#);
    home.configure(r#""agents.custom": {"plain": {"command": ["cat"], "output": "opencode"}}"#);
    define(&home, [json!({"id": "keeper", "sessionModel": {"mode": "singleton"}})]);
    let root = session(&run(&home, &model, "--org tea", "Found it").exits(0));
    run(&home, &model, "--agent keeper", "Keep it").exits(0);

    let other = home.path("other");
    for (options, refusal) in [
        ("--org tea --agent explore", "change to the agent explore"),
        ("--org tea --team makers", "be led by the team Makers"),
        ("--org tea --worktree", "move to a worktree"),
        (&format!("--org tea -C {other}"), &format!("move to {other}")),
        ("--agent keeper --worktree", "move to a worktree"),
        ("--agent keeper --org coffee", "cannot create the org coffee"),
    ] {
        run(&home, &model, options, "Refused").exits(1).says(refusal);
    }
    home.run("run --agent plain --model opus Refused")
        .exits(2)
        .says("does not accept a model option");
    home.run("schedule add --at 1h --org tea --agent explore Refused").exits(1).says("explore");
    let composed = json!({"text": "Refused", "org": "Tea", "agent": "builtin:explore", "folder": other, "worktree": true});
    home.serve()
        .api("POST", "/runs")
        .body(composed)
        .send()
        .fails(409, "builtin:explore or move to");
    assert!(model.asked().iter().all(|asked| asked.mentions("Refused") == 0));
    assert_eq!(git(&home, "branch").trim(), "* main", "no worktree was made");

    let same = format!("--org tea --agent os -C {}", home.path("shop"));
    assert_eq!(session(&run(&home, &model, &same, "More").exits(0)), root);
    let scheduled = home.json("schedule add --at 1h --org tea Later");
    assert_eq!(scheduled["choices"]["folder"], home.path("shop"), "and not where it was added");
}

#[test]
fn a_restored_backup_goes_on_with_its_sessions_workers_and_schedules_but_not_with_later_ones() {
    let home = shop();
    let model = Model::new(|asked| match asked.said()[0] {
        _ if asked.is_aside() => say("[]"),
        "Go" => asked.next_of(&[
            call("agent", json!({"agent": "general", "task": "Count the tea"})),
            say("Counted"),
            call("send_message", json!({"to": "general-1", "text": "Count the coffee"})),
        ]),
        "Later" => say("Done"),
        _ => done("Twelve"),
    });
    let id = session(&run(&home, &model, "--agent builtin:os", "Go").exits(0));
    home.ok(["schedule", "add", "--at", "1h", "--session", &id, "Look again"]);
    let backup = home.path("annals.dump");
    home.ok(["db", "backup", &backup]);

    let fresh = Home::new();
    fresh.ok(["db", "restore", &backup]);
    assert_eq!(column(&fresh.json("schedule list"), "prompt"), ["Look again"]);
    for prompt in ["Second", "Third"] {
        assert_eq!(session(&fresh.ok(["run", "--json", "--resume", &id, prompt])), id);
    }
    let root = last_for(&model, "Go");
    assert_eq!(["Counted", "Second", "Third"].map(|it| root.mentions(it)), [1, 1, 1]);
    assert_each_has(&last_for(&model, "Count the tea").said(), &["the tea", "the coffee"]);
    assert_eq!(fresh.texts(&id).iter().filter(|text| *text == "Counted").count(), 1);
    fresh.assert_verifies();

    // What came in a bundle was not run by the machine that made the backup.
    let later = session(&run(&home, &model, "", "Later").exits(0));
    let (bundle, second_backup) = (home.path("later.annals"), fresh.path("annals.dump"));
    home.ok(["export", &later, "--format", "bundle", "--output", &bundle]);
    fresh.ok(["import", &bundle]);
    fresh.ok(["db", "backup", &second_backup]);
    fresh.ok(["db", "restore", &second_backup, "--replace"]);
    fresh.run(["run", "--resume", &later, "More"]).exits(1).says("annals run --fork");
    fresh.ok(["run", "--resume", &id, "Fourth"]);
}
