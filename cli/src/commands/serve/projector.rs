//! The loop that keeps the read models current.

use std::time::{Duration, Instant};

use annals_api::wire::Live;
use annals_diagnostics::{Monitor, measured};
use annals_eventstore::{Result as StoreResult, Store};
use tokio::sync::watch;

use super::{MAX_RETRY_AFTER, RETRY_AFTER, set};
use crate::{app::App, error::Error, term::tell};

/// Keeps the read models up with the log, whoever writes to it, and brings the database back
/// whenever it goes away.
pub async fn project<Never>(
    app: &App,
    store: &Store,
    monitor: &Monitor,
    live: &watch::Sender<Live>,
) -> Never {
    let mut pause = RETRY_AFTER / 8;
    loop {
        let Err(error) = follow(store, monitor, live).await;
        let was_well = live.borrow().trouble.is_none();
        if was_well {
            tell(format_args!("warning: {error}; reconnecting"));
        }
        pause = if was_well { RETRY_AFTER / 8 } else { MAX_RETRY_AFTER.min(pause * 2) };
        set(live, |live| &mut live.trouble, Some(error.to_string()));
        tokio::time::sleep(pause).await;
        if let Err(Error::Failed(reason)) = app.connect().await {
            set(live, |live| &mut live.trouble, Some(reason));
        }
    }
}

async fn follow(
    store: &Store,
    monitor: &Monitor,
    live: &watch::Sender<Live>,
) -> StoreResult<std::convert::Infallible> {
    let mut position = store.head().await?;
    let mut appended = store.subscribe(position);
    loop {
        monitor.until_bearable().await;
        let started = Instant::now();
        measured("project", annals_projections::catch_up(store)).await?;
        set(live, |live| &mut live.trouble, None);
        set(live, |live| &mut live.position, position);
        // A session is recomputed whole, so during an import that gets at most half the time.
        if live.borrow().import.is_some() {
            tokio::time::sleep(started.elapsed().min(Duration::from_secs(1))).await;
        }
        position = appended.skip_ahead().await?;
    }
}
