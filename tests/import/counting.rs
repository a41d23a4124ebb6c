//! What is written down several times counts once, for the session that did it.

use serde_json::json;

use crate::support::{
    Home, assert_has, column, figures,
    history::{Claude, Codex, FEW, Family, History, VendorFile},
};

#[test]
fn forks_resumes_and_sub_agents_are_each_credited_with_their_own_work() {
    let home = Home::with(&Family);
    assert_eq!(home.listed("").len(), Family::SESSIONS.len());
    for (session, expected) in Family::SESSIONS {
        assert_eq!(figures(&home.session(session)), expected, "{session}");
    }
    assert_eq!(home.totals(), Family::TOTALS);

    for (child, relation, parent) in [
        ("scout", "sub_agent", "origin"),
        ("fork", "fork", "origin"),
        ("fork-of-fork", "fork", "fork"),
        ("resumed", "fork", "origin"),
        ("thread-fork", "fork", "thread"),
        ("thread-helper", "sub_agent", "thread"),
    ] {
        let parent = &home.session(parent)["id"];
        assert_has(&home.session(child), json!({"parent": parent, "relation": relation}));
    }
    for (session, title) in [("origin", "Cart rounding"), ("thread", "Cart endpoint")] {
        assert_has(&home.session(session), json!({"parent": null, "title": title}));
    }
    assert_has(&home.session("scout"), json!({"title": "Helper scout"}));

    // A fork replays what it inherited, but a search leads to where that happened.
    let inherited = column(&home.json("show thread-fork"), "inherited");
    assert_eq!(inherited, [true, true, true, true, true, false, false]);
    assert_eq!(home.found("Add a cart endpoint", ""), ["thread:1"]);
    assert_eq!(home.found("Add a cart endpoint", "--session thread-fork"), ["thread-fork:1"]);
    assert_eq!(home.found("all green", ""), ["origin:6"]);
    for session in ["origin", "fork"] {
        assert_eq!(home.json(["show", session])[5]["text"], Family::SPILLED, "{session}");
    }
}

#[test]
fn importing_again_adds_nothing_even_if_the_files_were_written_again() {
    let home = Home::with(&Family);
    let expected = home.answers();
    assert_eq!(home.import(), 0);
    home.ok("import").prints(&format!("Nothing new in {} files", Family.files().len()));

    home.delete(&Family);
    home.add(&Family);
    assert_has(&home.json("import"), json!({"events": 0, "rewritten": []}));
    home.assert_answers(&expected, "after importing again");
}

#[test]
fn a_response_that_grows_between_imports_counts_once_at_its_largest() {
    let opened = Claude::new("s").prompt("Explain").think("Hmm", [10, 1, 100, 5]);
    let home = Home::with(&opened);
    assert_eq!(home.totals(), (1, 0, [10, 1, 100, 5]));

    let grown = opened.think("Let me see", [10, 40, 100, 5]);
    home.add(&grown);
    home.import();
    assert_eq!(home.totals(), (1, 0, [10, 40, 100, 5]));

    home.add(&grown.reply("Because", [10, 95, 100, 5]));
    home.import();
    assert_eq!(home.totals(), (1, 0, [10, 95, 100, 5]));
    assert_eq!(home.texts("s"), ["Explain", "Hmm", "Let me see", "Because"]);
}

#[test]
fn a_fork_holds_its_copied_history_until_its_parent_is_imported() {
    let parent = Claude::new("parent").prompt("Start").reply("Started", [100, 10, 0, 0]);
    let fork = parent.forked_as("fork").prompt("Branch off").reply("Done", [5, 1, 0, 0]);
    let home = Home::with(&fork);
    assert_eq!(figures(&home.session("fork")), (2, 0, [105, 11, 0, 0]));

    home.add(&parent);
    home.import();
    assert_eq!(figures(&home.session("fork")), (1, 0, [5, 1, 0, 0]));
    assert_eq!(figures(&home.session("parent")), (1, 0, [100, 10, 0, 0]));
}

