//! The loop that imports what the file watcher reports.

use std::time::{Duration, Instant};

use annals_config::Settings;
use annals_diagnostics::{Monitor, Pressure, measured};
use annals_eventstore::import;
use annals_ingest::{Discovery, HistoryFile, Progress, Report, Watcher};
use tokio::sync::watch;

use super::{MAX_RETRY_AFTER, RETRY_AFTER, set};
use crate::{
    App, Result, history,
    json::{ImportProgress, Live},
};

const LOOK_AROUND_EVERY: Duration = Duration::from_secs(10);
const IMPORTS_BETWEEN_VACUUMS: usize = 32;

/// Imports history as it is written, for ever.
pub(super) async fn keep_recording(
    app: App,
    mut watcher: Watcher,
    monitor: Monitor,
    live: watch::Sender<Live>,
) {
    let (home, mut settings) = (&app.home, app.home.settings.clone());
    let (mut is_first, mut last_failure, mut pause) = (true, None, RETRY_AFTER);
    let (mut held, mut looked_around) = (Vec::<HistoryFile>::new(), None::<Instant>);
    let mut imports = 0_usize;
    loop {
        if !is_first
            && !home.is_demo()
            && monitor.pressure() == Pressure::Normal
            && looked_around.is_none_or(|at| at.elapsed() > LOOK_AROUND_EVERY)
        {
            looked_around = Some(Instant::now());
            look_around(&app, &mut settings, &mut watcher).await;
        }
        let mut discovery = watcher.next().await;
        if monitor.pressure() != Pressure::Normal {
            set(&live, |live| &mut live.import, None);
            monitor.wait_below_soft_limit().await;
        }
        let started = Instant::now();
        if is_first && discovery.files.is_empty() && watcher.has_locations() {
            home.notice(history::no_history());
        }
        if is_first || !discovery.files.is_empty() {
            held.drain(..).for_each(|file| discovery.add(file));
            let importing = measured("import", import_now(&app, discovery, &live));
            let imported = tokio::select! {
                imported = importing => Some(imported),
                () = monitor.wait_above_hard_limit() => None,
            };
            match imported {
                // What was committed stays, and the next import continues from there.
                None => watcher.start_over(),
                Some(Ok(mut report)) => {
                    held = std::mem::take(&mut report.held);
                    history::warn_of(home, &report);
                    if is_first && report.events > 0 {
                        home.notice(history::summary(&report, started));
                    }
                    (last_failure, pause, imports) = (None, RETRY_AFTER, imports + 1);
                    if imports.is_multiple_of(IMPORTS_BETWEEN_VACUUMS) {
                        // What fails here fails the next import too, and is reported then.
                        let _ = import::vacuum_cursors(&app.log).await;
                    }
                }
                Some(Err(error)) => {
                    let error = error.message;
                    if last_failure.replace(error.clone()).as_ref() != Some(&error) {
                        home.warn(format_args!(
                            "new history is not being recorded, and will be tried again: {error}"
                        ));
                    }
                    tokio::time::sleep(pause).await;
                    pause = MAX_RETRY_AFTER.min(pause * 2);
                    watcher.start_over();
                }
            }
            set(&live, |live| &mut live.import, None);
        }
        is_first = false;
    }
}

/// Takes up changed settings, and the projects that history has shown since.
async fn look_around(app: &App, known: &mut Settings, watcher: &mut Watcher) {
    // What fails here fails the next import too, and is reported then.
    if let Ok(settings) = Settings::load(&app.home.paths) {
        if settings.excluded_projects != known.excluded_projects {
            watcher.start_over();
        }
        let new = settings.faults.iter().filter(|fault| !known.faults.contains(fault));
        new.for_each(|fault| app.home.warn(&fault.message));
        *known = settings;
    }
    if app.catch_up().await.is_ok()
        && let Ok(places) = history::with_projects(app, history::places(known)).await
    {
        watcher.watch(places);
    }
}

async fn import_now(app: &App, discovery: Discovery, live: &watch::Sender<Live>) -> Result<Report> {
    let exclusions = history::exclusions(&app.home)?;
    let Some(lock) = import::lock_or_give_up(&app.log, app.device, || true).await? else {
        return Ok(Report::default());
    };
    let report = annals_ingest::import(
        &app.log,
        &lock,
        discovery,
        &exclusions,
        |Progress { bytes, total_bytes, .. }| {
            // A large file that grew by a line is read through at once.
            if total_bytes - bytes >= history::LARGE_IMPORT_BYTES {
                set(live, |live| &mut live.import, Some(ImportProgress { bytes, total_bytes }));
            }
        },
    );
    let report = report.await?;
    // Until then the pages go on saying that the import is under way.
    if live.borrow().import.is_some() {
        app.catch_up().await?;
    }
    Ok(report)
}
