//! The loops that find out what needs the person, and tell them.

use std::time::{Duration, Instant, SystemTime};

use annals_domain::Position;
use annals_projections::sessions::{self, Selection, Status};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::set;
use crate::{App, Result, alerts::Alerter, hooks, json::Live};

/// A round in which nothing has happened only lists three small folders.
const COLLECT_EVERY: Duration = Duration::from_millis(250);
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Periods end, and questions and presence run out, with no event to say so.
const ROUND_AT_LEAST_EVERY: Duration = Duration::from_secs(60);
/// While agents are busy, the loop rests this many times as long as it worked.
const REST_FACTOR: u32 = 10;
const MAX_REST: Duration = Duration::from_millis(500);

pub(super) async fn keep_collecting(app: App) {
    let Ok(Some(mut collector)) = hooks::collector(&app) else { return };
    loop {
        if let Err(error) = collector.collect().await {
            tracing::info!(%error, "cannot record what the hooks reported");
        }
        sleep(COLLECT_EVERY).await;
    }
}

/// What a round depends on, besides the time.
#[derive(Clone, Copy, PartialEq)]
struct Inputs {
    position: Position,
    is_importing: bool,
    settings_changed: Option<SystemTime>,
}

pub(super) async fn keep_alerting(app: App, live: watch::Sender<Live>) {
    let (mut alerter, mut changes) = (Alerter::new(app.clone()), live.subscribe());
    let (mut last, mut last_failure) = (None::<(Inputs, Instant)>, None);
    loop {
        let status = changes.borrow_and_update().clone();
        let settings_changed =
            app.home.paths.settings_file().metadata().and_then(|it| it.modified()).ok();
        let inputs = Inputs {
            position: status.position,
            is_importing: status.import.is_some(),
            settings_changed,
        };
        let is_due =
            last.is_none_or(|(seen, at)| seen != inputs || at.elapsed() > ROUND_AT_LEAST_EVERY);
        if status.trouble.is_none() && (is_due || alerter.is_busy() || !status.alerts.is_empty()) {
            let started = Instant::now();
            let failure = round(&app, &mut alerter, &live).await.err().map(|error| error.message);
            if let Some(new) = failure.as_ref().filter(|_| failure != last_failure) {
                app.home.warn(format_args!("alerts and budgets are not being watched: {new}"));
            }
            last_failure = failure;
            last = Some((inputs, started));
            sleep(MAX_REST.min(started.elapsed() * REST_FACTOR)).await;
        }
        let _ = timeout(LOOK_EVERY, changes.wait_for(|it| it.position != inputs.position)).await;
    }
}

async fn round(app: &App, alerter: &mut Alerter, live: &watch::Sender<Live>) -> Result {
    let waiting = Selection { statuses: vec![Status::Waiting], ..Selection::default() };
    set(live, |live| &mut live.waiting, sessions::count(&app.log, &waiting).await?);
    // Half a history would show old turns as the last, and old secrets as new.
    if live.borrow().import.is_none() {
        set(live, |live| &mut live.alerts, alerter.raise().await?);
    }
    Ok(())
}
