use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use serde_json::json;

use super::*;
use crate::support::model::{Part, call, calls, say, shell};

#[test]
fn ten_calls_run_at_once_but_commands_and_edits_in_order() {
    let (home, arrived, most) = (shop(), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let (running, seen) = (AtomicUsize::new(0), most.clone());
    let model = Model::new(move |asked| {
        if asked.said()[0] == "Go" {
            let workers = (0..11).map(|_| ("agent", json!({"agent": "explore", "task": "Meet"})));
            let in_order = ["sleep 0.5; echo 1 > a.txt", "cat a.txt"]
                .map(|it| ("run_shell", json!({"command": it})));
            return asked.next_of(&[calls(
                workers.chain(in_order).chain([("delete_file", json!({"path": "a.txt"}))]),
            )]);
        }
        seen.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        arrived.fetch_add(1, SeqCst);
        eventually("ten are at work", || arrived.load(SeqCst) >= 10);
        // Long enough for an eleventh to show, if it were let.
        std::thread::sleep(std::time::Duration::from_millis(500));
        running.fetch_sub(1, SeqCst);
        say("Met")
    });
    run(&home, &model, "", "Go").exits(0);
    assert_eq!(most.load(SeqCst), 10);
    assert_eq!(model.last().results()[12..], ["1\n", "Deleted."]);
}

#[test]
fn a_turn_is_steered_cancelled_and_carried_on() {
    let home = shop();
    let model = Model::new(|asked| match asked.said().len() {
        1 => shell("sleep 0.1"),
        2 => shell("echo $$ > pid; sleep 600"),
        _ => Reply::Stalled(vec![Part::Text("So far\n".into())]),
    });
    let mut running = start(&home, &model, "", "Begin");
    let id =
        await_event(&mut running, "permission_decided", 1)["session"].as_str().unwrap().to_owned();
    home.ok(["run", "--resume", &id, "--queue", "Mind the tax"]);
    eventually("the second command runs", || read(&home, "shop/pid").ends_with('\n'));
    assert_eq!(model.last().said(), ["Begin", "Mind the tax"]);
    home.ok(["agents", "cancel", &id]);
    assert_eq!(
        of_kind(&events(&running.finish()), "tool_finished", "outcome").pop().unwrap(),
        "interrupted"
    );
    assert!(!crate::support::is_process(&read(&home, "shop/pid")));

    let running = start(&home, &model, "--resume last", "");
    eventually("the reply is under way", || model.last().said().len() == 3);
    assert_each_has(&model.last().said(), &["Begin", "Mind the tax", "Continue"]);
    home.ok(["agents", "cancel", &id]);
    assert_eq!(of_kind(&events(&running.finish()), "run_ended", "outcome"), ["interrupted"]);
}

#[test]
fn a_turn_stops_at_its_limits_of_responses_cost_and_time() {
    let home = shop();
    define(&home, [json!({"id": "brief", "sessionModel": {"maxIterations": 3}})]);
    let endless = || Model::new(|_| call("list_dir", json!({})));
    let model = endless();
    run(&home, &model, "--agent brief", "Go").exits(1).prints("limit of 3 responses");
    assert_eq!(model.asked().len(), 3);

    // At $3, $0.30 and $15 a million, a response costs $0.000462.
    let model = endless();
    run(&home, &model, "--model claude-sonnet-4-5 --max-cost 0.01", "Go")
        .exits(1)
        .prints("cost limit of $0.01");
    assert_eq!(model.asked().len(), 22);
    run(&home, &Model::playing([shell("sleep 600")]), "--timeout 1", "Go")
        .exits(1)
        .prints("ran out of time");
}

#[test]
fn a_cost_limit_refuses_a_model_without_a_price_until_it_is_given_one() {
    let home = shop();
    define(
        &home,
        [
            json!({"id": "falling", "reliability": {"fallbackModels": ["claude-homebrew"]}}),
            json!({"id": "summing", "sessionModel": {"compaction": {"model": "claude-homebrew"}}}),
            json!({"id": "cheap", "selectedModelId": "claude-homebrew"}),
            json!({"id": "boss", "subAgents": [{"agentId": "cheap"}]}),
        ],
    );
    let (model, priced) = (Model::playing([]), "--model claude-sonnet-4-5 --max-cost 1");
    for agent in ["falling", "summing"] {
        run(&home, &model, &format!("{priced} --agent {agent}"), "Go")
            .exits(1)
            .says("claude-homebrew");
    }
    home.run("schedule add nightly --cron @daily --model ollama/qwen3 --max-cost 1 Go")
        .exits(1)
        .says("no price");
    let refusal = run(&home, &model, "--model ollama/qwen3 --max-cost 1", "Go").exits(1).stderr;
    assert_eq!((model.asked().len(), home.json("list")), (0, json!([])));

    // Both the entry in the message and the one in the manual work.
    let manual = r#"{"models": {"ollama/qwen3": {"input": 3, "output": 15, "cache_read": 0.3}}}"#;
    for prices in [&refusal[refusal.find('{').unwrap()..], manual] {
        home.write(".annals/prices.jsonc", prices);
        let model = Model::new(|_| call("list_dir", json!({})));
        run(&home, &model, "--model ollama/qwen3 --max-cost 0.01", "Go")
            .prints("cost limit of $0.01");
    }

    let delegation = call("agent", json!({"agent": "cheap", "task": "Look"}));
    assert_each_has(
        &results(&home, &format!("{priced} --agent boss"), [delegation]),
        &["no price is known"],
    );
}

#[test]
fn a_long_conversation_is_summarised_by_the_model_for_that_and_resumes_the_same() {
    let home = shop();
    let compaction = json!({"model": "small", "triggerRatio": 0.1, "keepRatio": 0.5, "minMessages": 6, "floorTokens": 0});
    define(
        &home,
        [
            json!({"id": "forgetful", "contextWindow": 2000, "sessionModel": {"compaction": compaction}}),
        ],
    );
    let todo = call("manage_todo", json!({"todos": [{"content": "Tax", "status": "pending"}]}));
    let look = || call("read_file", json!({"path": "cart.py"}));
    let model =
        Model::in_order([todo, look(), look(), look(), look(), say("The gist."), say("Done")]);
    run(&home, &model, "--agent forgetful", "Study it").exits(0);

    let (summary, after) = (&model.asked()[5], model.last());
    assert!(summary.is_aside() && summary.body["model"] == "small");
    assert!(
        ["The gist.", "Study it", "[ ] Tax", "cart.py"]
            .iter()
            .all(|it| after.said()[0].contains(it))
    );
    assert_eq!(after.results(), [CART; 2]);
    run(&home, &model, "--resume last", "More").exits(0);
    assert!(model.last().messages().starts_with(after.messages()));
}

#[test]
fn a_fork_is_not_told_the_secrets_of_its_origin() {
    let home = shop();
    let model = Model::playing([say("Noted.")]);
    run(&home, &model, "", "MYSQL_PASSWORD=Winter2024x, so run mysql -pWinter2024x").exits(0);
    let model = Model::in_order([]);
    run(&home, &model, "--fork last", "Other").exits(0);
    let said = model.last().said().join("\n");
    assert!(said.contains("run mysql -p") && !said.contains("Winter"), "{said}");
}

#[test]
fn a_fork_knows_what_its_origin_knew_at_that_step_and_counts_nothing_twice() {
    let home = shop();
    let model = Model::playing([
        call("read_file", json!({"path": "cart.py"})),
        say("It adds one."),
        say("Yes."),
    ]);
    let origin = session(&run(&home, &model, "", "First").exits(0));
    run(&home, &model, "--resume last", "Second").exits(0);
    let steps = crate::agents::steps(&home, &origin);
    let step = |kind: &str| steps.iter().find(|it| it["kind"] == kind).unwrap()["step"].clone();

    let model = Model::in_order([]);
    let fork =
        run(&home, &model, &format!("--fork {origin} --step {}", step("assistant_spoke")), "Other")
            .exits(0);
    assert_eq!((model.last().said(), model.last().results()), (vec!["First", "Other"], vec![CART]));
    assert_eq!(events(&fork).last().unwrap()["session"]["tokens"]["output"], 10);
    run(&home, &model, &format!("--fork {origin} --step {}", step("tool_called")), "Midway")
        .exits(0);
    assert_each_has(&model.last().results(), &["stopped before this call ended"]);
    run(&home, &model, &format!("--fork {origin} --step 999"), "Never")
        .exits(2)
        .says("steps are 1 to");
}

#[test]
fn a_plan_must_be_approved_before_anything_changes() {
    let home = shop();
    let write = || call("write_file", json!({"path": "tax.py", "content": "RATE = 20\n"}));
    let plan = |text| call("create_plan", json!({"title": "Add tax", "plan": text}));
    let ask = call("ask_user", json!({"question": "Which rate?", "options": ["20", "5"]}));
    let model = Model::playing([write(), ask, plan("1. Guess"), plan("1. Write tax.py"), write()]);
    let mut running = start(&home, &model, "--mode plan --wait", "Add tax");
    assert_eq!(
        await_event(&mut running, "question_asked", 1)["input"]["options"],
        json!(["20", "5"])
    );
    home.ok("agents answer last --reply 20");
    await_event(&mut running, "question_asked", 2);
    home.ok(["agents", "answer", "last", "--reply", "Do not guess"]);
    let file =
        await_event(&mut running, "question_asked", 3)["subject"].as_str().unwrap().to_owned();
    assert_eq!(
        (fs::read_to_string(&file).unwrap().as_str(), read(&home, "shop/tax.py").as_str()),
        ("# Add tax\n\n1. Write tax.py\n", "")
    );
    fs::write(file, "1. Write tax.py, briefly\n").unwrap();
    home.ok(["agents", "answer", "last", "allow", "--reply", "Mind the cents"]);
    running.finish().exits(0);
    assert_eq!(model.last().mentions("The user added: Mind the cents"), 1);

    let told = [
        "no tool write_file in plan mode",
        "answered: 20",
        "changed: Do not guess",
        "briefly",
        "Created.",
    ];
    assert_each_has(&model.last().results(), &told);
    assert!(
        model.asked()[0].system().contains("plan mode")
            && !model.last().system().contains("plan mode")
    );

    let unattended = results(&home, "--mode plan", [plan("1. Wait"), write()]);
    assert_each_has(&unattended, &["nobody is there to approve", "no tool write_file"]);
}
