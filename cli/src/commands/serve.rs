//! `annals serve`.

use std::{io, net::Ipv4Addr};

use annals_api::Access;
use annals_app::{App, background, detached};
use tokio::net::TcpListener;

use crate::{
    context::Cli,
    error::{Error, Result},
    term::tell,
};

const DEFAULT_PORT: u16 = 4747;

pub async fn run(cli: &Cli, app: &App, serve: &crate::args::Serve) -> Result {
    let failed = |error: io::Error| {
        Error::Failed(format!("cannot serve the pages on 127.0.0.1: {error}. Try another --port"))
    };
    let listener = listen(serve.port.unwrap_or(DEFAULT_PORT)).await.map_err(failed)?;
    let access =
        listener.local_addr().and_then(|address| Access::new(address.port())).map_err(failed)?;
    let (app, loops) = background::start(app, serve.poll)?;
    cli.say(&serde_json::json!({ "url": access.url() }), access.url())?;
    tell("Annals is recording, and serving the pages at that address. Ctrl-C stops it.");
    if !serve.no_open && open::that_detached(access.single_use_url()).is_err() {
        tell("No browser could be opened; open the address yourself.");
    }
    tokio::select! {
        served = detached(annals_api::serve(app, cli.pages, access, listener)) => served.map_err(failed),
        () = loops => Ok(()),
    }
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
