//! Events of kinds, and versions of kinds, that only a newer release can read.

use crate::support::{
    Home, assert_holds_unknown_facts,
    history::{Claude, FEW},
    tables_holding,
};

fn session() -> Claude {
    Claude::new("s").prompt("Fix the cart").reply("Fixed", FEW)
}

#[test]
fn they_verify_and_change_no_answer() {
    let home = Home::with(&session());
    let expected = home.answers();
    home.append_unknown_events("A narwhal in the cart");
    home.assert_verifies();
    home.assert_answers(&expected, "with unknown events");
    home.ok("rebuild");
    home.assert_answers(&expected, "after a rebuild");

    home.add(&session().prompt("And the till"));
    home.import();
    assert_eq!(home.texts("s"), ["Fix the cart", "Fixed", "And the till"]);
    assert_holds_unknown_facts(&mut home.sql());

    let tamper = r#"set session_replication_role = replica;
        update events set facts = '{"kind":"vanished"}' where facts->>'kind' = 'teleported'"#;
    home.sql().batch_execute(tamper).unwrap();
    home.run("verify").exits(1);
}

#[test]
fn a_bundle_carries_them_unchanged() {
    let sender = Home::with(&session());
    sender.append_unknown_events("A narwhal");
    sender.ok("export s -o s.annals");
    let receiver = sender.neighbour();
    receiver.ok(["import", &sender.path("s.annals")]);
    assert_holds_unknown_facts(&mut receiver.sql());
    assert!(tables_holding(&mut receiver.sql(), "A narwhal").contains("events"));
    assert_eq!(receiver.json("show s --full"), sender.json("show s --full"));
    receiver.assert_verifies();

    // It would erase from the receiver's own log once that is upgraded.
    let bundle = sender.ok("export s -f bundle").stdout;
    receiver.write("b.annals", bundle.replace("\"teleported\"", "\"content_erased\""));
    receiver.run("import b.annals").exits(1).says("is damaged on line");
}

#[test]
fn their_content_is_redacted_and_forgotten_like_any_other() {
    let home = Home::with(&session());
    home.append_unknown_events("A narwhal named walrus77");
    home.ok("redact walrus77 --yes");
    assert_eq!(tables_holding(&mut home.sql(), "walrus77"), [].into());
    assert_eq!(home.texts("s"), ["Fix the cart", "Fixed"]);
    home.assert_verifies();

    home.ok("forget s --yes");
    let mut db = home.sql();
    assert_eq!(tables_holding(&mut db, "narwhal"), [].into());

    assert_holds_unknown_facts(&mut db);
    home.assert_verifies();
}
