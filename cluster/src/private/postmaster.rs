//! Finds the server's main process, and checks whether it is alive.
//!
//! The postmaster holds a POSIX record lock. Unlike `flock`, this is not inherited by backends that
//! may outlive it, and the kernel reports who holds it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::retry_on_intr;
use rustix::process::{Flock, FlockType, Pid, Signal, fcntl_getlk, kill_process};

use super::files;
use super::layout::ServerLayout;
use super::spawn::{self, Inheritance, Lifetime};
use crate::Error;
use crate::error::IoContext;

/// The line of `postmaster.pid`, from zero, that says `starting`, `ready` or `stopping`.
const STATUS_LINE: usize = 7;

/// A handle on one run of the server. After a restart it still refers to the old run.
pub(super) struct Postmaster {
    lock: File,
    path: PathBuf,
}

impl Postmaster {
    /// Starts `command` as the postmaster of `layout`, with `files` open.
    pub(super) fn spawn(
        layout: &ServerLayout,
        command: Command,
        lifetime: Lifetime,
        files: &[&File],
    ) -> Result<(), Error> {
        // Closing any descriptor of a file drops the record lock on it, and exec closes those
        // that our other threads have open. So the child locks a new file that nobody knows yet.
        let path = layout.postmaster_lock();
        let unpublished = path.with_extension("new");
        files::remove(&unpublished)?;
        let lock = files::open_lock(&unpublished)?;
        let program = PathBuf::from(command.get_program());
        let inheritance = Inheritance { lifetime, files, locked: Some(&lock) };
        spawn::reap_in_background(spawn::spawn(command, &inheritance).context("run", program)?);
        fs::rename(unpublished, &path).context("create", path)
    }

    /// The postmaster of `layout`, if one is alive.
    pub(super) fn find(layout: &ServerLayout) -> Result<Option<Self>, Error> {
        let path = layout.postmaster_lock();
        let found = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            lock => Self { lock: lock.context("open", &path)?, path },
        };
        Ok(found.is_alive()?.then_some(found))
    }

    /// Whether the server of `layout` accepts connections.
    pub(super) fn is_ready(layout: &ServerLayout) -> Result<bool, Error> {
        // In this order: a stale pid file is removed before the next postmaster takes its lock.
        Ok(Self::find(layout)?.is_some()
            && fs::read(layout.pid_file()).is_ok_and(|contents| {
                let status = contents.split(|&byte| byte == b'\n').nth(STATUS_LINE);
                status.is_some_and(|status| status.starts_with(b"ready"))
            }))
    }

    pub(super) fn is_alive(&self) -> Result<bool, Error> {
        Ok(self.holder()?.is_some())
    }

    /// `None` if it has ended, or runs in a pid namespace that we cannot see into.
    pub(super) fn pid(&self) -> Result<Option<Pid>, Error> {
        Ok(self.holder()?.and_then(|holder| holder.pid))
    }

    /// Returns whether the signal was delivered.
    pub(super) fn signal(&self, signal: Signal) -> Result<bool, Error> {
        Ok(self.pid()?.is_some_and(|pid| kill_process(pid, signal).is_ok()))
    }

    /// Whether its directory has been deleted, as opposed to renamed.
    pub(super) fn is_deleted(&self) -> Result<bool, Error> {
        Ok(self.lock.metadata().context("inspect", &self.path)?.nlink() == 0)
    }

    /// A channel that closes as soon as the postmaster has ended.
    pub(super) fn on_exit(&self) -> Result<Receiver<()>, Error> {
        let lock = self.lock.try_clone().context("open", &self.path)?;
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let _ = retry_on_intr(|| fcntl_lock(&lock, FlockOperation::LockShared));
            drop(sender);
        });
        Ok(receiver)
    }

    fn holder(&self) -> Result<Option<Flock>, Error> {
        fcntl_getlk(&self.lock, &FlockType::ReadLock.into()).context("inspect", &self.path)
    }
}
