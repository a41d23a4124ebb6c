//! File operations that do not depend on the umask and that survive a power cut.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::thread;

use walkdir::WalkDir;

use crate::Error;
use crate::error::IoContext;

/// Enough concurrent `fsync` calls for the file system to commit them in groups.
const SYNC_THREADS: usize = 32;

/// Creates `dir` and its missing parents with mode 0700. Existing ones are left as they are.
pub(super) fn create_private_dirs(dir: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).context("create", dir)
}

pub(super) fn set_mode(path: &Path, mode: u32) -> Result<(), Error> {
    fs::set_permissions(path, Permissions::from_mode(mode)).context("set the mode of", path)
}

/// Opens or creates a file to be locked.
pub(super) fn open_lock(path: &Path) -> Result<File, Error> {
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
        .context("open", path)
}

/// Takes the exclusive lock on `file` if it is free.
pub(super) fn try_lock(file: &File, path: &Path) -> Result<bool, Error> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error).context("lock", path),
    }
}

/// Removes a file, link or whole directory if it is there.
pub(super) fn remove(path: &Path) -> Result<(), Error> {
    let removed = fs::symlink_metadata(path).and_then(|found| {
        if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    });
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.context("remove", path),
    }
}

/// The bytes in the files under `dir`, some of which a running server may delete meanwhile.
pub(super) fn size_of_tree(dir: &Path) -> u64 {
    let found = WalkDir::new(dir).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    found.filter(fs::Metadata::is_file).map(|file| file.len()).sum()
}

/// Renames, and waits until the new name is on disk.
pub(super) fn rename_durably(from: &Path, to: &Path) -> Result<(), Error> {
    fs::rename(from, to).context("create", to)?;
    sync_parent(to)
}

pub(super) fn sync_parent(path: &Path) -> Result<(), Error> {
    path.parent().map_or(Ok(()), sync_fully)
}

/// Waits until everything under `dir` is on disk.
///
/// `syncfs` would also wait for whatever other programs have written, which has no bound.
pub(super) fn sync_tree(dir: &Path) -> Result<(), Error> {
    let mut entries =
        WalkDir::new(dir).into_iter().collect::<Result<Vec<_>, _>>().context("read", dir)?;
    entries.retain(|entry| !entry.path_is_symlink());
    thread::scope(|scope| {
        let workers: Vec<_> = entries
            .chunks(entries.len().div_ceil(SYNC_THREADS).max(1))
            .map(|share| scope.spawn(|| share.iter().try_for_each(|entry| sync(entry.path()))))
            .collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("fsync does not panic"))
    })
    .context("flush", dir)?;
    sync_fully(dir)
}

/// On macOS this also empties the drive's cache, and so completes each earlier [`sync`].
fn sync_fully(path: &Path) -> Result<(), Error> {
    // Some network file systems cannot do that.
    File::open(path)
        .and_then(|it| it.sync_all())
        .or_else(|error| match cfg!(target_os = "macos") {
            true => sync(path),
            false => Err(error),
        })
        .context("flush", path)
}

fn sync(path: &Path) -> io::Result<()> {
    // The plain call, since emptying a Mac's cache for each of a thousand files takes too long.
    Ok(rustix::fs::fsync(File::open(path)?)?)
}
