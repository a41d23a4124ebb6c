//! The built-in agent as a terminal meets it: streamed replies, questions, steering and workers.

use std::{
    fs,
    sync::{Arc, Barrier},
};

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::{
    Home, Run, column, eventually,
    history::{Claude, FEW},
    model::{Model, Part, Reply, call, say, shell},
    tables_holding,
};

const SECRET: &str = "hunter2-walrus-tusk";

fn home_with(model: &Model) -> Home {
    let mut home = Home::new();
    model.serve(&mut home);
    home.set("PATH", "/usr/bin:/bin");
    home.write("shop/build/old.o", "");
    home
}

fn lines(run: &Run) -> Vec<Value> {
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_streamed_reply_is_printed_once_and_masked() {
    let key = format!(
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "MIIEow".repeat(10)
    );
    let thought = Reply::Whole(vec![
        Part::Thought("Pondering".into()),
        Part::Text("First line\n\nSecond line\nLast line".into()),
    ]);
    let model = Model::in_order([
        thought.clone(),
        thought,
        say(&format!("Here it is:\n{key}\nThat is all\n")),
    ]);
    let home = home_with(&model);
    let run = home
        .ok("run -C shop -m claude-sonnet-4-6 --effort low hello")
        .never_mentions("Instructions");
    let untimed = |run: &Run| {
        Vec::from_iter(
            run.rows()
                .iter()
                .map(|it| it.trim_start_matches(|c: char| !c.is_alphabetic()).to_owned()),
        )
    };
    assert_eq!(
        untimed(&run),
        [
            "",
            "You",
            "hello",
            "",
            "Agent",
            "First line",
            "",
            "Second line",
            "Last line",
            "",
            "Reasoning",
            "Pondering"
        ]
    );
    // The newest models think aloud only to address the user.
    assert_eq!(
        untimed(&home.ok("run -C shop hello"))[4..],
        ["Agent", "Pondering", "First line", "", "Second line", "Last line"]
    );
    home.ok("run --resume last again")
        .prints("Here it is:")
        .prints("That is all")
        .never_mentions("MIIEowMIIEow");
    home.run("run --resume last").exits(2).says("say what the agent is to do");
    for (wrong, fault) in [
        ("--max-cost lots", "amount in dollars"),
        ("--effort some", "xhigh"),
        ("--step 2", "--fork"),
        ("--resume last --team crew", "--team"),
        ("--team crew", "no team `crew`"),
        ("--fork last --step 999", "steps are 1 to"),
    ] {
        home.run(format!("run {wrong} go")).exits(2).says(fault);
    }
}

#[test]
fn every_kind_of_question_is_answered_at_the_keyboard() {
    let plan = |title: &str| call("create_plan", json!({"title": title, "plan": "1. Mend it"}));
    let model = Model::playing([
        call("ask_user", json!({"question": "Which colour?", "options": ["red", "blue"]})),
        plan("Grand"),
        plan("Modest"),
        call("request_secret", json!({"name": "STRIPE_KEY"})),
        call("ask_user", json!({"question": "Anything else?"})),
    ]);
    let home = home_with(&model);
    let (run, mut console) = home.at_keyboard("run -C shop --mode plan go");
    console.await_text("2. blue");
    for (prompt, typed) in [
        ("your own words", "2"),
        ("what to change", "Less, please"),
        ("what to change", "y"),
        ("neither shown nor recorded", "abc"),
        ("neither shown nor recorded", SECRET),
        ("Your answer", "Nothing more"),
    ] {
        console.answer(prompt, typed);
    }
    run.finish().exits(0).prints("you approved; now in build mode").never_mentions(SECRET);

    let last = model.last();
    for (result, expected) in last.results().iter().zip([
        "answered: blue",
        "changed: Less, please",
        "approved",
        "{{annals:",
        "Nothing more",
    ]) {
        assert!(result.contains(expected), "{result}");
    }
    assert_eq!((last.results().len(), last.mentions(SECRET)), (5, 0));
    console.await_text("replays it");
    assert!(console.shown().contains("Nothing more") && !console.shown().contains(SECRET));
    assert!(tables_holding(&mut home.sql(), SECRET).is_empty());
}

#[test]
fn a_secret_that_is_no_longer_wanted_is_not_sent_as_a_message() {
    let model = Model::playing([
        call("request_secret", json!({"name": "KEY"})),
        call("ask_user", json!({"question": "Go on?"})),
    ]);
    let home = home_with(&model);
    let (run, mut console) = home.at_keyboard("run -C shop go");
    console.await_text("neither shown nor recorded");
    home.run(["agents", "answer", "last", "--reply", SECRET])
        .exits(2)
        .says("Type it where the run was started");
    home.ok("agents answer last deny");
    console.answer("Press Enter", SECRET);
    console.answer("Your answer", "yes");
    run.finish().exits(0);
    assert_eq!((model.last().mentions(SECRET), console.shown().contains(SECRET)), (0, false));
}

#[test]
fn a_line_typed_mid_turn_steers_and_a_stopped_run_carries_on() {
    let gate = Arc::new(Barrier::new(2));
    let held = gate.clone();
    let model = Model::new(move |asked| {
        if asked.turn() == 0 && !asked.is_aside() {
            held.wait();
        }
        match asked.said().len() {
            // A step may be over before the queued line has reached the run.
            1 if !asked.is_aside() => call("list_dir", json!({})),
            2 if !asked.is_aside() => Reply::Stalled(vec![Part::Text("Half way\n".into())]),
            _ => say("Done"),
        }
    });
    let home = home_with(&model);
    let (mut run, mut console) = home.at_keyboard("run -C shop go");
    run.await_output("You");
    console.type_line("try the till");
    console.await_text("Queued");
    gate.wait();
    run.await_output("Half way");
    assert_eq!(run.terminate().exits(1).stdout.matches("Half way").count(), 1);

    let (run, mut console) = home.at_keyboard("run --resume last");
    console.answer("Follow-up", "");
    run.finish().exits(0).prints("Done");
    assert_eq!(model.last().mentions("try the till"), 1);
    assert_eq!(home.json("list")[0]["prompts"], 2);
}

#[test]
fn workers_are_named_answered_by_way_of_their_root_and_shown_as_an_org() {
    let model = Model::new(|asked| match asked.tools().contains(&"task_complete") {
        true => asked
            .next_of(&[shell("rm -rf build"), call("task_complete", json!({"summary": "Swept"}))]),
        false => asked.next_of(&[
            call("agent", json!({"agent": "builtin:general", "task": "Sweep up", "in_org": true})),
            call("ask_user", json!({"question": "More?", "options": ["yes", "no"]})),
            call("remember", json!({"text": "The build folder may go"})),
        ]),
    });
    let home = home_with(&model);
    let mut run = home.start("run -C shop --org Acme --wait --json tidy");
    run.await_output("[general-1] Allow run_shell?");
    eventually("the worker waits", || home.json("org list")[0]["state"] == "waiting");
    let root = home.json("org show acme")["root"].as_str().unwrap().to_owned();
    home.ok(["agents", "answer", &root]).prints("rm -rf build");
    home.ok(["agents", "answer", &root, "allow"]);
    run.await_output("--reply TEXT");
    home.run(["agents", "answer", &root, "allow"]).exits(2).says("in words");
    home.ok(["agents", "answer", &root, "--reply", "2"]).prints("Answered.");
    let events = lines(&run.finish().exits(0));
    let calls = Value::from_iter(events.into_iter().filter(|it| it["kind"] == "tool_called"));
    assert_eq!(
        Value::from(column(&calls, "worker")),
        json!([null, "general-1", "general-1", null, null])
    );
    assert_eq!(model.last().mentions("answered: no"), 1);
    assert!(!fs::exists(home.path("shop/build")).unwrap());

    let org = home.json("org show acme");
    assert_eq!(column(&org["members"], "name"), ["coordinator", "general-1"]);
    let costs = column(&column(&org["members"], "session").into(), "cost_usd");
    let sum: f64 = costs.iter().map(|it| it.as_f64().unwrap()).sum();
    assert!(sum > 0.0 && (sum - org["cost_usd"].as_f64().unwrap()).abs() < 1e-9, "{org}");
    home.ok("org show Acme").prints("└─ general-1").prints("builtin:general");
    let worker = org["members"][1]["session"]["id"].as_str().unwrap();
    home.ok(["show", worker])
        .prints("In the org Acme")
        .prints("From coordinator")
        .never_mentions("letters");
    assert_eq!(
        lines(&home.ok("org resume acme --json once more")).pop().unwrap()["session"]["id"],
        root
    );

    let source = &home.json("memory -C shop")[0]["sources"][0];
    assert_eq!(home.json(format!("show {root} --step {}", source["step"]))[0]["name"], "remember");
    let file = home.ok("memory path -C shop").stdout;
    home.ok(["redact", "build folder", "--yes"]);
    assert!(fs::read_to_string(file.trim()).unwrap().contains("The [redacted] may go"));
    home.ok(["forget", &root, "--yes"]);
    assert_eq!(home.json("memory -C shop"), json!([]));
}

#[test]
fn a_fork_of_a_vendors_session_shows_what_it_inherited_and_what_it_did() {
    let model = Model::new(|_| say("Another way"));
    let home = home_with(&model);
    home.add(
        &Claude::new("origin").prompt("One").reply("Two", FEW).prompt("Three").reply("Four", FEW),
    );
    home.import();
    home.ok("run --fork origin --step 3 -C shop differently");
    let steps = home.json("show last");
    let said = steps.as_array().unwrap().iter().filter(|it| it["kind"] != "notice_given");
    assert_eq!(
        Value::from_iter(said.map(|it| json!([it["text"], it["inherited"]]))),
        json!([
            ["One", true],
            ["Two", true],
            ["Three", true],
            ["differently", false],
            ["Another way", false]
        ])
    );
}

#[test]
fn a_server_fires_what_is_due_and_takes_up_a_wait_that_has_a_limit() {
    let model = Model::new(|asked| match asked.mentions("sweep up") {
        0 => asked.next_of(&[
            call("ask_user", json!({"question": "Which colour?"})),
            say("Assumed mauve"),
        ]),
        _ => say("Swept on time"),
    });
    let home = home_with(&model);
    home.configure(r#""agent.sde.questionAutoSkipTimeoutByPresence": {"away": 1}"#);
    let mut run = home.start("run -C shop --wait paint");
    run.await_output("Which colour?");
    run.kill();
    home.ok("presence away");
    // A time is refused if it has passed before the command gets to it.
    let mut lead = TimeDelta::milliseconds(250);
    eventually("a schedule is taken", || {
        lead = lead * 2;
        home.run(format!("schedule add --at {} -C shop sweep up", (Utc::now() + lead).to_rfc3339()))
            .code
            == Some(0)
    });

    let server = home.serve();
    server.await_word("mauve");
    server.await_word("Swept");
    let asker = server.json("/search?q=mauve")["items"][0]["session"].as_str().unwrap().to_owned();
    home.ok(["show", &asker]).prints("not answered");
}

#[test]
fn a_paste_is_one_prompt_and_a_line_that_the_terminal_cut_is_not_sent() {
    let model = Model::playing([]);
    let home = home_with(&model);
    let (_running, mut console) = home.at_keyboard("run");
    console.answer("What should it do? ", &"x".repeat(6000));
    console.await_text("was not sent");
    console.paste("one\n\ntwo\nthree");
    eventually("the model is asked", || !model.asked().is_empty());
    assert_eq!(model.asked()[0].said(), ["one\n\ntwo\nthree"]);
}
