//! Stamps, by which an unchanged file is passed over without being opened.

use std::{
    fs::Metadata,
    path::Path,
    time::{Duration, SystemTime},
};

use crate::sqlite;

/// The part of a write-ahead log's index that says how much of the log is committed.
const INDEX_HEADER_BYTES: u64 = 48;

/// Why a file that has not changed may yet have to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    /// Another program had it locked.
    Locked,
    /// It was not known whether its project is excluded.
    Held,
}

pub(crate) fn modified(metadata: &Metadata) -> Duration {
    let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
    modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

pub(crate) fn of_file(metadata: &Metadata) -> String {
    format!("{} {}", brief(metadata), identity(metadata))
}

/// Without the time of the last change of owner, which SQLite renews when root opens a log.
pub(crate) fn brief(metadata: &Metadata) -> String {
    format!("{} {}", metadata.len(), modified(metadata).as_nanos())
}

/// A commit counts from when the log's index says so, and no file time records that.
pub(crate) fn of_database(path: &Path) -> String {
    let (file, log) = (path.metadata(), sqlite::beside(path, "-wal").metadata());
    let index = sqlite::head(&sqlite::beside(path, "-shm"), INDEX_HEADER_BYTES);
    let index = blake3::hash(&index.unwrap_or_default()).to_hex();
    let [file, log] = [file.as_ref().map(of_file), log.as_ref().map(brief)];
    format!("{} {} {}", file.unwrap_or_default(), log.unwrap_or_default(), &index[..16])
}

/// What is stored: a change of exclusions has every file looked at again.
pub(crate) fn stored(stamp: &str, rules: &str, wait: Option<Wait>) -> String {
    format!("{stamp}|{rules}|{}", wait.map(|wait| format!("{wait:?}")).unwrap_or_default())
}

/// The file's own stamp in a [`stored`] one, and whether the file was held.
pub(crate) fn parse(stored: &str) -> (&str, bool) {
    (stored.split('|').next().unwrap_or_default(), stored.ends_with(&format!("|{:?}", Wait::Held)))
}

/// What gives away a replacement, or an edit that put the modification time back.
#[cfg(unix)]
fn identity(metadata: &Metadata) -> String {
    use std::os::unix::fs::MetadataExt;
    format!("{} {}.{}", metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
fn identity(metadata: &Metadata) -> String {
    format!("{:?}", metadata.created().ok())
}
