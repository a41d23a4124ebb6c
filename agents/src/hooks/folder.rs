//! The small files through which hooks and the rest of Annals talk.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use annals_config::Paths;
pub(super) use annals_config::state_file::read;
use serde::Serialize;
use tempfile::NamedTempFile;

/// The folder `name` among those of the hooks.
pub(super) fn named(paths: &Paths, name: &str) -> PathBuf {
    paths.home().join("hooks").join(name)
}

pub(super) fn create(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// A complete file beside `file`, ready to take its place. It is not flushed to the disk, which
/// would take longer than a hook may.
pub(super) fn draft(file: &Path, value: &impl Serialize) -> io::Result<NamedTempFile> {
    let folder = file.parent().unwrap_or(file);
    create(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(&serde_json::to_vec(value)?)?;
    Ok(draft)
}

pub(super) fn write(file: &Path, value: &impl Serialize) -> io::Result<()> {
    Ok(draft(file, value)?.persist(file).map(drop)?)
}

/// The JSON files in `folder`, in the order of their names.
pub(super) fn list(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files =
        Vec::from_iter(entries.filter(|it| it.extension().is_some_and(|it| it == "json")));
    files.sort();
    files
}

/// Whether a living process holds the lock on `file`.
pub(super) fn is_locked(file: &Path) -> bool {
    File::open(file).is_ok_and(|file| file.try_lock_shared().is_err())
}
