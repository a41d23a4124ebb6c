//! The `diagnostics` folder, which processes share under a lock.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use annals_config::Paths;
use tempfile::NamedTempFile;

use crate::{Error, Result};

/// Exclusive access to the folder, until this is dropped. Never hold it across an `await`.
pub(crate) struct LockedFolder {
    path: PathBuf,
    _lock: File,
}

impl LockedFolder {
    pub fn open(paths: &Paths) -> Result<Self> {
        let path = paths.diagnostics_folder();
        DirBuilder::new()
            .mode(0o700)
            .recursive(true)
            .create(&path)
            .map_err(Error::io("create", &path))?;
        let lock = path.join("lock");
        let turn = File::create(&lock).and_then(|file| file.lock().map(|()| file));
        Ok(Self { _lock: turn.map_err(Error::io("lock", &lock))?, path })
    }

    /// Takes the upload lock until the file is dropped. Returns `None` if another process holds it.
    pub fn claim_upload(&self) -> Result<Option<File>> {
        let path = self.file("upload.lock");
        let file = File::create(&path).map_err(Error::io("create", &path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", &path)(cause)),
        }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Returns `None` if there is no such file.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.file(name);
        match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(Error::io("read", &path)),
        }
    }

    /// Replaces the file atomically.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.file(name);
        let write = || {
            let mut draft = NamedTempFile::new_in(&self.path)?;
            draft.write_all(bytes)?;
            draft.as_file().sync_all()?;
            draft.persist(&path).map(drop).map_err(|refusal| refusal.error)
        };
        write().map_err(Error::io("write", &path))
    }
}

/// Serialises one of this crate's types, which cannot fail because all their keys are strings.
pub(crate) fn json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}
