//! The web pages and the JSON API, for one person on their own machine.
//!
//! Pages are rendered here from escaping templates, and every asset is in the binary. Handlers
//! read the projections as they stand; keeping those up with the log is the caller's job.

mod access;
mod assets;
pub mod audit;
pub mod changes;
pub mod crew;
pub mod custody;
pub mod erasure;
mod error;
pub mod export;
mod folding;
pub mod format;
pub mod library;
pub mod mcp;
mod new_history;
mod page_key;
mod pages;
mod params;
pub mod policy;
mod render;
pub mod settled;
pub mod team;
pub mod unattended;
mod v1;
pub mod wire;

use std::sync::Arc;

pub use access::Access;
use annals_domain::{DeviceId, pricing::PriceTable, secrets::Masker};
use annals_eventstore::Store;
use annals_projections::{
    calendar::Zone,
    sessions::{self, Session},
};
use annals_sources::Location;
use axum::{Extension, Router, middleware};
pub use new_history::ImportNow;
#[cfg(fuzzing)]
pub use render::render_every_way;
use tokio::{net::TcpListener, sync::watch};

/// What the server works with.
pub struct Server {
    /// The log.
    pub store: Store,
    /// Where the policy and the device's key are kept.
    pub paths: annals_config::Paths,
    /// The device in whose name changes are recorded.
    pub device: DeviceId,
    /// The prices.
    pub prices: Arc<PriceTable>,
    /// The zone in which days begin, unless a request names another.
    pub zone: Zone,
    /// How recording stands.
    pub live: watch::Receiver<wire::Live>,
    /// How to pick up new history, where there can be any.
    pub import_now: Option<ImportNow>,
    /// Where history is looked for, to tell a person who has none.
    pub locations: Vec<Location>,
    /// Whether the store holds only samples.
    pub is_demo: bool,
    /// Who is looking, if this is the team server.
    pub visitor: Option<team::Visitor>,
}

/// What only a person's own machine has. Handlers take each part as an `Extension`.
pub struct Machine {
    /// Who may connect.
    pub access: Access,
    /// The health of this process.
    pub monitor: annals_diagnostics::Monitor,
    /// The runs that it supervises.
    pub runs: annals_agents::RunRegistry,
    /// What erases from its home.
    pub eraser: erasure::Eraser,
}

type Shared = Extension<Arc<Server>>;

impl Server {
    /// The log in which stars and titles are recorded.
    fn writer(&self) -> &Store {
        self.visitor.as_ref().map_or(&self.store, |visitor| &visitor.writer)
    }

    /// How far the read models are. A page takes it before it reads them, so as to miss no update.
    fn position(&self) -> i64 {
        self.live.borrow().position
    }

    /// The session that a path or parameter names, with its totals.
    async fn session(&self, name: &str) -> error::Result<Session> {
        Ok(sessions::get(&self.store, params::session(self, name).await?, &self.prices).await?)
    }

    /// What masks the record's secrets, unless they are to be revealed.
    async fn masker(&self, reveal: bool) -> error::Result<Masker> {
        Ok(annals_projections::masker(&self.store, reveal).await?)
    }

    /// Read each time, so that an edit takes effect at once.
    fn policy(&self) -> error::Result<annals_domain::policy::Policy> {
        Ok(annals_config::load_policy(&self.paths)?)
    }

    /// Answers requests on `listener` until dropped.
    pub async fn serve(self, listener: TcpListener, machine: Machine) -> std::io::Result<()> {
        // Loading grammars takes long enough to be felt on the first page.
        std::thread::spawn(render::warm_up);
        let router = Router::new()
            .nest("/api/v1", v1::routes())
            .merge(pages::routes())
            .merge(assets::routes())
            .layer(middleware::from_fn_with_state(Arc::new(machine.access), access::guard))
            .layer(middleware::from_fn(error::present))
            .layer(middleware::from_fn(v1::diagnostics::measure))
            .layer(middleware::map_response(access::harden))
            .layer(Extension(Arc::new(self)))
            .layer(Extension(machine.monitor))
            .layer(Extension(machine.eraser))
            .layer(Extension(machine.runs));
        axum::serve(
            axum::serve::ListenerExt::tap_io(listener, |socket| drop(socket.set_nodelay(true))),
            router,
        )
        .await
    }
}
