//! Writing the store to one file, in `pg_dump`'s custom format.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Output};

use super::binaries::{self, Binaries};
use super::{Cluster, files};
use crate::error::IoContext;
use crate::outside::url::Url;
use crate::{Error, outside};

/// The tables that identify an Annals database.
const TABLES: [&str; 2] = ["refinery_schema_history", "events"];

impl Cluster {
    /// Writes a consistent copy of the private store to `file` and returns its size in bytes.
    ///
    /// The file has mode 0600, appears only when complete, and must not exist yet. Other
    /// processes may go on using the store.
    pub fn backup(&self, file: &Path) -> Result<u64, Error> {
        if self.layout.data_version()?.is_none() {
            return Err(Error::NothingToBackUp);
        }
        let lease = self.start()?;
        let binaries = {
            let _control = self.layout.lock_control()?;
            self.finder.provide(&self.layout, &*self.notice)?
        };
        dump(&binaries, pg_dump(&binaries, &lease.url()), file)
    }

    /// Like [`backup`](Self::backup), for the outside database at `url`. The `pg_dump` that is
    /// found must be at least as new as that server.
    pub fn backup_outside(&self, url: &str, file: &Path) -> Result<u64, Error> {
        // Report a bad URL here, because libpq's error would quote it, password included.
        outside::parse(url)?;
        let url = Url::split(url)?;
        let binaries = {
            self.layout.create()?;
            let _control = self.layout.lock_control()?;
            self.finder.provide_any(&*self.notice)?
        };
        let mut command = pg_dump(&binaries, &url.without_password());
        // Other users can read a command line, but not an environment.
        command.envs(url.password().map(|password| ("PGPASSWORD", OsStr::from_bytes(password))));
        // For ~/.postgresql/root.crt.
        command.envs(std::env::home_dir().map(|home| ("HOME", home)));
        dump(&binaries, command, file)
    }
}

fn pg_dump(binaries: &Binaries, url: &str) -> Command {
    let mut command = binaries::command(&binaries.dir.join("pg_dump"));
    // Much of the store is compressed already. Any level above 0 brings zlib's checksums.
    command.args(["--format=custom", "--compress=1", "--no-password", "--dbname", url]);
    command
}

fn dump(binaries: &Binaries, mut pg_dump: Command, file: &Path) -> Result<u64, Error> {
    let exists = || Error::BackupExists { file: file.to_owned() };
    if fs::symlink_metadata(file).is_ok() {
        return Err(exists());
    }
    let absolute = std::path::absolute(file).context("create", file)?;
    let dir = absolute.parent().ok_or_else(exists)?;
    let unfinished = tempfile::Builder::new()
        .prefix(".annals-backup")
        .tempfile_in(dir)
        .context("create", file)?;

    pg_dump.stdout(unfinished.reopen().context("create", file)?);
    run(&mut pg_dump)?.map_err(|reason| Error::BackupFailed { reason })?;
    let listed = holds_a_store(binaries, unfinished.reopen().context("read", file)?)?;
    if !listed.map_err(|reason| Error::BackupFailed { reason })? {
        return Err(Error::NothingToBackUp);
    }

    unfinished.as_file().sync_all().context("write", file)?;
    let finished = match unfinished.persist_noclobber(&absolute) {
        Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => return Err(exists()),
        persisted => persisted.context("create", file)?,
    };
    files::sync_parent(&absolute)?;
    Ok(finished.metadata().context("read", file)?.len())
}

/// Whether the dump's table of contents lists the data of an Annals store.
pub(super) fn holds_a_store(binaries: &Binaries, dump: File) -> Result<ProgramResult<bool>, Error> {
    let mut pg_restore = binaries::command(&binaries.dir.join("pg_restore"));
    let listing = run(pg_restore.args(["--format=custom", "--list"]).stdin(dump))?;
    Ok(listing.map(|listing| {
        TABLES.iter().all(|table| listing.contains(&format!(" TABLE DATA public {table} ")))
    }))
}

/// The result of a program that started: its output, or its error message.
pub(super) type ProgramResult<T> = Result<T, String>;

/// Runs a client program and returns what it printed.
pub(super) fn run(command: &mut Command) -> Result<ProgramResult<String>, Error> {
    let output = command.output().context("run", command.get_program())?;
    if output.status.success() {
        return Ok(Ok(String::from_utf8_lossy(&output.stdout).into_owned()));
    }
    Ok(Err(complaint(&output)))
}

/// Why a client program failed.
pub(super) fn complaint(output: &Output) -> String {
    // Two lines say what is wrong. Later ones quote rows, and any may quote a damaged file.
    let stderr = String::from_utf8_lossy(&output.stderr);
    let lines = stderr.lines().take(2).filter(|line| !line.starts_with("CONTEXT:"));
    let complaint = lines.collect::<Vec<_>>().join(" ").replace(char::is_control, " ");
    if complaint.is_empty() { output.status.to_string() } else { complaint }
}
