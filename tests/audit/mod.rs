//! The audit, and what can be done with the record afterwards: erase, seal, export, restore.

mod bundles;
mod erasing;
mod findings;
mod forget;
mod redact;
mod restore;
mod seals;
mod secrets;
mod views;

use std::{collections::BTreeSet, fs, path::Path};

use crate::support::{Home, tables_holding};

/// Put together here, so that no scanner takes the tests for a leak.
pub fn token(tail: &str) -> String {
    format!("ghp{}{tail:q>36}", '_')
}

/// The files under `folder` that hold `text`: tables, indexes, statistics and the write-ahead log.
pub fn files_holding(folder: &Path, text: &str) -> Vec<String> {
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
    assert_eq!(tables_holding(&mut home.sql(), text), BTreeSet::new(), "{when}");
    assert_eq!(home.found(text, "--reveal"), [""; 0], "{when}");
    home.assert_verifies();
}
