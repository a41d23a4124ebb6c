//! The PostgreSQL server that Annals runs for itself.
//!
//! Who is alive is always read from file locks, never from a recorded pid. The kernel drops a
//! lock when its holder dies, and a copied file does not carry one, so crashes, reboots, reused
//! pids, zombies and copied homes need no special cases. [`layout`] lists the locks.

mod account;
mod backup;
mod binaries;
mod blocking;
mod download;
mod external_paths;
mod fetch;
mod files;
mod finder;
mod idle;
mod initdb;
mod install_hint;
mod layout;
mod lease;
mod log;
mod platform;
mod pooler;
mod postmaster;
mod processes;
mod releases;
mod restore;
mod server;
mod settings;
mod spawn;
mod staging;
mod status;
mod upgrade;
mod wait;
mod wal;
mod watcher;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use self::fetch::DownloadListener;
use self::finder::BinaryFinder;
use self::layout::ServerLayout;
pub use self::lease::Lease;
use self::postmaster::Postmaster;
pub use self::restore::RestoreSummary;
use self::spawn::Lifetime;
pub use self::spawn::spawn_detached;
pub use self::status::Status;
pub use self::upgrade::Upgrade;
use self::watcher::IdleWatcher;
use crate::Error;

/// The private database under one home. Any number of processes and threads may share a home.
#[derive(Clone)]
pub struct Cluster {
    home: PathBuf,
    layout: ServerLayout,
    finder: BinaryFinder,
    watcher: Option<IdleWatcher>,
    notice: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Cluster {
    /// Describes the database under `home`. Nothing is created before [`start`](Self::start).
    pub fn new(home: &Path) -> Self {
        let home = std::path::absolute(home).unwrap_or_else(|_| home.to_owned());
        let layout = ServerLayout::in_home(&home);
        let finder = BinaryFinder::new(&layout);
        Self { home, layout, finder, watcher: None, notice: Arc::new(|_| {}) }
    }

    /// Uses the PostgreSQL programs in `dir` and no others.
    #[must_use]
    pub fn binaries(mut self, dir: impl Into<PathBuf>) -> Self {
        self.finder.chosen = Some(dir.into());
        self
    }

    /// Whether to look for a PostgreSQL installed on this machine, which is the default.
    #[must_use]
    pub fn use_installed(mut self, search: bool) -> Self {
        self.finder.use_installed = search;
        self
    }

    /// Whether downloading PostgreSQL is forbidden.
    #[must_use]
    pub fn offline(mut self, offline: bool) -> Self {
        self.finder.downloader.offline = offline;
        self
    }

    /// Downloads PostgreSQL from `base_url/VERSION/ARCHIVE` instead of from GitHub.
    #[must_use]
    pub fn mirror(mut self, base_url: impl Into<String>) -> Self {
        self.finder.downloader.mirror = base_url.into();
        self
    }

    /// Accepts a downloaded archive with this SHA-256, besides those that are pinned in the code.
    #[must_use]
    pub fn trust_archive(mut self, sha256: impl Into<String>) -> Self {
        self.finder.downloader.trusted.push(sha256.into());
        self
    }

    /// Keeps downloads with those of another `home`, so that the two need only one.
    #[must_use]
    pub fn share_downloads(mut self, home: &Path) -> Self {
        self.finder.downloads = Self::new(home).layout.downloads();
        self
    }

    /// Calls `progress` when a download begins, for a listener to follow it.
    #[must_use]
    pub fn on_download(
        mut self,
        progress: impl Fn() -> DownloadListener + Send + Sync + 'static,
    ) -> Self {
        self.finder.downloader.progress = Arc::new(progress);
        self
    }

    /// Calls `notice` with a line for the user before anything slow, such as a download.
    #[must_use]
    pub fn on_notice(mut self, notice: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.notice = Arc::new(notice);
        self
    }

    /// Runs `command` in the background whenever the server has none. It is expected to call
    /// [`stop_when_idle`](Self::stop_when_idle), and is given the home in `ANNALS_HOME` and
    /// `idle`, in whole seconds, in `ANNALS_IDLE_SECONDS`.
    #[must_use]
    pub fn idle_watcher(mut self, command: Vec<OsString>, idle: Duration) -> Self {
        self.watcher = Some(IdleWatcher { command, idle });
        self
    }

    /// The folder that holds its data, log and locks.
    pub fn folder(&self) -> &Path {
        self.layout.root()
    }

    /// Whether the database has been created.
    pub fn has_data(&self) -> bool {
        self.layout.data().exists() || self.layout.next_data().exists()
    }

    /// The folder of the programs that a start would use, which are downloaded if there are none.
    pub fn programs(&self) -> Result<PathBuf, Error> {
        self.layout.exists()?;
        Ok(self.finder.provide(&self.layout, &*self.notice)?.dir)
    }

    /// Returns a lease on the running server, creating and starting it first if need be.
    ///
    /// When it already runs, this costs a few system calls.
    pub fn start(&self) -> Result<Lease, Error> {
        self.layout.create()?;
        // Taken first: from here on the watcher cannot stop the server that we find running.
        let claim = lease::ClientsLock::shared(&self.layout)?;
        // An upgrade that was killed leaves the server running, and a copy that nothing would erase.
        self.recover()?;
        let was_running = Postmaster::is_ready(&self.layout)?;
        if !was_running {
            self.start_server()?;
        } else if self.watcher.is_some() && !watcher::is_alive(&self.layout)? {
            self.start_watcher();
        }
        Lease::new(claim, &self.layout, was_running)
    }

    /// Returns a lease if the server accepts connections. Never starts it, and creates nothing.
    pub fn join(&self) -> Result<Option<Lease>, Error> {
        if !self.layout.exists()? || !Postmaster::is_ready(&self.layout)? {
            return Ok(None);
        }
        let claim = lease::ClientsLock::shared(&self.layout)?;
        // The watcher may have stopped it while we waited for the claim.
        Postmaster::is_ready(&self.layout)?
            .then(|| Lease::new(claim, &self.layout, true))
            .transpose()
    }

    fn start_server(&self) -> Result<(), Error> {
        let _control = self.layout.lock_control()?;
        self.start_server_locked()
    }

    fn start_server_locked(&self) -> Result<(), Error> {
        self.recover_locked()?;
        if server::await_running(&self.layout, &*self.notice)? {
            return Ok(());
        }
        let binaries = self.finder.provide(&self.layout, &*self.notice)?;
        server::launch(&self.layout, &binaries, Lifetime::Detached)?;
        self.finder.remember(&binaries);
        // Before the wait, so that an interrupted command leaves no server unwatched.
        self.start_watcher();
        server::await_launched(&self.layout, &*self.notice)
    }

    fn start_watcher(&self) {
        if let Some(watcher) = &self.watcher
            && let Err(error) = watcher.spawn(&self.home, &self.layout)
        {
            (self.notice)(&format!("PostgreSQL will run until `annals db stop`: {error}"));
        }
    }

    /// Stops the server, even if it is leased, and waits until its processes and its watcher
    /// have ended. Returns whether it was running.
    pub fn stop(&self) -> Result<bool, Error> {
        if !self.layout.exists()? {
            return Ok(false);
        }
        let _control = self.layout.lock_control()?;
        server::stop(&self.layout)
    }
}
