//! `annals db upgrade`. With one PostgreSQL these copy the data within its version.
//! `.ci/stages/upgrade` runs them again with a newer one in `ANNALS_TEST_NEW_PG_BIN`.

use std::{env, fs, path::Path, process::Command};

use postgres::{Client, NoTls};
use serde_json::json;

use crate::{
    audit::files_holding,
    support::{
        Home, assert_has, count, eventually,
        history::{Claude, Family},
        model::{Model, Wire, say},
        postgres,
    },
};

/// Has `home` use the newer PostgreSQL from now on. Gives its version, and the arguments that
/// upgrade to it.
fn install_newer(home: &mut Home) -> (u64, String) {
    let newer = env::var_os("ANNALS_TEST_NEW_PG_BIN").unwrap_or_else(|| postgres().into());
    let status = home.set("ANNALS_PG_BIN", &newer).json("db status");
    let probe = Home::new().set("ANNALS_PG_BIN", newer).json("db status");
    let version = probe["binaries_version"].as_str().unwrap();
    let major: u64 = version.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap();
    let is_newer = status["newer_version"] == major;
    (major, if is_newer { "db upgrade".into() } else { format!("db upgrade --to {major}") })
}

#[test]
fn every_answer_seal_and_role_moves_and_no_old_copy_outlasts_an_erasure() {
    let mut home = Home::with(&(Family, Claude::new("leaky").prompt("Of the walrus")));
    home.write("seal.json", home.ok("seal").stdout);
    let (expected, reader) = (home.answers(), home.ok("db url --read-only").stdout);
    let from = home.json("db status")["version"].as_u64().unwrap();
    home.ok("db upgrade").prints(&format!("already in PostgreSQL {from}"));
    home.run("db upgrade --to 14").exits(1).says("cannot move back to 14");
    home.run("db upgrade --to 99").exits(1).says("PostgreSQL 99 is not installed");
    home.ok("db stop");

    let (to, upgrade) = install_newer(&mut home);
    if to > from {
        home.run("list").exits(1).says("`annals db upgrade`");
        home.ok("db status").prints(&format!("moves the data to PostgreSQL {to}"));
    }
    home.run(format!("{upgrade} --old-bin nowhere")).exits(1).says("nowhere");
    let done = home.ok(format!("{upgrade} --seal seal.json"));
    done.prints(&format!("from PostgreSQL {from} to {to}"));
    assert_has(&home.json("db status"), json!({"version": to, "newer_version": null}));
    home.assert_answers(&expected, "after the upgrade");
    home.ok("verify --seal seal.json");
    assert!(home.sql().batch_execute("delete from events").is_err());
    let mut reader = Client::connect(reader.trim(), NoTls).unwrap();
    assert!(count(&mut reader, "select count(*) from v1_sessions") > 0);
    for forbidden in [
        "table events",
        "set transaction read write; create temp table t ()",
        // It gained an argument in PostgreSQL 17.
        "select pg_logical_emit_message(false, 'a', 'b'::text)",
    ] {
        let error = reader.batch_execute(forbidden).unwrap_err();
        assert!(error.as_db_error().unwrap().message().contains("permission denied"), "{error:?}");
    }

    assert_ne!(files_holding(Path::new(&home.path(".annals")), "walrus"), [""; 0]);
    home.ok("forget leaky --yes");
    assert_eq!(files_holding(Path::new(&home.path(".annals")), "walrus"), [""; 0]);
    home.assert_verifies();
}

