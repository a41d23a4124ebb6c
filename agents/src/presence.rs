//! Whether the person is at this machine. Every run on it goes by what they last said.

use annals_domain::{
    DeviceId, Event, Fact, RecordKey, SessionId, Timestamp,
    agent::{Presence, Whereabouts},
};
use annals_eventstore::{Result, Store, Stream, StreamReader};
use uuid::Uuid;

use crate::{Runs, journal};

fn stream(device: DeviceId) -> Stream {
    journal::stream(device, "presence", "")
}

/// What they last said; see [`Whereabouts::at`].
pub async fn whereabouts(store: &Store, device: DeviceId) -> Result<Whereabouts> {
    let last = StreamReader::new(store, stream(device)).last().await?;
    Ok(match last.map(|last| (last.event.fact, last.event.at)) {
        Some((Fact::PresenceSet { presence, until }, since)) => {
            Whereabouts { presence, since, until }
        }
        _ => Whereabouts::default(),
    })
}

impl Runs {
    /// Says that the person is so from now `until` then, when they are online again.
    pub async fn set_presence(
        &self,
        presence: Presence,
        until: Option<Timestamp>,
    ) -> crate::Result<Whereabouts> {
        let (host, since) = (self.host(), self.0.now());
        if until.is_some_and(|until| until <= since || presence == Presence::Online) {
            return Err(crate::Error::Invalid(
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
        Ok(Whereabouts { presence, since, until })
    }
}
