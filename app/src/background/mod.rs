//! The loops that run for as long as Annals serves, and following what they record.

mod attention;
mod erasures;
mod projector;
mod recorder;
mod status_line;
mod sync;

use std::time::Duration;

use annals_agents::RunRegistry;
use annals_diagnostics::{Monitor, Outbox};
use annals_domain::{Position, SessionId};
use annals_eventstore::erase;
use annals_ingest::{SearchRoots, Watcher};
use chrono::Utc;
use futures_util::{Stream, future::BoxFuture, stream};
use serde::Serialize;
use tokio::sync::watch;
use utoipa::ToSchema;

use crate::{App, Result, detached, erasure::Eraser, history, json::Live};

const RETRY_AFTER: Duration = Duration::from_millis(500);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(8);
const RECOVER_RUNS_EVERY: Duration = Duration::from_secs(30);
const STORE_PRICES_EVERY: Duration = Duration::from_secs(15);
const MIN_SCHEDULE_PAUSE: Duration = Duration::from_secs(1);
/// Timers stand still while the machine sleeps, and the clock can be set.
const MAX_SCHEDULE_PAUSE: Duration = Duration::from_secs(15);
/// Past this many events it is quicker for a client to look at everything again.
const MAX_EVENTS_TRACED: i64 = 5000;

/// Returns the context for requests, and the loops, which do nothing until they are awaited and
/// never end. With `poll`, history is looked for without the file system's help.
pub fn start(app: &App, poll: bool) -> Result<(App, BoxFuture<'static, ()>)> {
    let (home, mut app) = (&app.home, app.clone());
    // A fault in either must stop the server now, and not its first request.
    let runs = app.prices().and(app.runs())?.clone();
    home.settings.faults.iter().for_each(|fault| home.warn(&fault.message));
    let is_demo = home.is_demo();
    let live =
        watch::Sender::new(Live { import: (!is_demo).then(Default::default), ..Live::default() });
    let monitor = Monitor::start(&home.paths, home.reporter.notice);
    (app.live, app.monitor) = (Some(live.subscribe()), Some(monitor.clone()));
    let (eraser, for_requests) = (Eraser::of(&app)?, app.clone());
    let loops = async move {
        let places =
            if is_demo { SearchRoots::default() } else { history::places(&app.home.settings) };
        let watcher = Watcher::new(places, poll);
        tokio::spawn(sync::keep_syncing(app.clone(), monitor.clone()));
        tokio::spawn(erasures::keep_finishing(app.clone(), eraser));
        if !is_demo {
            tokio::spawn(attention::keep_collecting(app.clone()));
            tokio::spawn(attention::keep_alerting(app.clone(), live.clone()));
            tokio::spawn(keep_sending_snapshots(app.clone(), monitor.clone(), live.subscribe()));
            tokio::spawn(status_line::keep_current(app.clone()));
            tokio::spawn(keep_storing_prices(app.clone()));
            tokio::spawn(keep_recovering_runs(runs.clone()));
            tokio::spawn(keep_firing_schedules(runs, live.subscribe()));
        }
        let recording =
            recorder::keep_recording(app.clone(), watcher, monitor.clone(), live.clone());
        tokio::join!(detached(recording), projector::keep_projecting(&app, &monitor, &live));
    };
    Ok((for_requests, Box::pin(loops)))
}

fn set<T: PartialEq>(live: &watch::Sender<Live>, field: fn(&mut Live) -> &mut T, value: T) {
    live.send_if_modified(|live| {
        let is_new = *field(live) != value;
        *field(live) = value;
        is_new
    });
}

/// Starts after the first import, so that the first snapshot does not count half the history.
async fn keep_sending_snapshots(app: App, monitor: Monitor, mut live: watch::Receiver<Live>) {
    if live.wait_for(|live| live.import.is_none()).await.is_ok() {
        let outbox = Outbox::new(&app.home.paths, &app.log);
        outbox.keep_sending(monitor, |problem| app.home.warn(problem)).await;
    }
}

/// An edit to the prices reaches the SQL views even if nothing is recorded.
async fn keep_storing_prices(app: App) {
    loop {
        tokio::time::sleep(STORE_PRICES_EVERY).await;
        crate::sql_views::store_prices(&app).await;
    }
}

/// Closes the runs that a power cut left open, and continues those whose wait has a limit.
async fn keep_recovering_runs(runs: RunRegistry) {
    loop {
        if let Err(error) = runs.recover().await.and(runs.revive().await) {
            tracing::info!(%error, "cannot look for interrupted runs");
        }
        tokio::time::sleep(RECOVER_RUNS_EVERY).await;
    }
}

/// Looks when the next schedule is due, and when the log has grown, since that may be a new one.
async fn keep_firing_schedules(runs: RunRegistry, mut live: watch::Receiver<Live>) {
    loop {
        if let Err(error) = runs.run_due().await {
            tracing::info!(%error, "cannot look for schedules that are due");
        }
        let next = runs.schedules().await.unwrap_or_default().iter().filter_map(|it| it.next).min();
        tokio::time::sleep(MIN_SCHEDULE_PAUSE).await;
        let pause = next.map_or(Duration::MAX, |at| (at - Utc::now()).to_std().unwrap_or_default());
        let _ = tokio::time::timeout(pause.min(MAX_SCHEDULE_PAUSE), live.changed()).await;
    }
}

/// What has changed since the update before.
#[derive(Serialize, ToSchema)]
pub struct Update {
    /// The state of recording now.
    #[serde(flatten)]
    pub live: Live,
    /// The sessions that changed; null if it may be any of them.
    #[schema(value_type = Option<Vec<Uuid>>)]
    sessions: Option<Vec<SessionId>>,
    /// Whether anything was erased. If so, drop whatever you have kept.
    erased: bool,
}

/// An update at once, which covers what happened `after` that position, and then one for each change.
pub fn updates(app: App, after: Option<Position>) -> impl Stream<Item = Update> {
    let mut live = app.live.clone();
    live.iter_mut().for_each(watch::Receiver::mark_changed);
    let seen = after.unwrap_or(app.status().position);
    stream::unfold(
        (app, live, seen),
        async |(app, live, seen): (App, Option<watch::Receiver<Live>>, Position)| {
            let mut live = live?;
            live.changed().await.ok()?;
            let now = live.borrow_and_update().clone();
            let position = now.position;
            let sessions = match position - seen {
                0 => Some(Vec::new()),
                1..=MAX_EVENTS_TRACED => app.log.sessions_between(seen, position).await.ok(),
                _ => None,
            };
            let erased = position != seen
                && !erase::last_position(&app.log).await.is_ok_and(|at| at <= seen);
            Some((Update { live: now, sessions, erased }, (app, Some(live), position)))
        },
    )
}
