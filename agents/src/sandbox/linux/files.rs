//! Changes in a guarded folder, which the broker makes for a command unless they are protected.
//!
//! Any other change is left to the kernel, where Landlock keeps it out of the guarded folders.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use rustix::{
    fs::{
        AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, ftruncate, linkat, mkdirat, mknodat,
        openat, renameat_with, symlinkat, unlinkat,
    },
    io::Errno,
};

use super::{
    BrokerState,
    caller::Caller,
    kernel::{Arguments, Reply},
    location::{Location, PinnedFile},
};
use crate::sandbox::{
    endpoint::endpoint,
    git_config, network,
    protected::{Change, UNFINISHED, Zone},
};

/// The calls that always go to the broker. An `open` goes there only if it could write.
pub(super) const CALLS: [i64; 7] = [
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_symlinkat,
    libc::SYS_linkat,
    libc::SYS_unlinkat,
    libc::SYS_renameat2,
    libc::SYS_truncate,
];
#[cfg(target_arch = "x86_64")]
pub(super) const OLD_CALLS: [i64; 9] = [
    libc::SYS_creat,
    libc::SYS_mkdir,
    libc::SYS_mknod,
    libc::SYS_symlink,
    libc::SYS_link,
    libc::SYS_unlink,
    libc::SYS_rmdir,
    libc::SYS_rename,
    libc::SYS_renameat,
];
/// `renameat`, which the libc crate does not name on this architecture.
#[cfg(target_arch = "aarch64")]
pub(super) const OLD_CALLS: [i64; 1] = [38];
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) const OLD_CALLS: [i64; 0] = [];

const HERE: u64 = libc::AT_FDCWD as u64;
const MAX_CONFIG_BYTES: u64 = 4 << 20;
const ADVICE: &str = "Git's hooks and settings, and agents' settings, run outside the sandbox later. Run it again with outside_sandbox: true to ask the user.";

pub(super) fn change(
    state: &BrokerState,
    caller: &Caller,
    call: i64,
    arguments: Arguments,
) -> io::Result<Reply> {
    let files = FileBroker { state, caller };
    let done = match modern(call, arguments) {
        (libc::SYS_openat, [start, path, flags, mode, ..]) => files.open(start, path, flags, mode),
        (libc::SYS_truncate, [path, length, ..]) => files.truncate(path, length),
        (libc::SYS_mkdirat, [start, path, mode, ..]) => files.guarded(start, path).map(|at| {
            // An empty folder cannot hold a setting, so it needs no check.
            files.make(|| mkdirat(&at.folder, &at.name, caller.masked(mode)))
        }),
        (libc::SYS_mknodat, [start, path, mode, ..]) => files.guarded(start, path).map(|at| {
            files.check_new(&at, Change::Write)?;
            let kind = FileType::from_raw_mode(mode as u32);
            let kind = if kind == FileType::Unknown { FileType::RegularFile } else { kind };
            files.make(|| mknodat(&at.folder, &at.name, kind, caller.masked(mode), 0))
        }),
        (libc::SYS_symlinkat, [target, start, path, ..]) => files.guarded(start, path).map(|at| {
            let target = caller.path(target)?;
            files.check_new(&at, Change::Redirect)?;
            files.make(|| symlinkat(target, &at.folder, &at.name))
        }),
        (libc::SYS_unlinkat, [start, path, flags, ..]) => files.guarded(start, path).map(|at| {
            at.pin()?;
            // Only an empty folder can be removed, and that holds no setting.
            if flags as i32 & libc::AT_REMOVEDIR == 0 {
                files.check(&at.path, Change::Remove)?;
            }
            files.make(|| unlinkat(&at.folder, &at.name, AtFlags::from_bits_retain(flags as u32)))
        }),
        (libc::SYS_faccessat, [start, path, ..]) => {
            let at = files.locate(start, path);
            at.filter(|at| state.sandbox.folders.absent.contains(&at.path))
                .map(|_| Err(Errno::NOENT.into()))
        }
        (libc::SYS_linkat, arguments) => files.link(arguments),
        (libc::SYS_renameat2, arguments) => files.rename(arguments),
        _ => None,
    };
    done.unwrap_or(Ok(Reply::LeaveToKernel))
}

