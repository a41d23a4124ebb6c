//! `annals serve`, and the same server as the service runs it.

use std::{
    io, iter,
    net::Ipv4Addr,
    ops::{ControlFlow, Range},
};

use annals_api::Access;
use annals_app::{
    App, background, detached,
    service::{self, Endpoint, Instance, Role, Secret},
    setup,
};
use tokio::net::TcpListener;

use crate::{
    args::Serve,
    context::Cli,
    error::{Error, Result},
    term::{tell, warn},
};

const DEFAULT_PORT: u16 = 4747;
/// How far past a taken port to try before any, so that the address tends to be the same. The very
/// next port is the team server's.
const NEARBY_PORTS: Range<u16> = 10..20;

/// Serves the store that `open` opens, unless the home has a server.
pub async fn run(cli: &Cli, serve: &Serve, open: impl Future<Output = Result<App>>) -> Result {
    let mut instance = match Instance::claim(&cli.home.paths, Role::Foreground).await? {
        ControlFlow::Continue(instance) => instance,
        ControlFlow::Break(running) => return point_at(cli, serve, running),
    };
    let (app, loops) = background::start(&open.await?, serve.poll)?;
    let (listener, access) = listen(cli, &mut instance, serve.port).await?;
    show(cli, serve, &access)?;
    tell("Annals is recording, and serving the pages at that address. Ctrl-C stops it.");
    if !cli.home.is_demo() && !setup::has_connected(&cli.home.paths) {
        tell("`annals setup` offers to keep it running, and to connect your agents to it.");
    }
    tokio::select! {
        served = detached(annals_api::serve(app, cli.pages, access, listener)) => served.map_err(failed),
        () = loops => Ok(()),
    }
}

/// Serves for the supervisor, until this server is outdated.
pub async fn run_for_service(cli: &Cli) -> Result {
    let claimed = Instance::claim(&cli.home.paths, Role::Service).await?;
    let ControlFlow::Continue(mut instance) = claimed else { return Ok(()) };
    let (app, loops) = background::start(&cli.open().await?, false)?;
    let (listener, access) = listen(cli, &mut instance, None).await?;
    tell(service::log_line(&format!("Recording, and serving {}", access.address())));
    tokio::select! {
        served = detached(annals_api::serve(app.clone(), cli.pages, access, listener)) => served.map_err(failed),
        () = loops => Ok(()),
        outdated = instance.until_outdated(&app) => Ok(outdated?),
    }
}

fn point_at(cli: &Cli, serve: &Serve, running: Endpoint) -> Result {
    let has_other_port = serve.port.is_some_and(|port| port != 0 && port != running.port);
    show(cli, serve, &Access::new(&cli.home.paths, running))?;
    tell("Annals is already running at that address.");
    if has_other_port || serve.poll {
        warn("--port and --poll apply only to a new server. Stop the running one first");
    }
    Ok(())
}

fn show(cli: &Cli, serve: &Serve, access: &Access) -> Result {
    let url = access.url()?;
    cli.say(&serde_json::json!({ "url": url }), &url)?;
    if !serve.no_open && crate::browser::open(&access.single_use_url()?).is_err() {
        tell("No browser could be opened; open the address yourself.");
    }
    Ok(())
}

/// Listens on the port that was `asked` for, or else on the home's usual one.
async fn listen(
    cli: &Cli,
    instance: &mut Instance,
    asked: Option<u16>,
) -> Result<(TcpListener, Access)> {
    let paths = &cli.home.paths;
    let usual = service::preferred_port(paths);
    let wanted = asked.or(usual).unwrap_or(DEFAULT_PORT);
    let listener = bind(wanted).await.map_err(failed)?;
    let port = listener.local_addr().map_err(failed)?.port();
    if wanted != 0 && port != wanted {
        tell(format_args!("Port {wanted} is taken, so another is used."));
        if usual == Some(wanted) {
            // Whoever has the port is sent the cookies, and can read the page keys.
            Secret::replace(paths)?;
        }
    }
    if asked.is_none() && usual.is_none_or(|port| port == 0) && !cli.home.is_demo() {
        service::remember_port(paths, port)?;
    }
    let endpoint = Endpoint { port, launch: service::random_hex()? };
    instance.announce(endpoint.clone())?;
    Ok((listener, Access::new(paths, endpoint)))
}

async fn bind(wanted: u16) -> io::Result<TcpListener> {
    for port in iter::once(wanted).chain(NEARBY_PORTS.filter_map(|step| wanted.checked_add(step))) {
        match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            bound => return bound,
        }
    }
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await
}

fn failed(error: io::Error) -> Error {
    Error::Failed(format!("cannot serve the pages on 127.0.0.1: {error}. Try another --port"))
}
