//! A vendor's database that cannot be read is one problem, and costs nothing else.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{
    conformance::{assert_all_recorded, assert_recorded},
    files::{Body, File},
    samples::{SAMPLES, all_files, let_files_age, write_all},
};
use crate::support::{Home, assert_has, column};

fn databases() -> impl Iterator<Item = File> {
    all_files(1).filter(File::is_database)
}

/// Imports with every database spoilt, and checks that only they are missed, each for `reason`.
fn assert_one_problem_each(home: &Home, reason: &str) {
    let_files_age();
    let problems = &home.run("import --json").json()["problems"];
    let mut expected = Vec::from_iter(databases().map(|file| home.path(&file.path)));
    let mut paths = column(problems, "path");
    expected.sort();
    paths.sort_by_key(Value::to_string);
    assert_eq!(paths, expected, "{problems:#}");
    for given in column(problems, "reason") {
        assert!(given.as_str().unwrap().contains(reason), "{problems:#}");
    }
    let others = SAMPLES.iter().filter(|sample| !sample.files(1).iter().any(File::is_database));
    assert_recorded(home, &Vec::from_iter(others), 1);
    assert_has(&home.run("import --json").json(), json!({"files_read": 0, "events": 0}));
}

#[test]
fn a_corrupt_empty_or_newer_database_waits_until_it_changes() {
    let corrupt = |path: &str, _: &File| {
        let mut bytes = fs::read(path).unwrap();
        bytes[100..].fill(0xa5);
        fs::write(path, bytes).unwrap();
    };
    let empty = |path: &str, _: &File| fs::write(path, "").unwrap();
    let newer = |path: &str, file: &File| {
        let Body::Database(tables) = &file.body else { unreachable!() };
        let db = Connection::open(path).unwrap();
        for name in tables.iter().map(|table| table.name()) {
            db.execute_batch(&format!("alter table {name} rename to {name}_v99")).unwrap();
        }
    };
    type Spoil = fn(&str, &File);
    let faults: [(Spoil, &str); 3] =
        [(corrupt, "is damaged"), (empty, "is empty"), (newer, "upgrade Annals")];

    let home = Home::new();
    write_all(&home, "", 1);
    let mend = || {
        for file in databases() {
            fs::remove_file(home.path(&file.path)).unwrap();
            file.write(&home, "");
        }
    };
    for (spoil, reason) in faults {
        databases().for_each(|file| spoil(&home.path(&file.path), &file));
        assert_one_problem_each(&home, reason);
        mend();
    }
    home.import();
    assert_all_recorded(&home, 1);
}

#[test]
fn a_locked_database_waits_until_it_is_let_go() {
    let home = Home::new();
    write_all(&home, "", 1);
    let locks = Vec::from_iter(databases().map(|file| {
        let db = Connection::open(home.path(&file.path)).unwrap();
        db.execute_batch("pragma journal_mode = delete; begin exclusive").unwrap();
        db
    }));
    assert_one_problem_each(&home, "locked by another program");
    drop(locks);
    home.import();
    assert_all_recorded(&home, 1);
}
