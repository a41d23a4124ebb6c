use serde_json::{Value, json};

use crate::support::{
    Home, assert_has, column,
    history::{Claude, Codex, Tokens},
};

const PRICES_FILE: &str = ".annals/prices.jsonc";
const PRICES: &str = r#"{
  "models": {
    "acme": [
      { "input": 3, "output": 15, "cache_read": 0.3, "cache_write": 4, "cache_write_1h": 6, "web_search": 0.01 },
      { "above": 200000, "input": 6, "output": 30, "cache_read": 0.6 },
      // A price cut.
      { "from": "2026-07-01", "input": 1, "output": 5, "cache_read": 0.1 },
    ],
    "gpt-5": { "input": 10, "output": 100, "cache_read": 1 },
    "local": { "input": 0, "output": 0, "cache_read": 0 },
  },
  "aliases": { "gateway": "acme" },
}"#;

fn one_call(id: &str, model: &str, tokens: Tokens) -> Claude {
    Claude::new(id).model(model).reply("Done", tokens)
}

#[track_caller]
fn assert_costs(of: &Value, dollars: f64) {
    let cost = of["cost_usd"].as_f64();
    assert!(cost.is_some_and(|cost| (cost - dollars).abs() < 1e-9), "not ${dollars}: {of}");
}

#[test]
fn each_call_is_priced_at_the_rates_of_its_kind_size_and_day() {
    let hour = json!({"cache_creation": {"ephemeral_1h_input_tokens": 4000}});
    let searches = json!({"server_tool_use": {"web_search_requests": 3}});
    let around_the_cut = Claude::new("dated")
        .model("acme")
        .at("2026-06-30T23:59:59Z")
        .reply("Before", [100_000, 0, 0, 0])
        .reply("After", [10_000, 0, 0, 0]);
    let sessions = vec![
        one_call("kinds", "acme", [10_000, 2000, 100_000, 5000]),
        one_call("hour", "acme", [0, 0, 0, 5000]).billed(hour),
        one_call("searches", "acme", [1000, 0, 0, 0]).billed(searches),
        one_call("short", "acme", [200_000, 0, 0, 0]).reply("Again", [200_000, 0, 0, 0]),
        one_call("long", "acme", [150_000, 1000, 100_000, 0]),
        one_call("alias", "gateway", [1000, 0, 0, 0]),
        one_call("free", "local", [1000, 1000, 0, 0]),
        around_the_cut,
    ];
    let codex = Codex::new("codex").prompt("Go").reply("Done", [1000, 100, 9000, 0]);
    let home = Home::with(&(sessions, codex));
    // After the import: a price applies to what is already recorded.
    home.write(PRICES_FILE, PRICES);

    let expected = [
        ("kinds", 0.03 + 0.03 + 0.03 + 0.02),
        ("hour", 0.024 + 0.004),
        ("searches", 0.003 + 0.03),
        // Together the two calls pass the threshold, but neither does alone.
        ("short", 0.6 + 0.6),
        ("long", 0.9 + 0.03 + 0.06),
        ("alias", 0.003),
        ("free", 0.0),
        ("dated", 0.3 + 0.01),
        ("codex", 0.01 + 0.01 + 0.009),
    ];
    for (session, dollars) in expected {
        assert_costs(&home.session(session), dollars);
    }
    for zone in ["UTC", "Asia/Tokyo"] {
        assert_costs(&home.json(["usage", "--timezone", zone])["totals"], 2.703);
    }
    home.ok("usage").prints("$2.70").never_mentions("no price");
}

#[test]
fn a_model_without_a_price_is_unpriced_and_never_free() {
    let known = one_call("known", "acme", [100_000, 0, 0, 0]);
    let home = Home::with(&(known, one_call("unknown", "mystery-9", [5000, 500, 0, 0])));
    home.write(PRICES_FILE, PRICES);

    let unpriced = json!({"cost_usd": null, "unpriced_models": ["mystery-9"]});
    assert_has(&home.session("unknown"), unpriced.clone());
    assert_has(&home.json("usage --model mystery")["totals"], unpriced);
    let report = home.json("usage --by model");
    assert_eq!(column(&report["rows"], "cost_usd"), [json!(0.3), Value::Null]);
    assert_has(&report["totals"], json!({"cost_usd": 0.3, "unpriced_models": ["mystery-9"]}));

    for command in ["list --model mystery", "show unknown", "usage --model mystery"] {
        home.ok(command).prints("unpriced").never_mentions("$0");
    }
    home.ok("usage").prints("$0.30+").says("mystery-9").says(&home.path(PRICES_FILE));
    home.ok("usage --by model --csv").prints("mystery-9,1,0,0,5000,500,0,0,,mystery-9");
    home.ok("doctor").prints("mystery-9 has no price");

    home.write(PRICES_FILE, r#"{"models": {"acme": {"input": "three"}}}"#);
    home.run("usage").exits(1).says(&home.path(PRICES_FILE));
}

#[test]
fn a_sessions_cost_includes_its_sub_agents_with_its_own_share_beside() {
    let written =
        json!({"type": "create", "filePath": "/home/dev/shop/notes.md", "content": "Hi\n"});
    let work = |helper: Claude| {
        let input = json!({"file_path": written["filePath"], "content": written["content"]});
        helper.call("Write", input, [200_000, 0, 0, 0]).result("Created", written.clone())
    };
    let lead = Claude::new("lead").model("acme").prompt("Lead the work");
    let lead =
        lead.delegate(("helper", "Take notes"), [100_000, 0, 0, 0], work, [200_000, 0, 0, 0]);
    let home = Home::with(&(lead, one_call("alone", "acme", [150_000, 0, 0, 0])));
    home.write(PRICES_FILE, PRICES);

    assert_has(&home.session("lead"), json!({"cost_usd": 0.3, "total_cost_usd": 0.9}));
    assert_has(&home.session("alone"), json!({"cost_usd": 0.45, "total_cost_usd": 0.45}));
    let report = home.json("usage --by session");
    assert_eq!(column(&report["rows"], "cost_usd"), [0.6, 0.45, 0.3]);
    assert_eq!(column(&report["rows"], "total_cost_usd"), [0.6, 0.45, 0.9]);
    assert_costs(&report["totals"], 1.35);

    for command in ["list", "usage --by session --limit 1", "usage --by day,session"] {
        home.ok(command).prints("$0.90 (own $0.30)");
    }
    home.ok("usage --by session --csv").prints(",total_cost_usd").prints(",0.900000");
    home.ok("show lead").prints("$0.90 with 1 sub-agent (own $0.30)");
    home.ok("export lead --format markdown").prints("Cost with sub-agents").prints("0.90");

    let server = home.serve();
    for (page, expected) in [
        ("/sessions/lead", "$0.90 with 1 sub-agent (own $0.30)"),
        ("/usage", "$0.90 (own $0.30)"),
        ("/ui/sidebar", "$0.90 (own $0.30)"),
    ] {
        assert!(server.get(page).text().contains(expected), "{page}");
    }
    let outline = server.json("/sessions/lead/outline");
    let present = |field| column(&outline, field).into_iter().filter(|it| !it.is_null());
    let costs = present("sub_agents_spent").filter_map(|it| it["cost_usd"].as_f64());
    assert_eq!(costs.sum::<f64>(), 0.6);
    assert_eq!(Vec::from_iter(present("sub_agents_changed")), [json!([written["filePath"]])]);
}
