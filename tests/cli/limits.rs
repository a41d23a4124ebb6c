//! `annals limits`, and usage by hour and by block.

use chrono::{DateTime, DurationRound, SubsecRound, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::{
    Home, assert_has, column, figures,
    history::{Claude, Codex, FEW},
};

/// Times are given in minutes from this.
#[derive(Clone, Copy)]
struct Now(DateTime<Utc>);

impl Now {
    fn new() -> Self {
        Self(Utc::now().trunc_subsecs(0))
    }

    fn plus(self, minutes: i64) -> DateTime<Utc> {
        self.0 + TimeDelta::minutes(minutes)
    }

    fn window(self, minutes: u32, used: f64, resets_in: i64) -> Value {
        let resets_at = self.plus(resets_in).timestamp();
        json!({"used_percent": used, "window_minutes": minutes, "resets_at": resets_at})
    }

    fn report(self, thread: Codex, minute: i64, limits: Value) -> Codex {
        let count = json!({"type": "token_count", "info": null, "rate_limits": limits});
        thread.at(&self.plus(minute).to_rfc3339()).raw("event_msg", count)
    }
}

#[test]
fn the_latest_figure_of_each_window_is_shown_with_its_age_and_pace() {
    let now = Now::new();
    let both = |used| json!({"limit_id": "codex", "primary": now.window(300, used, 240), "secondary": now.window(10080, 20.0, 1440)});
    let early = now.report(Codex::new("early").prompt("One").reply("Done", FEW), -50, both(10.0));
    let late = now.report(Codex::new("late").prompt("Two").reply("Done", FEW), -30, both(50.0));
    let spark = json!({"limit_id": "spark", "primary": now.window(10080, 100.0, 60)});
    let late = now.report(now.report(late, -20, both(50.0)), -10, spark);
    // Neither a fork's copy of an old figure nor a wrong clock hides the latest.
    let fork = early.forked_as("fork", &now.plus(-5).to_rfc3339());
    let ahead = now.report(Codex::new("ahead").prompt("Three"), 100_000, both(1.0));
    let home = Home::with(&vec![early, late, fork, ahead]);

    let limits = home.json("limits");
    assert_eq!(column(&limits, "window_minutes"), [300, 10080, 10080]);
    let five_hours = json!({"agent": "codex", "used_percent": 50.0, "resets_at": now.plus(240), "seen_at": now.plus(-30), "estimated": false, "pace": "runs_out"});
    assert_has(&limits[0], five_hours);
    let runs_out: DateTime<Utc> = limits[0]["runs_out_at"].as_str().unwrap().parse().unwrap();
    assert!((now.plus(60)..now.plus(90)).contains(&runs_out), "{runs_out}");
    assert_has(&limits[1], json!({"used_percent": 20.0, "scope": null, "pace": "lasts"}));
    assert_has(&limits[2], json!({"used_percent": 100.0, "scope": "spark", "pace": "used_up"}));

    let rows = home.ok("limits").rows();
    assert_eq!(rows[0], "AGENT WINDOW USED RESETS PACE SEEN");
    for (row, start, pace) in [
        (1, "codex 5h 50% ", "runs out at"),
        (2, "codex 7d 20% ", "will last"),
        (3, "codex 7d spark 100% ", "used up"),
    ] {
        let row = &rows[row];
        assert!(row.starts_with(start) && row.contains(pace) && row.ends_with("m ago"), "{row}");
    }

    home.ok("rebuild");
    assert_eq!(column(&home.serve().json("/limits"), "seen_at"), column(&limits, "seen_at"));

    // Another person's plan is not the reader's.
    let colleague = Home::new();
    colleague.write("late.annals", home.ok("export late -f bundle").stdout);
    colleague.ok("import late.annals");
    assert_eq!(colleague.json("limits"), json!([]));
    colleague.ok("limits").says("No limits are known");
}

#[test]
fn a_window_that_has_reset_is_not_shown_as_used_and_a_block_stands_in() {
    let now = Now::new();
    let monthly = json!({"primary": now.window(43200, 99.0, -30_000)});
    let both =
        json!({"primary": now.window(300, 90.0, -600), "secondary": now.window(10080, 95.0, -500)});
    let thread =
        now.report(now.report(Codex::new("old").prompt("Go"), -40_000, monthly), -700, both);
    let home = Home::with(&thread);
    let limits = home.json("limits");
    assert_eq!(column(&limits, "window_minutes"), [300, 10080], "the month left the plan");
    for limit in limits.as_array().unwrap() {
        assert_has(limit, json!({"used_percent": null, "has_reset": true, "pace": "unknown"}));
    }
    home.ok("limits").prints("reset").never_mentions("%");

    let (earlier, lately) = (now.plus(-500).to_rfc3339(), now.plus(-90).to_rfc3339());
    let cart = Claude::new("cart").at(&earlier).prompt("One").reply("Done", [7, 7, 0, 0]);
    home.add(&cart.at(&lately).reply("More", [100_000, 10_000, 0, 0]));
    // A week that still holds says nothing of these five hours.
    let week = json!({"primary": now.window(10080, 95.0, 500)});
    let keyed = now.report(Codex::new("keyed").prompt("Two"), -650, week);
    home.add(&keyed.at(&lately).reply("Done", FEW));
    home.import();
    let limits = home.json("limits");
    assert_eq!(column(&limits, "estimated"), [true, true, false]);
    let end = now.plus(-90).duration_trunc(TimeDelta::hours(1)).unwrap() + TimeDelta::hours(5);
    let block = json!({"agent": "claude-code", "window_minutes": 300, "used_percent": null, "resets_at": end});
    assert_has(&limits[0], block);
    assert_eq!(figures(&limits[0]["usage"]).2, [100_000, 10_000, 0, 0]);
    let row = &home.ok("limits").says("An estimate is").rows()[1];
    assert!(row.contains("110.0k tokens, $0.45") && row.ends_with("- estimate"), "{row}");
}

#[test]
fn blocks_are_each_agents_own_whatever_the_filters() {
    let call = |session: Claude, time: &str, input| {
        session.at(&format!("2026-03-02T{time}:00Z")).reply("Done", [input, 1, 0, 0])
    };
    let shop = call(call(call(Claude::new("shop"), "13:59", 2), "14:01", 4), "23:40", 8);
    let blog = call(Claude::new("blog").project("/home/dev/blog"), "09:50", 1);
    let api =
        Codex::new("api").at("2026-03-02T12:30:00Z").prompt("Go").reply("Done", [16, 1, 0, 0]);
    let home = Home::with(&(vec![shop, blog], api));
    let rows = |by: &str, options: &str| {
        let report = home.json(format!("usage --by {by} {options}"));
        let row =
            |row: &Value| format!("{} {}", &row[by].as_str().unwrap()[8..], row["tokens"]["input"]);
        Vec::from_iter(report["rows"].as_array().unwrap().iter().map(row))
    };
    assert_eq!(rows("block", ""), ["02 09:00 3", "02 12:00 16", "02 14:00 4", "02 23:00 8"]);
    assert_eq!(rows("block", "--project shop --until 2026-03-02T14:00"), ["02 09:00 2"]);
    assert_eq!(rows("block", "--since 2026-03-02T13:00 --limit 3")[0], "02 09:00 2");
    assert_eq!(rows("block", "--agent codex --timezone +05:30"), ["02 17:30 16"]);
    assert!(home.ok("usage --by block").rows()[2].starts_with("2026-03-02 12:00 codex "));

    let hours = ["02 09:00 1", "02 12:00 16", "02 13:00 2", "02 14:00 4", "02 23:00 8"];
    assert_eq!(rows("hour", ""), hours);
    assert_eq!(rows("hour", "--project shop --timezone +05:30"), ["02 19:00 6", "03 05:00 8"]);
    let server = home.serve();
    assert_eq!(server.json("/usage?by=hour"), home.json("usage --by hour"));
    let page = server.get("/usage?by=hour&measure=tokens").is(200).text();
    assert!(page.contains("2 Mar 14:00 · claude-sonnet-4-5 · 5"), "{page}");
}
