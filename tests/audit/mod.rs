//! The audit, and what can be done with the record afterwards: erase, seal, export, restore.

mod bundles;
mod findings;
mod forget;
mod redact;
mod restore;
mod seals;
mod views;

use std::{collections::BTreeSet, fs, path::Path};

use crate::support::Home;

/// Put together here, so that no scanner takes the tests for a leak.
fn token(tail: &str) -> String {
    format!("ghp{}{tail:q>36}", '_')
}

/// The tables that hold `text` in any column, as it stands or compressed.
fn tables_holding(home: &Home, text: &str) -> BTreeSet<String> {
    let columns = "select table_name::text, column_name::text, data_type = 'bytea'
        from information_schema.columns join information_schema.tables using (table_schema, table_name)
        where table_schema = current_schema() and table_type = 'BASE TABLE'";
    let (mut db, mut tables) = (home.sql(), BTreeSet::new());
    for column in db.query(columns, &[]).unwrap() {
        let (table, name): (String, String) = (column.get(0), column.get(1));
        let value = match column.get(2) {
            true => format!("\"{name}\""),
            false => format!("convert_to(\"{name}\"::text, 'UTF8')"),
        };
        for row in db.query(&format!("select {value} from {table}"), &[]).unwrap() {
            let stored = row.get::<_, Option<Vec<u8>>>(0).unwrap_or_default();
            let plain = zstd::decode_all(&stored[..]).unwrap_or(stored);
            if memchr::memmem::find(&plain, text.as_bytes()).is_some() {
                tables.insert(table.clone());
            }
        }
    }
    tables
}

/// The files under `folder` that hold `text`: tables, indexes, statistics and the write-ahead log.
fn files_holding(folder: &Path, text: &str) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let holding = entries.flat_map(|entry| match entry.file_type().unwrap() {
        kind if kind.is_dir() => files_holding(&entry.path(), text),
        kind if kind.is_file() => {
            let bytes = fs::read(entry.path()).unwrap_or_default();
            let found = memchr::memmem::find(&bytes, text.as_bytes());
            Vec::from_iter(found.map(|_| entry.path().display().to_string()))
        }
        _ => Vec::new(),
    });
    holding.collect()
}

/// Has the server write out everything that it would in time, and checks that `text` is on disk.
#[track_caller]
fn assert_on_disk(home: &Home, text: &str) {
    home.sql().batch_execute("analyze; checkpoint").unwrap();
    let files = files_holding(Path::new(&home.path(".annals")), text).join(" ");
    assert!(files.contains("/base/") && files.contains("/pg_wal/"), "only in {files}");
}

#[track_caller]
fn assert_nowhere(home: &Home, text: &str, when: &str) {
    assert_eq!(files_holding(Path::new(&home.path(".annals")), text), [""; 0], "{when}");
    assert_eq!(tables_holding(home, text), BTreeSet::new(), "{when}");
    assert_eq!(home.found(text, ""), [""; 0], "{when}");
    home.assert_verifies();
}
