//! Restricts a command's signals to its own processes, on kernels where Landlock cannot.

use std::{io, process};

use rustix::io::Errno;

use super::{
    caller::{self, Caller, ProcessStatus},
    kernel::{Arguments, Reply},
};

/// Each names its receiver in a register, which cannot change once it has been checked.
pub(super) const CALLS: [i64; 6] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_fcntl,
];

pub(super) fn check(caller: &Caller, call: i64, arguments: Arguments) -> io::Result<Reply> {
    let receiver = arguments[if call == libc::SYS_fcntl { 2 } else { 0 }] as i32;
    let is_own = match receiver {
        -1 => false,
        0 => is_own_group(caller.status().number("NSpgid", 0)?),
        ..0 => is_own_group(receiver.unsigned_abs()),
        _ => ProcessStatus::of(receiver.unsigned_abs()).number("Tgid", 0).map(is_own)?,
    };
    if is_own { Ok(Reply::LeaveToKernel) } else { Err(Errno::PERM.into()) }
}

/// The guard adopts orphans, so it is an ancestor of all the command's processes.
fn is_own(process: u32) -> bool {
    caller::lineage(process).skip(1).any(|it| it == process::id())
}

/// A group can outlive its leader. Only the guard's own group could hold strangers as well.
fn is_own_group(group: u32) -> bool {
    let all = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut members =
        all.filter(|it| ProcessStatus::of(*it).number("NSpgid", 0).is_ok_and(|it| it == group));
    group != process::id() && (is_own(group) || members.all(is_own))
}
