use serde_json::{Value, json};

use crate::support::{
    Home, assert_has, column,
    history::{Claude, FEW},
};

#[test]
fn a_replay_gives_every_step_in_order_and_shortens_only_long_output() {
    let output = String::from_iter((1..=30).map(|number| format!("line {number}\n")));
    let session = Claude::new("s").prompt("Run the tests").think("Use pytest", FEW);
    // The vendor's clock runs backwards here, which must not reorder the steps.
    let session = session.bash("pytest -q", &output, FEW).at("2026-03-02T09:59:00Z");
    let home = Home::with(&session.reply("All pass", FEW));

    let steps = home.json("show s");
    assert_eq!(column(&steps, "step"), [1, 2, 3, 4, 5]);
    let expected = [
        json!({"kind": "prompt_submitted", "at": "2026-03-02T10:00:00Z", "text": "Run the tests"}),
        json!({"kind": "reasoning_noted", "text": "Use pytest"}),
        json!({"kind": "tool_called", "name": "Bash", "input": {"command": "pytest -q"}}),
        json!({"kind": "tool_finished", "outcome": "ok", "text": output}),
        json!({"kind": "assistant_spoke", "at": "2026-03-02T09:59:00Z", "text": "All pass"}),
    ];
    expected.into_iter().enumerate().for_each(|(index, step)| assert_has(&steps[index], step));

    let replay = home.ok("show s --timezone Europe/Paris").never_mentions("line 13");
    let mut rows = replay.rows().into_iter();
    for row in [
        "1 prompt · 1 tool call · 4 tokens · <$0.01",
        "Resume with: cd /home/dev/shop && claude --resume s",
        "── Monday 2026-03-02 ──",
        "1 11:00:00 You",
        "Run the tests",
        "3 11:00:02 ▸ Bash pytest -q",
        "line 12",
        "… 18 more lines (--step 4)",
        "All pass",
    ] {
        assert!(rows.any(|shown| shown == row), "{row:?} is missing or out of order: {replay}");
    }
    home.ok("show s --full").prints("line 30");
    home.ok("show s --step 4").prints("line 30").never_mentions("All pass");
    assert_eq!(column(&home.json("show s --step 2-3"), "step"), [2, 3]);
    assert_eq!(column(&home.json("show s --step 4-"), "step"), [4, 5]);
    home.run("show s --step 6").exits(1).says("the session has 5 steps");
}

#[test]
fn a_long_session_is_numbered_without_a_break() {
    let texts = Vec::from_iter((1..=1100).map(|step| format!("step {step}.")));
    let home =
        Home::with(&texts.iter().fold(Claude::new("s"), |session, text| session.prompt(text)));
    assert_eq!(home.texts("s"), texts);
    assert_eq!(column(&home.json("show s --step 255-258"), "text"), texts[254..258]);
    assert_eq!(home.found("step 1025.", ""), ["s:1025"]);
}

#[test]
fn a_session_is_named_by_either_id_a_unique_prefix_or_last() {
    let session = |id: &str| Claude::new(id).prompt(&format!("I am {id}"));
    // Its sub-agent works on after it, but `last` means the session that a person had.
    let work = |helper: Claude| {
        helper.at("2026-03-09T00:00:00Z").prompt("Later").at("2026-03-05T00:00:00Z")
    };
    let newest = session("zulu").delegate(("helper", "Help"), FEW, work, FEW);
    let home = Home::with(&vec![session("task"), session("task-one"), session("task-two"), newest]);
    let [one, two] =
        ["task-one", "task-two"].map(|name| home.session(name)["id"].as_str().unwrap().to_owned());

    for (name, expected) in [
        (one.as_str(), "task-one"),
        (&two[..8], "task-two"),
        (&two.to_uppercase(), "task-two"),
        ("task-one", "task-one"),
        ("task-t", "task-two"),
        ("task", "task"),
        ("last", "zulu"),
    ] {
        assert_eq!(home.texts(name)[0], format!("I am {expected}"), "{name}");
    }
    home.run("show task-").exits(1).says("matches several sessions").says(&one).says(&two);
    for unknown in ["nobody", "", "%"] {
        home.run(["show", unknown]).exits(1).says("no session matches").says("annals list");
    }
}

#[test]
fn following_prints_each_new_step_once_whoever_records_it() {
    let session = Claude::new("s").prompt("First");
    let home = Home::with(&session);
    let mut follower = home.start("show s --follow --json");
    follower.await_output("First");

    // Nobody runs an import: the follower reads the file itself.
    let session = session.reply("Second", FEW);
    home.add(&session);
    follower.await_output("Second");

    let desktop = home.second_device();
    desktop.add(&session.prompt("Third"));
    desktop.import();
    follower.await_output("Third");

    let printed = follower.kill().stdout;
    let steps = Value::from_iter(printed.lines().map(|line| line.parse::<Value>().unwrap()));
    assert_eq!(column(&steps, "text"), ["First", "Second", "Third"]);
    assert_eq!(column(&steps, "step"), [1, 2, 3]);
}
