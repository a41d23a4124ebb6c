//! Finds the processes that a guard's command has started.

use std::ffi::OsStr;

use rustix::process::{self, Pid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, RefreshKind, System, UpdateKind};

/// Only Linux lets the guard adopt orphans. Elsewhere an orphan is known by being in the guard's
/// session, or by [`MARK_VARIABLE`] if it has started its own.
pub(super) const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");
/// Has a different value under each guard.
pub(super) const MARK_VARIABLE: &str = "ANNALS_GUARD";

struct Process {
    id: i32,
    parent: i32,
    is_marked: bool,
}

/// The descendants of this process, which leads its session and gave its command `mark`.
pub(super) fn find(mark: &str) -> Vec<Pid> {
    let environment = if ADOPTS_ORPHANS { UpdateKind::Never } else { UpdateKind::Always };
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(environment);
    let system = System::new_with_specifics(RefreshKind::nothing().with_processes(details));
    let (guard, mark) = (process::getpid(), format!("{MARK_VARIABLE}={mark}"));
    let raw = |pid: sysinfo::Pid| pid.as_u32().cast_signed();
    let all = system.processes().values().filter_map(|it| {
        let id = Pid::from_raw(raw(it.pid()))?;
        let is_marked = !ADOPTS_ORPHANS
            && it.status() != ProcessStatus::Zombie
            && (process::getsid(Some(id)) == Ok(guard)
                || it.environ().iter().any(|it| it == OsStr::new(&mark)));
        Some(Process { id: id.as_raw_pid(), parent: raw(it.parent()?), is_marked })
    });
    let found = beneath(guard.as_raw_pid(), Vec::from_iter(all));
    found.into_iter().filter_map(Pid::from_raw).collect()
}

/// The marked processes, and all that descend from them or from `guard`.
fn beneath(guard: i32, mut others: Vec<Process>) -> Vec<i32> {
    others.retain(|it| it.id != guard);
    let (mut found, mut next) = (vec![guard], 0);
    while let Some(&parent) = found.get(next) {
        found.extend(
            others.extract_if(.., |it| it.is_marked || it.parent == parent).map(|it| it.id),
        );
        next += 1;
    }
    found.split_off(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marked_orphan_is_found_with_its_children_and_no_stranger_is() {
        let all = [
            (9, 1, false),
            (10, 9, true),
            (11, 10, false),
            (21, 20, false),
            (20, 1, true),
            (30, 9, false),
        ];
        let all = all.map(|(id, parent, is_marked)| Process { id, parent, is_marked });
        assert_eq!(beneath(10, all.into()), [11, 20, 21]);
    }
}
