//! The files of one server.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::files;
use crate::Error;
use crate::error::IoContext;

/// The name of the socket, which lies in the data directory.
pub(super) const SOCKET: &str = ".s.PGSQL.5432";
/// The watcher listens on the next port's socket.
pub(super) const POOLER_SOCKET: &str = ".s.PGSQL.5433";

/// A directory, private to the user, with the data, the log and the locks of one server.
#[derive(Clone)]
pub(super) struct ServerLayout {
    root: PathBuf,
}

impl ServerLayout {
    pub(super) fn in_home(home: &Path) -> Self {
        Self { root: home.join("postgres") }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn data(&self) -> PathBuf {
        self.root.join("data")
    }

    /// Where `initdb` works, so that `data` is either complete or absent.
    pub(super) fn unfinished_data(&self) -> PathBuf {
        self.root.join("data.new")
    }

    /// Data that is complete, and is the store's as soon as `data` has gone.
    pub(super) fn next_data(&self) -> PathBuf {
        self.root.join("data.next")
    }

    pub(super) fn pid_file(&self) -> PathBuf {
        self.data().join("postmaster.pid")
    }

    pub(super) fn log(&self) -> PathBuf {
        self.root.join("server.log")
    }

    pub(super) fn downloads(&self) -> PathBuf {
        self.root.join("programs")
    }

    /// The second server, which a restore or an upgrade fills before it replaces this one's data.
    pub(super) fn staging(&self) -> Self {
        Self { root: self.root.join("restoring") }
    }

    /// Every client holds this shared, so an exclusive holder knows that there are no clients.
    pub(super) fn clients_lock(&self) -> PathBuf {
        self.root.join("clients.lock")
    }

    /// Held by the postmaster and by no other process.
    pub(super) fn postmaster_lock(&self) -> PathBuf {
        self.root.join("postmaster.lock")
    }

    /// Inherited by every process that may write the data, and free once the last has died.
    pub(super) fn writers_lock(&self) -> PathBuf {
        self.root.join("writers.lock")
    }

    /// Held by the idle watcher.
    pub(super) fn watcher_lock(&self) -> PathBuf {
        self.root.join("watcher.lock")
    }

    /// Waits for the sole right to create, start or stop the server.
    pub(super) fn lock_control(&self) -> Result<File, Error> {
        let path = self.root.join("control.lock");
        let file = files::open_lock(&path)?;
        file.lock().context("lock", path)?;
        Ok(file)
    }

    /// Fails if another user owns the directory, because under `sudo` we would lock that user out.
    pub(super) fn exists(&self) -> Result<bool, Error> {
        match fs::metadata(&self.root) {
            Ok(found) if found.uid() == rustix::process::geteuid().as_raw() => Ok(true),
            Ok(found) => Err(Error::NotOwned { path: self.root.clone(), owner: found.uid() }),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error).context("open", &self.root),
        }
    }

    pub(super) fn create(&self) -> Result<(), Error> {
        if self.exists()? { Ok(()) } else { files::create_private_dirs(&self.root) }
    }

    /// A name for this server that no other on the machine has. It follows the directory when
    /// that is renamed, but not when it is copied.
    pub(super) fn identity(&self) -> Result<String, Error> {
        let root = fs::metadata(&self.root).context("open", &self.root)?;
        Ok(format!("annals-{:x}-{:x}", root.dev(), root.ino()))
    }

    /// The major version of PostgreSQL that wrote the data, if there is any data.
    pub(super) fn data_version(&self) -> Result<Option<u32>, Error> {
        let is_switching = !self.data().exists() && self.next_data().exists();
        let data = if is_switching { self.next_data() } else { self.data() };
        if !data.try_exists().context("open", &data)? {
            return Ok(None);
        }
        let file = data.join("PG_VERSION");
        let version = match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.context("read", file)?,
        };
        let major = String::from_utf8_lossy(&version).trim().parse();
        major.map(Some).map_err(|_| Error::DamagedData { data })
    }
}
