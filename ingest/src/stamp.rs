//! Stamps summarise a file's metadata, so that an unchanged file is skipped without opening it.

use std::{
    fs::{File, Metadata},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

/// The part of a write-ahead log's index that says how much of the log is committed.
const INDEX_HEADER_BYTES: u64 = 48;

/// Why an unchanged file may still have to be read. The variants' names are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deferral {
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
    // The inode gives away a replacement, and its change time an edit that restored the file's time.
    format!("{} {} {}.{}", brief(metadata), metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

/// A stamp without the inode's change time, which SQLite updates when root opens a log.
pub(crate) fn brief(metadata: &Metadata) -> String {
    format!("{} {}", metadata.len(), modified(metadata).as_nanos())
}

/// A commit takes effect in the log's index, and no file time records that.
pub(crate) fn of_database(path: &Path) -> String {
    let (file, log) = (path.metadata(), companion_path(path, "-wal").metadata());
    let index = head(&companion_path(path, "-shm"), INDEX_HEADER_BYTES);
    let index = blake3::hash(&index.unwrap_or_default()).to_hex();
    let [file, log] = [file.as_ref().map(of_file), log.as_ref().map(brief)];
    format!("{} {} {}", file.unwrap_or_default(), log.unwrap_or_default(), &index[..16])
}

/// The stamp as it is stored. It includes the exclusions, so that changing them rereads every file.
pub(crate) fn stored(stamp: &str, exclusions_digest: &str, wait: Option<Deferral>) -> String {
    format!(
        "{stamp}|{exclusions_digest}|{}",
        wait.map(|wait| format!("{wait:?}")).unwrap_or_default()
    )
}

/// The file's own stamp in a [`stored`] one, and whether the file was held.
pub(crate) fn parse(stored: &str) -> (&str, bool) {
    (
        stored.split('|').next().unwrap_or_default(),
        stored.ends_with(&format!("|{:?}", Deferral::Held)),
    )
}

/// The path of a file that SQLite keeps beside `database`, such as its `-wal`.
pub(crate) fn companion_path(database: &Path, ending: &str) -> PathBuf {
    let mut path = database.canonicalize().unwrap_or_else(|_| database.into()).into_os_string();
    path.push(ending);
    path.into()
}

/// The first bytes of a file.
pub(crate) fn head(path: &Path, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(length).read_to_end(&mut bytes).map(|_| bytes)
}
