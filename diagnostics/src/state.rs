//! `state.json`: the install's id, the counts so far, and the state of sending.

use annals_config::Paths;
use annals_domain::Timestamp;
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Result,
    folder::{LockedFolder, json},
    operations::{Operations, unsaved},
};

const FILE: &str = "state.json";
const FIRST_RETRY_AFTER: TimeDelta = TimeDelta::minutes(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedState {
    pub install_id: Uuid,
    /// Chosen in advance, so that a preview shows the next snapshot exactly as it will be sent.
    pub next_id: Uuid,
    pub launches: u32,
    /// Totals since Annals was installed.
    pub operations: Operations,
    pub unreported: Unreported,
    pub captured_at: Option<Timestamp>,
    /// The queue has been sent up to this snapshot, though its file may still hold them.
    pub done_through: Option<Uuid>,
    pub sent: u64,
    pub sent_at: Option<Timestamp>,
    pub failure: Option<UploadFailure>,
    /// A warning about a damaged state file, kept until the user has seen it.
    pub warning: Option<String>,
}

/// What has been counted since the last snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unreported {
    pub operations: Operations,
    pub resources: ResourceTotals,
}

/// The resources that `annals serve` used over some period.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ResourceTotals {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// Memory, summed over time.
    pub byte_seconds: f64,
    pub peak_bytes: u64,
    pub uptime_seconds: f64,
}

/// The uploads that have failed in a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct UploadFailure {
    /// The address that they were sent to.
    pub collector: String,
    pub count: u32,
    pub at: Timestamp,
    pub reason: String,
}

impl SavedState {
    pub fn new() -> Self {
        Self {
            install_id: Uuid::new_v4(),
            next_id: Uuid::new_v4(),
            launches: 0,
            operations: Operations::default(),
            unreported: Unreported::default(),
            captured_at: None,
            done_through: None,
            sent: 0,
            sent_at: None,
            failure: None,
            warning: None,
        }
    }

    /// A file that is missing or damaged is replaced at once, so that its ids stay the same.
    pub fn load(folder: &LockedFolder) -> Result<Self> {
        let warning = match folder.read(FILE)?.map(|bytes| serde_json::from_slice(&bytes)) {
            Some(Ok(state)) => return Ok(state),
            Some(Err(error)) => Some(format!(
                "{} was damaged at line {}. Annals starts counting again, under a new install id",
                folder.file(FILE).display(),
                error.line()
            )),
            None => None,
        };
        let state = Self { warning, ..Self::new() };
        state.save(folder).map(|()| state)
    }

    pub fn save(&self, folder: &LockedFolder) -> Result<()> {
        folder.write(FILE, &json(self))
    }

    pub fn update<T>(folder: &LockedFolder, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let mut state = Self::load(folder)?;
        let outcome = change(&mut state);
        state.save(folder).map(|()| outcome)
    }

    /// Moves this process's unsaved counts into the state.
    pub fn take_unsaved(&mut self) {
        let counted = std::mem::take(&mut *unsaved());
        self.operations.merge(&counted);
        self.unreported.operations.merge(&counted);
    }

    /// Notes that the snapshot `next_id` is in the queue.
    pub fn captured(&mut self, now: Timestamp) {
        (self.next_id, self.captured_at) = (Uuid::new_v4(), Some(now));
        self.unreported = Unreported::default();
    }

    /// Forgets the failures of any other collector, so that this one does not wait for their
    /// backoff.
    pub fn set_collector(&mut self, collector: Option<&str>) {
        self.failure.take_if(|failure| Some(failure.collector.as_str()) != collector);
    }

    /// When the next snapshot is to be made; `now` at the earliest.
    pub fn capture_due(&self, interval: TimeDelta, now: Timestamp) -> Timestamp {
        self.captured_at.map_or(now, |last| after(last, interval, now))
    }

    /// When the queue may next be tried. The pause doubles with each failure, up to `interval`.
    pub fn upload_due(&self, interval: TimeDelta, now: Timestamp) -> Timestamp {
        self.failure.as_ref().map_or(now, |UploadFailure { count, at, .. }| {
            after(*at, interval.min(FIRST_RETRY_AFTER * (1 << ((*count).clamp(1, 16) - 1))), now)
        })
    }
}

/// A `start` far in the future means that the clock has since been set back.
fn after(start: Timestamp, pause: TimeDelta, now: Timestamp) -> Timestamp {
    if start > now + pause { now } else { now.max(start + pause) }
}

impl ResourceTotals {
    pub fn merge(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.cpu_seconds += other.cpu_seconds;
        self.byte_seconds += other.byte_seconds;
        self.peak_bytes = self.peak_bytes.max(other.peak_bytes);
        self.uptime_seconds = self.uptime_seconds.max(other.uptime_seconds);
    }
}

/// Adds this process's counts to those saved in the home. A short command calls this before it
/// exits.
pub fn save_counts(paths: &Paths) -> Result<()> {
    if unsaved().0.is_empty() {
        return Ok(());
    }
    SavedState::update(&LockedFolder::open(paths)?, SavedState::take_unsaved)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HALF_A_DAY: TimeDelta = TimeDelta::hours(12);
    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    #[test]
    fn the_pause_after_a_failure_doubles_up_to_the_interval() {
        let minutes = [1, 2, 3, 10, 11, u32::MAX].map(|count| {
            let (collector, reason) = Default::default();
            let failure = Some(UploadFailure { collector, count, at: NOW, reason });
            (SavedState { failure, ..SavedState::new() }.upload_due(HALF_A_DAY, NOW) - NOW)
                .num_minutes()
        });
        assert_eq!(minutes, [1, 2, 4, 512, 720, 720]);
    }

    #[test]
    fn a_snapshot_is_due_an_interval_after_the_last_unless_the_clock_was_far_out() {
        let hours = [None, Some(-13), Some(-11), Some(1), Some(9000)].map(|hours| {
            let captured_at = hours.map(|hours| NOW + TimeDelta::hours(hours));
            (SavedState { captured_at, ..SavedState::new() }.capture_due(HALF_A_DAY, NOW) - NOW)
                .num_hours()
        });
        assert_eq!(hours, [0, 0, 1, 13, 0]);
    }
}