#[test]
fn a_rollout_is_the_same_source_when_archived_compressed_or_in_both_forms() {
    let short = Codex::new("t").prompt("One").reply("Done", [100, 10, 50, 0]);
    let long = short.clone().prompt("Two").exec("ls", "a.rs", FEW);
    let home = Home::with(&short);

    let mut previous = short.file();
    for moved in [short.file().archived(), short.file().archived().compressed()] {
        home.delete(&previous);
        home.add(&moved);
        assert_eq!(home.import(), 0, "{}", moved.path);
        previous = moved;
    }

    // Taken up again: the plain file grows while the compressed one stays behind.
    let both_forms = (previous, long);
    let at_once = home.neighbour();
    for home in [&home, &at_once] {
        for _ in 0..2 {
            home.add(&both_forms);
            home.import();
            assert_has(&home.session("t"), json!({"rewrites": 0}));
            assert_eq!(home.totals(), (2, 1, [101, 11, 50, 0]));
            assert_eq!(home.texts("t"), ["One", "Done", "Two", "a.rs"]);
        }
    }
}

#[test]
fn what_codex_imported_from_claude_code_counts_only_there_and_is_forgotten_with_it() {
    let original = Claude::new("original").prompt("Start").reply("Started", [100, 10, 0, 0]);
    let turn = json!({"type": "task_started", "turn_id": "external-import-turn-1", "started_at": 1_772_000_000});
    let events = [
        turn,
        json!({"type": "user_message", "message": "Start"}),
        json!({"type": "agent_message", "message": "Started"}),
        json!({"type": "task_complete"}),
    ];
    let id = "019e5615-1ef8-7270-b988-4f52f86449a4";
    let thread =
        |id| events.iter().fold(Codex::new(id), |it, event| it.raw("event_msg", event.clone()));
    let copy = thread(id);
    let imports =
        json!({"records": [{"source_path": original.file().path, "imported_thread_id": id}]});
    let imports = VendorFile {
        path: ".codex/external_agent_session_imports.json".into(),
        bytes: imports.to_string().into(),
    };
    let home = Home::with(&(original, (copy.clone(), imports)));
    assert_eq!(home.totals(), (1, 0, [100, 10, 0, 0]));
    let (parent, copied) = (home.session("original"), home.session(id));
    assert_has(&copied, json!({"parent": parent["id"], "title": "Start", "accuracy": "exact"}));
    assert!(copied["started_at"].as_str().unwrap().starts_with("2026-02-25"), "{copied}");

    home.add(&copy.prompt("Go on").reply("Done", [5, 1, 0, 0]));
    home.import();
    assert_eq!(figures(&home.session(id)), (1, 0, [5, 1, 0, 0]));
    assert_eq!(column(&home.json(["show", id]), "inherited"), [true, true, false, false]);

    // Every import numbers its turns alike.
    let unrelated = "029e5615-1ef8-7270-b988-4f52f86449a4";
    home.add(&thread(unrelated));
    home.import();
    home.ok("forget original --yes");
    assert_eq!(home.found("Start", ""), [2, 1].map(|step| format!("{unrelated}:{step}")));
    assert_eq!(home.found("Done", ""), [format!("{id}:4")]);
    assert_eq!(home.import(), 0);
    home.assert_verifies();
}

#[test]
fn a_total_is_incomplete_only_while_a_codex_file_stops_before_its_tokens() {
    let stopped = || Codex::new("s").prompt("Go").reply("One", FEW).prompt("On").think("Hm");
    let home = Home::with(&stopped());
    assert_eq!(home.session("s")["accuracy"], "incomplete");
    home.add(&stopped().reply("Two", FEW));
    home.import();
    assert_eq!(home.session("s")["accuracy"], "exact");
}

#[test]
fn a_total_is_incomplete_until_a_sub_agents_file_is_found() {
    let parent = Claude::new("s").prompt("Go").call("Agent", json!({"prompt": "Look"}), FEW);
    let home = Home::with(&parent.result("Seen", json!({"agentId": "a", "status": "completed"})));
    let accuracies = || {
        [
            home.session("s")["total_accuracy"].clone(),
            home.json("usage")["totals"]["accuracy"].clone(),
        ]
    };
    assert_eq!(accuracies(), ["incomplete"; 2]);
    let row = json!({"type": "assistant", "sessionId": "s", "agentId": "a", "isSidechain": true, "uuid": "u",
        "timestamp": "2026-03-01T10:00:00Z", "message": {"id": "m", "usage": {"input_tokens": 9}}});
    home.write(".claude/projects/p/s/subagents/agent-a.jsonl", format!("{row}\n"));
    home.import();
    assert_eq!(accuracies(), ["exact"; 2]);
}
