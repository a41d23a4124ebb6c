//! Starts a child process that inherits only the files that it is given.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::{FdFlags, fcntl_setfd};

/// How long a child may live.
#[derive(Clone, Copy)]
pub(super) enum Lifetime {
    /// It outlives this process, and is detached from its terminal.
    Detached,
    /// It ends with the calling thread on Linux, and on Ctrl-C elsewhere.
    Attached,
}

/// What a child process inherits.
pub(super) struct Inheritance<'a> {
    pub(super) lifetime: Lifetime,
    /// Files that stay open in it, under the same numbers.
    pub(super) files: &'a [&'a File],
    /// A file that stays open in it and on which it holds a record lock.
    pub(super) locked: Option<&'a File>,
}

/// Starts `command` in `/`, with no terminal and none of this process's files. The caller has
/// redirected its stdout and stderr.
pub fn spawn_detached(command: Command) -> io::Result<()> {
    let inheritance = Inheritance { lifetime: Lifetime::Detached, files: &[], locked: None };
    spawn(command, &inheritance).map(reap_in_background)
}

/// Starts `command`, whose stdout and stderr the caller has redirected.
pub(super) fn spawn(mut command: Command, inheritance: &Inheritance<'_>) -> io::Result<Child> {
    let lifetime = inheritance.lifetime;
    let locked = inheritance.locked.map(AsRawFd::as_raw_fd);
    let kept: Vec<RawFd> =
        inheritance.files.iter().map(|file| file.as_raw_fd()).chain(locked).collect();
    // Whoever started us may have left a pipe open, and would wait for the server to close it.
    let strays = open_descriptors();

    command.stdin(Stdio::null()).current_dir("/");
    // SAFETY: between fork and exec the closure only makes system calls, and neither allocates
    // nor locks. `kept` is open, being borrowed until `spawn` returns, and `command` is not used
    // again. A stray may have been closed, which gives EBADF, as the child has no other thread
    // that could reuse its number.
    #[expect(unsafe_code, reason = "std has no safe way to pass descriptors or call setsid")]
    unsafe {
        command.pre_exec(move || {
            for &fd in &strays {
                let _ = fcntl_setfd(BorrowedFd::borrow_raw(fd), FdFlags::CLOEXEC);
            }
            for &fd in &kept {
                fcntl_setfd(BorrowedFd::borrow_raw(fd), FdFlags::empty())?;
            }
            if let Some(fd) = locked {
                fcntl_lock(BorrowedFd::borrow_raw(fd), FlockOperation::NonBlockingLockExclusive)?;
            }
            Ok(lifetime.begin()?)
        });
    }
    command.spawn()
}

impl Lifetime {
    fn begin(self) -> rustix::io::Result<()> {
        use rustix::process;
        match self {
            Self::Detached => process::setsid().map(drop),
            #[cfg(target_os = "linux")]
            Self::Attached => process::set_parent_process_death_signal(Some(process::Signal::INT)),
            #[cfg(not(target_os = "linux"))]
            Self::Attached => Ok(()),
        }
    }
}

/// Collects `child` when it ends, so that it does not stay a zombie while we live.
pub(super) fn reap_in_background(mut child: Child) {
    thread::spawn(move || child.wait());
}

fn open_descriptors() -> Vec<RawFd> {
    let listing = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let entries = fs::read_dir(listing).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&fd| fd > 2)
        .collect()
}