#[test]
fn a_log_or_a_seal_that_does_not_verify_stays_where_it_is() {
    let empty = Home::new();
    empty.run("db upgrade").exits(1).says("no private database");
    empty.second_device().run("db upgrade").exits(1).says("outside database");
    empty.add(&Claude::new("other").prompt("Elsewhere"));
    empty.import();

    let mut home = Home::with(&Family);
    home.write("foreign.json", empty.ok("seal").stdout);
    let (mut db, version) = (home.sql(), home.json("db status")["version"].take());
    let (_, upgrade) = install_newer(&mut home);
    home.run(format!("{upgrade} --seal foreign.json")).exits(1).says("the copy has 1 fault");
    db.batch_execute(
        "set session_replication_role = replica; update events set at = now() where position = 2",
    )
    .unwrap();
    home.run(upgrade).exits(1).says("as it was").says("hash chain").says("`annals verify`");
    assert_has(&home.json("db status"), json!({"version": version, "replaced": []}));
    assert!(!fs::exists(home.path(".annals/postgres/restoring")).unwrap());
}

#[test]
fn a_killed_upgrade_loses_nothing_and_its_copy_does_not_outlast_an_erasure() {
    let mut home = Home::with(&(Family, Claude::new("leaky").prompt("Of the walrus")));
    let (expected, staging) = (home.answers(), home.path(".annals/postgres/restoring"));
    for reached in ["data.new", "data", "Checking"] {
        let (to, upgrade) = install_newer(&mut home);
        let mut running = home.start(upgrade);
        running.await_output("Copying");
        match reached {
            "Checking" => running.await_output(reached),
            file => {
                eventually(file, || Path::new(&staging).join(file).exists() || running.has_ended())
            }
        }
        running.kill();
        // On a busy machine it may have finished first.
        if home.json("db status")["version"] != to {
            home.set("ANNALS_PG_BIN", postgres());
        }
        home.assert_answers(&expected, reached);
        assert!(!fs::exists(&staging).unwrap(), "{reached}");
    }
    home.ok("forget leaky --yes");
    assert_eq!(files_holding(Path::new(&home.path(".annals")), "walrus"), [""; 0]);

    let (to, upgrade) = install_newer(&mut home);
    assert_has(&home.json(upgrade), json!({"upgraded": true, "to": to}));
    home.assert_verifies();
}

#[test]
fn the_service_comes_back_after_an_upgrade_even_a_killed_one_and_is_not_paused_during_a_run() {
    struct Stop(Command);
    impl Drop for Stop {
        fn drop(&mut self) {
            let _ = self.0.output();
        }
    }
    let mut home = Home::with(&Family);
    let (asked, done) = (home.path("asked"), home.path("done"));
    let model = Model::new(move |_| {
        fs::write(&asked, "").unwrap();
        eventually("the agent may finish", || Path::new(&done).exists());
        say("Done")
    });
    let _stop = Stop(home.command("service stop"));
    home.ok("service start --port 0");
    let agent =
        home.start(["run", "--base-url", &model.url(), "--model", Wire::Chat.model(), "Wait"]);
    eventually("the agent runs", || Path::new(&home.path("asked")).exists());
    let (to, upgrade) = install_newer(&mut home);
    let server = || home.json("service status")["pid"].take();

    let before = server();
    home.run(upgrade.as_str()).exits(1).says("an agent is running");
    assert_eq!(server(), before);
    home.write("done", "");
    agent.finish().exits(0);

    let mut killed = home.start(upgrade.as_str());
    killed.await_output("Copying");
    killed.kill();
    eventually("the service serves again", || home.json("service status")["running"] == true);
    assert_ne!(server(), before);

    home.ok(upgrade).says("The service pauses");
    assert_has(&home.json("service status"), json!({"running": true}));
    assert_has(&home.json("db status"), json!({"running": true, "version": to}));
    home.add(&Claude::new("later").prompt("After the upgrade"));
    eventually("it records", || !home.found("After the upgrade", "").is_empty());
}

#[test]
fn a_team_server_is_upgraded_with_its_roles() {
    let mut host = Home::new();
    host.ok("server organisation Acme");
    let (to, upgrade) = install_newer(&mut host);
    let upgraded = host.run(format!("server {upgrade}"));
    let (verified, status) = (host.run("server verify"), host.run("server db status --json"));
    host.ok("server db stop");
    upgraded.exits(0);
    verified.exits(0).prints("0 faults");
    assert_eq!(status.json()["version"], to);
}
