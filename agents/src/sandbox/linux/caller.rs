//! The process whose system call waits for the broker.

use std::{
    cell::OnceCell,
    ffi::OsString,
    fs::{self, File},
    io, iter,
    os::{
        fd::OwnedFd,
        unix::{ffi::OsStringExt, fs::FileExt},
    },
};

use rustix::{
    fs::Mode,
    io::Errno,
    process::{self, Gid, Pid, PidfdFlags, PidfdGetfdFlags, Uid},
    thread,
};

use super::kernel::{Listener, Notification};

const MAX_PATH_BYTES: usize = 4096;
const MAX_ANCESTORS: usize = 256;

pub(super) struct Caller {
    pub thread: u32,
    memory: File,
    status: OnceCell<ProcessStatus>,
}

/// A process's `/proc/PID/status`.
pub(super) struct ProcessStatus(String);

impl ProcessStatus {
    pub fn of(process: u32) -> Self {
        let mut text = Vec::with_capacity(4096);
        let file = File::open(format!("/proc/{process}/status"));
        let _ = file
            .and_then(|file| io::Read::read_to_end(&mut io::Read::take(file, 1 << 16), &mut text));
        Self(String::from_utf8_lossy(&text).into())
    }

    fn words(&self, field: &str) -> impl Iterator<Item = &str> {
        let value = self.0.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap_or_default().split_whitespace()
    }

    /// The `nth` number in `field`, from 0.
    pub fn number(&self, field: &str, nth: usize) -> io::Result<u32> {
        self.words(field).nth(nth).and_then(|it| it.parse().ok()).ok_or(Errno::SRCH.into())
    }
}

impl Caller {
    pub fn of(notification: &Notification, listener: &Listener) -> io::Result<Self> {
        let thread = notification.thread;
        let memory = File::options().read(true).write(true).open(format!("/proc/{thread}/mem"))?;
        listener.check(notification)?;
        Ok(Self { thread, memory, status: OnceCell::new() })
    }

    pub fn status(&self) -> &ProcessStatus {
        self.status.get_or_init(|| ProcessStatus::of(self.thread))
    }

    pub fn read(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.memory.read_exact_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        Ok(bytes)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        Ok(self.memory.write_all_at(bytes, address).map_err(|_| Errno::FAULT)?)
    }

    pub fn path(&self, address: u64) -> io::Result<OsString> {
        let mut bytes = vec![0; MAX_PATH_BYTES];
        let length = self.memory.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        let end = bytes[..length].iter().position(|byte| *byte == 0).ok_or(Errno::NAMETOOLONG)?;
        bytes.truncate(end);
        Ok(OsString::from_vec(bytes))
    }

    /// A copy of one of its descriptors.
    pub fn descriptor(&self, number: u64) -> io::Result<OwnedFd> {
        let process = Pid::from_raw(self.status().number("Tgid", 0)?.cast_signed());
        let number = i32::try_from(number as u32).map_err(|_| Errno::BADF)?;
        Ok(descriptor_of(process.ok_or(Errno::SRCH)?, number)?)
    }

    /// The permissions that a file gets if the caller asks for `mode`.
    pub fn masked(&self, mode: u64) -> Mode {
        let umask =
            self.status().words("Umask").next().and_then(|it| u32::from_str_radix(it, 8).ok());
        Mode::from_raw_mode(mode as u32 & !umask.unwrap_or(0o077))
    }

    /// Its command line, and then each ancestor's.
    pub fn command_lines(&self) -> impl Iterator<Item = String> {
        lineage(self.thread).map(|process| {
            String::from_utf8_lossy(
                &fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default(),
            )
            .into()
        })
    }

    /// Runs `work` as the caller's user, which differs from the broker's if the command dropped
    /// root.
    pub fn as_its_user<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        if !process::geteuid().is_root() {
            return work();
        }
        let status = self.status();
        let (user, group) =
            (Uid::from_raw(status.number("Uid", 3)?), Gid::from_raw(status.number("Gid", 3)?));
        if user.is_root() {
            return work();
        }
        let groups = status.words("Groups").filter_map(|it| it.parse().ok()).map(Gid::from_raw);
        let (own_group, own_groups) = (process::getegid(), process::getgroups()?);
        let done = thread::set_thread_groups(&Vec::from_iter(groups))
            .and_then(|()| thread::set_thread_res_gid(None, group, None))
            .and_then(|()| thread::set_thread_res_uid(None, user, None))
            .map_err(io::Error::from)
            .and_then(|()| work());
        thread::set_thread_res_uid(None, Uid::ROOT, None)?;
        thread::set_thread_res_gid(None, own_group, None)?;
        thread::set_thread_groups(&own_groups)?;
        done
    }
}

pub(super) fn descriptor_of(process: Pid, number: i32) -> Result<OwnedFd, Errno> {
    let handle = process::pidfd_open(process, PidfdFlags::empty())?;
    process::pidfd_getfd(handle, number, PidfdGetfdFlags::empty())
}

/// `process`, its parent, and so on.
pub(super) fn lineage(process: u32) -> impl Iterator<Item = u32> {
    iter::successors(Some(process), |it| ProcessStatus::of(*it).number("PPid", 0).ok())
        .take(MAX_ANCESTORS)
}
