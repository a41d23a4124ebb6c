//! Files that hold no id are known by their content, whatever they are called.

use std::fs;

use serde_json::{Value, json};

use super::samples::SAMPLES;
use crate::support::{Home, column, tables_holding};

fn launch(second: u32, prompt: &str, reply: &str) -> String {
    format!(
        "\n# aider chat started at 2026-03-01 10:00:{second:02}\n\n> Aider v0.86.0  \n\
        > Model: gpt-5 with diff edit format  \n\n#### {prompt}  \n\n{reply}\n\n\
        > Tokens: {} sent, 5 received.  \n",
        100 + reply.len()
    )
}

fn ids(home: &Home) -> Vec<Value> {
    column(&home.json("list --limit 0"), "id")
}

#[test]
fn a_renamed_aider_repository_keeps_its_sessions_and_a_forgotten_one_stays_so() {
    let home = Home::new();
    let write = |repository: &str, launches: &[String]| {
        home.write(&format!("{repository}/.aider.chat.history.md"), launches.concat());
    };
    let mut launches = vec![
        launch(1, "Fix the cart", "Fixed"),
        launch(2, "A walrus", "Noted"),
        launch(3, "Add tax", "Added"),
    ];
    write("shop", &launches);
    home.import();
    // The ids of the first release, which stores hold.
    let named = home.listed("");
    assert_eq!(named[1], "20260301-100002-8d9001");
    home.ok(["forget", named[1].as_str().unwrap(), "--yes"]);
    let (before, totals) = (ids(&home), home.totals());

    for (from, to) in [("shop", "store"), ("store", "market")] {
        fs::rename(home.path(from), home.path(to)).unwrap();
        home.import();
        assert_eq!((ids(&home), home.totals()), (before.clone(), totals), "as {to}");
    }
    assert_eq!(home.texts(named[2].as_str().unwrap()), ["Fix the cart", "Fixed"]);

    // It grows, and is copied. A script starts Aider elsewhere in the very same seconds.
    launches.push(launch(4, "Ship it", "Shipped"));
    write("market", &launches);
    write("copy", &launches);
    write(
        "twin",
        &[launch(1, "Fix the cart", "There is no cart"), launch(2, "A seal", "Which seal?")],
    );
    home.import();
    assert_eq!((ids(&home).len(), home.totals().0), (6, 6));
    assert_eq!(tables_holding(&mut home.sql(), "walrus"), [].into());
    home.assert_verifies();
}

#[test]
fn a_renamed_transcript_is_the_same_session_and_two_of_one_name_are_two() {
    let home = Home::new();
    let names =
        ["windsurf transcript", "kiro log", "kiro folder", "cursor transcript", "cursor text"];
    let samples = || SAMPLES.iter().filter(|sample| names.contains(&sample.name));
    // Written where the vendor would, with `name` in place of the vendor's id.
    let write = |folder: &str, name: Option<&str>, turns: u32| {
        for (number, sample) in samples().enumerate() {
            let id = sample.talk(turns).id;
            for mut file in sample.files(turns) {
                if let Some(name) = name {
                    file.path = file.path.replace(&id, &format!("{name}-{number}"));
                }
                file.write(&home, folder);
            }
        }
    };
    write("", None, 2);
    write("", Some("copy"), 1);
    home.import();
    let before = ids(&home);
    assert_eq!((before.len(), home.totals().0), (5, 10));
    write("", Some("longer"), 3);
    home.import();
    assert_eq!((ids(&home).len(), home.totals().0), (5, 15));

    for id in &before {
        home.ok(["forget", id.as_str().unwrap(), "--yes"]);
    }
    write("", Some("again"), 3);
    home.ok("import").says("is a copy of a forgotten session");
    assert_eq!(ids(&home).len(), 5);
    for word in ["Oui", "Café"] {
        assert_eq!(tables_holding(&mut home.sql(), word), [].into());
    }

    for (folder, prompt) in [("ada", "Ada asks"), ("bob", "Bob asks")] {
        let line = json!({"type": "user_input", "user_input": {"user_response": prompt}});
        home.write(&format!("{folder}/chat.jsonl"), format!("{line}\n"));
        home.ok(["import", folder]);
    }
    let hits = home.found(" asks", "");
    assert!(hits.len() == 2 && hits[0] != hits[1], "{hits:?}");
    assert_eq!(ids(&home).len(), 7);
}
