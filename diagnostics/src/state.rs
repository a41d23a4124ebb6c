//! `state.json`: the install's id, what has been counted, and how sending stands.

use annals_domain::Timestamp;
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Result,
    folder::{Folder, json},
    operations::{Operations, unsaved},
};

const FILE: &str = "state.json";
const FIRST_RETRY_AFTER: TimeDelta = TimeDelta::minutes(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct State {
    pub install_id: Uuid,
    /// Drawn ahead, so that the next snapshot can be shown as it will be sent.
    pub next_id: Uuid,
    pub launches: u32,
    /// Since the install.
    pub operations: Operations,
    pub unreported: Unreported,
    pub captured_at: Option<Timestamp>,
    /// The queue is done with up to this snapshot, though its file may not say so yet.
    pub done_through: Option<Uuid>,
    pub sent: u64,
    pub sent_at: Option<Timestamp>,
    pub failure: Option<Failure>,
    /// What became of an earlier file, until the person has been told.
    pub warning: Option<String>,
}

/// What has been counted since the last snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unreported {
    pub operations: Operations,
    pub resources: Resources,
}

/// What `annals serve` took over some time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resources {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// Memory, summed over time.
    pub byte_seconds: f64,
    pub peak_bytes: u64,
    pub uptime_seconds: f64,
}

/// The uploads that have failed in a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure {
    /// Where they were to go.
    pub collector: String,
    pub count: u32,
    pub at: Timestamp,
    pub reason: String,
}

impl State {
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
    pub fn load(folder: &Folder) -> Result<Self> {
        let warning = match folder.read(FILE)?.map(|bytes| serde_json::from_slice(&bytes)) {
            Some(Ok(state)) => return Ok(state),
            Some(Err(error)) => Some(format!(
                "{} was damaged at line {}. Annals counts afresh, under a new install id",
                folder.file(FILE).display(),
                error.line()
            )),
            None => None,
        };
        let state = Self { warning, ..Self::new() };
        state.save(folder).map(|()| state)
    }

    pub fn save(&self, folder: &Folder) -> Result<()> {
        folder.write(FILE, &json(self))
    }

    pub fn update<T>(folder: &Folder, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let mut state = Self::load(folder)?;
        let outcome = change(&mut state);
        state.save(folder).map(|()| outcome)
    }

    /// Takes over the operations that this process has counted.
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

    /// Another collector's failures say nothing of this one, which need not wait out their pause.
    pub fn turn_to(&mut self, collector: Option<&str>) {
        self.failure.take_if(|failure| Some(failure.collector.as_str()) != collector);
    }

    /// When the next snapshot is to be made; `now` at the earliest.
    pub fn capture_due(&self, interval: TimeDelta, now: Timestamp) -> Timestamp {
        self.captured_at.map_or(now, |last| after(last, interval, now))
    }

    /// When the queue may next be tried. The pause doubles with each failure, up to `interval`.
    pub fn upload_due(&self, interval: TimeDelta, now: Timestamp) -> Timestamp {
        self.failure.as_ref().map_or(now, |Failure { count, at, .. }| {
            after(*at, interval.min(FIRST_RETRY_AFTER * (1 << ((*count).clamp(1, 16) - 1))), now)
        })
    }
}

/// A `start` far in the future was noted by a clock that has since been put back.
fn after(start: Timestamp, pause: TimeDelta, now: Timestamp) -> Timestamp {
    if start > now + pause { now } else { now.max(start + pause) }
}

impl Resources {
    pub fn merge(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.cpu_seconds += other.cpu_seconds;
        self.byte_seconds += other.byte_seconds;
        self.peak_bytes = self.peak_bytes.max(other.peak_bytes);
        self.uptime_seconds = self.uptime_seconds.max(other.uptime_seconds);
    }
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
            let failure = Some(Failure { collector, count, at: NOW, reason });
            (State { failure, ..State::new() }.upload_due(HALF_A_DAY, NOW) - NOW).num_minutes()
        });
        assert_eq!(minutes, [1, 2, 4, 512, 720, 720]);
    }

    #[test]
    fn a_snapshot_is_due_an_interval_after_the_last_unless_the_clock_was_far_out() {
        let hours = [None, Some(-13), Some(-11), Some(1), Some(9000)].map(|hours| {
            let captured_at = hours.map(|hours| NOW + TimeDelta::hours(hours));
            (State { captured_at, ..State::new() }.capture_due(HALF_A_DAY, NOW) - NOW).num_hours()
        });
        assert_eq!(hours, [0, 0, 1, 13, 0]);
    }
}
