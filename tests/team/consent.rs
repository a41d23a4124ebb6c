//! Turning sync off, and what it carries while it is on.

use std::fs;

use super::rig::Team;
use crate::support::{Home, history::Claude, tables_holding};

#[test]
fn a_sync_that_is_under_way_stops_when_it_is_turned_off() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    ada.record(&Claude::new("s").prompt("A walrus plan"));
    let account = ada.path(".annals/team.json");
    team.relay.meddle(move |head| {
        if head.contains("/sync/v1/heads") {
            let on = fs::read_to_string(&account).unwrap();
            let off = on.replace(r#""syncs_history": true"#, r#""syncs_history": false"#);
            fs::write(&account, off).unwrap();
        }
        None
    });
    ada.ok("sync on").prints("not synced");
    assert!(!team.relay.has_carried("walrus"));
}

#[test]
fn forgetting_while_sync_is_off_says_what_the_server_still_has() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    ada.record(&vec![Claude::new("s").prompt("A walrus plan"), Claude::new("t").prompt("More")]);
    ada.ok("sync on");
    ada.ok("sync off");
    ada.ok("forget s --yes").says("still has it").never_mentions("has reached");
    assert!(tables_holding(&mut team.sql(), "walrus").contains("events"));
    ada.ok("sync off --erase --yes");
    assert_eq!(tables_holding(&mut team.sql(), "walrus"), [].into());
    ada.ok("forget t --yes").never_mentions("still has it");
}

#[test]
fn a_session_that_came_in_a_bundle_is_synced_and_is_no_fork() {
    let team = Team::new();
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    let desktop = team.another_machine(&laptop, "desktop");
    laptop.record(&Claude::new("s").prompt("Carried by hand"));
    let bundle = laptop.ok("export s --format bundle").stdout;
    let newcomer = team.another_machine(&laptop, "new");
    for machine in [&desktop, &newcomer] {
        machine.write("s.annals", &bundle);
        machine.ok("import s.annals");
    }
    let all: [&Home; 3] = [&desktop, &newcomer, &laptop];
    all.iter().for_each(|machine| drop(machine.ok("sync on")));
    for machine in all {
        machine.ok("sync");
        assert_eq!(machine.found("Carried by hand", ""), ["s:1"]);
        machine.assert_verifies();
    }
}
