//! A schedule: what is to be run, when, and what came of it.

use annals_domain::{SessionId, Timestamp};
use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::timing::ScheduleTiming;
use crate::{error::Result, journal::RunOptions, payload::Payload};

/// Setting the clock back by less than this repeats no run. A larger correction means that it was
/// wrong.
const MAX_CLOCK_CORRECTION: TimeDelta = TimeDelta::hours(1);

/// What is to be run, and when.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Routine {
    /// Its name.
    #[serde(default)]
    pub name: String,
    /// The prompt that the agent is sent.
    #[serde(default)]
    pub prompt: String,
    /// When it is due.
    pub timing: ScheduleTiming,
    /// How a new session is started.
    #[serde(rename = "choices")]
    pub options: RunOptions,
    /// The session that it continues, if it does not start a new one.
    pub session: Option<SessionId>,
}

impl Payload for Routine {
    const NAME: &'static str = "schedule";
}

/// A stored routine and its status.
#[derive(Clone, Debug, Serialize)]
pub struct Schedule {
    /// Its id.
    pub id: Uuid,
    /// What is run, and when.
    #[serde(flatten)]
    pub routine: Routine,
    /// When it is next due; `None` if never again.
    pub next: Option<Timestamp>,
    /// The session that it last started or continued.
    pub last_session: Option<SessionId>,
    /// Why it failed to run when it was last due.
    pub last_fault: Option<String>,
}

impl Schedule {
    /// Whether it would skip due times, because it was set or last ran while the clock was ahead.
    pub(crate) fn is_ahead_of(&self, now: Timestamp) -> bool {
        let soonest = self.routine.timing.after(now + MAX_CLOCK_CORRECTION).ok().flatten();
        self.next.zip(soonest).is_some_and(|(next, soonest)| next > soonest)
    }
}

/// Lets a running agent add a schedule, without knowing how runs are started.
pub(crate) trait Scheduler: Sync {
    /// Checks and stores `routine`. Storing the same id again changes nothing. The schedule is
    /// erased with the session that is its `author`.
    fn add_schedule(
        &self,
        id: Uuid,
        author: Option<SessionId>,
        routine: Routine,
    ) -> BoxFuture<'_, Result<Schedule>>;
}
