//! Off Unix no agent runs, so nothing races to make a link, and a path is opened whole.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use tempfile::NamedTempFile;

pub(super) fn open(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// All or nothing.
pub(crate) fn write(path: &Path, bytes: &[u8], _mode: Option<u32>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.persist(path).map(drop).map_err(|refusal| refusal.error)
}

pub(crate) fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}
