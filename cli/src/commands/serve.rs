//! `annals serve`: the pages, and the two loops that keep them live.

use std::{
    io,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use annals_api::{
    Access, Machine, Server,
    wire::{Import, Live},
};
use annals_config::Settings;
use annals_diagnostics::{Monitor, Pressure, measured};
use annals_domain::DeviceId;
use annals_eventstore::{Result as StoreResult, Store};
use annals_ingest::{Discovery, HistoryFile, Places, Progress, Report, Watcher};
use tokio::{net::TcpListener, sync::watch};

use super::{diagnostics, import};
use crate::{
    app::{App, exclusions, history_locations},
    args::Serve,
    error::{Error, Result},
    term::{style::PLAIN, tell},
};

const DEFAULT_PORT: u16 = 4747;
const LOOK_AROUND_EVERY: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(500);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(8);

pub async fn run(app: &App, store: &Store, serve: &Serve) -> Result {
    let failed = |error: io::Error| {
        Error::Failed(format!("cannot serve the pages on 127.0.0.1: {error}. Try another --port"))
    };
    let listener = listen(serve.port.unwrap_or(DEFAULT_PORT)).await.map_err(failed)?;
    let access =
        listener.local_addr().and_then(|address| Access::new(address.port())).map_err(failed)?;
    let locations = if app.is_demo { Vec::new() } else { history_locations() };
    let live = watch::Sender::new(Live {
        import: (!app.is_demo).then(Import::default),
        ..Live::default()
    });
    let (device, prices) = (app.device()?, app.prices()?.into());
    let monitor = diagnostics::monitor(app);
    app.settings.faults.iter().for_each(|fault| diagnostics::warn(&fault.message));
    let runs = super::agents::supervisor(app, store)?;

    let mut out = app.output();
    if app.options.json {
        out.json(&serde_json::json!({ "url": access.url() }))?;
    } else {
        out.line(PLAIN, access.url())?;
        out.finish()?;
    }
    tell("Annals is recording, and serving the pages at that address. Ctrl-C stops it.");
    if !serve.no_open && open::that_detached(access.single_use_url()).is_err() {
        tell("No browser could be opened; open the address yourself.");
    }

    let watcher =
        Watcher::new(if app.is_demo { Places::default() } else { app.places() }, serve.poll);
    let (zone, is_demo) = (app.zone, app.is_demo);
    let server = Server {
        store: store.clone(),
        paths: app.paths.clone(),
        device,
        prices,
        zone,
        live: live.subscribe(),
        locations,
        is_demo,
        visitor: None,
    };
    tokio::spawn(super::team::in_background(app.clone(), store.clone(), monitor.clone()));
    tokio::spawn(send_snapshots(app.clone(), store.clone(), monitor.clone(), live.subscribe()));
    let machine = Machine { access, monitor: monitor.clone(), runs };
    let recorder =
        record(app.clone(), store.clone(), device, watcher, monitor.clone(), live.clone());
    let recording = tokio::spawn(recorder);
    tokio::select! {
        served = tokio::spawn(server.serve(listener, machine)) => served.unwrap_or_else(resume).map_err(failed),
        Err(stopped) = recording => resume(stopped),
        never = project(app, store, &monitor, &live) => never,
    }
}

fn resume<T>(stopped: tokio::task::JoinError) -> T {
    std::panic::resume_unwind(stopped.into_panic())
}

async fn listen(port: u16) -> io::Result<TcpListener> {
    match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
            tell(format_args!("Port {port} is taken, so another is used."));
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await
        }
        bound => bound,
    }
}

fn set<T: PartialEq>(live: &watch::Sender<Live>, field: fn(&mut Live) -> &mut T, value: T) {
    live.send_if_modified(|live| {
        *field(live) != value && {
            *field(live) = value;
            true
        }
    });
}

/// Starts after the first import, so that the first snapshot does not count half the history.
async fn send_snapshots(app: App, store: Store, monitor: Monitor, mut live: watch::Receiver<Live>) {
    if live.wait_for(|live| live.import.is_none()).await.is_ok() {
        diagnostics::keep_sending(&app, &store, monitor).await;
    }
}

