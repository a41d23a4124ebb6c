//! `annals settings`.

use std::fs;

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
