//! The settings that widen and narrow what is imported.

use serde_json::json;

use super::cursor::Cursor;
use crate::support::{
    Home, assert_has, count,
    history::{Claude, Codex, FEW, Family, History},
};

const MARKER: &str = "payroll";
const EXCLUDED: &str = r#""import.excludedProjects": ["/home/dev/shop/", "/home/dev/api"]"#;

fn assert_nothing_stored(home: &Home) {
    let mut db = home.sql();
    for table in ["events", "streams", "cursors", "originals", "files where path <> ''"] {
        assert_eq!(count(&mut db, &format!("select count(*) from {table}")), 0, "{table}");
    }
}

#[test]
fn nothing_of_an_excluded_project_is_stored_in_any_order_until_the_exclusion_goes() {
    let host = Home::with(&Family);
    let (expected, mut files) = (host.answers(), Family.files());
    for _ in 0..2 {
        let home = host.neighbour();
        home.configure(r#""import.excludedProjects": ["/home/dev"]"#);
        for file in &files {
            home.add(file);
            home.import();
        }
        assert_nothing_stored(&home);
        home.configure("");
        home.import();
        home.assert_answers(&expected, "without the exclusion");
        files.reverse();
    }
}

#[test]
fn other_projects_are_read_whole_even_from_files_that_they_share() {
    let home = Home::new();
    home.configure(EXCLUDED);
    let kept = Claude::new("kept").project("/home/dev/shopping").prompt("Test");
    let kept = kept.bash_spilling("make", "first\nlast line", FEW);
    let secret = Codex::new("secret").prompt(MARKER);
    let cursor = Cursor::start(&home);
    cursor.store("hidden", "/home/dev/shop/api", &[MARKER]);
    cursor.store("shown", "/home/dev/blog", &["Hello"]);
    home.add(&(secret.index(MARKER), secret));
    home.add(&kept.files().pop().unwrap());
    home.ok("import").says("waits until it is known");
    home.add(&kept);
    home.import();
    assert_eq!(home.listed("").len(), 2);
    assert_eq!(home.found("last line", ""), ["kept:3"]);
    let stored = format!("select count(*) from events where position('{MARKER}' in content) > 0");
    assert_eq!(count(&mut home.sql(), &stored), 0);
    assert_has(&home.json("import"), json!({"events": 0, "files_read": 0}));

    home.configure("");
    home.import();
    assert_has(&home.session("secret"), json!({"title": MARKER}));
    assert_eq!(home.texts("hidden"), [MARKER]);
    home.assert_verifies();
}

#[test]
fn a_session_that_is_excluded_later_keeps_what_it_had_and_gains_nothing() {
    let session = Claude::new("s").prompt("Before");
    let home = Home::with(&session);
    home.configure(EXCLUDED);
    home.add(&session.prompt("During"));
    assert_eq!(home.import(), 0);
    home.configure("");
    home.import();
    assert_eq!(home.texts("s"), ["Before", "During"]);
}

#[test]
fn extra_folders_are_read_and_watched() {
    let home = Home::new();
    home.configure(r#""import.extraFolders": ["~/laptop", "~/saved", "~/unmounted"]"#);
    let file = Claude::new("copied").prompt("Hello").file();
    home.write(&format!("laptop/{}", file.path), file.bytes);
    home.write("saved/a.json", Codex::new("stray").prompt("Hello").file().bytes);
    home.ok("import").says("unmounted: this folder in import.extraFolders is not there");
    assert_eq!(home.listed("").len(), 2);

    let server = home.serve();
    home.write("saved/b.jsonl", Codex::new("later").prompt("Afterwards").file().bytes);
    server.await_word("Afterwards");
}
