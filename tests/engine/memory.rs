use serde_json::json;

use super::*;
use crate::support::model::{call, calls, say};

#[test]
fn memories_are_drawn_linked_prefetched_and_erased_with_their_session() {
    let home = shop();
    let model = Model::new(|asked| match asked.said()[0] {
        _ if asked.system().starts_with("You choose") => say("[1, 2]"),
        lines if asked.is_aside() && lines.contains("We ship on Fridays") => {
            say(r#"[{"text": "Releases are on Fridays.", "from": [1]}]"#)
        }
        _ if asked.is_aside() => say("[]"),
        "We ship on Fridays" => asked.next_of(&[calls([
            ("remember", json!({"text": "Ada likes tabs."})),
            ("update_state", json!({"state": "Tax is half done."})),
        ])]),
        _ if asked.mentions("Ada likes") == 0 => call("list_dir", json!({})),
        _ => say("Friday."),
    });
    let id = session(&run(&home, &model, "--agent builtin:os", "We ship on Fridays").exits(0));
    let listed = || in_shop(&home, &["memory", "--json"]).finish().exits(0).json();
    let (entries, steps) = (listed(), crate::agents::steps(&home, &id));
    assert_eq!(
        crate::support::column(&entries, "text"),
        ["Ada likes tabs.", "Releases are on Fridays."]
    );
    for (entry, kind) in entries.as_array().unwrap().iter().zip(["tool_called", "prompt_submitted"])
    {
        assert_eq!(entry["sources"][0]["session"], id.as_str());
        assert_eq!(entry["sources"][0]["step"], of_kind(&steps, kind, "step")[0]);
    }

    run(&home, &model, "--agent builtin:os", "When do we release?").exits(0);
    assert_eq!(
        ["Releases are on Fridays.\\n", "Tax is half done."].map(|it| model.last().mentions(it)),
        [1, 1]
    );

    let file = in_shop(&home, &["memory", "path"]).finish().stdout;
    fs::write(file.trim(), fs::read_to_string(file.trim()).unwrap() + "- My own note.\r\n")
        .unwrap();
    home.ok(["forget", &id, "--yes"]);
    assert_eq!(crate::support::column(&listed(), "text"), ["My own note."]);
    let model = Model::playing([]);
    run(&home, &model, "--agent builtin:os", "Again").exits(0);
    assert_eq!(model.last().mentions("half done"), 0);
}

#[test]
fn a_routine_needs_leave_and_goes_with_the_session_that_set_it() {
    let home = shop();
    home.write("shop/.annals/permissions.json", r#"{"deny": ["remember"]}"#);
    let follow_ups = (0..11).map(|_| ("schedule", json!({"prompt": "Again", "in_minutes": 600})));
    let told = results(
        &home,
        "--agent builtin:os",
        [calls(follow_ups), call("remember", json!({"text": "Tabs."}))],
    );
    assert_each_has(&told[9..], &["Scheduled", "10 follow-ups already", "the project denies"]);

    let model = Model::playing([call(
        "schedule",
        json!({"prompt": "Count the wombats", "cron": "0 3 * * *"}),
    )]);
    let mut running = start(&home, &model, "--agent builtin:os --wait", "Go");
    let asked = await_event(&mut running, "permission_asked", 1);
    let id = asked["session"].as_str().unwrap();
    assert!(asked["subject"].as_str().unwrap().contains("0 3 * * *"));
    home.ok(["agents", "answer", id, "allow"]);
    running.finish().exits(0);
    home.ok("schedule").prints("wombats");
    home.ok(["forget", id, "--yes"]);
    assert_eq!(home.json("schedule").as_array().unwrap().len(), 10);
    assert_eq!(crate::support::tables_holding(&mut home.sql(), "wombats"), [].into());
    run(&home, &model, &format!("--resume {id}"), "More").exits(1).says("was forgotten");
}

#[test]
fn memories_of_five_sessions_are_merged_at_most_once_a_day() {
    let home = shop();
    let model = Model::new(|asked| match asked.system() {
        system if system.starts_with("You tidy") => say(
            r#"[{"text": "We ship on Fridays.", "from": [1, 2]}, {"text": "Made up.", "from": [99]}]"#,
        ),
        _ if asked.is_aside() => say("[]"),
        _ => asked.next_of(&[call("remember", json!({"text": asked.said()[0]}))]),
    });
    define(
        &home,
        [json!({"id": "keeper", "learnings": {"enabled": true, "autoDreamEnabled": true}})],
    );
    let tell = |text: &str| session(&run(&home, &model, "--agent keeper", text).exits(0));
    let listed = || in_shop(&home, &["memory", "--json"]).finish().exits(0).json();
    let mergings = || {
        Vec::from_iter(model.asked().into_iter().filter(|it| it.system().starts_with("You tidy")))
    };

    let [first, second, ..] = ["Ship on Mondays.", "Ship on Fridays.", "Tabs.", "Cents."].map(tell);
    let file = in_shop(&home, &["memory", "path"]).finish().stdout;
    fs::write(file.trim(), fs::read_to_string(file.trim()).unwrap() + "- My own note.\n").unwrap();
    assert_eq!(mergings().len(), 0);

    tell("No emoji.");
    let entries = listed();
    assert_eq!(
        crate::support::column(&entries, "text"),
        ["Tabs.", "Cents.", "My own note.", "No emoji.", "We ship on Fridays."]
    );
    assert_eq!(
        crate::support::column(&entries[4]["sources"], "session"),
        [first.as_str(), second.as_str()]
    );
    assert_eq!(mergings()[0].mentions("My own note"), 0);

    for text in ["A.", "B.", "C.", "D.", "E."] {
        tell(text);
    }
    assert_eq!(mergings().len(), 1);
    home.ok(["forget", &first, "--yes"]);
    assert!(!listed().to_string().contains("Fridays"));
}
