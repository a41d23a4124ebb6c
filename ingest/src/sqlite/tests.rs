use std::{collections::BTreeMap, fs};

use super::*;

static QUERIES: Queries = Queries {
    tables: &[Table { name: "chat", keys: &[] }, Table { name: "items", keys: &["chat:*"] }],
    list: |_| Ok(Vec::new()),
    read: |_, _, _| Ok(()),
};

fn vendor(path: &Path, journal: &str) -> Connection {
    let db = Connection::open(path).unwrap();
    db.execute_batch(&format!(
        "pragma journal_mode = {journal};
        create table chat (text); insert into chat values ('one');
        create table login (token); insert into login values ('secret');
        create table items (key text unique, value blob);
        insert into items values ('chat:1', x'6869'), ('token', 'secret');"
    ))
    .unwrap();
    db
}

fn query(path: &Path, sql: &str) -> QueryResult<Vec<String>> {
    let rows = Sqlite::open(path, &QUERIES, Duration::ZERO)?.snapshot(|db| db.rows(sql, &[]))?;
    Ok(rows.into_iter().map(|[cell]| cell).collect())
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[test]
fn only_conversations_are_in_view() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("what? 100%.db");
    drop(vendor(&path, "delete"));
    assert_eq!(query(&path, "select value from items").unwrap(), ["hi"]);
    assert_eq!(query(&path, "select count(*) from items").unwrap(), ["1"]);
    assert_eq!(query(&path, "select value from json_each('[7]')").unwrap(), ["7"]);
    assert!(query(&path, "select value from items where key = 'token'").unwrap().is_empty());
    for sql in ["select token from login", "select value from main.items", "delete from chat"] {
        assert!(matches!(query(&path, sql), Err(DatabaseError::Schema(_))), "{sql}");
    }
}

#[test]
fn the_log_is_read_and_no_file_is_made_or_changed_whichever_are_there() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.db");
    let writer = vendor(&path, "wal");
    let copies = [&["", "-wal"][..], &["", "-wal", "-shm"]].map(|endings| {
        let copy = tempfile::tempdir().unwrap();
        for ending in endings {
            fs::copy(companion_path(&path, ending), copy.path().join(format!("a.db{ending}")))
                .unwrap();
        }
        copy
    });
    drop(writer);
    for folder in copies.iter().chain([&folder]).map(|folder| folder.path()) {
        let before = contents(folder);
        assert_eq!(query(&folder.join("a.db"), "select text from chat").unwrap(), ["one"]);
        assert!(contents(folder) == before, "{:?}", before.keys());
    }
}

#[test]
fn a_writer_that_starts_in_the_middle_has_the_snapshot_taken_again() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.db");
    drop(vendor(&path, "wal"));
    let write = std::sync::Once::new();
    let counts = Sqlite::open(&path, &QUERIES, BUSY_TIMEOUT).unwrap().snapshot(|db| {
        let first = db.cell("select count(*) from chat", &[])?;
        write.call_once(|| {
            let grow = "insert into chat values (zeroblob(100000))";
            Connection::open(&path).unwrap().execute_batch(grow).unwrap();
        });
        Ok([first, db.cell("select count(*) from chat", &[])?].map(Option::unwrap))
    });
    assert_eq!(counts.unwrap(), ["2", "2"]);
}

#[test]
fn each_fault_is_told_from_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.db");
    let writer = vendor(&path, "delete");
    let fault = |sql| query(&path, sql).unwrap_err();
    assert_eq!(
        fault("select body from chat"),
        DatabaseError::Schema("no such column: body".into())
    );
    writer.execute_batch("begin exclusive").unwrap();
    assert_eq!(fault("select text from chat"), DatabaseError::Locked);
    drop(writer);
    fs::write(&path, "not a database, but long enough to have a header").unwrap();
    assert!(matches!(fault("select text from chat"), DatabaseError::Damaged(_)));
    fs::write(&path, "").unwrap();
    assert_eq!(fault("select text from chat"), DatabaseError::Empty);
}
