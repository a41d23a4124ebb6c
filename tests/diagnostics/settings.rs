//! `annals settings`.

use std::{collections::BTreeSet, fs, path::Path};

use annals_config::{Setting, SettingKind};
use serde_json::{Value, json};

use crate::support::Home;

const FILE: &str = ".annals/settings.jsonc";

#[test]
fn doctor_lists_every_faulty_setting_and_still_examines_the_store() {
    let home = Home::new();
    let faulty = [
        r#""privacy.offlineMode": "yes""#,
        r#""privacy.diagnosticsLevel": "none""#,
        r#""database.idleMinutes": -1"#,
        r#""memory.softLimitMb": "1 GB""#,
        r#""diagnostics.level": "off""#,
        r#""report.timezone": "Mars/Olympus""#,
    ];
    home.write(FILE, format!("{{{}}}", faulty.join(",\n")));
    let diagnosis = home.run("doctor --json").exits(1).json();
    let faults = diagnosis["faults"].as_array().unwrap();
    assert_eq!((faults.len(), &diagnosis["store"]["sessions"]), (faulty.len(), &0.into()));
    for (fault, line) in faults.iter().zip(faulty) {
        assert!(fault.as_str().unwrap().contains(line.split('"').nth(1).unwrap()), "{fault}");
    }
}

#[test]
fn settings_are_changed_by_command_and_the_rest_of_the_file_stays() {
    let home = Home::new();
    let written = "// Mine.\n{\n  /* Why not. */\n  \"privacy.offlineMode\": \"yes\", // On the train.\n  \"later.key\": 1,\n}\n";
    home.write(FILE, written);
    let file = || fs::read_to_string(home.path(FILE)).unwrap();
    home.ok("settings").says("write true or false").says("`later.key` is not a setting");

    for (command, said) in [
        ("set privacy.diagnosticsLevel none", r#"write "default", "performance-only" or "off""#),
        ("set diagnostics.intervalHours 0", "from 1 to 24"),
        ("set memory.softLimitMb -1", "a whole number of megabytes"),
        ("set report.timezone Mars/Olympus", "not a time zone"),
        ("set import.extraFolders relative", "whole paths"),
        ("set offlineMode true", "Did you mean `privacy.offlineMode`?"),
        ("get colour", "`annals settings` lists them"),
    ] {
        home.run(format!("settings {command}")).exits(2).says(said);
    }
    assert_eq!(file(), written);

    home.ok("settings set Privacy.OfflineMode ON").prints("privacy.offlineMode is now true.");
    home.ok("settings unset later.key");
    let racing = [
        "privacy.diagnosticsLevel Performance-Only",
        "import.extraFolders /a ~/b",
        "report.timezone UTC",
    ];
    for set in racing.map(|words| home.start(format!("settings set {words}"))) {
        set.finish().exits(0);
    }
    assert!(
        file().starts_with(
            "// Mine.\n{\n  /* Why not. */\n  \"privacy.offlineMode\": true, // On the train.\n"
        ),
        "{}",
        file()
    );
    let values = [
        "privacy.diagnosticsLevel",
        "import.extraFolders",
        "report.timezone",
        "diagnostics.intervalHours",
    ];
    let values = values.map(|key| home.ok(["settings", "get", key]).stdout).concat();
    assert_eq!(values, "performance-only\n[\"/a\",\"~/b\"]\nUTC\n12\n");

    home.write(FILE, "{ oops");
    home.run("settings set privacy.offlineMode true").exits(1).says("settings.jsonc:1: ");
    assert_eq!(file(), "{ oops");
}

#[test]
fn every_setting_can_be_read_set_and_unset() {
    let home = Home::new();
    home.write(FILE, "{}");
    for setting @ Setting { key, kind, .. } in Setting::ALL {
        let get = || home.ok(["settings", "get", key, "--json"]).json()["value"].take();
        let (typed, value) = match *kind {
            SettingKind::Flag if setting.default_value() == true => ("off", json!(false)),
            SettingKind::Flag => ("on", json!(true)),
            SettingKind::Number => ("7", json!(7)),
            SettingKind::Text(example) => (example, json!(example)),
            SettingKind::Choice(choices) => (choices[1], json!(choices[1])),
            SettingKind::Folders => ("~/a", json!(["~/a"])),
            SettingKind::List(example) => (example, json!([example])),
            SettingKind::Object(example) => (example, serde_json::from_str(example).unwrap()),
        };
        home.ok(["settings", "set", key, typed]);
        assert_eq!(get(), value, "{key}");
        home.ok(["settings", "unset", key]);
        assert_eq!(get(), setting.default_value(), "{key}");
    }
}

#[test]
fn the_docs_and_the_catalogue_have_the_same_settings() {
    const MISSPELT_EXAMPLES: [&str; 2] = ["import.excludeProjects", "agents.forbidden_paths"];
    const FILE_ENDINGS: [&str; 7] = ["md", "json", "jsonc", "jsonl", "html", "rs", "js"];
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");

    let reference = fs::read_to_string(docs.join("settings.md")).unwrap();
    for setting in Setting::ALL {
        let default = match setting.default_value() {
            Value::Null => "None".into(),
            value => format!("`{value}`"),
        };
        let row = format!("| `{}` | {default} |", setting.key);
        assert!(reference.contains(&row), "docs/settings.md lacks {row}");
    }

    let keys = BTreeSet::from_iter(Setting::ALL.iter().map(|setting| setting.key));
    let is_like_a_key = |text: &str| {
        let Some((section, name)) = text.rsplit_once('.') else { return false };
        keys.iter().any(|key| key.rsplit_once('.').is_some_and(|(its, _)| its == section))
            && !name.is_empty()
            && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
            && !FILE_ENDINGS.contains(&name)
    };
    for page in fs::read_dir(docs).unwrap().map(|entry| entry.unwrap().path()) {
        let text = fs::read_to_string(&page).unwrap_or_default();
        for word in text.split(['`', '"', ' ']).filter(|word| is_like_a_key(word)) {
            let is_known = keys.contains(word) || MISSPELT_EXAMPLES.contains(&word);
            assert!(is_known, "{} names `{word}`, which is not a setting", page.display());
        }
    }
}