/// Translates a legacy system call to its `*at` form.
fn modern(call: i64, arguments: Arguments) -> (i64, Arguments) {
    let [a, b, c, d, ..] = arguments;
    #[cfg(target_arch = "x86_64")]
    match call {
        libc::SYS_open => return (libc::SYS_openat, [HERE, a, b, c, 0, 0]),
        libc::SYS_creat => {
            let flags = libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC;
            return (libc::SYS_openat, [HERE, a, flags as u64, b, 0, 0]);
        }
        libc::SYS_access => return (libc::SYS_faccessat, [HERE, a, b, 0, 0, 0]),
        libc::SYS_mkdir => return (libc::SYS_mkdirat, [HERE, a, b, 0, 0, 0]),
        libc::SYS_mknod => return (libc::SYS_mknodat, [HERE, a, b, c, 0, 0]),
        libc::SYS_symlink => return (libc::SYS_symlinkat, [a, HERE, b, 0, 0, 0]),
        libc::SYS_link => return (libc::SYS_linkat, [HERE, a, HERE, b, 0, 0]),
        libc::SYS_unlink => return (libc::SYS_unlinkat, [HERE, a, 0, 0, 0, 0]),
        libc::SYS_rmdir => {
            return (libc::SYS_unlinkat, [HERE, a, libc::AT_REMOVEDIR as u64, 0, 0, 0]);
        }
        libc::SYS_rename => return (libc::SYS_renameat2, [HERE, a, HERE, b, 0, 0]),
        _ => {}
    }
    // Of the old calls, only `renameat` is left.
    if OLD_CALLS.contains(&call) {
        (libc::SYS_renameat2, [a, b, c, d, 0, 0])
    } else {
        (call, arguments)
    }
}

/// None for a call that is left to the kernel.
type Brokered = Option<io::Result<Reply>>;

struct FileBroker<'a> {
    state: &'a BrokerState,
    caller: &'a Caller,
}

