//! Running PostgreSQL, which refuses root, on root's behalf.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use walkdir::WalkDir;

use super::files;
use crate::Error;
use crate::error::IoContext;

/// In order of preference. `initdb` refuses a uid that has no name.
const UNPRIVILEGED_USERS: [&str; 2] = ["postgres", "nobody"];

/// The user that the server runs as.
#[derive(Clone, Copy)]
pub(super) enum ServerAccount {
    Ours,
    Unprivileged { uid: u32, gid: u32 },
}

impl ServerAccount {
    pub(super) fn for_server() -> Result<Self, Error> {
        if !rustix::process::geteuid().is_root() {
            return Ok(Self::Ours);
        }
        let passwd = fs::read_to_string("/etc/passwd").context("read", "/etc/passwd")?;
        let find = |user| passwd.lines().find_map(|line| Self::from_passwd(line, user));
        UNPRIVILEGED_USERS.into_iter().find_map(find).ok_or_else(|| Error::NoAccount {
            reason: "there is no user named postgres or nobody".to_owned(),
        })
    }

    fn from_passwd(line: &str, user: &str) -> Option<Self> {
        let mut ids = line.strip_prefix(user)?.strip_prefix(':')?.split(':').skip(1);
        Some(Self::Unprivileged { uid: ids.next()?.parse().ok()?, gid: ids.next()?.parse().ok()? })
    }

    /// Whether the account may enter every directory on the way to `dir`.
    pub(super) fn can_reach(self, dir: &Path) -> bool {
        let Self::Unprivileged { uid, gid } = self else { return true };
        dir.ancestors().all(|dir| {
            fs::metadata(dir).is_ok_and(|found| {
                let search = match (found.uid() == uid, found.gid() == gid) {
                    (true, _) => 0o100,
                    (false, true) => 0o010,
                    (false, false) => 0o001,
                };
                found.mode() & search != 0
            })
        })
    }

    /// Gives the data directory the owner and mode that PostgreSQL demands. A copy has neither.
    pub(super) fn claim_data_dir(self, data: &Path) -> Result<(), Error> {
        files::set_mode(data, 0o700)?;
        let Self::Unprivileged { uid, gid } = self else { return Ok(()) };
        if fs::metadata(data).context("open", data)?.uid() == uid {
            return Ok(());
        }
        // The top directory comes last, so that an interrupted change is repeated next time.
        let top = fs::canonicalize(data).context("open", data)?;
        for entry in WalkDir::new(top).contents_first(true) {
            let path = entry.context("read", data)?.into_path();
            lchown(&path, Some(uid), Some(gid)).map_err(|error| Error::NoAccount {
                reason: format!("cannot give {} to uid {uid}: {error}", path.display()),
            })?;
        }
        Ok(())
    }

    /// Makes `command` run as this account with `data` as its data directory. The command must
    /// inherit the returned file.
    pub(super) fn prepare(self, command: &mut Command, data: &Path) -> Result<File, Error> {
        let handle = File::open(data).context("open", data)?;
        let mut path = data.to_owned();
        if let Self::Unprivileged { uid, gid } = self {
            command.uid(uid).gid(gid);
            if cfg!(target_os = "linux") {
                // This path bypasses the private home, which the account cannot enter and whose
                // mode must not be relaxed.
                path = PathBuf::from(format!("/proc/self/fd/{}", handle.as_raw_fd()));
            }
        }
        command.arg("-D").arg(path);
        Ok(handle)
    }
}
