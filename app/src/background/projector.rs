//! The loop that keeps the read models current.

use std::time::{Duration, Instant};

use annals_diagnostics::{Monitor, measured};
use annals_eventstore::Subscription;
use tokio::sync::watch;

use super::{MAX_RETRY_AFTER, RETRY_AFTER, set};
use crate::{App, Result, json::Live};

/// Keeps the read models up with the log, whoever writes to it, and brings the database back
/// whenever it goes away.
pub(super) async fn keep_projecting(app: &App, monitor: &Monitor, live: &watch::Sender<Live>) {
    let mut pause = RETRY_AFTER / 8;
    loop {
        let Err(error) = follow(app, monitor, live).await;
        let was_well = live.borrow().trouble.is_none();
        if was_well {
            app.home.warn(format_args!("{error}; reconnecting"));
        }
        pause = if was_well { RETRY_AFTER / 8 } else { MAX_RETRY_AFTER.min(pause * 2) };
        set(live, |live| &mut live.trouble, Some(error.to_string()));
        tokio::time::sleep(pause).await;
        if let Err(error) = app.home.open_store().await {
            set(live, |live| &mut live.trouble, Some(error.message));
        }
    }
}

async fn follow(
    app: &App,
    monitor: &Monitor,
    live: &watch::Sender<Live>,
) -> Result<std::convert::Infallible> {
    let mut position = app.log.head().await?;
    let mut appended = Subscription::new(&app.log, position);
    loop {
        monitor.wait_below_hard_limit().await;
        let started = Instant::now();
        measured("project", app.catch_up()).await?;
        set(live, |live| &mut live.trouble, None);
        set(live, |live| &mut live.position, position);
        // A session is recomputed whole, so during an import that gets at most half the time.
        if live.borrow().import.is_some() {
            tokio::time::sleep(started.elapsed().min(Duration::from_secs(1))).await;
        }
        position = appended.skip_ahead().await?;
    }
}
