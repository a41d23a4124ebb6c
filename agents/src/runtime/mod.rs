//! What all the runs of one process share.

pub(crate) mod secrets;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use annals_config::Paths;
use annals_domain::{DeviceId, Timestamp};
use annals_eventstore::{SessionLocks, Store};
use annals_sources::Environment;
use annals_workspace::ChangeTracker;
use tokio::sync::Notify;
use tokio_util::task::TaskTracker;

use self::secrets::SecretVault;
use crate::{schedules::ScheduleLog, util::UnpoisonedMutex};

/// The machine that runs are on.
#[derive(Clone)]
pub struct Host {
    /// The event log.
    pub store: Store,
    /// The device under which runs are recorded.
    pub device: DeviceId,
    /// Where settings, keys and worktrees are.
    pub paths: Paths,
    /// The environment of this process, which agents inherit.
    pub environment: Environment,
    /// The path of the `annals` binary, for guards and hooks.
    pub program: PathBuf,
}

pub(crate) struct Runtime {
    pub host: Host,
    pub locks: SessionLocks,
    /// Wakes this process's runs when it appends a request, so that they need not wait to poll.
    pub requested: Notify,
    pub vault: SecretVault,
    /// Work that continues after a run has ended.
    pub background_tasks: TaskTracker,
    /// Counts the sessions that are being started or supervised.
    pub supervisions: TaskTracker,
    pub schedules: ScheduleLog,
    trackers: UnpoisonedMutex<HashMap<PathBuf, Weak<UnpoisonedMutex<ChangeTracker>>>>,
    clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
}

impl Runtime {
    pub fn new(host: Host, clock: Box<dyn Fn() -> Timestamp + Send + Sync>) -> Self {
        let locks = SessionLocks::new(host.store.clone(), host.device);
        let schedules = ScheduleLog::new(host.store.clone(), host.device);
        let (requested, vault, background_tasks, supervisions, trackers) = Default::default();
        Self {
            host,
            locks,
            requested,
            vault,
            background_tasks,
            supervisions,
            schedules,
            trackers,
            clock,
        }
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// Agents in one worktree share a tracker, so that none is credited with another's edits.
    pub fn tracker(&self, root: &Path) -> Arc<UnpoisonedMutex<ChangeTracker>> {
        let mut trackers = self.trackers.lock();
        trackers.retain(|_, tracker| tracker.strong_count() > 0);
        let known = trackers.get(root).and_then(Weak::upgrade);
        let tracker = known
            .unwrap_or_else(|| Arc::new(UnpoisonedMutex::new(ChangeTracker::new(root.into()))));
        trackers.insert(root.into(), Arc::downgrade(&tracker));
        tracker
    }
}
