//! `annals doctor`.

use serde_json::{Value, json};

use crate::support::{Home, assert_has};

const CLAUDE: &str = ".claude/projects/shop/c1.jsonl";
const GEMINI: &str = ".gemini/tmp/shop/chats/session-1.jsonl";
const KEEP_EVERYTHING: &str = r#"{"cleanupPeriodDays": 36500}"#;

fn claude_session() -> String {
    let row = json!({"type": "user", "sessionId": "c1", "uuid": "u1", "cwd": "/shop",
        "timestamp": "2026-03-01T10:00:00Z", "message": {"content": "Hello"}});
    format!("{row}\n")
}

fn gemini_session() -> String {
    let header =
        json!({"sessionId": "g1", "projectHash": "0", "startTime": "2026-03-01T10:00:00Z"});
    format!("{header}\n{}\n", json!({"id": "m1", "type": "user", "content": "Hello"}))
}

fn at<'a>(places: &'a Value, path: &str) -> &'a Value {
    places.as_array().unwrap().iter().find(|place| place["path"] == path).unwrap()
}

#[test]
fn doctor_says_what_was_found_where_and_what_is_wrong() {
    let mut home = Home::new();
    home.ok("doctor").prints(".codex/sessions: not there").prints("no history was found");
    home.write(CLAUDE, claude_session());
    home.write(".claude/settings.json", KEEP_EVERYTHING);
    home.ok("doctor").prints("1 file changed since the last import");
    home.import();
    home.ok("doctor").prints("Nothing is wrong").prints("1 session read").prints("None of codex");
    let diagnosis = home.json("doctor");
    for (folder, expected) in [
        (".claude/projects", json!({"agent": "claude-code", "exists": true, "files": 1})),
        (".codex/archived_sessions", json!({"agent": "codex", "exists": false, "files": 0})),
    ] {
        assert_has(at(&diagnosis["locations"], &home.path(folder)), expected);
    }

    home.configure(r#""report.timzone": "UTC""#);
    home.ok("doctor").prints("`report.timzone` is not a setting");

    // A fault does not keep it from saying what it can.
    home.write(".annals/settings.jsonc", "{ broken");
    home.run("doctor").exits(1).prints("settings.jsonc").prints("1 file");
    home.configure("");
    let nowhere = home.path("no-server").replace('/', "%2F");
    home.set("ANNALS_DATABASE_URL", format!("postgresql://me:hunter2@{nowhere}/annals"));
    home.run("doctor").exits(1).prints("ANNALS_DATABASE_URL").never_mentions("hunter2");
}

#[test]
fn each_store_is_listed_with_what_could_not_be_read_and_why() {
    let home = Home::new();
    home.write(GEMINI, gemini_session() + "{torn\n{\"type\": \"hologram\"}\n");
    let launch = |hour| format!("# aider chat started at 2026-03-01 {hour}:00:00\n\n#### Hi  \n\n");
    home.write("code/shop/.aider.chat.history.md", launch(10) + &launch(11));
    for number in 0..4 {
        home.write(&format!(".codeium/windsurf/cascade/{number}.pb"), [0x8f, 0x02, 0xc4]);
    }
    home.ok("import");

    home.ok("doctor")
        .prints(&format!("not understood: {}:3: not valid JSON", home.path(GEMINI)))
        .prints("not understood: records of the types hologram (1)")
        .prints("2 sessions read")
        .prints("4 files, 12 B, present but unreadable")
        .prints("skipped 4 files: Windsurf encrypts")
        .never_mentions("Nothing is wrong");
    let stores = &home.json("doctor")["stores"];
    let gemini = at(stores, &home.path(".gemini/tmp"));
    assert_has(gemini, json!({"sessions": 1, "unknown": {"hologram": 1}, "skipped": []}));
    assert_has(&gemini["problems"][0], json!({"path": home.path(GEMINI), "line": 3}));
    let aider = at(stores, &home.path("code/shop/.aider.chat.history.md"));
    assert_has(aider, json!({"agent": "aider", "sessions": 2, "problems": []}));
}

#[test]
fn a_vendor_that_will_delete_its_history_gets_a_warning() {
    let mut home = Home::new();
    home.write(CLAUDE, claude_session());
    home.ok("doctor")
        .prints("Claude Code deletes sessions older than 30 days")
        .prints(&home.path(".claude/settings.json"))
        .never_mentions("Gemini CLI");

    home.set("GEMINI_CLI_HOME", home.path("elsewhere"));
    home.write(&format!("elsewhere/{GEMINI}"), gemini_session());
    let settings = json!({"general": {"sessionRetention": {"maxAge": "36h", "maxCount": 5}},
        "mcpServers": {"db": {"env": {"PASSWORD": "hunter2"}}}});
    home.write("elsewhere/.gemini/settings.json", settings.to_string());
    home.write(".claude/settings.json", KEEP_EVERYTHING);
    home.ok("doctor")
        .prints(
            "Gemini CLI is set to delete sessions older than 36 hours, and all but its newest 5",
        )
        .never_mentions("Claude Code")
        .never_mentions("hunter2");
    let report = home.ok("doctor --json").never_mentions("hunter2").json();
    let [rule] = &report["retention"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_has(rule, json!({"agent": "gemini", "max_days": 1.5, "max_sessions": 5}));
}
