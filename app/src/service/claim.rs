//! Lets one process at a time have a role, and tell others about itself.
//!
//! Who is alive is read from file locks, which the kernel drops when their holder dies. A record
//! is locked before it gets its name, so one that is locked is whole, and its writer lives.

use std::{
    fs::{File, TryLockError},
    io::{self, BufReader, Write},
    marker::PhantomData,
    os::unix::fs::MetadataExt,
    path::PathBuf,
};

use annals_config::Paths;
use serde::{Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;

use super::cannot;
use crate::Result;

/// What the holder of a role tells others. Other releases read it too.
pub(super) trait Record: Serialize + DeserializeOwned {
    const FILE: &str;
}

/// The role, until this is dropped.
pub(super) struct Claim<R> {
    path: PathBuf,
    /// The record before the current one stays locked too, for a reader that has just opened it.
    records: [Option<File>; 2],
    lock: File,
    role: PhantomData<R>,
}

impl<R: Record> Claim<R> {
    /// Takes the role and publishes `record`, unless another process has the role.
    pub fn take(paths: &Paths, record: &R) -> Result<Option<Self>> {
        let path = super::file_to_write(paths, R::FILE)?;
        let lock_path = path.with_extension("lock");
        let lock = File::create(&lock_path).map_err(cannot("create", &lock_path))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked.map_err(io::Error::from).map_err(cannot("lock", &lock_path))?,
        }
        let mut claim = Self { path, records: [None, None], lock, role: PhantomData };
        claim.publish(record)?;
        Ok(Some(claim))
    }

    pub fn publish(&mut self, record: &R) -> Result {
        let write = || {
            let mut draft = NamedTempFile::new_in(self.path.with_file_name(""))?;
            draft.write_all(&serde_json::to_vec(record)?)?;
            draft.as_file().lock()?;
            Ok(draft.persist(&self.path)?)
        };
        let published = write().map_err(cannot("write", &self.path))?;
        self.records = [Some(published), self.records[0].take()];
        Ok(())
    }

    /// Whether the home was deleted, after which nobody could find this process to stop it.
    pub fn is_deleted(&self) -> bool {
        self.lock.metadata().is_ok_and(|lock| lock.nlink() == 0)
    }
}

/// The record of the process that has the role, if one does.
pub(super) fn read<R: Record>(paths: &Paths) -> Option<R> {
    let file = File::open(super::file(paths, R::FILE)).ok()?;
    let is_held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    is_held.then(|| serde_json::from_reader(BufReader::new(file)).ok()).flatten()
}