/// Imports history as it is written, for ever.
async fn record(
    mut app: App,
    store: Store,
    device: DeviceId,
    mut watcher: Watcher,
    monitor: Monitor,
    live: watch::Sender<Live>,
) {
    let (mut is_first, mut last_failure, mut pause) = (true, None, RETRY_AFTER);
    let (mut held, mut looked_around) = (Vec::<HistoryFile>::new(), None::<Instant>);
    loop {
        if !is_first
            && !app.is_demo
            && monitor.pressure() == Pressure::Normal
            && looked_around.is_none_or(|at| at.elapsed() > LOOK_AROUND_EVERY)
        {
            looked_around = Some(Instant::now());
            look_around(&mut app, &store, &mut watcher).await;
        }
        let mut discovery = watcher.next().await;
        if monitor.pressure() != Pressure::Normal {
            set(&live, |live| &mut live.import, None);
            monitor.until_roomy().await;
        }
        let started = Instant::now();
        if is_first && discovery.files.is_empty() && watcher.has_locations() {
            tell(import::no_history());
        }
        if is_first || !discovery.files.is_empty() {
            held.drain(..).for_each(|file| discovery.add(file));
            let importing = measured("import", import_now(&app, &store, device, discovery, &live));
            let imported = tokio::select! {
                imported = importing => Some(imported),
                () = monitor.until_critical() => None,
            };
            match imported {
                // What was committed stays, and the next import carries on from there.
                None => watcher.start_over(),
                Some(Ok(mut report)) => {
                    held = std::mem::take(&mut report.held);
                    import::warn(&report);
                    if is_first && report.events > 0 {
                        tell(import::summary(&report, started));
                    }
                    (last_failure, pause) = (None, RETRY_AFTER);
                }
                Some(Err(error)) => {
                    let error = match error {
                        Error::Failed(reason) => reason,
                        other => format!("{other:?}"),
                    };
                    if last_failure.replace(error.clone()).as_ref() != Some(&error) {
                        tell(format_args!(
                            "warning: new history is not being recorded, and will be tried again: {error}"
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
async fn look_around(app: &mut App, store: &Store, watcher: &mut Watcher) {
    // What fails here fails the next import too, and is reported then.
    if let Ok(settings) = Settings::load(&app.paths) {
        if settings.excluded_projects != app.settings.excluded_projects {
            watcher.start_over();
        }
        let new = settings.faults.iter().filter(|fault| !app.settings.faults.contains(fault));
        new.for_each(|fault| diagnostics::warn(&fault.message));
        app.settings = settings;
    }
    if annals_projections::catch_up(store).await.is_ok()
        && let Ok(places) = app.all_places(store).await
    {
        watcher.watch(places);
    }
}

async fn import_now(
    app: &App,
    store: &Store,
    device: DeviceId,
    discovery: Discovery,
    live: &watch::Sender<Live>,
) -> Result<Report> {
    // Read each time, so that nothing of a project is recorded once it has been excluded.
    let exclusions = exclusions(&Settings::load(&app.paths)?);
    let Some(lock) = store.lock_import(device, || true).await? else {
        return Ok(Report::default());
    };
    let report = annals_ingest::import(
        store,
        &lock,
        discovery,
        &exclusions,
        |Progress { bytes, total_bytes, .. }| {
            // A large file that grew by a line is read through at once.
            if total_bytes - bytes >= import::BAR_FROM_BYTES {
                set(live, |live| &mut live.import, Some(Import { bytes, total_bytes }));
            }
        },
    );
    let report = report.await?;
    // Until then the pages go on saying that the import is under way.
    if live.borrow().import.is_some() {
        annals_projections::catch_up(store).await?;
    }
    Ok(report)
}

/// Keeps the read models up with the log, whoever writes to it, and brings the database back
/// whenever it goes away.
async fn project<Never>(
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
        if let Err(Error::Failed(reason)) = app.open().await {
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
