//! The process of an agent that the person started.

use annals_domain::Timestamp;
use serde::{Deserialize, Serialize};
use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

/// Agents start their hooks through one of these.
const LAUNCHERS: [&str; 7] = ["sh", "bash", "dash", "zsh", "fish", "ksh", "env"];
/// The time at which a process started is known only roughly, and moves when the clock is set.
const START_TOLERANCE_SECONDS: i64 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct AgentProcess {
    pub pid: u32,
}

impl AgentProcess {
    /// The agent that started this hook.
    pub fn of_this_hook() -> Self {
        let mut pid = std::os::unix::process::parent_id();
        let parent_of_launcher =
            |it: &Process| it.parent().filter(|_| LAUNCHERS.iter().any(|name| it.name() == *name));
        while let Some(parent) = look_at(pid, parent_of_launcher).flatten() {
            pid = parent.as_u32();
        }
        Self { pid }
    }

    /// Whether it is alive, and not a process that was given its id after `seen`.
    pub fn has_lived_since(self, seen: Timestamp) -> bool {
        let is_it = |it: &Process| {
            it.status() != ProcessStatus::Zombie
                && it.start_time().cast_signed() <= seen.timestamp() + START_TOLERANCE_SECONDS
        };
        look_at(self.pid, is_it) == Some(true)
    }

    /// Whether a shell that it started after `since` is running `command`.
    pub fn is_running(self, command: &str, since: Timestamp) -> bool {
        let (mut system, agent) = (System::new(), Pid::from_u32(self.pid));
        let only_processes = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, only_processes);
        let is_new_descendant = |it: &&Process| {
            let mut parents =
                std::iter::successors(it.parent(), |it| system.process(*it)?.parent());
            it.start_time().cast_signed() + 1 >= since.timestamp() && parents.any(|it| it == agent)
        };
        let new =
            Vec::from_iter(system.processes().values().filter(is_new_descendant).map(Process::pid));
        let with_words = only_processes.with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&new), true, with_words);
        let command = command.trim();
        new.iter().filter_map(|pid| system.process(*pid)).any(|process| {
            let words = Vec::from_iter(process.cmd().iter().map(|word| word.to_string_lossy()));
            !command.is_empty() && words.join(" ").contains(command)
        })
    }
}

fn look_at<T>(pid: u32, look: impl FnOnce(&Process) -> T) -> Option<T> {
    let (mut system, pid) = (System::new(), Pid::from_u32(pid));
    let little = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, little);
    system.process(pid).map(look)
}
