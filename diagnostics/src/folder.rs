//! The `diagnostics` folder, which any number of processes use in turn.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{ErrorKind, Write},
    path::PathBuf,
};

use annals_config::Paths;
use tempfile::NamedTempFile;

use crate::{Error, Result};

/// The folder, for as long as it is this process's turn. Never held across an `await`.
pub(crate) struct Folder {
    path: PathBuf,
    _turn: File,
}

impl Folder {
    pub fn open(paths: &Paths) -> Result<Self> {
        let path = paths.diagnostics_folder();
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&path).map_err(Error::io("create", &path))?;
        let lock = path.join("lock");
        let turn = File::create(&lock).and_then(|file| file.lock().map(|()| file));
        Ok(Self { _turn: turn.map_err(Error::io("lock", &lock))?, path })
    }

    /// The right to upload, which lasts until it is dropped; none if another has it.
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

    /// None if there is no such file.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.file(name);
        match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(Error::io("read", &path)),
        }
    }

    /// The file changes whole or not at all.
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

/// For our own types, which have no key that JSON cannot take.
pub(crate) fn json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}
