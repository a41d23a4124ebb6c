//! The loop that keeps the status line's figures current, and records the limits that it leaves.

use std::time::{Duration, Instant};

use chrono::Utc;

use crate::{
    App, Result,
    json::Live,
    limits::inbox,
    status_line::figures::{CONFIRM_EVERY, Figures},
};

/// Not on every change, since a busy agent writes many lines a second.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// On a large record, the loop rests this many times as long as it worked.
const REST_FACTOR: u32 = 10;
const MAX_REST: Duration = Duration::from_secs(10);

pub(super) async fn keep_current(app: App) {
    let mut written = None;
    loop {
        let (started, status) = (Instant::now(), app.status());
        // While recording is behind, the figures are left to age.
        if status.import.is_none()
            && status.trouble.is_none()
            && let Err(error) = update(&app, &status, &mut written).await
        {
            tracing::info!(%error, "cannot update the status line's files");
        }
        tokio::time::sleep((started.elapsed() * REST_FACTOR).clamp(LOOK_EVERY, MAX_REST)).await;
    }
}

async fn update(app: &App, status: &Live, written: &mut Option<Figures>) -> Result {
    inbox::record(app).await?;
    let now = Utc::now();
    let is_due = |last: &Figures| {
        last.position < status.position
            || !last.day.contains(&now)
            || (now - last.as_of).abs() >= CONFIRM_EVERY
    };
    if written.as_ref().is_none_or(is_due) {
        *written = Figures::refresh(app).await?;
    }
    Ok(())
}
