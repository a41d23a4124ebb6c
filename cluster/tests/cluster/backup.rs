use std::fs;
use std::path::PathBuf;
use std::process::Command;

use annals_cluster::{Cluster, Error};

use crate::home::*;

pub const STORE: &str = "
    CREATE TABLE refinery_schema_history AS SELECT 1 AS version;
    CREATE TABLE events AS SELECT n, md5(n::text) AS content FROM generate_series(1, 5000) n;
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused'; END $$;
    CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events
        EXECUTE FUNCTION refuse()";
const DIGEST: &str = "SELECT md5(string_agg(content, '' ORDER BY n)) FROM events";

fn backed_up() -> (Home, PathBuf) {
    let home = Home::new();
    home.sql(STORE);
    let file = home.outer.path().join("annals backup.dump");
    let size = home.cluster.backup(&file).unwrap();
    assert_eq!(size, fs::metadata(&file).unwrap().len());
    (home, file)
}

#[test]
fn a_backup_restores_into_a_new_home() {
    let (source, file) = backed_up();
    assert_eq!(mode(&file), 0o600);

    let target = Home::named(&"long".repeat(50));
    let restored = target.cluster.restore(&file, false).unwrap();
    assert_eq!((restored.events, restored.moved_aside), (5000, None));
    assert_eq!(target.sql(DIGEST), source.sql(DIGEST));
    let refusal = target.connect().batch_execute("DELETE FROM events").unwrap_err();
    assert_eq!(refusal.as_db_error().unwrap().message(), "refused");
}

#[test]
fn a_backup_overwrites_nothing_and_needs_a_store() {
    let home = Home::new();
    let file = home.outer.path().join("file");
    assert!(matches!(home.cluster.backup(&file), Err(Error::NothingToBackUp)));
    home.sql("SELECT 1");
    assert!(matches!(home.cluster.backup(&file), Err(Error::NothingToBackUp)));
    assert_eq!(names_in(home.outer.path()), ["home"]);

    home.sql(STORE);
    fs::write(&file, "precious").unwrap();
    assert!(matches!(home.cluster.backup(&file), Err(Error::BackupExists { .. })));
    assert_eq!(fs::read_to_string(file).unwrap(), "precious");
}

#[test]
fn a_store_with_events_is_replaced_only_on_request_and_is_kept() {
    const COUNT: &str = "SELECT count(*) FROM events";
    let (home, file) = backed_up();
    home.sql("INSERT INTO events VALUES (0, 'later')");
    assert!(matches!(home.cluster.restore(&file, false), Err(Error::NotEmpty)));
    let lease = home.cluster.start().unwrap();
    assert!(matches!(home.cluster.restore(&file, true), Err(Error::InUse)));
    drop(lease);
    assert_eq!(home.sql(COUNT), "5001");

    let aside = home.cluster.restore(&file, true).unwrap().moved_aside.unwrap();
    assert_eq!(home.sql(COUNT), "5000");
    let previous = Home::new().with(|_| Cluster::new(&aside).binaries(postgres()));
    assert_eq!(previous.sql(COUNT), "5001");
}

#[test]
fn an_empty_store_needs_no_request_and_a_damaged_one_can_be_replaced() {
    let (_source, file) = backed_up();
    let home = Home::new();
    home.sql("CREATE TABLE events ()");
    assert_eq!(home.cluster.restore(&file, false).unwrap().events, 5000);

    fs::remove_file(home.data().join("global/pg_control")).unwrap();
    home.cluster.restore(&file, false).unwrap_err();
    home.cluster.restore(&file, true).unwrap();
    assert_eq!(home.sql("SELECT count(*) FROM events"), "5000");
}

#[test]
fn a_bad_file_is_refused_and_the_store_keeps_running() {
    let (home, file) = backed_up();
    let (digest, postmaster) = (home.sql(DIGEST), home.postmaster());
    let good = fs::read(&file).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 0x10;
    let mut pg_dump = Command::new(postgres().join("pg_dump"));
    let url = home.cluster.start().unwrap().url();
    let foreign = pg_dump.args(["-Fc", "--exclude-table=events", &url]).output().unwrap().stdout;
    assert!(foreign.starts_with(b"PGDMP"));

    for bad in [b"", &b"SELECT 1;"[..], &good[..good.len() / 2], &flipped, &foreign] {
        fs::write(&file, bad).unwrap();
        let error = home.cluster.restore(&file, true).unwrap_err();
        assert!(matches!(error, Error::BadBackup { .. }), "{error}");
        assert!(!home.path.join("postgres/restoring").exists());
    }
    assert_eq!((home.sql(DIGEST), home.postmaster()), (digest, postmaster));
}
