//! Resolves a command's paths in a way that it cannot race with.

use std::{
    ffi::{OsStr, OsString},
    fs, io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::{OsStrExt, OsStringExt},
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, openat, openat2, readlinkat, statat},
    io::Errno,
};

use super::caller::Caller;

const MAX_LINKS: usize = 40;
const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// A name in a folder that is held open, so that the path cannot be redirected afterwards.
pub(super) struct Location {
    pub folder: OwnedFd,
    /// With any slash that was written after it.
    pub name: OsString,
    /// The whole path, with no link above its last name.
    pub path: PathBuf,
}

/// A handle to one file, which stays valid if the file is renamed or replaced.
pub(super) struct PinnedFile(OwnedFd);

impl Location {
    /// Resolves `path` as the caller's `*at` call would. A final link is not followed.
    pub fn of(caller: &Caller, start: u64, path: &OsStr) -> io::Result<Self> {
        Self::at(&as_seen_by(caller, start, path))
    }

    /// Follows its last name for as long as that is a link.
    pub fn followed(mut self, caller: &Caller) -> io::Result<Self> {
        for _ in 0..MAX_LINKS {
            let Ok(target) = readlinkat(&self.folder, &self.name, Vec::new()) else {
                return Ok(self);
            };
            if target.as_bytes().ends_with(b" (deleted)") {
                return Err(Errno::NOENT.into());
            }
            let target = self.parent().join(OsString::from_vec(target.into_bytes()));
            self = Self::of(caller, 0, target.as_os_str())?;
        }
        Err(Errno::LOOP.into())
    }

    fn at(path: &Path) -> io::Result<Self> {
        let bytes = path.as_os_str().as_bytes();
        let end = bytes.iter().rposition(|it| *it != b'/').ok_or(Errno::INVAL)? + 1;
        let start = bytes[..end].iter().rposition(|it| *it == b'/').ok_or(Errno::INVAL)? + 1;
        if matches!(&bytes[start..end], b"." | b"..") {
            return Err(Errno::INVAL.into());
        }
        let real =
            PinnedFile::open(OsStr::from_bytes(&bytes[..start]).as_ref(), OFlags::DIRECTORY)?
                .path()?;
        // Open it again by its resolved path, since a path from another mount namespace can
        // mislead.
        let folder = openat2(
            CWD,
            &real,
            HANDLE | OFlags::DIRECTORY,
            Mode::empty(),
            ResolveFlags::NO_SYMLINKS,
        )?;
        let path = real.join(OsStr::from_bytes(&bytes[start..end]));
        Ok(Self { folder, name: OsStr::from_bytes(&bytes[start..]).into(), path })
    }

    pub fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn exists(&self) -> bool {
        statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW).is_ok()
    }

    pub fn pin(&self) -> io::Result<PinnedFile> {
        Ok(PinnedFile(openat(&self.folder, &self.name, HANDLE | OFlags::NOFOLLOW, Mode::empty())?))
    }
}

impl PinnedFile {
    /// The file at `path`, as the caller's `*at` call means it, through every link.
    pub fn of(caller: &Caller, start: u64, path: &OsStr) -> io::Result<Self> {
        Self::open(&as_seen_by(caller, start, path), OFlags::empty())
    }

    fn open(path: &Path, flags: OFlags) -> io::Result<Self> {
        Ok(Self(rustix::fs::open(path, HANDLE | flags, Mode::empty())?))
    }

    /// A path by which the broker can open exactly this file.
    pub fn handle(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }

    pub fn path(&self) -> io::Result<PathBuf> {
        fs::read_link(self.handle())
    }

    pub fn kind(&self) -> io::Result<FileType> {
        Ok(FileType::from_raw_mode(rustix::fs::fstat(&self.0)?.st_mode))
    }
}

/// A path that means to the broker what `path`, from the descriptor `start`, means to the caller.
fn as_seen_by(caller: &Caller, start: u64, path: &OsStr) -> PathBuf {
    let own = format!("/proc/{}", caller.thread);
    let bytes = path.as_bytes();
    let (start, rest) = if let Some(rest) = bytes.strip_prefix(b"/proc/self/") {
        (format!("{own}/"), rest)
    } else if let Some(rest) = bytes.strip_prefix(b"/dev/fd/") {
        (format!("{own}/fd/"), rest)
    } else if bytes.starts_with(b"/") {
        (String::new(), bytes)
    } else {
        let slash = if bytes.is_empty() { "" } else { "/" };
        match start as i32 {
            libc::AT_FDCWD => (format!("{own}/cwd{slash}"), bytes),
            descriptor => (format!("{own}/fd/{descriptor}{slash}"), bytes),
        }
    };
    OsString::from_vec([start.as_bytes(), rest].concat()).into()
}
