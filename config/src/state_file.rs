//! Small JSON files that Annals' processes leave for each other.
//!
//! Nothing is lost with one, so a damaged file counts as missing, and no write waits for the disk.

use std::{fs, io::Write, path::Path};

use serde::{Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;

use crate::Error;

/// What `file` holds, unless it is missing or damaged.
pub fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

/// Replaces `file` atomically, with one that only its owner can read.
pub fn write(file: &Path, value: &impl Serialize) -> Result<(), Error> {
    let write = || {
        let mut draft = NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        draft.write_all(&serde_json::to_vec(value)?)?;
        draft.persist(file).map(drop).map_err(|refusal| refusal.error)
    };
    write().map_err(|cause| Error::io("write", file, cause))
}
