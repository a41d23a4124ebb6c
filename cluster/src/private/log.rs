//! The server's log, which covers its latest run.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;

use super::layout::ServerLayout;
use crate::Error;
use crate::error::IoContext;

const MAX_BYTES: u64 = 1 << 20;
const QUOTED_LINES: usize = 8;

/// Starts a new log with the output of `command`. The previous log is kept, to explain a crash.
pub(super) fn capture(layout: &ServerLayout, command: &mut Command) -> Result<(), Error> {
    let path = layout.log();
    if path.exists() {
        fs::rename(&path, path.with_extension("log.old")).context("rename", &path)?;
    }
    let log = open(layout)?;
    command.stdout(log.try_clone().context("open", path)?).stderr(log);
    Ok(())
}

pub(super) fn open(layout: &ServerLayout) -> Result<File, Error> {
    let path = layout.log();
    File::options().append(true).create(true).mode(0o600).open(&path).context("open", path)
}

/// Empties a log that has grown too long. The server appends, so it carries on from the start.
pub(super) fn limit(log: &File) {
    if log.metadata().is_ok_and(|log| log.len() > MAX_BYTES) {
        let _ = log.set_len(0);
    }
}

/// An error that quotes the end of the log.
pub(super) fn failure(layout: &ServerLayout, failure: &'static str) -> Error {
    let log = layout.log();
    let contents = fs::read(&log).unwrap_or_default();
    let text = String::from_utf8_lossy(&contents);
    let lines: Vec<&str> = text.lines().filter(|line| !line.is_empty()).collect();
    let tail = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n");
    Error::Server { failure, log, tail }
}
