//! The report on agents.

use serde_json::{Value, json};

use crate::support::{
    Home, assert_has, column,
    history::{Claude, Codex, FEW, Family, History, VendorFile},
};

const SECRET: &str = "AKIAIOSFODNN7QWERTYU";

/// Claude Code's row for a tool's failure differs from that of a success by one field.
fn with_failures(session: &Claude) -> VendorFile {
    let VendorFile { path, bytes } = session.file();
    let failure = r#""content":"Exit code 1""#;
    let text = String::from_utf8(bytes)
        .unwrap()
        .replace(failure, &format!(r#"{failure},"is_error":true"#));
    VendorFile { path, bytes: text.into() }
}

fn edit(session: Claude, before: &str, after: &str) -> Claude {
    let input =
        json!({"file_path": "/home/dev/shop/cart.py", "old_string": before, "new_string": after});
    let lines = [format!("-{before}"), format!("+{after}")];
    let hunk = json!({"oldStart": 7, "oldLines": 1, "newStart": 7, "newLines": 1, "lines": lines});
    session.call("Edit", input, FEW).result("Updated", json!({"structuredPatch": [hunk]}))
}

fn system(session: Claude, id: &str, fields: Value) -> Claude {
    let mut row = json!({"type": "system", "uuid": id, "sessionId": "stuck", "timestamp": "2026-03-02T10:05:00Z"});
    row.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    session.raw(row)
}

/// Three failures of one command, a slow success, a file that goes back and forth, and two errors.
fn stuck() -> Claude {
    let command = format!("deploy --key {SECRET}");
    let mut session = Claude::new("stuck").prompt("Deploy it");
    for _ in 0..3 {
        session = session.bash(&command, "Exit code 1", [10, 1, 30, 0]);
    }
    session = session.at("2026-03-02T10:01:00Z").call("Bash", json!({"command": "make"}), FEW);
    session = session.at("2026-03-02T10:01:30Z").result("Made", json!({}));
    session = edit(edit(edit(session, "a", "b"), "b", "a"), "a", "b");
    session = system(session, "compacted", json!({"subtype": "compact_boundary"}));
    session = system(session, "busy", json!({"subtype": "api_error", "error": {"message": "529"}}));
    let message =
        json!({"model": "<synthetic>", "content": [{"type": "text", "text": "API Error: 400"}]});
    system(
        session,
        "fatal",
        json!({"type": "assistant", "isApiErrorMessage": true, "message": message}),
    )
}

fn history() -> impl History {
    let usual = |number| {
        Claude::new(&format!("usual-{number}"))
            .at("2026-03-01T09:00:00Z")
            .prompt("Hi")
            .reply("Hello", [100_000, 0, 0, 0])
    };
    let dear = Claude::new("dear").model("claude-opus-4-5").at("2026-03-01T11:00:00Z");
    let dear = dear
        .prompt("Hi")
        .reply("Hello", FEW)
        .prompt("Read it all")
        .reply("Read", [0, 400_000, 0, 0]);
    let fork = stuck()
        .forked_as("fork")
        .at("2026-03-04T10:00:00Z")
        .prompt("Never mind")
        .prompt("[Request interrupted by user]");
    let codex = Codex::new("thread").prompt("List").exec("ls", "cart.py", FEW).reply("Done", FEW);
    let claude =
        Vec::from_iter((0..5).map(usual).chain([dear, stuck(), fork]).map(|it| with_failures(&it)));
    (claude, codex)
}

#[test]
fn the_report_counts_once_and_points_at_the_steps_worth_a_look() {
    let home = Home::with(&history());
    let report = home.json("diagnostics");
    let totals = &report["totals"];
    assert_has(
        totals,
        json!({"api_errors": 2, "retries": 1, "interruptions": 1, "compactions": 1}),
    );
    assert_has(
        &totals["sessions"],
        json!({"total": 9, "completed": 7, "failed": 1, "interrupted": 1}),
    );
    assert_eq!(report["categories"], json!({"external_history": totals["sessions"]}));
    assert_eq!(column(&report["tools"], "name")[..2], ["Bash", "Edit"]);
    assert_has(
        &report["tools"][0]["tool_calls"],
        json!({"total": 4, "ok": 1, "failed": 3, "failure_rate": 0.75, "median_ms": 1000, "p95_ms": 30_000}),
    );
    assert_eq!(column(&report["agents"], "name"), ["claude-code", "codex"]);

    let found = report["findings"].as_array().unwrap().iter().map(|finding| {
        let shown = home.json(format!(
            "show {} --step {}",
            finding["session"].as_str().unwrap(),
            finding["step"]
        ));
        json!([
            finding["kind"],
            finding["source_id"],
            finding["times"],
            finding["step"],
            shown[0]["kind"]
        ])
    });
    let expected = json!([
        ["repeated_failure", "stuck", 3, 2, "tool_called"],
        ["back_and_forth", "stuck", 2, 15, "file_changed"],
        ["cost_outlier", "dear", 33, 3, "prompt_submitted"],
        ["ended_on_error", "stuck", 1, 21, "turn_ended"],
    ]);
    assert_eq!(Value::from_iter(found), expected);
    assert_eq!(report["findings"][1]["subject"], "cart.py");
    let text = home.ok("diagnostics").prints("failed 3 times: deploy --key").never_mentions(SECRET);
    assert!(text.rows().contains(&"Bash 4 3 75.0% 1.0 s 30.0 s 0 33.0 s".into()), "{text}");

    // The day before had the six sessions without tools.
    let day = home.json("diagnostics --since 2026-03-02 --until 2026-03-02");
    let (current, previous) = (&day["change"]["current"], &day["change"]["previous"]);
    assert_has(previous, json!({"since": "2026-03-01T00:00:00Z", "until": "2026-03-02T00:00:00Z"}));
    assert_eq!([&current["sessions"]["total"], &previous["sessions"]["total"]], [1, 6]);
    assert_eq!([&current["tool_calls"]["total"], &previous["tool_calls"]["total"]], [7, 0]);
    assert_eq!(day["totals"]["cache_hit_rate"], 90.0 / 124.0);
    home.ok("diagnostics --agent aider").says("Nothing matches these filters");

    home.ok("rebuild");
    assert_eq!(home.json("diagnostics --since 2026-03-02 --until 2026-03-02"), day);
    home.ok("forget stuck --yes");
    let after = home.ok("diagnostics --json").never_mentions("deploy").never_mentions("cart.py");
    assert_eq!(
        after.never_mentions("API Error").json()["totals"]["tool_calls"],
        totals["tool_calls"]
    );
}

#[test]
fn under_every_filter_the_report_agrees_with_usage() {
    let home = Home::with(&(Family, history()));
    for filters in [
        "",
        "--agent codex",
        "--model opus",
        "--project shop --branch main",
        "--since 2026-03-02T10:07",
        "--until 2026-03-02T10:01 --timezone +05:45",
    ] {
        let (report, usage) = (
            home.json(format!("diagnostics {filters}")),
            home.json(format!("usage --by model {filters}")),
        );
        let ours =
            |of: &Value| json!([of["tool_calls"]["total"], of["model_calls"], of["cost_usd"]]);
        let theirs = |of: &Value| json!([of["tool_calls"], of["model_calls"], of["cost_usd"]]);
        assert_eq!(ours(&report["totals"]), theirs(&usage["totals"]), "{filters}");
        for row in usage["rows"].as_array().unwrap() {
            let is_it = |model: &&Value| model["name"] == row["model"].as_str().unwrap_or_default();
            let model = report["models"].as_array().unwrap().iter().find(is_it).unwrap();
            assert_eq!(ours(model), theirs(row), "{filters}");
        }
    }
}

#[test]
fn a_session_is_an_outlier_by_what_it_cost_with_its_sub_agents() {
    let plain = |id: &str| Claude::new(id).prompt("Go").reply("Done", FEW);
    let dear = [100_000, 100_000, 0, 0];
    let lead = plain("lead").delegate(("a", "Look"), FEW, |it| it.reply("Seen", dear), dear);
    let home = Home::with(&(Vec::from(["b", "c", "d", "e"].map(plain)), lead));
    let findings = &home.json("diagnostics")["findings"];
    assert_eq!(column(findings, "source_id"), ["lead"]);
    for field in ["cost_usd", "total_cost_usd"] {
        assert_eq!(findings[0][field], home.session("lead")[field], "{field}");
    }
    home.ok("diagnostics").prints("$1.80 (own ");
}
