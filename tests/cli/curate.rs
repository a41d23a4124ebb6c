use serde_json::json;

use super::three_sessions;
use crate::support::{Home, assert_has, count};

#[test]
fn stars_titles_and_archiving_are_events_and_so_survive_a_rebuild() {
    let home = Home::with(&three_sessions());
    home.ok("star night").prints("Starred");
    home.ok(["rename", "night", "The long night"]).prints("The long night");
    assert_has(&home.json("archive blog"), json!({"source_id": "blog", "archived": true}));

    let mut db = home.sql();
    let events = count(&mut db, "select count(*) from events");
    home.ok("star night").prints("Nothing to change");
    assert_eq!(count(&mut db, "select count(*) from events"), events);

    db.batch_execute("truncate sessions, ledger_notes").unwrap();
    home.ok("rebuild");
    let marked = json!({"starred": true, "archived": false, "title": "The long night"});
    assert_has(&home.session("night"), marked);
    assert_eq!(home.listed(""), ["api", "blog", "night"], "marks neither hide nor reorder");
    assert_eq!(home.listed("--starred"), ["night"]);
    assert_eq!(home.listed("--archived"), ["blog"]);
    assert_eq!(home.listed("--no-archived"), ["api", "night"]);
    home.ok("list").prints("★ The long night").prints("[archived] Write a post");

    home.ok("unstar night");
    home.ok("unarchive blog");
    home.ok(["rename", "night", ""]);
    home.ok("rebuild");
    assert_has(&home.session("night"), json!({"starred": false, "title": "Fix the cart"}));
    assert_has(&home.session("blog"), json!({"archived": false}));

    home.ok("star night");
    assert_eq!(home.listed("--starred"), ["night"], "a star can be given a second time");
    home.assert_verifies();
}
