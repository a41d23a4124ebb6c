//! The team server over HTTP. It serves each person the same pages as their own machine does, from
//! a store that row-level security confines to what they may see.

pub mod callback;
mod guard;
mod limits;
mod observe;
mod protocol;
mod tls;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use annals_app::Home;
use annals_sync::server::TeamServer;
use axum::{
    Extension, Router, middleware,
    serve::{Listener, ListenerExt},
};
use tokio::{net::TcpListener, sync::watch};

use crate::{
    Pages, access,
    error::{self, Error},
    v1,
};

pub use limits::Limits;
pub use tls::Tls;

const UPKEEP_EVERY: Duration = Duration::from_secs(5);
/// How long requests that are under way get to finish.
const GRACE: Duration = Duration::from_secs(25);

/// How the server is to be run.
pub struct Options {
    /// The server's home, which has its prices, policy and time zone.
    pub home: Arc<Home>,
    /// The pages to serve.
    pub pages: &'static dyn Pages,
    /// Its certificate, unless it speaks plain HTTP.
    pub tls: Option<Tls>,
    /// Whether a proxy in front says who each client is.
    pub is_behind_proxy: bool,
    /// What opens `/metrics`. Without one, only a client on the same machine can read them.
    pub metrics_token: Option<String>,
    /// How often one client may ask.
    pub limits: Limits,
}

/// What every request of the team server can reach.
pub struct Team {
    /// The server's database and rules.
    pub hub: TeamServer,
    options: Options,
    /// What page keys derive from. Only a server on loopback has them.
    page_secret: Option<[u8; 32]>,
    limiter: limits::Limiter,
    metrics: observe::Metrics,
    is_stopping: watch::Receiver<bool>,
}

/// The server, as a handler takes it.
pub type RequestTeam = Extension<Arc<Team>>;

/// Answers requests until `stop`, and then finishes those that are under way.
pub async fn serve(
    hub: TeamServer,
    options: Options,
    listener: TcpListener,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let (stopping, is_stopping) = watch::channel(false);
    let (limiter, metrics) = (limits::Limiter::new(options.limits), observe::Metrics::new());
    let is_on_loopback = hub.url.parse().is_ok_and(|url| annals_config::is_loopback(&url));
    let seed = is_on_loopback.then(|| annals_config::device_key(&options.home.paths)).transpose();
    let page_secret =
        seed.map_err(io::Error::other)?.map(|seed| blake3::derive_key("annals page keys", &seed));
    let team = Arc::new(Team { hub, options, page_secret, limiter, metrics, is_stopping });
    let upkeep = tokio::spawn(keep_up(Arc::clone(&team)));
    let served = async {
        match &team.options.tls {
            Some(tls) => answer(tls.listen(listener)?, &team).await,
            None => answer(listener.tap_io(|socket| drop(socket.set_nodelay(true))), &team).await,
        }
    };
    let cut_off = async {
        stop.await;
        tracing::info!("stopping");
        stopping.send_replace(true);
        tokio::time::sleep(GRACE).await;
    };
    let outcome = tokio::select! {
        served = served => served,
        () = cut_off => Ok(()),
    };
    upkeep.abort();
    outcome
}

async fn answer(listener: impl Listener<Addr = SocketAddr>, team: &Arc<Team>) -> io::Result<()> {
    let elsewhere = async || {
        let advice = "The team server has nothing at this address. Blame, bundles, erasure and runs are on your own machine.";
        Error::not_found(advice)
    };
    let pages = team.options.pages;
    let router = Router::new()
        .nest("/api/v1", v1::team())
        .merge(pages.team())
        .merge(protocol::routes())
        .layer(middleware::from_fn(guard::identify))
        .merge(pages.sign_in())
        .layer(middleware::from_fn(guard::check_page_key))
        .merge(protocol::open_routes())
        .merge(observe::routes())
        .merge(pages.assets())
        .fallback(elsewhere)
        .layer(middleware::from_fn(guard::check_origin))
        .layer(middleware::from_fn(error::present))
        .layer(middleware::map_response(access::harden))
        .layer(middleware::from_fn(observe::note))
        .layer(Extension(pages))
        .layer(Extension(Arc::clone(team)));
    let mut is_stopping = team.is_stopping.clone();
    // Only a tapped listener tells handlers a client's address.
    axum::serve(listener.tap_io(|_| ()), router.into_make_service_with_connect_info::<SocketAddr>())
        .with_graceful_shutdown(async move { drop(is_stopping.wait_for(|is| *is).await) })
        .await
}

async fn keep_up(team: Arc<Team>) {
    let mut is_first = true;
    loop {
        // In a task of its own, so that nothing in one log can end the upkeep of all.
        let round = Arc::clone(&team);
        match tokio::spawn(async move { round.hub.upkeep(is_first).await }).await {
            Ok(Ok(failures)) => {
                team.metrics.unprojected.set(failures as i64);
                is_first = false;
            }
            Ok(Err(error)) => tracing::warn!(%error, "the upkeep failed, and will be tried again"),
            Err(error) => tracing::error!(%error, "the upkeep broke off"),
        }
        team.limiter.forget_the_quiet();
        tokio::time::sleep(UPKEEP_EVERY).await;
    }
}
