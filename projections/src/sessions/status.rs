//! How a session stands, which depends on the time of asking.

use annals_domain::{Timestamp, WaitingFor};
use chrono::TimeDelta;
use serde::Serialize;

use super::{Session, Waiting, cards::Activity};

/// History does not record that an agent was killed, only that it stopped writing.
pub(super) const RUNNING_FOR: TimeDelta = TimeDelta::minutes(10);

/// How a session stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It needs the person: for permission, an answer, or approval of a plan.
    Waiting,
    /// Annals is running it, or a turn is open and something happened in the last ten minutes.
    Running,
    /// Its last turn was finished.
    Completed,
    /// Its last turn was stopped, or just breaks off.
    Interrupted,
    /// Its last turn ended in an error.
    Failed,
    /// Nothing was asked of the model.
    Empty,
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 6] = [
        Self::Waiting,
        Self::Running,
        Self::Completed,
        Self::Interrupted,
        Self::Failed,
        Self::Empty,
    ];

    /// As it is typed and shown.
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Interrupted => "interrupted",
            Self::Failed => "failed",
            Self::Empty => "empty",
        }
    }

    /// Whether the session's turn is not over.
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Waiting | Self::Running)
    }

    /// That of a session that does not wait.
    fn of(activity: Activity, is_recent: bool) -> Self {
        match activity {
            Activity::Working | Activity::Replying if is_recent => Self::Running,
            Activity::Supervised => Self::Running,
            Activity::Completed | Activity::Replying => Self::Completed,
            Activity::Interrupted | Activity::Working => Self::Interrupted,
            Activity::Failed => Self::Failed,
            Activity::Nothing => Self::Empty,
        }
    }

    /// The SQL condition that the row `s` of `sessions` has this status at `now`.
    pub(super) fn condition(self, now: Timestamp) -> String {
        let waits =
            format!("s.waiting_for is not null and coalesce(s.waiting_until > '{now}', true)");
        if self == Self::Waiting {
            return waits;
        }
        let activities = |is_recent| {
            let fitting = Activity::ALL.into_iter().filter(|it| Self::of(*it, is_recent) == self);
            Vec::from_iter(fitting.map(|it| it as i16))
        };
        format!(
            "not ({waits}) and s.activity = any(case when s.updated_at > '{}' and s.updated_at < '{}'
                then array{:?}::smallint[] else array{:?}::smallint[] end)",
            now - RUNNING_FOR,
            now + RUNNING_FOR,
            activities(true),
            activities(false),
        )
    }
}

impl Session {
    /// How it stands at `now`.
    pub fn status(&self, now: Timestamp) -> Status {
        match self.waiting(now) {
            Some(_) => Status::Waiting,
            None => Status::of(self.activity, (now - self.updated_at).abs() < RUNNING_FOR),
        }
    }

    /// What it waits for at `now`.
    pub fn waiting(&self, now: Timestamp) -> Option<Waiting> {
        self.waiting.filter(|waiting| waiting.until.is_none_or(|until| now < until))
    }

    /// What its last turn asked for and did not get, once that turn is over.
    pub fn unanswered(&self, now: Timestamp) -> Option<WaitingFor> {
        let given_up = self.waiting.map(|waiting| waiting.kind);
        given_up.or(self.unanswered).filter(|_| !self.status(now).is_under_way())
    }

    /// Whether its record says that its last turn is over. Otherwise it has only fallen silent.
    pub fn has_ended(&self) -> bool {
        matches!(self.activity, Activity::Completed | Activity::Interrupted | Activity::Failed)
    }
}