impl FileBroker<'_> {
    fn open(&self, start: u64, path: u64, flags: u64, mode: u64) -> Brokered {
        let flags = OFlags::from_bits_retain(flags as u32);
        let mut path = self
            .caller
            .path(path)
            .ok()
            .filter(|it| !it.is_empty() && !flags.contains(OFlags::PATH))?;
        let is_unnamed = flags.contains(OFlags::TMPFILE);
        if is_unnamed {
            path.push("/unnamed");
        }
        let mut at = Location::of(self.caller, start, &path).ok()?;
        if is_unnamed {
            at.name = ".".into();
        } else if !flags.contains(OFlags::NOFOLLOW)
            && !flags.contains(OFlags::CREATE | OFlags::EXCL)
        {
            at = at.followed(self.caller).ok()?;
        }
        self.is_guarded(&at.path).then(|| {
            let closes_on_exec = flags.contains(OFlags::CLOEXEC);
            let (protected, mode) = (&self.state.sandbox.protected, self.caller.masked(mode));
            let open = |flags: OFlags| {
                let flags = flags | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC;
                self.caller.as_its_user(|| Ok(openat(&at.folder, &at.name, flags, mode)?))
            };
            let is_new = flags.contains(OFlags::CREATE)
                && self.refuses(&at.path, Change::Write)
                && !at.exists();
            let new = OFlags::CREATE | OFlags::EXCL;
            let file = if is_new && protected.is_git_config(&at.path) {
                // libgit2 starts a repository's configuration as an empty file.
                open(new | OFlags::RDONLY)?
            } else if is_new && let Some(pointer) = protected.worktree_pointer(&at.path) {
                // The broker writes the expected content itself, and discards what the caller
                // writes.
                File::from(open(new | OFlags::WRONLY)?).write_all(pointer.as_bytes())?;
                File::options().write(true).open("/dev/null")?.into()
            } else {
                self.check(&at.path, Change::Write)?;
                open(flags)?
            };
            Ok(Reply::File { file, closes_on_exec })
        })
    }

    fn truncate(&self, path: u64, length: u64) -> Brokered {
        let opened = self.open(HERE, path, (libc::O_WRONLY | libc::O_NONBLOCK) as u64, 0)?;
        Some(opened.and_then(|opened| match opened {
            Reply::File { file, .. } => self.make(|| ftruncate(file, length)),
            other => Ok(other),
        }))
    }

    fn link(&self, [from_start, from, start, path, flags, _]: Arguments) -> Brokered {
        let (from, to) = (self.caller.path(from).ok()?, self.locate(start, path)?);
        let follows = flags as i32 & libc::AT_SYMLINK_FOLLOW != 0
            || flags as i32 & libc::AT_EMPTY_PATH != 0 && from.is_empty();
        let file = match follows {
            true => PinnedFile::of(self.caller, from_start, &from),
            false => Location::of(self.caller, from_start, &from).and_then(|it| it.pin()),
        };
        let file = file.ok()?;
        let from = file.path().ok()?;
        (self.is_guarded(&from) || self.is_guarded(&to.path)).then(|| {
            let change = match file.kind()? {
                FileType::RegularFile => Change::Write,
                FileType::Symlink => Change::Redirect,
                // A command may connect to sockets in the workspace, so none may be linked into it.
                _ => return Err(Errno::XDEV.into()),
            };
            self.check_new(&to, change)?;
            // Writing to either name changes both.
            self.check(&from, Change::Write)?;
            self.make(|| linkat(CWD, file.handle(), &to.folder, &to.name, AtFlags::SYMLINK_FOLLOW))
        })
    }

    fn rename(&self, [from_start, from, start, path, flags, _]: Arguments) -> Brokered {
        let (from, to) = (self.locate(from_start, from)?, self.locate(start, path)?);
        let flags = RenameFlags::from_bits_retain(flags as u32);
        (self.is_guarded(&from.path) || self.is_guarded(&to.path)).then(|| {
            let (file, is_swap) = (from.pin()?, flags.contains(RenameFlags::EXCHANGE));
            self.check(&from.path, Change::Remove)?;
            if self.may_move_anything(&from, &to)
                && (!is_swap || self.may_move_anything(&to, &from))
            {
                return self
                    .make(|| renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags));
            }
            if file.kind()? != FileType::RegularFile || is_swap {
                self.check(&from.path, Change::Redirect)?;
                self.check(&to.path, Change::Redirect)?;
                // Act as if they were different file systems. The caller then copies, and each file
                // is checked.
                return Err(Errno::XDEV.into());
            }
            self.replace(&file, &to, flags)?;
            self.make(|| unlinkat(&from.folder, &from.name, AtFlags::empty()))
        })
    }

    /// Whether the move is safe whatever is at `from` by the time it happens, even a folder.
    fn may_move_anything(&self, from: &Location, to: &Location) -> bool {
        let protected = &self.state.sandbox.protected;
        let keeps_meaning = match (protected.zone(&from.path), protected.zone(&to.path)) {
            _ if !self.is_guarded(&to.path) => true,
            _ if !self.is_guarded(&from.path) => false,
            (Zone::Work, Zone::Packages) => true,
            (from, to) => from == to,
        };
        keeps_meaning && [from, to].iter().all(|it| !self.refuses(&it.path, Change::Redirect))
    }

    /// Atomically puts exactly this `file` at `to`, through a temporary name that no command can
    /// touch.
    fn replace(&self, file: &PinnedFile, to: &Location, flags: RenameFlags) -> io::Result<()> {
        let config = self.harmless_config(file, to);
        if config.is_none() {
            self.check(&to.path, Change::Write)?;
        }
        let passing = format!("{UNFINISHED}{:x}", fastrand::u64(..));
        self.caller.as_its_user(|| {
            let made = match &config {
                // A copy, since the command may still have the original open.
                Some(config) => {
                    let (new, mode) = (
                        OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL,
                        rustix::fs::stat(file.handle())?.st_mode,
                    );
                    File::from(openat(&to.folder, &passing, new, Mode::from_raw_mode(mode))?)
                        .write_all(config.as_bytes())
                }
                None => {
                    Ok(linkat(CWD, file.handle(), &to.folder, &passing, AtFlags::SYMLINK_FOLLOW)?)
                }
            };
            let moved = made.and_then(|()| {
                Ok(renameat_with(&to.folder, &passing, &to.folder, &to.name, flags)?)
            });
            // It is still there after a failure, or if `to` was the same file already.
            let _ = unlinkat(&to.folder, &passing, AtFlags::empty());
            moved
        })
    }

    /// What `file` holds, if that is a harmless new version of the git configuration at `to`.
    fn harmless_config(&self, file: &PinnedFile, to: &Location) -> Option<String> {
        let sandbox = &self.state.sandbox;
        let text = |file: &PinnedFile| {
            let file =
                Some(file).filter(|it| it.kind().is_ok_and(|it| it == FileType::RegularFile))?;
            io::read_to_string(File::open(file.handle()).ok()?.take(MAX_CONFIG_BYTES)).ok()
        };
        let new = text(Some(file).filter(|_| sandbox.protected.is_git_config(&to.path))?)?;
        let old = to.pin().map_or(Some(String::new()), |old| text(&old))?;
        let is_known = |address: &str| match endpoint(address) {
            Some(endpoint) => {
                let host = endpoint.rsplit_once(':').unwrap_or_default().0;
                sandbox.network.is_open
                    || sandbox.network.is_registry(&endpoint)
                    || network::is_loopback(host)
            }
            None => !address.contains([':', '"']),
        };
        git_config::is_harmless_change(&old, &new, is_known).then_some(new)
    }

    fn locate(&self, start: u64, path: u64) -> Option<Location> {
        let path = self.caller.path(path).ok().filter(|it| !it.is_empty())?;
        Location::of(self.caller, start, &path).ok()
    }

    fn guarded(&self, start: u64, path: u64) -> Option<Location> {
        self.locate(start, path).filter(|at| self.is_guarded(&at.path))
    }

    fn is_guarded(&self, path: &Path) -> bool {
        self.state.sandbox.folders.is_guarded(path)
    }

    fn refuses(&self, path: &Path, change: Change) -> bool {
        self.is_guarded(path) && self.state.sandbox.protected.refuses(path, change)
    }

    fn check(&self, path: &Path, change: Change) -> io::Result<()> {
        if self.refuses(path, change) {
            self.state.notes.add(format!("a change to {}", path.display()), ADVICE);
            return Err(Errno::ACCESS.into());
        }
        Ok(())
    }

    /// For a call that cannot replace a file. Programs rely on being told that one exists.
    fn check_new(&self, at: &Location, change: Change) -> io::Result<()> {
        if at.exists() { Err(Errno::EXIST.into()) } else { self.check(&at.path, change) }
    }

    fn make(&self, call: impl FnOnce() -> Result<(), Errno>) -> io::Result<Reply> {
        self.caller.as_its_user(|| Ok(call()?)).map(|()| Reply::Value(0))
    }
}
