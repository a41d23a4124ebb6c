//! The user's presence at this machine, which decides how long its runs wait for an answer.

use annals_domain::{DeviceId, Fact, Timestamp, agent::Presence};
use annals_eventstore::{Result, Store, Stream, StreamReader};
use chrono::TimeDelta;
use serde::Serialize;

use crate::journal;

pub(crate) fn stream(device: DeviceId) -> Stream {
    journal::named_stream(device, "presence", "")
}

/// The presence that the user last set. [`PresenceStatus::at`] applies its expiry.
pub async fn presence_status(store: &Store, device: DeviceId) -> Result<PresenceStatus> {
    let last = StreamReader::new(store, stream(device)).last().await?;
    Ok(match last.map(|last| (last.event.fact, last.event.at)) {
        Some((Fact::PresenceSet { presence, until }, since)) => {
            PresenceStatus { presence, since, until }
        }
        _ => PresenceStatus::default(),
    })
}

/// The presence that the user last set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PresenceStatus {
    /// The presence.
    pub presence: Presence,
    /// When it was set.
    pub since: Timestamp,
    /// When it changes back to online.
    pub until: Option<Timestamp>,
}

impl PresenceStatus {
    /// The status at the time `now`.
    #[must_use]
    pub fn at(self, now: Timestamp) -> Self {
        match self.until.filter(|until| *until <= now) {
            Some(since) => Self { presence: Presence::Online, since, until: None },
            // It was set while the clock was ahead. Counting from that time would keep questions
            // open too long.
            None if self.since > now => Self { since: Timestamp::default(), ..self },
            None => self,
        }
    }

    /// When a question that was `asked` has waited for `seconds`. Time before this status does not
    /// count.
    pub fn expires_at(self, asked: Timestamp, seconds: u32) -> Option<Timestamp> {
        (seconds > 0).then(|| asked.max(self.since) + TimeDelta::seconds(seconds.into()))
    }

    /// The instruction for the model.
    pub fn guidance(self) -> String {
        let back = self.until.map(|at| format!(" until {}", at.format("%F %H:%M UTC")));
        let back = back.unwrap_or_default();
        match self.presence {
            Presence::Online => {
                "The user is there. Ask them when a decision really is theirs to make.".into()
            }
            Presence::Invisible => format!(
                "The user is not watching{back}. Decide for yourself, note each assumption, and finish the task."
            ),
            Presence::Away => format!(
                "The user is away{back}. Do everything that needs no answer, postpone anything that cannot be undone, and save your questions for the end."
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
