//! Whether the person is there, and how long an agent waits for them.

use std::fmt;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// Whether the person is there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// They answer.
    #[default]
    Online,
    /// They would rather the agent got on with it.
    Invisible,
    /// They will answer later.
    Away,
}

/// Three limits, of which zero is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Patience {
    /// After how many seconds a question is skipped.
    pub question_seconds: u32,
    /// After how many seconds a plan is approved.
    pub plan_seconds: u32,
    /// How often an agent that has stopped is sent back to its goal.
    pub goal_turns: u32,
}

impl Presence {
    /// All of them, in the order of their values.
    pub const ALL: [Self; 3] = [Self::Online, Self::Invisible, Self::Away];

    /// As it is typed and stored.
    pub fn name(self) -> &'static str {
        ["online", "invisible", "away"][self as usize]
    }

    /// Its limits, unless the settings say otherwise.
    pub fn patience(self) -> Patience {
        let (question_seconds, plan_seconds, goal_turns) =
            [(0, 0, 0), (30, 120, 20), (180, 0, 0)][self as usize];
        Patience { question_seconds, plan_seconds, goal_turns }
    }
}

impl fmt::Display for Presence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What the person last said of their presence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Whereabouts {
    /// What they said.
    pub presence: Presence,
    /// When.
    pub since: Timestamp,
    /// When they will be back, and online.
    pub until: Option<Timestamp>,
}

impl Whereabouts {
    /// As things stand `now`.
    #[must_use]
    pub fn at(self, now: Timestamp) -> Self {
        match self.until.filter(|until| *until <= now) {
            Some(since) => Self { presence: Presence::Online, since, until: None },
            // The clock was ahead then, and waiting for that time would keep a question open.
            None if self.since > now => Self { since: Timestamp::default(), ..self },
            None => self,
        }
    }

    /// When what was `asked` has waited `seconds`. Waiting for someone who was there does not count.
    pub fn lapses(self, asked: Timestamp, seconds: u32) -> Option<Timestamp> {
        (seconds > 0).then(|| asked.max(self.since) + TimeDelta::seconds(seconds.into()))
    }

    /// What the model is told.
    pub fn guidance(self) -> String {
        let back = self.until.map(|at| format!(" until {}", at.format("%F %H:%M UTC")));
        let back = back.unwrap_or_default();
        match self.presence {
            Presence::Online => "The user is there. Ask when a choice is truly theirs.".into(),
            Presence::Invisible => format!(
                "The user is not watching{back}. Decide for yourself, note each assumption, and see the task through."
            ),
            Presence::Away => format!(
                "The user is away{back}. Do all that needs no answer, put off what cannot be undone, and gather your questions for the end."
            ),
        }
    }
}
