//! Stars, renames and archives a session: decided from its card, recorded in the device's stream.

use annals_domain::{
    DeviceId, Place, SessionId, Timestamp,
    curation::{Change, TitleTooLong},
};
use annals_eventstore::{Append, Error, Store, Stream, sql};

/// Why a change was not made.
#[derive(Debug, thiserror::Error)]
pub enum CurationError {
    /// The change is not allowed.
    #[error(transparent)]
    Refused(#[from] TitleTooLong),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] Error),
}

/// Makes `change`, and says whether that altered anything. The card shows it on return.
pub async fn curate(
    store: &Store,
    device: DeviceId,
    session: SessionId,
    change: &Change,
    now: Timestamp,
) -> Result<bool, CurationError> {
    let stream = Stream::of_device(device);
    loop {
        // Read before the card, so that a change made in between is a conflict and not overlooked.
        let expected_version = store.version(stream).await?;
        crate::catch_up(store).await?;
        let card = super::cards(store, &[session]).await?.pop();
        let last = last_change_since(store, session, now).await?;
        let Some(event) =
            card.map(|card| card.marks).unwrap_or_default().decide(session, change, last, now)?
        else {
            return Ok(false);
        };
        match store
            .append(&Append { id: event.key.0, stream, expected_version, events: vec![event] })
            .await
        {
            Err(Error::Conflict { .. }) => continue,
            appended => appended?,
        };
        crate::catch_up(store).await?;
        return Ok(true);
    }
}

/// The latest change that is dated `now` or later, by a clock that was ahead on any machine.
async fn last_change_since(
    store: &Store,
    session: SessionId,
    now: Timestamp,
) -> Result<Option<Place>, Error> {
    let query = "select clock, line from events where tenant = $1 and session = $2 and clock >= $3
            and facts->>'kind' in ('session_starred', 'session_archived', 'session_titled')
        order by clock desc, line desc limit 1";
    let rows =
        sql::query(&store.client().await?, query, &[&store.tenant(), &session, &now]).await?;
    Ok(rows.first().map(|row| Place { clock: row.get(0), line: row.get(1) }))
}
