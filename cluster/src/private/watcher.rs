//! Starts the background process that stops an idle server, and waits for it to exit.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use super::{
    files,
    layout::ServerLayout,
    log,
    spawn::{self, Inheritance, Lifetime},
    wait,
};
use crate::{Error, error::IoContext};

const EXIT_LIMIT: Duration = Duration::from_secs(5);

/// The command that starts the idle watcher.
#[derive(Clone)]
pub(super) struct IdleWatcher {
    pub(super) command: Vec<OsString>,
    pub(super) idle: Duration,
}

impl IdleWatcher {
    pub(super) fn spawn(&self, home: &Path, layout: &ServerLayout) -> Result<(), Error> {
        let Some((program, arguments)) = self.command.split_first() else { return Ok(()) };
        let mut program = PathBuf::from(program);
        if program.components().count() > 1 {
            // The watcher runs in `/`, so as not to keep a mount busy.
            program = std::path::absolute(&program).context("run", &program)?;
        }
        let mut command = Command::new(&program);
        command.args(arguments).stdout(Stdio::null()).stderr(log::open(layout)?);
        command.env("ANNALS_HOME", home);
        command.env("ANNALS_IDLE_SECONDS", self.idle.as_secs().to_string());

        let path = layout.watcher_lock();
        let lock = files::open_lock(&path)?;
        lock.lock_shared().context("lock", path)?;
        let inheritance =
            Inheritance { lifetime: Lifetime::Detached, files: &[&lock], locked: None };
        spawn::reap_in_background(spawn::spawn(command, &inheritance).context("run", program)?);
        Ok(())
    }
}

pub(super) fn is_alive(layout: &ServerLayout) -> Result<bool, Error> {
    let path = layout.watcher_lock();
    Ok(!files::try_lock(&files::open_lock(&path)?, &path)?)
}

/// Waits briefly for the watcher of a stopped server to exit.
pub(super) fn await_watcher_exit(layout: &ServerLayout) -> Result<(), Error> {
    let path = layout.watcher_lock();
    let lock = files::open_lock(&path)?;
    wait::until(EXIT_LIMIT, || files::try_lock(&lock, &path)).map(drop)
}
