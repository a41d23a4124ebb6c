//! Usage that was not recorded, or only roughly, never passes for a count.

use serde_json::{Value, json};

use super::{batch_of, with};
use crate::support::{Home, Server, assert_has};

/// A session of `agent`, named the same, with a reply and perhaps its usage.
fn record(server: &Server, agent: &str, accuracy: Option<&str>) {
    let usage = accuracy.map(|accuracy| {
        json!({"kind": "usage_reported", "model": "gpt-5", "tokens": {"output": 100_000}, "accuracy": accuracy})
    });
    let said =
        ["prompt_submitted", "assistant_spoke"].map(|kind| json!({"kind": kind, "text": "Hi"}));
    let events =
        said.into_iter().chain(usage).map(|event| with(event, "at", "2026-03-01T10:00:00Z"));
    let batch = with(with(batch_of(Value::from_iter(events)), "agent", agent), "source_id", agent);
    server.api("POST", "/events").body(batch).send().is(200);
}

#[test]
fn every_report_tells_unknown_and_estimated_use_from_counted() {
    let home = Home::new();
    let server = home.serve();
    record(&server, "mute", None);
    record(&server, "rough", Some("estimated"));
    record(&server, "short", Some("incomplete"));
    record(&server, "sure", Some("exact"));

    let no_tokens = json!({"input": 0, "output": 0, "cache_read": 0, "cache_write": 0});
    let unknown =
        json!({"accuracy": "unknown", "cost_usd": null, "tokens": no_tokens, "prompts": 1});
    assert_has(&home.session("mute"), unknown.clone());
    assert_has(&server.json("/usage?agent=mute")["totals"], unknown);
    assert_has(&home.session("rough"), json!({"accuracy": "estimated", "cost_usd": 1.0}));
    assert_has(
        &home.json("usage")["totals"],
        json!({"accuracy": "incomplete", "cost_usd": 3.0, "sessions": 4,
            "sessions_unknown": 1, "sessions_incomplete": 1, "sessions_estimated": 1}),
    );

    assert_eq!(
        home.ok("usage --by agent").says("unknown for 1 session").rows()[1..],
        [
            "rough 1 1 0 ~0 ~100,000 ~0 ~0 ~$1.00",
            "short 1 1 0 0+ 100,000+ 0+ 0+ $1.00+",
            "sure 1 1 0 0 100,000 0 0 $1.00",
            "mute 1 1 0 unknown unknown unknown unknown unknown",
            "Total 4 4 0 ~0+ ~300,000+ ~0+ ~0+ ~$3.00+",
        ]
    );
    assert_eq!(
        home.ok("usage --by agent --agent mute --csv").rows()[1],
        "mute,1,1,0,,,,,,,unknown,1"
    );
    for command in ["list --agent mute", "show mute"] {
        home.ok(command).prints("unknown").never_mentions("$0").never_mentions("0 tokens");
    }
    home.ok("show rough").prints("~100,000 tokens · ~$1.00 (estimated)");
    for page in ["/usage?agent=mute", "/sessions?agent=mute", "/ui/sidebar?agent=mute"] {
        let html = server.get(page).is(200).text();
        assert!(html.contains("unknown") && !html.contains("$0"), "{html}");
    }
    assert_eq!(server.json("/sessions/rough/outline")[1]["spent"]["accuracy"], "estimated");
}
