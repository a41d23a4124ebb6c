//! What is set up before agents run: teams, an org's files, presence, schedules and memory.

use std::fs;

use serde_json::json;

use crate::support::{Home, column};

#[test]
fn a_team_is_listed_and_previewed_and_a_bad_one_names_its_fault() {
    let home = Home::new();
    home.ok("teams").says("teams.json").says("\"children\"");
    let member = |name: &str| json!({"name": name, "agentId": "builtin:sde"});
    let dev = json!({"name": "dev", "agentId": "codex", "children": [member("tester")]});
    let team = json!({"name": "Shop", "agentId": "builtin:os", "hierarchyMode": "strict", "children": [dev, member("writer")]});
    home.write(".annals/teams.json", team.to_string());
    assert_eq!(home.ok("teams list").rows()[1], "Shop strict dev, tester, writer");
    assert_eq!(
        home.ok("teams preview shop").rows()[2..],
        [
            "coordinator builtin:os dev, tester, writer",
            "├─ dev codex coordinator, tester",
            "│ └─ tester builtin:sde coordinator, dev",
            "└─ writer builtin:sde coordinator"
        ]
    );
    assert_eq!(home.json("teams preview Shop")["posts"][3]["reaches"], json!(["coordinator"]));
    home.run("teams preview other").exits(1).says("no team `other`");

    let twins =
        json!({"name": "Twins", "agentId": "builtin:os", "children": [member("a"), member("A")]});
    home.write(".annals/teams.json", format!("[{team},\n{twins}]"));
    let listed = home.run("teams --json").exits(1).says("two members are called").json();
    assert_eq!(column(&listed, "name"), ["Shop"]);
}

#[test]
fn org_init_writes_only_the_files_that_are_missing() {
    let home = Home::new();
    home.write("shop/ROLES.md", "Mine");
    let made = home.json(["org", "init", "shop", "--mission", "Sell hats"]);
    assert_eq!((&made["name"], made["written"].as_array().unwrap().len()), (&json!("shop"), 5));
    let read = |file: &str| fs::read_to_string(home.path(file)).unwrap();
    assert_eq!(
        [read("shop/ROLES.md"), read("shop/MISSION.md")],
        ["Mine", "# Mission\n\nSell hats\n"]
    );
    home.ok("org init shop").prints("none was changed");
    home.run("org init nowhere").exits(2).says("is not a folder");
    assert_eq!(home.json("org list"), json!([]));
    for command in ["org show acme", "org resume acme go"] {
        home.run(command).exits(1).says("no org `acme`");
    }
}

#[test]
fn presence_holds_until_its_return_time_and_no_agent_sets_it() {
    let mut home = Home::new();
    home.ok("presence").prints("You are online.").prints("A question waits for you.");
    home.ok("presence away --until 2099-01-02T09:00 --timezone Europe/Paris")
        .prints("away until 2099-01-02 09:00")
        .prints("skipped after 3 minutes");
    assert_eq!(home.json("presence")["until"], "2099-01-02T08:00:00Z");
    let said = home.json("presence Invisible --for 2h");
    assert_eq!(
        said["limits"],
        json!({"question_seconds": 30, "plan_seconds": 120, "goal_turns": 20})
    );
    for (wrong, fault) in [
        ("away --until yesterday", "has passed"),
        ("away --until soon", "17:30"),
        ("away --for 4000000000d", "at most a year"),
        ("online --for 1h", "goes with away"),
        ("--for 1h", "required"),
        ("gone", "invisible"),
    ] {
        home.run(format!("presence {wrong}")).exits(2).says(fault);
    }
    home.set("ANNALS_RUN", "1");
    home.run("presence away").exits(1).says("an agent may not");
    home.run("schedule add --at 1h hello").exits(1).says("an agent may not");
    assert_eq!(home.json("presence")["presence"], "invisible");
}

#[test]
fn a_schedule_is_checked_when_it_is_added() {
    let home = Home::new();
    home.write(
        ".annals/prices.jsonc",
        r#"{"models": {"none": {"input": 0, "output": 0, "cache_read": 0, "cache_write": 0}}}"#,
    );
    let add = |name, line, more: &[&'static str]| {
        home.run(
            [&["schedule", "add", name, "--cron", line, "--model", "ollama/none"], more].concat(),
        )
    };
    add("leap", "30 9 29 2 *", &["--zone", "asia/tokyo", "--max-cost", "1.50", "sweep", "up"])
        .exits(0)
        .prints("-02-29 00:30");
    home.ok("schedule add --at 2099-01-02T09:00 --model ollama/none say hello");
    let listed = home.json("schedule");
    assert_eq!(column(&listed, "name"), ["leap", "say hello"]);
    assert_eq!(listed[0]["timing"], json!({"cron": {"line": "30 9 29 2 *", "zone": "Asia/Tokyo"}}));
    assert_eq!(
        (&listed[0]["prompt"], &listed[0]["choices"]["max_cost_cents"]),
        (&json!("sweep up"), &json!(150))
    );
    home.ok("schedule list").prints("30 9 29 2 * (Asia/Tokyo)").prints("2099-01-02 09:00");

    add("leap", "0 9 * * *", &["again"]).exits(1).says("already");
    add("bad", "61 * * * *", &["go"]).exits(2).says("its minute is 61");
    add("bad", "0 9 * * *", &[]).exits(2).says("a name and then the prompt");
    add("bad", "0 9 * * *", &["--agent", "nobody", "go"]).exits(2).says("no agent `nobody`");
    add("bad", "0 9 * * *", &["--session", "last", "go"]).exits(2).says("--model");
    home.run("schedule add bad go").exits(2).says("--cron");
    home.run("schedule add --at yesterday go").exits(2).says("has passed");

    home.ok("schedule remove LEAP").prints("Removed `leap`");
    home.run("schedule remove leap").exits(2).says("no schedule `leap`");
    assert_eq!(column(&home.json("schedule"), "name"), ["say hello"]);
}

#[test]
fn memory_is_a_file_that_the_person_edits() {
    let mut home = Home::new();
    home.write("shop/cart.py", "");
    home.ok("memory -C shop").says("Nothing is remembered");
    home.set("EDITOR", "echo '- Prices are in cents' >>");
    home.ok("memory edit -C shop");
    let file = home.ok("memory path -C shop").stdout;
    assert_eq!(fs::read_to_string(file.trim()).unwrap(), "- Prices are in cents\n");
    assert_eq!(home.ok("memory list -C shop").rows(), ["- Prices are in cents (your own)"]);
    assert_eq!(home.json("memory"), json!([]));
    home.set("VISUAL", "exit 3;");
    home.run("memory edit").exits(1).says("Set EDITOR");
    home.run("memory -C nowhere").exits(2).says("is not a folder");
}

#[test]
fn the_list_of_agents_says_whether_there_is_a_model_and_a_sandbox() {
    let mut home = Home::new();
    home.configure(r#""agents.sandbox": false"#);
    home.ok("agents list").prints("have no model").prints("no sandbox");
    home.set("OPENAI_API_KEY", "dummy");
    let listed = home.json("agents list");
    let sde = listed.as_array().unwrap().iter().find(|it| it["name"] == "builtin:sde").unwrap();
    assert_eq!((&sde["has_model"], &sde["sandbox"]), (&json!(true), &json!(false)));
}
