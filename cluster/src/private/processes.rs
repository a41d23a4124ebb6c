//! Finding a server's processes by their titles.
//!
//! Every backend starts a session of its own, so there is no group to signal, and root in a
//! container may not look at another user's open files. A title is public, and carries the
//! `cluster_name`, which we set to the server's identity.

use std::ffi::OsStr;

use rustix::process::{Pid, Resource, Signal, getrlimit, kill_process, setrlimit};
use sysinfo::{Process, ProcessRefreshKind, RefreshKind, System, UpdateKind};

/// Kills all processes of the server, and returns whether there were any.
pub(super) fn kill_all(identity: &str) -> bool {
    let child = child_prefix(identity);
    let postmaster = format!("/postgres -c cluster_name={identity} ");
    let mut killed = false;
    for (pid, title) in titles() {
        if title.starts_with(&child) || title.contains(&postmaster) {
            killed |= kill_process(pid, Signal::KILL).is_ok();
        }
    }
    killed
}

/// Whether any client, such as `psql`, is connected to the server.
pub(super) fn has_clients(identity: &str) -> bool {
    let child = child_prefix(identity);
    titles().iter().any(|(_, title)| title.starts_with(&child) && title.contains(" [local]"))
}

fn child_prefix(identity: &str) -> String {
    format!("postgres: {identity}: ")
}

fn titles() -> Vec<(Pid, String)> {
    // On first use, sysinfo raises this process's limit on open files, so that it can keep many
    // open. Have it keep none, and put the limit back, since every child would inherit it.
    let limit = getrlimit(Resource::Nofile);
    sysinfo::set_open_files_limit(0);
    let _ = setrlimit(Resource::Nofile, limit);

    let details = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
    let system = System::new_with_specifics(RefreshKind::nothing().with_processes(details));
    let title = |process: &Process| {
        let pid = Pid::from_raw(process.pid().as_u32().try_into().ok()?)?;
        Some((pid, process.cmd().join(OsStr::new(" ")).to_string_lossy().into_owned()))
    };
    system.processes().values().filter_map(title).collect()
}
