//! `annals serve`: the pages, and the two loops that keep them live.

mod erasures;
mod projector;
mod recorder;

use std::{io, net::Ipv4Addr, sync::Arc, time::Duration};

use annals_api::{
    Access, ImportNow, Machine, Server,
    wire::{Import, Live},
};
use annals_diagnostics::Monitor;
use annals_eventstore::Store;
use annals_ingest::{Places, Watcher};
use tokio::{net::TcpListener, sync::watch};

use self::{erasures::finish_erasures, projector::project, recorder::record};
use super::{diagnostics, import};
use crate::{
    app::{App, history_locations},
    args::Serve,
    error::{Error, Result},
    term::{tell, warn},
};

const DEFAULT_PORT: u16 = 4747;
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
    app.settings.faults.iter().for_each(|fault| warn(&fault.message));
    let eraser = app.eraser(store)?;
    let runs = super::agents::supervisor(app, store)?;

    app.say(&serde_json::json!({ "url": access.url() }), access.url())?;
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
        import_now: (!is_demo).then(|| import_now(app, store)),
        locations,
        is_demo,
        visitor: None,
    };
    tokio::spawn(super::team::in_background(app.clone(), store.clone(), monitor.clone()));
    tokio::spawn(send_snapshots(app.clone(), store.clone(), monitor.clone(), live.subscribe()));
    tokio::spawn(finish_erasures(eraser.clone()));
    let machine = Machine { access, monitor: monitor.clone(), runs, eraser };
    let recorder =
        record(app.clone(), store.clone(), device, watcher, monitor.clone(), live.clone());
    let recording = tokio::spawn(recorder);
    tokio::select! {
        served = tokio::spawn(server.serve(listener, machine)) => served.unwrap_or_else(resume).map_err(failed),
        Err(stopped) = recording => resume(stopped),
        never = project(app, store, &monitor, &live) => never,
    }
}

fn import_now(app: &App, store: &Store) -> ImportNow {
    let (app, store) = (app.clone(), store.clone());
    Arc::new(move || {
        let (app, store) = (app.clone(), store.clone());
        Box::pin(async move {
            let imported = async {
                let lock = store.await_import_lock(app.device()?).await?;
                import::import_everywhere(&app, &store, &lock, import::Sought::everywhere(&app))
                    .await
            };
            imported.await.map(|report| import::warn(&report)).or_else(Error::into_problem)
        })
    })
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
