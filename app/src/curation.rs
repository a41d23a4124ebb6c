//! Stars, renames and archives a session. The change is decided from the session's card, and
//! recorded in the device's own stream.

use annals_domain::{DeviceId, SessionId, Timestamp, curation::CurationChange};
use annals_eventstore::{Append, Error as StoreError, Store, Stream};
use annals_projections::{catch_up, sessions};

use crate::{Error, ErrorKind, Result};

/// Makes `change`, and says whether that altered anything. The card shows it on return.
pub async fn apply(
    store: &Store,
    device: DeviceId,
    session: SessionId,
    change: &CurationChange,
    now: Timestamp,
) -> Result<bool> {
    let stream = Stream::of_device(device);
    loop {
        // Read before the card, so that a change made in between is a conflict and not overlooked.
        let expected_version = store.version(stream).await?;
        catch_up(store).await?;
        let marks = sessions::cards(store, &[session]).await?.pop().map(|card| card.marks);
        let last = sessions::last_change_since(store, session, now).await?;
        let decided = marks.unwrap_or_default().decide(session, change, last, now);
        let Some(event) = decided.map_err(|error| Error::new(ErrorKind::Invalid, error))? else {
            return Ok(false);
        };
        let append = Append { id: event.key.0, stream, expected_version, events: vec![event] };
        match store.append(&append).await {
            Err(StoreError::Conflict { .. }) => continue,
            appended => appended?,
        };
        catch_up(store).await?;
        return Ok(true);
    }
}
