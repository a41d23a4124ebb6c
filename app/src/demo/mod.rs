//! Made-up sessions, in a store of their own.

mod samples;

use annals_domain::SourceId;
use annals_eventstore::{Append, Error as StoreError, Stream};
use chrono::Utc;

use crate::{App, Home, Result};

/// Opens the demo's `home`, and puts the samples in it the first time.
pub async fn open(home: &Home) -> Result<App> {
    let app = App::open(home).await?;
    let stream =
        Stream { device: app.device, source: SourceId::derive("annals", "demo"), revision: 1 };
    let first = Default::default();
    if app.log.version(stream).await? == first {
        let events = samples::events(Utc::now());
        match app
            .log
            .append(&Append { id: stream.id().0, stream, expected_version: first, events })
            .await
        {
            // Another command has just put them there.
            Ok(_) | Err(StoreError::IdReused(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    app.catch_up().await?;
    Ok(app)
}
