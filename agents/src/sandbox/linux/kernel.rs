//! Seccomp's user notifications, for which no crate has a safe interface without a C library.
//! All of the sandbox's unsafe code is here.

#![allow(unsafe_code)]

use std::{
    io,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
    ptr,
};

use seccompiler::BpfProgramRef;
use socket2::{SockAddr, SockAddrStorage};

/// Makes a caller and the broker take turns on one processor, which is faster.
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// The arguments of a system call, as they were in its registers.
pub(super) type Arguments = [u64; 6];

/// A system call that waits for its reply.
pub(super) struct Notification {
    id: u64,
    pub thread: u32,
    pub call: i64,
    pub arguments: Arguments,
}

pub(super) enum Reply {
    /// The caller makes the call itself, and the kernel reads its arguments afresh.
    LeaveToKernel,
    Value(usize),
    /// The caller gets a descriptor for `file`.
    File {
        file: OwnedFd,
        closes_on_exec: bool,
    },
}

pub(super) struct Listener(OwnedFd);

impl Listener {
    /// Puts `program` on this thread, which must already be unable to gain privileges.
    pub fn install(program: BpfProgramRef) -> io::Result<Self> {
        let len = program.len().try_into().map_err(io::Error::other)?;
        let program = libc::sock_fprog { len, filter: program.as_ptr().cast_mut().cast() };
        // Otherwise a signal could make the caller repeat a call that the broker has already made.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: `program` points at `len` instructions in C's layout, which the kernel only copies.
        let listener = unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const program,
            )
        };
        let listener = checked(listener as i32)?;
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        let owned = unsafe { OwnedFd::from_raw_fd(listener) };
        // SAFETY: this request takes a number. Before Linux 6.6 it fails, and replies are slower.
        unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Ok(Self(owned))
    }

    pub fn receive(&self) -> io::Result<Notification> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut got = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: this request fills a `seccomp_notif`.
        checked(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut got)
        })?;
        Ok(Notification {
            id: got.id,
            thread: got.pid,
            call: got.data.nr.into(),
            arguments: got.data.args,
        })
    }

    /// Fails unless the caller still waits, and so still has its process id.
    pub fn check(&self, Notification { id, .. }: &Notification) -> io::Result<()> {
        // SAFETY: this request reads a `u64`.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, id) })
            .map(drop)
    }

    pub fn reply(&self, &Notification { id, .. }: &Notification, reply: io::Result<Reply>) {
        let mut response = libc::seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
        let value = reply.and_then(|reply| match reply {
            Reply::LeaveToKernel => {
                response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
                Ok(0)
            }
            Reply::Value(value) => Ok(value as i64),
            Reply::File { file, closes_on_exec } => self.hand_over(id, file, closes_on_exec),
        });
        match value {
            Ok(value) => response.val = value,
            Err(cause) => response.error = -cause.raw_os_error().unwrap_or(libc::EINVAL),
        }
        // SAFETY: this request reads a `seccomp_notif_resp`. It fails only if the caller has gone.
        unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const response)
        };
    }

    /// The broker's copy is closed before the caller goes on, since a file that is open for
    /// writing cannot be run.
    fn hand_over(&self, id: u64, file: OwnedFd, closes_on_exec: bool) -> io::Result<i64> {
        let request = libc::seccomp_notif_addfd {
            id,
            flags: 0,
            srcfd: file.as_raw_fd().cast_unsigned(),
            newfd: 0,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC.cast_unsigned() } else { 0 },
        };
        // SAFETY: this request reads a `seccomp_notif_addfd`.
        checked(unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request)
        })
        .map(Into::into)
    }
}

/// The socket address whose bytes, in the kernel's layout, are `bytes`.
pub(super) fn socket_address(bytes: &[u8]) -> io::Result<SockAddr> {
    let mut storage = SockAddrStorage::zeroed();
    if bytes.len() > size_of::<SockAddrStorage>() {
        return Err(io::Error::from_raw_os_error(libc::EINVAL));
    }
    // SAFETY: the bytes fit, and any bytes are a valid `sockaddr_storage`, the rest of which is zero.
    Ok(unsafe {
        ptr::copy_nonoverlapping(bytes.as_ptr(), (&raw mut storage).cast(), bytes.len());
        SockAddr::new(storage, bytes.len() as libc::socklen_t)
    })
}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
