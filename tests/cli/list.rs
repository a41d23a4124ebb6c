use chrono::{TimeDelta, Utc};
use serde_json::json;

use super::three_sessions;
use crate::support::{Home, assert_has, history::Claude};

#[test]
fn sessions_are_listed_newest_first_with_the_fields_that_scripts_depend_on() {
    let home = Home::with(&three_sessions());
    assert_eq!(home.listed(""), ["api", "blog", "night"]);
    let night = json!({
        "source_id": "night",
        "agent": "claude-code",
        "title": "Fix the cart",
        "project": "/home/dev/shop",
        "branch": "fix",
        "parent": null,
        "status": "completed",
        "started_at": "2026-02-28T23:50:00Z",
        "updated_at": "2026-03-01T00:10:00Z",
        "prompts": 1,
        "tool_calls": 1,
        "tokens": {"input": 3000, "output": 300, "cache_read": 30, "cache_write": 3},
    });
    assert_has(&home.session("night"), night);
    let api = json!({"agent": "codex", "project": "/home/dev/api", "status": "interrupted"});
    assert_has(&home.session("api"), api);

    let id = home.session("blog")["id"].as_str().unwrap()[..8].to_owned();
    let rows = home.ok("list --timezone Asia/Tokyo").rows();
    assert_eq!(rows.len(), 4);
    assert_eq!(rows[0], "ID UPDATED AGENT PROJECT STATUS PROMPTS TOKENS COST TITLE");
    // 40,000 tokens at $5 a million and 4,000 at $25, by the shipped table.
    let blog = "2026-03-02 19:00 claude-code Blog completed 1 44.0k $0.30 Write a post";
    assert_eq!(rows[2], format!("{id} {blog}"));
}

#[test]
fn filters_choose_sessions_and_a_cut_or_empty_list_says_why() {
    let home = Home::with(&three_sessions());
    for (options, expected) in [
        ("--agent claude-code", &["blog", "night"][..]),
        ("--project blog", &["blog"]),
        ("--project /home/dev/", &["api", "blog", "night"]),
        ("--project /home/dev/sho", &[]),
        ("--branch main", &["blog", "night"]),
        ("--branch fix", &["night"]),
        ("--model OPUS", &["blog"]),
        ("--since 2026-03-02", &["api", "blog"]),
        ("--until 2026-03-02", &["blog", "night"]),
        ("--until 2026-02", &["night"]),
        ("--until 2026-02 --timezone +01:00", &[]),
        ("--since 2026-03-01 --until 2026-03-01", &["night"]),
        ("--agent claude-code --since 2026-03-02T09:30", &["blog"]),
        ("--limit 2", &["api", "blog"]),
    ] {
        assert_eq!(home.listed(options), expected, "{options}");
    }
    home.ok("list --limit 2").says("Showing 2 of 3 sessions");
    home.ok("list --limit 3").never_mentions("Showing");
    home.ok("list --project nowhere").says("Nothing matches these filters");
    home.run("list --agent claud")
        .exits(2)
        .says("Did you mean `claude-code`?")
        .says("claude-code, codex, gemini");

    let asked = |id: &str, ago: TimeDelta| {
        Claude::new(id).at(&(Utc::now() - ago).to_rfc3339()).prompt("Go")
    };
    home.add(&(asked("now", TimeDelta::zero()), asked("earlier", TimeDelta::days(3))));
    home.add(&Vec::from_iter((0..50).map(|n| Claude::new(&format!("old-{n}")).prompt("Go"))));
    home.import();
    assert_eq!(home.listed("--since 7d"), ["now", "earlier"]);
    assert_eq!(home.listed("--since yesterday"), ["now"]);
    assert_has(&home.session("now"), json!({"status": "running"}));
    home.ok("list --json").says("Showing 50 of 55 sessions");
    assert_eq!(home.listed("--limit 0").len(), 55);
}
