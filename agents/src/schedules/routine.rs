//! A schedule: what is to be run, when, and what came of it.

use annals_domain::{SessionId, Timestamp};
use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::timing::ScheduleTiming;
use crate::{error::Result, journal::RunOptions, payload::Payload};

/// A clock that is put back by less than this repeats no run. One put back further was wrong.
const MAX_CLOCK_CORRECTION: TimeDelta = TimeDelta::hours(1);

/// What is to be run, and when.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Routine {
    /// What people call it.
    #[serde(default)]
    pub name: String,
    /// What the agent is sent.
    #[serde(default)]
    pub prompt: String,
    /// When.
    pub timing: ScheduleTiming,
    /// How a new session is started.
    #[serde(rename = "choices")]
    pub options: RunOptions,
    /// The session that it goes to, if it starts none.
    pub session: Option<SessionId>,
}

impl Payload for Routine {
    const NAME: &'static str = "schedule";
}

/// A routine, and what has come of it.
#[derive(Clone, Debug, Serialize)]
pub struct Schedule {
    /// What it is named by.
    pub id: Uuid,
    /// What it is.
    #[serde(flatten)]
    pub routine: Routine,
    /// When it is next due; `None` if never again.
    pub next: Option<Timestamp>,
    /// The session that it last started or continued.
    pub last_session: Option<SessionId>,
    /// Why it did not, when last it was due.
    pub last_fault: Option<String>,
}

impl Schedule {
    /// Whether it would pass over due times, because it was set or last ran while the clock was ahead.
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
