//! Histories that contradict what the server was sent before.

use std::process::Command;

use serde_json::json;

use super::rig::{Team, online};
use crate::support::{
    Home, count,
    history::{Claude, FEW},
};

#[test]
fn a_cloned_folder_is_reported_and_not_merged() {
    let (team, original, clone) = (Team::new(), online(Home::new()), online(Home::new()));
    let session = Claude::new("s").prompt("Before the copy").reply("Yes", FEW);
    team.sign_in(&original, &[&team.first_link, "--email", "ada@acme.test"]);
    original.record(&session);
    original.ok("sync on");
    original.ok("db stop");
    let copied = Command::new("cp")
        .args(["-a", &original.path(".annals/."), &clone.path(".annals")])
        .status();
    assert!(copied.unwrap().success());

    original.record(&session.clone().prompt("In the original"));
    clone.record(&session.prompt("In the clone"));
    original.ok("sync");
    clone.run("sync").exits(1).says("copied, restored").says("nothing was merged");
    assert_eq!(clone.found("In the original", ""), [""; 0]);
    assert!(!team.relay.has_carried("In the clone"));
    assert!(clone.json("sync status")["problem"].as_str().unwrap().contains("disagree"));
    original.ok("sync");
    original.ok("devices").prints("rewritten");
}

#[test]
fn the_server_and_the_machine_each_expose_the_others_rewriting() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    ada.record(&Claude::new("early").prompt("What really happened").reply("Yes", FEW));
    ada.record(&Claude::new("late").prompt("Afterwards"));
    ada.ok("sync on");
    let seal = ada.ok(["devices", "seal", ada.json("devices")[0]["name"].as_str().unwrap()]).stdout;
    ada.write("kept.seal", seal);
    ada.ok("verify --seal kept.seal");

    // A backup of the server that lacks the last session is restored.
    let mut server = team.sql();
    let rewind = "set session_replication_role = replica; delete from seals; delete from checkpoints;
        with lost as (delete from streams where stream = (select stream from events order by position desc limit 1) returning stream)
        delete from events where stream in (select stream from lost);
        update tenants t set head = coalesce((select max(position) from events where tenant = t.tenant), 0)";
    let events = count(&mut server, "select count(*) from events");
    server.batch_execute(rewind).unwrap();
    ada.ok("sync");
    assert_eq!(count(&mut server, "select count(*) from events"), events);
    team.host.ok("server verify");

    let early = "(select stream from events where position = 1)";
    ada.sql()
        .batch_execute(&format!(
            "set session_replication_role = replica; delete from streams where stream = {early}"
        ))
        .unwrap();
    ada.run("sync").exits(1).says("rewritten").says("fewer than");
    team.host.run("server verify").exits(1).prints("ada@acme.test").prints("found rewritten");

    server.batch_execute(&format!("delete from events where stream = {early}; update organisation_events set actor = 'eve' where position = 3")).unwrap();
    team.host
        .run("server verify")
        .exits(1)
        .prints("sealed events of this stream are gone")
        .prints("Acme: its log was changed");
}

#[test]
fn a_seal_that_arrives_after_the_next_is_no_rewriting() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    let kept = || ada.json(["devices", "seal", ada.json("devices")[0]["name"].as_str().unwrap()]);
    let [first, second] = ["first", "second"].map(|name| {
        ada.record(&Claude::new(name).prompt("Go"));
        ada.ok("sync on");
        kept()
    });
    let late = json!({"seal": first, "is_forked": false});
    assert_eq!(team.ask(&ada.token(), "POST", "/sync/v1/seal").body(late).send().json(), "kept");
    assert_eq!(kept(), second);
    team.host.ok("server verify");
}

#[test]
fn a_seal_that_cannot_be_read_is_not_taken_for_none() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    ada.record(&Claude::new("s").prompt("Go"));
    ada.ok("sync on");
    let seal = ada.json(["devices", "seal", ada.json("devices")[0]["name"].as_str().unwrap()]);

    let mut server = team.sql();
    server.batch_execute("update seals set seal = 'torn'").unwrap();
    let witnessing = json!({"seal": seal, "is_forked": false});
    let answer = team.ask(&ada.token(), "POST", "/sync/v1/seal").body(witnessing).send();
    assert!(answer.status >= 400, "{answer}");
    assert_eq!(count(&mut server, "select count(*) from seals where seal = 'torn'"), 1);
    team.host.run("server verify").exits(1).prints("a kept seal cannot be read");
}
