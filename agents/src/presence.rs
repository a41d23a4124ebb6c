//! Whether the person is at this machine. Every run on it goes by what they last said.

use annals_domain::{DeviceId, Event, Fact, RecordKey, SessionId, Timestamp, agent::Presence};
use annals_eventstore::{Result, Store, Stream, StreamReader};
use chrono::TimeDelta;
use serde::Serialize;
use uuid::Uuid;

use crate::{journal, run_registry::RunRegistry};

fn stream(device: DeviceId) -> Stream {
    journal::stream(device, "presence", "")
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

impl RunRegistry {
    /// Says that the person is so from now `until` then, when they are online again.
    pub async fn set_presence(
        &self,
        presence: Presence,
        until: Option<Timestamp>,
    ) -> crate::error::Result<PresenceStatus> {
        let (host, since) = (self.host(), self.0.now());
        if until.is_some_and(|until| until <= since || presence == Presence::Online) {
            return Err(crate::error::Error::Invalid(
                "a return time is in the future, and goes with away or invisible".into(),
            ));
        }
        let event = Event::new(
            SessionId(Uuid::nil()),
            RecordKey(Uuid::new_v4()),
            since,
            Fact::PresenceSet { presence, until },
        );
        journal::append(&host.store, stream(host.device), event).await?;
        Ok(PresenceStatus { presence, since, until })
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_lapses_only_for_time_that_the_person_was_gone() {
        let at = |seconds| Timestamp::UNIX_EPOCH + TimeDelta::seconds(seconds);
        let away =
            PresenceStatus { presence: Presence::Away, since: at(100), until: Some(at(1000)) };
        let lapses = |asked, now| {
            let standing = away.at(at(now));
            standing.lapses(at(asked), standing.presence.patience().question_seconds)
        };
        assert_eq!([lapses(0, 100), lapses(500, 999)], [Some(at(280)), Some(at(680))]);
        assert_eq!(lapses(900, 1000), None);
        assert_eq!(away.lapses(at(500), Presence::Away.patience().plan_seconds), None);
    }
}
