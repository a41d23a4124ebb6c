//! Lists, replaces, moves and removes a skill's whole folder.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use tempfile::TempDir;

use crate::{error::Error, util::os};

/// The file in an installed skill's folder that says where it came from.
pub(crate) const RECEIPT: &str = ".annals-source.json";
/// The most files in one skill.
pub(crate) const MAX_FILES: usize = 5000;
/// Files that programs leave in a folder, and that are not part of the skill.
const IGNORED_NAMES: [&str; 3] = [".git", ".DS_Store", "__pycache__"];

/// The files and links under `folder`, by their paths from there, sorted. It stops soon after
/// [`MAX_FILES`], and follows no link.
pub(crate) fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(inner) = pending.pop().filter(|_| files.len() <= MAX_FILES) {
        for entry in fs::read_dir(folder.join(&inner))? {
            let entry = entry?;
            if !is_ignored(entry.file_name().as_ref()) {
                let list = if entry.file_type()?.is_dir() { &mut pending } else { &mut files };
                list.push(inner.join(entry.file_name()));
            }
        }
    }
    files.sort();
    Ok(files)
}

pub(crate) fn is_ignored(path: &Path) -> bool {
    path.iter().any(|part| IGNORED_NAMES.iter().any(|name| part.eq_ignore_ascii_case(name)))
}

/// Whether `path` is relative and has no `..`, so that it stays in a folder it is joined to.
pub(crate) fn stays_inside(path: &Path) -> bool {
    path.file_name().is_some() && path.components().all(|it| matches!(it, Component::Normal(_)))
}

/// A temporary folder beside `target`, which scans ignore and which is deleted when dropped.
pub(crate) fn draft_for(target: &Path) -> io::Result<TempDir> {
    let root = target.parent().unwrap_or(target);
    fs::create_dir_all(root)?;
    tempfile::Builder::new().prefix(DRAFT_PREFIX).tempdir_in(root)
}

/// Replaces `target` with `draft`. A reader sees one or the other, never a mixture.
pub(crate) fn replace(target: &Path, draft: TempDir) -> io::Result<()> {
    if target.symlink_metadata().is_err() {
        return fs::rename(&draft, target);
    }
    if os::swap(draft.path(), target)? {
        return Ok(());
    }
    let backup = draft_for(target)?;
    fs::rename(target, &backup)?;
    fs::rename(&draft, target).or_else(|cause| {
        fs::rename(backup.keep(), target)?;
        Err(cause)
    })
}

/// Moves all of `folder` to `target`, also onto another disk.
pub(crate) fn relocate(folder: &Path, target: &Path) -> io::Result<()> {
    let draft = draft_for(target)?;
    match fs::rename(folder, target) {
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {
            copy(folder, draft.path())?;
            fs::rename(&draft, target)?;
            remove(folder)
        }
        moved => moved,
    }
}

/// The skill disappears at once, even if deleting its files is interrupted. A link's target stays.
pub(crate) fn remove(folder: &Path) -> io::Result<()> {
    let backup = draft_for(folder)?;
    fs::rename(folder, backup.path().join("old"))?;
    backup.close()
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, from, to) = (entry.file_type()?, entry.path(), to.join(entry.file_name()));
        match () {
            () if kind.is_symlink() => os::symlink(&os::read_link(&from)?, &to)?,
            () if kind.is_dir() => fs::create_dir(&to).and_then(|()| copy(&from, &to))?,
            () if kind.is_file() => _ = fs::copy(from, to)?,
            () => {}
        }
    }
    Ok(())
}

/// For `map_err`, when `action` could not be done to `path`.
pub(crate) fn failed(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Error + use<> {
    let path = path.to_owned();
    move |cause| annals_config::Error::Io { action, path: path.clone(), cause }.into()
}

/// The prefix of a temporary folder in which a skill is being written.
pub(crate) const DRAFT_PREFIX: &str = ".annals-draft-";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_for_another_disk_has_everything() {
        let [from, to] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        fs::create_dir_all(from.path().join(".git/refs")).unwrap();
        fs::write(from.path().join(".git/HEAD"), "head").unwrap();
        os::symlink(b".git/HEAD", &from.path().join("link")).unwrap();
        copy(from.path(), to.path()).unwrap();
        assert_eq!(fs::read_link(to.path().join("link")).unwrap(), Path::new(".git/HEAD"));
        assert_eq!(fs::read_to_string(to.path().join("link")).unwrap(), "head");
        assert!(to.path().join(".git/refs").is_dir());
    }
}
