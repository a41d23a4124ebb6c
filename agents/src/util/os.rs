//! File permissions, links and atomic swaps.

use std::{
    fs::{File, Metadata},
    io,
    path::Path,
};

use tempfile::TempDir;

/// Whether `file` is executable. Only absolute paths count, so that a project cannot supply a
/// program.
pub(crate) fn is_program(file: &Path) -> bool {
    let may_run = |it: Metadata| it.is_file() && mode(&it) & 0o111 != 0;
    file.is_absolute() && file.metadata().is_ok_and(may_run)
}

/// A temporary folder that only its owner can enter.
pub(crate) fn private_folder(prefix: &str) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix(prefix).tempdir()
}

/// Lets whoever may read `file` run it.
pub(crate) fn make_runnable(file: &File) -> io::Result<()> {
    let mode = mode(&file.metadata()?);
    set_mode(file, mode | (mode & 0o444) >> 2)
}

pub(crate) fn mode(metadata: &Metadata) -> u32 {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions())
}

pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))
}

/// Where the link at `path` leads, as [`symlink`] takes it.
pub(crate) fn read_link(path: &Path) -> io::Result<Vec<u8>> {
    Ok(path.read_link()?.into_os_string().into_encoded_bytes())
}

pub(crate) fn symlink(target: &[u8], path: &Path) -> io::Result<()> {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    std::os::unix::fs::symlink(OsStr::from_bytes(target), path)
}

/// Swaps two paths atomically, and says whether the file system supports that.
#[cfg(any(target_os = "linux", target_os = "macos"))]
pub(crate) fn swap(one: &Path, other: &Path) -> io::Result<bool> {
    use rustix::{
        fs::{CWD, RenameFlags, renameat_with},
        io::Errno,
    };

    match renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE) {
        Ok(()) => Ok(true),
        // Network file systems cannot.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
        Err(cause) => Err(cause.into()),
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(crate) fn swap(_: &Path, _: &Path) -> io::Result<bool> {
    Ok(false)
}
