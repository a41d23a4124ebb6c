//! Measures the machine, and the processes of Annals and its database.

use std::collections::{HashMap, HashSet};

use annals_domain::Timestamp;
use serde::Serialize;
use sysinfo::{MINIMUM_CPU_UPDATE_INTERVAL, Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use utoipa::ToSchema;

use crate::ServeProcess;

/// The machine, as it is now.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = MachineHealth)]
pub struct Machine {
    /// How busy each core is, in percent.
    pub cores: Vec<f32>,
    /// Its memory, or that of the container.
    pub memory_bytes: u64,
    /// How much of that memory is still available.
    pub available_bytes: Option<u64>,
    /// `annals serve` and all that it has started, then the database if it is on this machine.
    pub processes: Vec<Process>,
}

/// A running process.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Process {
    /// Its id.
    pub pid: u32,
    /// The name of its program. Arguments are never read.
    pub name: String,
    /// Its depth in the process tree below Annals or the database.
    pub depth: usize,
    /// Resident memory. The database's processes share much of theirs.
    pub memory_bytes: u64,
    /// Processor use, as a percentage of one core.
    pub cpu_percent: f32,
}

pub(crate) fn details() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory()
}

pub(crate) fn started_at(process: &sysinfo::Process) -> Timestamp {
    Timestamp::from_timestamp(process.start_time().cast_signed(), 0).unwrap_or_default()
}

/// Returns the total memory and the available memory.
pub(crate) fn memory(system: &System) -> (u64, Option<u64>) {
    let (total, available) =
        (system.total_memory(), Some(system.available_memory()).filter(|it| *it > 0));
    // A container's figure for free memory does not count the cache, which can be reclaimed.
    match (total > 0).then(|| system.cgroup_limits()).flatten() {
        Some(limits) if limits.total_memory < total => {
            let left = limits.total_memory.saturating_sub(limits.rss);
            (limits.total_memory, Some(available.map_or(left, |available| available.min(left))))
        }
        _ => (total, available),
    }
}

/// Blocks for a fifth of a second, because processor use is the difference between two
/// measurements. Returns `serving` only if that process still runs. `backend` is the pid of a
/// database process.
pub(crate) fn measure(
    serving: Option<ServeProcess>,
    backend: Option<u32>,
) -> (Machine, Option<ServeProcess>) {
    let mut system = System::new();
    for pause in [MINIMUM_CPU_UPDATE_INTERVAL, std::time::Duration::ZERO] {
        system.refresh_cpu_usage();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details());
        std::thread::sleep(pause);
    }
    system.refresh_memory();

    // Pids are reused, so compare start times too. Setting the clock shifts those a little.
    let serving = serving.filter(|serving| {
        let process = system.process(Pid::from_u32(serving.pid));
        process.is_some_and(|it| (started_at(it) - serving.started_at).num_seconds().abs() < 60)
    });
    let backend = backend.and_then(|pid| system.process(Pid::from_u32(pid)));
    let database = backend.filter(|it| it.name().to_string_lossy().starts_with("postgres"));
    let roots =
        [serving.as_ref().map(|it| Pid::from_u32(it.pid)), database.and_then(|it| it.parent())];

    let (memory_bytes, available_bytes) = memory(&system);
    let cores = system.cpus().iter().map(|core| core.cpu_usage().round()).collect();
    let processes = process_trees(&system, roots.into_iter().flatten().collect());
    (Machine { cores, memory_bytes, available_bytes, processes }, serving)
}

/// Each of `roots`, followed by its descendants.
fn process_trees(system: &System, roots: Vec<Pid>) -> Vec<Process> {
    let mut children = HashMap::<_, Vec<Pid>>::new();
    for (pid, process) in system.processes().iter().filter(|(pid, _)| !roots.contains(pid)) {
        children.entry(process.parent()).or_default().push(*pid);
    }
    let mut ahead = Vec::from_iter(roots.into_iter().rev().map(|root| (root, 0)));
    let (mut tree, mut seen) = (Vec::new(), HashSet::new());
    while let Some((pid, depth)) = ahead.pop() {
        let Some(process) = system.process(pid).filter(|_| seen.insert(pid)) else { continue };
        tree.push(Process {
            pid: pid.as_u32(),
            name: process.name().to_string_lossy().into(),
            depth,
            memory_bytes: process.memory(),
            cpu_percent: process.cpu_usage().round(),
        });
        let mut own = children.remove(&Some(pid)).unwrap_or_default();
        own.sort_unstable();
        ahead.extend(own.into_iter().rev().map(|child| (child, depth + 1)));
    }
    tree
}
