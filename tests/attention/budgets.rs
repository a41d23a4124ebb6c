//! Budgets count what was spent, and can stop sessions.

use serde_json::json;

use super::{Agent, bash, begun};
use crate::{
    agents::{claude, equipped, script},
    support::{
        Home, assert_has, column, eventually,
        history::{Claude, Tokens},
    },
};

/// At $15 a million.
pub const THREE_DOLLARS: Tokens = [0, 200_000, 0, 0];

#[test]
fn a_spent_budget_stops_the_hooked_sessions_that_it_covers_until_it_is_raised() {
    let home = Home::new();
    let (shop, other) = (Agent::new(&home, "claude-code", "s"), Agent::new(&home, "codex", "t"));
    let spend = |session: Claude| session.prompt("Go").reply("Done", THREE_DOLLARS);
    home.add(&vec![
        spend(begun("s", 1).project(&home.path("shop"))),
        spend(begun("blog", 1)),
        spend(Claude::new("old")),
    ]);
    home.import();
    home.ok("budget").says("no budgets");
    home.ok("budget add $8 --per month");
    let listed = home.json("budget add 3 --per session --stop");
    assert_has(
        &listed[0],
        json!({"number": 1, "per": "month", "limit_usd": 8.0, "spent_usd": 6.0, "used_percent": 75.0}),
    );
    assert_has(&listed[1], json!({"per": "session", "spent_usd": 3.0, "resets_at": null}));

    let stopped = shop.hook("PreToolUse", bash("ls"));
    assert_eq!(stopped["continue"], false);
    assert!(stopped["stopReason"].as_str().unwrap().contains("budget of $3.00 a session is spent"));
    assert_eq!(shop.hook("UserPromptSubmit", json!({}))["decision"], "block");
    assert_eq!(other.verdict(bash("ls")).0, "pass");
    assert_eq!(column(&home.json("budget add 4 --per session --stop"), "limit_usd"), [8.0, 4.0]);
    assert_eq!(shop.verdict(bash("ls")).0, "pass");

    home.run("budget add 2 --per week --project shp").exits(2).says("nor a project");
    assert_eq!(home.json("budget add 2 --per week --project ~/shop --stop")[2]["spent_usd"], 3.0);
    assert_eq!(other.verdict(bash("ls")).0, "deny");
    home.run("run -a codex --folder shop go")
        .exits(1)
        .says("budget of $2.00 a week in shop is spent");
    home.ok("budget remove 3");
    assert_eq!(other.verdict(bash("ls")).0, "pass");
    home.run("budget remove 3").exits(1).says("there is no budget 3");
    home.run("budget add 2 --per year").exits(2).says("session, day, week or month");
    home.configure(r#""budgets": [{"per": "day", "dollars": 1, "stops": true}]"#);
    home.run("budget").exits(1).says("unknown field");
    home.configure("");
}

#[test]
fn a_launched_cli_is_stopped_by_its_cost_limit_or_by_a_budget() {
    let mut home = equipped();
    home.unset("ANNALS_AUTO_IMPORT");
    let stopped = |id: &str, options: &str, reason: &str| {
        script(&home, id, claude(id, [json!({"await": "never"})]));
        let run = home.start(format!("run -a claude-code {options} {id}"));
        eventually("it runs", || !home.listed("--status running").is_empty());
        home.add(&begun(id, 1).prompt(id).think("Hm", THREE_DOLLARS));
        run.finish().exits(1).prints(reason);
        assert_eq!(home.session(id)["status"], "failed");
    };
    stopped("one", "--max-cost 2", "The cost limit of $2.00 was reached: $3.00 is spent");
    home.ok("budget add 5 --per month --stop");
    stopped("two", "--max-cost 4", "the budget of $5.00 a month is spent");
}
