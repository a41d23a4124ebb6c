//! Whether the person is at this machine. Every run on it goes by what they last said.

use annals_domain::{DeviceId, Fact, Timestamp, agent::Presence};
use annals_eventstore::{Result, Store, Stream, StreamReader};
use chrono::TimeDelta;
use serde::Serialize;

use crate::journal;

pub(crate) fn stream(device: DeviceId) -> Stream {
    journal::named_stream(device, "presence", "")
}

/// What they last said; see [`PresenceStatus::at`].
pub async fn presence_status(store: &Store, device: DeviceId) -> Result<PresenceStatus> {
    let last = StreamReader::new(store, stream(device)).last().await?;
    Ok(match last.map(|last| (last.event.fact, last.event.at)) {
        Some((Fact::PresenceSet { presence, until }, since)) => {
            PresenceStatus { presence, since, until }
        }
        _ => PresenceStatus::default(),
    })
}

/// What the person last said of their presence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PresenceStatus {
    /// What they said.
    pub presence: Presence,
    /// When.
    pub since: Timestamp,
    /// When they will be back, and online.
    pub until: Option<Timestamp>,
}

impl PresenceStatus {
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
    pub fn expires_at(self, asked: Timestamp, seconds: u32) -> Option<Timestamp> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_lapses_only_for_time_that_the_person_was_gone() {
        let at = |seconds| Timestamp::UNIX_EPOCH + TimeDelta::seconds(seconds);
        let away =
            PresenceStatus { presence: Presence::Away, since: at(100), until: Some(at(1000)) };
        let expires_at = |asked, now| {
            let standing = away.at(at(now));
            standing.expires_at(at(asked), standing.presence.patience().question_seconds)
        };
        assert_eq!([expires_at(0, 100), expires_at(500, 999)], [Some(at(280)), Some(at(680))]);
        assert_eq!(expires_at(900, 1000), None);
        assert_eq!(away.expires_at(at(500), Presence::Away.patience().plan_seconds), None);
    }
}
