//! Finds the process that has connected to the proxy.

use std::{
    ffi::OsStr,
    iter,
    process::{Command, Stdio},
};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::sandbox::network;

const MAX_ANCESTORS: usize = 256;

/// Whether a package manager or git connected from the port `from` to the port `to`. `None` if no
/// process of this user did.
pub(super) fn is_fetcher(from: u16, to: u16) -> Option<bool> {
    let user = rustix::process::geteuid().as_raw();
    let mut lsof = Command::new("/usr/sbin/lsof");
    lsof.args(["-nP", "-Fpn", "-a", &format!("-u{user}"), &format!("-iTCP:{from}")]);
    // The guard collects every child, so the exit status may be gone. Only the output is read.
    let listing = lsof.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let listing = std::io::read_to_string(listing.spawn().ok()?.stdout?).ok()?;
    Some(network::is_fetching(command_lines(owner_in(&listing, from, to)?)))
}

/// `listing` has a line for each process, and after it one for each of its sockets.
fn owner_in(listing: &str, from: u16, to: u16) -> Option<u32> {
    let wanted = format!("n127.0.0.1:{from}->127.0.0.1:{to}");
    let lines = Vec::from_iter(listing.lines());
    let before = &lines[..lines.iter().position(|line| *line == wanted)?];
    before.iter().rev().find_map(|line| line.strip_prefix('p'))?.parse().ok()
}

/// The command line of `process`, and then each ancestor's.
fn command_lines(process: u32) -> impl Iterator<Item = String> {
    let (mut system, mut next) = (System::new(), Some(Pid::from_u32(process)));
    let words = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
    let lines = iter::from_fn(move || {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[next?]), false, words);
        let process = system.process(next?)?;
        next = process.parent();
        Some(process.cmd().join(OsStr::new("\0")).to_string_lossy().into_owned())
    });
    lines.take(MAX_ANCESTORS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owner_is_the_process_at_the_clients_end() {
        let listing =
            "p70\nf9\nn127.0.0.1:4000->127.0.0.1:5001\np81\nf3\nn127.0.0.1:5001->127.0.0.1:4000\n";
        assert_eq!(owner_in(listing, 5001, 4000), Some(81));
        assert_eq!(owner_in(listing, 500, 4000), None);
    }

    #[test]
    fn command_lines_start_with_the_process_and_go_up() {
        let mut child = Command::new("sh")
            .args(["-c", "echo; read line"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        let lines = Vec::from_iter(command_lines(child.id()).take(2));
        child.wait().unwrap();
        assert!(lines[0].ends_with("sh\0-c\0echo; read line"), "{lines:?}");
        assert!(lines[1].starts_with(&std::env::args().next().unwrap()), "{lines:?}");
    }
}
