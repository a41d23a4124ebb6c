use serde_json::json;

use super::three_sessions;
use crate::support::{Home, assert_has, column, figures};

/// Each row as its keys and its input tokens, which tell the calls apart.
fn grouped(home: &Home, by: &str, options: &str) -> Vec<String> {
    let report = home.json(format!("usage --by {by} {options}"));
    let row = |row: &serde_json::Value| {
        let keys = Vec::from_iter(by.split(',').map(|key| row[key].as_str().unwrap()));
        format!("{} {}", keys.join(" "), row["tokens"]["input"])
    };
    report["rows"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn usage_is_grouped_by_every_dimension_and_filtered_by_call() {
    let home = Home::with(&three_sessions());
    let totals = &home.json("usage")["totals"];
    assert_eq!(figures(totals), (3, 2, [43_500, 4350, 35, 3]));
    assert_has(totals, json!({"sessions": 3, "unpriced_models": []}));

    // Times run forwards; everything else has the costliest first.
    for (by, options, expected) in [
        (
            "day",
            "",
            &["2026-02-28 1000", "2026-03-01 2000", "2026-03-02 40000", "2026-03-03 500"][..],
        ),
        ("week", "", &["2026-02-23 3000", "2026-03-02 40500"]),
        ("month", "", &["2026-02 1000", "2026-03 42500"]),
        ("project", "", &["/home/dev/Blog 40000", "/home/dev/shop 3000", "/home/dev/api 500"]),
        ("branch", "", &["main 41000", "fix 2000", "trunk 500"]),
        ("model", "", &["claude-opus-4-5 40000", "claude-sonnet-4-5 3000", "gpt-5 500"]),
        ("agent", "", &["claude-code 43000", "codex 500"]),
        (
            "month,agent",
            "",
            &["2026-02 claude-code 1000", "2026-03 claude-code 42000", "2026-03 codex 500"],
        ),
        ("day", "--branch fix", &["2026-03-01 2000"]),
        ("day", "--model opus", &["2026-03-02 40000"]),
        ("day", "--agent codex", &["2026-03-03 500"]),
        ("agent", "--project shop --since 2026-03-01", &["claude-code 2000"]),
        ("agent", "--until 2026-02-28", &["claude-code 1000"]),
        ("day", "--limit 1", &["2026-03-03 500"]),
        ("agent", "--limit 1", &["claude-code 43000"]),
    ] {
        assert_eq!(grouped(&home, by, options), expected, "{by} {options}");
    }
    let by_session = &home.json("usage --by session")["rows"];
    assert_eq!(column(by_session, "source_id"), ["blog", "night", "api"]);
    assert_eq!(by_session[1]["session"], home.session("night")["id"]);
    assert_eq!(figures(&by_session[1]), (1, 1, [3000, 300, 30, 3]));

    let cut = home.ok("usage --limit 1 --json").says("Showing 1 of 4 rows").json();
    assert_eq!(&cut["totals"], totals);

    assert_eq!(
        home.ok("usage --by agent").rows(),
        [
            "AGENT SESSIONS PROMPTS TOOLS INPUT OUTPUT CACHE READ CACHE WRITE COST",
            "claude-code 2 2 1 43,000 4,300 30 3 $0.31",
            "codex 1 1 1 500 50 5 0 <$0.01",
            "Total 3 3 2 43,500 4,350 35 3 $0.31",
        ]
    );
    assert_eq!(
        home.ok("usage --by model --model opus --csv").rows(),
        [
            "model,sessions,prompts,tool_calls,input,output,cache_read,cache_write,cost_usd,unpriced_models,accuracy,sessions_unknown",
            "claude-opus-4-5,1,1,0,40000,4000,0,0,0.300000,,exact,0",
        ]
    );
}

#[test]
fn a_session_that_crosses_midnight_is_split_by_the_chosen_time_zone() {
    let mut home = Home::with(&three_sessions());
    let days =
        |home: &Home, options: &str| grouped(home, "day", &format!("--project shop {options}"));
    let (split, february, march) =
        (["2026-02-28 1000", "2026-03-01 2000"], ["2026-02-28 3000"], ["2026-03-01 3000"]);
    assert_eq!(days(&home, ""), split);
    assert_eq!(days(&home, "--timezone America/New_York"), february);
    assert_eq!(days(&home, "--timezone -00:15"), february);
    assert_eq!(days(&home, "--timezone Asia/Kathmandu"), march);
    assert_eq!(days(&home, "--timezone Asia/Tokyo --since 2026-03-01"), march);

    // The option outranks the setting, which outranks the system. This TZ needs no zone files.
    home.set("TZ", "JST-9");
    assert_eq!(days(&home, ""), march);
    home.configure(r#""report.timezone": "America/New_York""#);
    assert_eq!(days(&home, ""), february);
    assert_eq!(days(&home, "--timezone UTC"), split);
}
