//! Events that only a newer release can read, on their way through a server that cannot.

use super::rig::Team;
use crate::support::{
    assert_holds_unknown_facts,
    history::{Claude, FEW},
    tables_holding,
};

#[test]
fn they_are_synced_unchanged_and_erased_everywhere() {
    let team = Team::new();
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    let desktop = team.another_machine(&laptop, "desktop");
    laptop.record(&Claude::new("s").prompt("Fix the cart").reply("Fixed", FEW));
    laptop.append_unknown_events("A narwhal");
    laptop.ok("sync on");
    desktop.ok("sync on");
    for mut db in [team.sql(), desktop.sql()] {
        assert_holds_unknown_facts(&mut db);
        assert!(tables_holding(&mut db, "narwhal").contains("events"));
    }
    assert_eq!(desktop.texts("s"), ["Fix the cart", "Fixed"]);
    assert_eq!(desktop.json("list"), laptop.json("list"));
    desktop.assert_verifies();

    desktop.ok("forget s --yes");
    desktop.ok("sync");
    laptop.ok("sync");
    for mut db in [team.sql(), laptop.sql(), desktop.sql()] {
        assert_holds_unknown_facts(&mut db);
        assert_eq!(tables_holding(&mut db, "narwhal"), [].into());
    }
    laptop.assert_verifies();
}
