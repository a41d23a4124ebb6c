use annals_domain::{DeviceId, curation::CurationChange};
use annals_projections::sessions;
use chrono::{TimeDelta, Utc};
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

#[test]
fn a_change_takes_effect_after_one_that_any_machine_dated_ahead() {
    let home = Home::with(&three_sessions());
    let (laptop, ahead) = (DeviceId(uuid::Uuid::new_v4()), Utc::now() + TimeDelta::days(400));
    home.with_store(async |store| {
        let night = sessions::find(&store, "night").await.unwrap();
        for change in [
            CurationChange::Star(true),
            CurationChange::Archive(true),
            CurationChange::Rename("Ahead".into()),
        ] {
            assert!(
                annals_app::curation::apply(&store, laptop, night, &change, ahead).await.unwrap()
            );
        }
    });
    for command in ["unstar night", "unarchive night", "rename night Draft", "rename night Final"] {
        home.ok(command);
    }
    let expected = json!({"starred": false, "archived": false, "title": "Final"});
    assert_has(&home.session("night"), expected.clone());
    home.ok("rebuild");
    assert_has(&home.session("night"), expected);
}
