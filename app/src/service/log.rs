//! The service's log, which both of its processes append to.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use annals_config::{Paths, jsonc};
use chrono::Utc;

use super::cannot;
use crate::Result;

const FILE: &str = "service.log";
const OLDER_FILE: &str = "service.log.old";
const MAX_BYTES: u64 = 1 << 20;

pub(super) fn file(paths: &Paths) -> PathBuf {
    super::file(paths, FILE)
}

pub(super) fn open(paths: &Paths) -> Result<File> {
    let path = super::file_to_write(paths, FILE)?;
    File::options().append(true).create(true).mode(0o600).open(&path).map_err(cannot("open", &path))
}

/// `message` with the time before it.
pub fn line(message: &str) -> String {
    format!("{} {message}", Utc::now().format("%FT%TZ"))
}

pub(super) fn write(paths: &Paths, message: &str) {
    // A full disk must not stop the service.
    if let Ok(mut log) = open(paths) {
        let _ = log.write_all((line(message) + "\n").as_bytes());
    }
}

/// Moves the end of a log that has grown too long to the older file. The log is emptied in place,
/// since the server has it open.
pub(super) fn limit(paths: &Paths) {
    let path = file(paths);
    if path.metadata().is_ok_and(|log| log.len() > MAX_BYTES) {
        let end = tail(&path, MAX_BYTES).unwrap_or_default();
        let _ = jsonc::publish(&super::file(paths, OLDER_FILE), &end, 0o600);
        let _ = empty(&path);
    }
}

/// Empties the logs, whose warnings can name erased files and folders.
pub(crate) fn clear(paths: &Paths) -> Result {
    for path in [FILE, OLDER_FILE].map(|name| super::file(paths, name)) {
        if path.exists() {
            empty(&path).map_err(cannot("empty", &path))?;
        }
    }
    Ok(())
}

/// The last error in the log with all that follows it, or else the last line.
pub(super) fn last_error(paths: &Paths, bytes: u64) -> String {
    let end = tail(&file(paths), bytes.min(4096)).unwrap_or_default();
    let lines = format!("\n{end}");
    let error = lines.rsplit_once("\nerror: ").map(|(_, error)| error.trim_end());
    error.or(end.lines().last()).unwrap_or("it ended without a message").into()
}

pub(super) fn size(paths: &Paths) -> u64 {
    fs::metadata(file(paths)).map_or(0, |log| log.len())
}

fn empty(path: &Path) -> io::Result<()> {
    File::options().write(true).open(path)?.set_len(0)
}

fn tail(path: &Path, bytes: u64) -> io::Result<String> {
    let (mut log, mut end) = (File::open(path)?, Vec::new());
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(bytes)))?;
    log.take(bytes).read_to_end(&mut end)?;
    Ok(String::from_utf8_lossy(&end).into_owned())
}
