//! These copy the data within one major version, which takes the same steps as moving it to another.

use std::fs;
use std::os::unix::fs::symlink;

use annals_cluster::{Endpoint, Error};
use postgres::Client;

use crate::backup::STORE;
use crate::home::*;

const COUNT: &str = "SELECT count(*) FROM events";

fn stored() -> Home {
    let home = Home::new();
    home.sql(STORE);
    home
}

fn upgrade(
    home: &Home,
    verify: impl FnOnce(Endpoint) -> Result<(), String> + Send,
) -> Result<(), Error> {
    let same = home.cluster.status().unwrap().version;
    home.cluster.plan_upgrade(same, None)?.unwrap().run(verify)
}

#[track_caller]
fn assert_has_one_copy(home: &Home) {
    assert_eq!(names_in(&home.path), ["postgres"]);
    let mut folders = names_in(home.cluster.folder());
    folders.retain(|name| home.cluster.folder().join(name).is_dir());
    assert_eq!(folders, ["data", "used"]);
}

fn client(endpoint: Endpoint) -> Client {
    postgres::Config::from(endpoint.config).connect(endpoint.tls).unwrap()
}

#[test]
fn roles_grants_and_other_databases_move_too_and_no_old_copy_stays() {
    let home = stored();
    home.sql("CREATE ROLE reader LOGIN CONNECTION LIMIT 3; GRANT SELECT ON events TO reader");
    home.sql("REVOKE TEMPORARY ON DATABASE postgres FROM public");
    home.sql("REVOKE ALL ON FUNCTION lo_create FROM public");
    home.sql(r#"CREATE DATABASE "my notes/é""#);
    let notes = || {
        let mut endpoint = home.cluster.start().unwrap().endpoint();
        endpoint.config.dbname("my notes/é");
        client(endpoint)
    };
    notes().batch_execute(r#"CREATE TABLE "Odd ""name" AS SELECT 7 AS t"#).unwrap();

    upgrade(&home, |_| Ok(())).unwrap();
    assert_has_one_copy(&home);
    assert_eq!(home.sql(COUNT), "5000");
    assert_eq!(value(&mut notes(), r#"TABLE "Odd ""name""#), "7");
    let rights = "SELECT concat(rolconnlimit, has_table_privilege(oid, 'events', 'select'),
            has_database_privilege(oid, 'postgres', 'temp'),
            has_function_privilege(oid, 'lo_create(oid)', 'execute'))
        FROM pg_roles WHERE rolname = 'reader'";
    assert_eq!(home.sql(rights), "3tff");
    let refusal = home.connect().batch_execute("DELETE FROM events").unwrap_err();
    assert_eq!(refusal.as_db_error().unwrap().message(), "refused");
}

#[test]
fn a_copy_that_differs_or_does_not_verify_is_removed_and_changes_nothing() {
    let home = stored();
    let postmaster = home.postmaster();
    let refused = upgrade(&home, |copy| Err(format!("{} faults", value(&mut client(copy), COUNT))));
    assert_mentions(&refused.unwrap_err(), &["as it was", "5000 faults"]);

    // A stored generated column is computed again in the copy.
    home.sql(
        "CREATE FUNCTION unsteady() RETURNS float IMMUTABLE LANGUAGE sql RETURN random();
        CREATE TABLE drifting (n int, x float GENERATED ALWAYS AS (unsteady()) STORED);
        INSERT INTO drifting VALUES (1)",
    );
    let differs = upgrade(&home, |_| panic!("it is not asked")).unwrap_err();
    assert_mentions(&differs, &["the copy of public.drifting has different rows"]);

    assert_eq!((home.sql(COUNT), home.postmaster()), ("5000".into(), postmaster));
    assert_has_one_copy(&home);
}

#[test]
fn nobody_can_write_to_the_old_data_once_the_copy_has_begun() {
    let home = stored();
    let lease = home.cluster.start().unwrap();
    let mut outsider = connect(&lease);
    assert!(matches!(upgrade(&home, |_| Ok(())), Err(Error::InUse)));
    drop(lease);

    let verify = |_| {
        let insert = "SET lock_timeout = 1; INSERT INTO events VALUES (0, 'lost')";
        let error = outsider.batch_execute(insert).unwrap_err();
        assert_eq!(error.code(), Some(&postgres::error::SqlState::LOCK_NOT_AVAILABLE));
        Ok(())
    };
    upgrade(&home, verify).unwrap();
    assert_eq!(home.sql(COUNT), "5000");
}

#[test]
fn a_switch_that_was_killed_after_any_rename_leaves_one_whole_database() {
    let renames =
        [("restoring/data", "data.next"), ("data", "restoring/previous"), ("data.next", "data")];
    for (made, events) in [(0, "0"), (1, "0"), (2, "5000"), (3, "5000")] {
        let (home, new) = (Home::new(), stored());
        let path = |name| home.cluster.folder().join(name);
        home.sql("CREATE TABLE events ()");
        new.cluster.stop().unwrap();
        fs::create_dir(path("restoring")).unwrap();
        fs::rename(new.data(), path("restoring/data")).unwrap();
        // Until the first rename, the old server runs.
        for (from, to) in &renames[..made] {
            home.cluster.stop().unwrap();
            fs::rename(path(from), path(to)).unwrap();
        }

        assert!(home.cluster.status().unwrap().version.is_some());
        assert_eq!(home.sql(COUNT), events, "after {made}");
        assert_has_one_copy(&home);
    }
}

#[test]
fn data_behind_a_link_is_refused() {
    let home = stored();
    home.cluster.stop().unwrap();
    let elsewhere = home.path.join("elsewhere");
    fs::rename(home.data(), &elsewhere).unwrap();
    symlink(elsewhere, home.data()).unwrap();
    assert!(matches!(upgrade(&home, |_| Ok(())), Err(Error::LinkedData { .. })));
}
