//! A store that an older or a newer release has written.

use annals_domain::{Event, SessionId};
use annals_eventstore::{Append, Stream};
use uuid::Uuid;

use super::prompt;
use crate::support::{
    Home, count,
    history::{Claude, FEW, Family},
};

#[test]
fn a_damaged_projection_is_mended_by_rebuild_and_an_outdated_one_by_any_report() {
    let home = Home::with(&Claude::new("s").prompt("Fix the cart").reply("Fixed", FEW));
    let (expected, mut db) = (home.answers(), home.sql());
    for (projection, damage) in [
        ("ledger", "update ledger_notes set standing = 3"),
        ("search", "delete from search_ranges"),
        ("timeline", "delete from timeline_pages"),
        ("usage", "update usage_rollups set quarters = ''"),
        ("sessions", "update sessions set title = 'stale'"),
    ] {
        db.batch_execute(damage).unwrap();
        assert_ne!(home.answers(), expected, "{damage}");
        home.ok(["rebuild", projection]);
        home.assert_answers(&expected, &format!("after rebuilding {projection}"));

        db.batch_execute(damage).unwrap();
        let outdate = "update checkpoints set version = version - 1 where projection = $1";
        assert_eq!(db.execute(outdate, &[&projection]).unwrap(), 1);
        home.assert_answers(&expected, &format!("with {projection} outdated"));
    }
}

#[test]
fn rebuilding_the_ledger_keeps_what_a_session_said_long_after_a_redaction() {
    let session = Claude::new("s").prompt("The key is walrus77");
    let home = Home::with(&session);
    home.ok("redact walrus77 --yes");
    // More than is folded at once.
    let session = (0..2100).fold(session, |it, number| it.prompt(&format!("Task {number}")));
    home.add(&session.prompt("A narwhal"));
    home.import();
    home.ok("rebuild ledger");
    assert_eq!(home.found("narwhal", ""), ["s:2102"]);
}

#[test]
fn a_newer_reader_mends_old_mistakes_from_the_originals_after_the_files_are_gone() {
    let home = Home::with(&Family);
    let (expected, mut db) = (home.answers(), home.sql());

    // What a faulty older reader might have made of the file: one prompt too many.
    let its_stream = "select device, source, revision, version, session
        from cursors join streams using (tenant, stream) where name = 'origin.jsonl'";
    let row = db.query_one(its_stream, &[]).unwrap();
    let stream = Stream { device: row.get(0), source: row.get(1), revision: row.get(2) };
    let events = vec![Event { session: row.get::<_, SessionId>(4), ..prompt("misread") }];
    let mistake = Append { id: Uuid::new_v4(), stream, expected_version: row.get(3), events };
    home.with_store(async |store| store.append(&mistake).await.unwrap());
    assert_eq!(home.found("misread", "").len(), 1);
    assert_eq!(home.totals().0, Family::TOTALS.0 + 1);

    home.delete(&Family);
    db.batch_execute("update cursors set reader_version = reader_version - 1").unwrap();
    assert_ne!(home.import(), 0);
    home.assert_answers(&expected, "after rereading");
    let kept = "select count(*) from events where position('misread' in content) > 0";
    assert_eq!(count(&mut db, kept), 1, "the mistake is superseded, not removed");
    home.assert_verifies();

    home.add(&Family);
    assert_eq!(home.import(), 0);
    home.ok("rebuild");
    home.assert_answers(&expected, "after a rebuild");
}

#[test]
fn what_a_newer_release_wrote_is_refused_and_left_untouched() {
    let session = Claude::new("s").prompt("One");
    let home = Home::with(&session);
    let mut db = home.sql();
    let events = count(&mut db, "select count(*) from events");
    home.add(&session.prompt("Two"));

    let newer_schema = "insert into refinery_schema_history (version, name) values (999, 'later')";
    for (command, upgrade, downgrade) in [
        ("import", newer_schema, "delete from refinery_schema_history where version = 999"),
        (
            "import",
            "update cursors set reader_version = reader_version + 1",
            "update cursors set reader_version = reader_version - 1",
        ),
        (
            "list",
            "update checkpoints set version = version + 1",
            "update checkpoints set version = version - 1",
        ),
    ] {
        db.batch_execute(upgrade).unwrap();
        home.run(command).exits(1).says("newer Annals").says("Upgrade");
        assert_eq!(count(&mut db, "select count(*) from events"), events, "{upgrade}");
        db.batch_execute(downgrade).unwrap();
    }
    home.import();
    assert_eq!(home.texts("s"), ["One", "Two"]);
}
