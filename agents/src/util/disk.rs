//! Reads and writes files at resolved paths, without following any link.
//!
//! The gate checks where a path leads. Opening it one component at a time keeps a link that was
//! made since that check from redirecting it.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Read, Write},
    os::fd::OwnedFd,
    path::Path,
};

use rustix::{
    fs::{AtFlags, FileType, Mode, OFlags, mkdirat, openat, renameat, statat, unlinkat},
    io::Errno,
};

#[cfg(target_os = "linux")]
const TO_PASS_THROUGH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const TO_PASS_THROUGH: OFlags = OFlags::RDONLY;

fn open(path: &Path) -> io::Result<File> {
    let (folder, name) = reach(path, false)?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(openat(folder, name, flags, Mode::empty())?.into())
}

/// Writes atomically. The file keeps its permissions unless `mode` is given.
pub(crate) fn write(path: &Path, bytes: &[u8], mode: Option<u32>) -> io::Result<()> {
    let (folder, name) = reach(path, true)?;
    let found = statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).ok();
    if found.is_some_and(|it| FileType::from_raw_mode(it.st_mode) != FileType::RegularFile) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mode = mode.map(|mode| mode as _).or(found.map(|it| it.st_mode)).map(Mode::from_raw_mode);
    let draft = format!(".annals-{:x}.tmp", fastrand::u64(..));
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(openat(&folder, &draft, flags, mode.unwrap_or(Mode::from(0o666)))?);
    let mut finish = || {
        mode.map(|mode| rustix::fs::fchmod(&file, mode)).transpose()?;
        file.write_all(bytes)?;
        Ok(renameat(&folder, &draft, &folder, name)?)
    };
    finish().inspect_err(|_| _ = unlinkat(&folder, &draft, AtFlags::empty()))
}

/// Removes a file. If it is a link, the target stays.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    let (folder, name) = reach(path, false)?;
    Ok(unlinkat(folder, name, AtFlags::empty())?)
}

fn reach(path: &Path, creates: bool) -> io::Result<(OwnedFd, &OsStr)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?;
    let flags = TO_PASS_THROUGH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = rustix::fs::open("/", flags, Mode::empty())?;
    for part in parent.iter().skip(1) {
        folder = match openat(&folder, part, flags, Mode::empty()) {
            Err(Errno::NOENT) if creates => {
                // Another agent may be making it too.
                let made = mkdirat(&folder, part, Mode::from(0o777));
                openat(&folder, part, flags, Mode::empty())
                    .map_err(|it| made.err().unwrap_or(it))?
            }
            opened => opened?,
        };
    }
    Ok((folder, name))
}

pub(crate) const MAX_FILE_BYTES: u64 = 16 << 20;

pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = open(path)?;
    match file.metadata()? {
        found if found.is_dir() => return Err(io::Error::other("it is a folder")),
        found if !found.is_file() => return Err(io::Error::other("it is not a regular file")),
        found if found.len() > MAX_FILE_BYTES => {
            return Err(io::Error::other(format!("it is over {} MB", MAX_FILE_BYTES >> 20)));
        }
        _ => {}
    }
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    into_text(read(path)?)
}

pub(crate) fn into_text(bytes: Vec<u8>) -> io::Result<String> {
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text"))
}
