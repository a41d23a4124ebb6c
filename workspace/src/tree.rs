//! Reads files in the working tree.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

pub(crate) const MAX_MEGABYTES: u64 = 16;

/// Why a file cannot be blamed.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// Reading it failed.
    #[error("{0}. Give the path of a file as it is now")]
    Io(#[from] io::Error),
    /// It is a folder or a device.
    #[error("it is not a regular file. Give the path of a file or a folder")]
    NotAFile,
    /// It is not text.
    #[error("it is binary, or UTF-16, and only text has lines to blame")]
    Binary,
    /// It is too long.
    #[error("it is over {MAX_MEGABYTES} MB, the most that Annals blames")]
    TooLarge,
}

/// Makes `path` absolute and resolves its symlinks. It must exist.
pub fn locate(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

/// The regular files in `folder` that git would not ignore, at any depth and in order. Links are not
/// followed.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false).ignore(false).require_git(false).sort_by_file_name(Ord::cmp);
    let entries = walk.filter_entry(|it| !it.file_name().eq_ignore_ascii_case(".git")).build();
    let files = entries.flatten().filter(|it| it.file_type().is_some_and(|kind| kind.is_file()));
    files.map(ignore::DirEntry::into_path).collect()
}

/// The text of a file. Bytes that are not UTF-8 become U+FFFD.
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(ReadError::NotAFile);
    }
    if metadata.len() > MAX_MEGABYTES << 20 {
        return Err(ReadError::TooLarge);
    }
    let bytes = fs::read(path)?;
    if bytes.contains(&0) {
        return Err(ReadError::Binary);
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Whether `folder` is the user's home or above it. Such a folder is not a project, even if an
/// agent ran there.
pub fn is_personal_root(folder: &Path) -> bool {
    let home = env::home_dir().and_then(|home| locate(home).ok());
    folder.parent().is_none() || home.is_some_and(|home| home.starts_with(folder))
}
