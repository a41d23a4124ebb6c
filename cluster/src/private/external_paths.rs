//! The two things that sometimes lie outside the home: a short name for the socket's directory,
//! and downloaded programs that root's unprivileged server could not reach inside it.
//!
//! Neither holds data, and both are made again when needed, so cleaning `/tmp` loses nothing.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::files;
use super::layout::{SOCKET, ServerLayout};
use crate::Error;
use crate::error::IoContext;

/// macOS allows no more; Linux allows 107.
const MAX_SOCKET_PATH: usize = 103;

/// Not `TMPDIR`, which may be long, private to root, or differ from one command to the next.
const PARENTS: [&str; 2] = ["/var/tmp", "/tmp"];

/// A path to the socket's directory that every client can use.
pub(super) fn socket_dir(layout: &ServerLayout) -> Result<PathBuf, Error> {
    let data = layout.data();
    // libpq splits a host at commas, even at escaped ones.
    let usable = |path: &str| path.len() <= MAX_SOCKET_PATH && !path.contains(',');
    if data.join(SOCKET).to_str().is_some_and(usable) {
        return Ok(data);
    }
    let dir = own_dir()?;
    let link = dir.join(layout.identity()?);
    if fs::read_link(&link).ok().as_ref() != Some(&data) {
        // Renamed into place, so that a racing client never finds the name missing.
        tempfile::Builder::new()
            .make_in(&dir, |path| symlink(&data, path))
            .and_then(|new| Ok(new.persist(&link)?))
            .context("create", &link)?;
    }
    Ok(link)
}

/// Makes the installation under `prefix` readable by all, and returns its new prefix.
///
/// A link would not do: PostgreSQL resolves its own path to find its libraries.
pub(super) fn expose_programs(layout: &ServerLayout, prefix: &Path) -> Result<PathBuf, Error> {
    let dir = own_dir()?;
    files::set_mode(&dir, 0o711)?;
    let exposed = dir.join(programs_name(&layout.identity()?));
    files::remove(&exposed)?;
    for entry in WalkDir::new(prefix) {
        let entry = entry.context("read", prefix)?;
        let from = entry.path();
        let to = exposed.join(from.strip_prefix(prefix).expect("a walk stays under its root"));
        if entry.path_is_symlink() {
            fs::read_link(from).and_then(|target| symlink(target, &to)).context("create", to)?;
            continue;
        }
        if entry.file_type().is_dir() {
            fs::create_dir(&to).context("create", &to)?;
        } else if fs::hard_link(from, &to).is_err() {
            fs::copy(from, &to).context("create", &to)?;
        }
        files::set_mode(&to, 0o755)?;
    }
    Ok(exposed)
}

/// Removes what was made for a server that has stopped. What remains does no harm.
pub(super) fn remove(identity: &str) {
    for dir in candidates().filter(|dir| check_own(dir).is_ok()) {
        let _ = files::remove(&dir.join(identity));
        let _ = files::remove(&dir.join(programs_name(identity)));
    }
}

fn programs_name(identity: &str) -> String {
    format!("{identity}-programs")
}

fn candidates() -> impl Iterator<Item = PathBuf> {
    let name = format!("annals-{}", rustix::process::geteuid().as_raw());
    PARENTS.iter().map(move |parent| Path::new(parent).join(&name))
}

fn own_dir() -> Result<PathBuf, Error> {
    let claim = |dir: PathBuf| {
        match DirBuilder::new().mode(0o700).create(&dir) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => check_own(&dir),
        }
        .context("use", &dir)
        .map(|()| dir)
    };
    let mut candidates = candidates();
    let first = candidates.next().expect("PARENTS is not empty");
    claim(first).or_else(|error| candidates.find_map(|dir| claim(dir).ok()).ok_or(error))
}

/// Anyone can create a name in `/tmp`, and could then lead us to a server of their own.
fn check_own(dir: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(dir)?;
    let ours = found.uid() == rustix::process::geteuid().as_raw();
    if found.is_dir() && ours && found.mode() & 0o022 == 0 {
        Ok(())
    } else {
        Err(io::Error::other("it is not a directory that only you can change"))
    }
}
