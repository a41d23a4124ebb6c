//! The context that every use case is given, and how it keeps the record up to date.

use std::{
    convert::Infallible,
    sync::{Arc, OnceLock},
};

use annals_agents::{Host, RunRegistry};
use annals_cluster::Lease;
use annals_diagnostics::Monitor;
use annals_domain::{DeviceId, pricing::PriceTable, secrets::Masker};
use annals_eventstore::Store;
use annals_sync::{
    server::{Caller, TeamServer},
    wire::Grant,
};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::{
    sync::{Mutex, watch},
    task::JoinSet,
};

use crate::{
    Home, HomeKind, Result, Zone, environment, erasure, history, hooks, json::Live, service,
    sql_views,
};

/// An open home. Clones share the connection, and the private database stays up while one lives.
#[derive(Clone)]
pub struct App {
    /// The home.
    pub home: Arc<Home>,
    /// Who is asking, if this is the team server.
    pub visitor: Option<Arc<Visitor>>,
    /// For writing, and for reading the log itself. Read models are read through [`Self::store`].
    pub(crate) log: Store,
    pub(crate) device: DeviceId,
    /// The state of recording, if background loops keep the read models current.
    pub(crate) live: Option<watch::Receiver<Live>>,
    pub(crate) monitor: Option<Monitor>,
    import_wait: ImportWait,
    /// How fresh the record has been made for this command or request.
    refreshed: Arc<Mutex<Freshness>>,
    runs: Arc<OnceLock<RunRegistry>>,
    _connection: Option<Arc<(Option<Lease>, JoinSet<Infallible>)>>,
}

/// A person who is signed in to the team server.
pub struct Visitor {
    /// Who they are.
    pub caller: Caller,
    /// The grant by which they are reading, if they are looking at a shared copy.
    pub grant: Option<Grant>,
    /// Their own log, in which their stars and titles are recorded.
    pub(crate) own_log: Store,
}

/// How up to date a use case needs the record to be.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Freshness {
    /// What is in the log already.
    #[default]
    Recorded,
    /// History may be a minute behind.
    Recent,
    /// All history. While serving, the file watcher is trusted to have found it.
    Current,
    /// All history, looked for afresh even while serving, since the watcher can be behind. This is
    /// for whatever changes, erases, copies or audits the record.
    Complete,
}

/// Whether a request to a running server waits for new history, if its use case needs all of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImportWait {
    /// It waits however long that takes.
    Always,
    /// It does not wait for a long import, which the pages show, and it ignores a failed one.
    IfShort,
    /// It does not look for new history.
    Never,
}

impl App {
    /// Opens `home`, and finishes any erasure that was begun in it.
    pub fn open(home: &Home) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move {
            let app = Self::connect(home).await?;
            if home.kind != HomeKind::Server {
                erasure::finish_interrupted(&app).await;
            }
            sql_views::store_prices(&app).await;
            Ok(app)
        })
    }

    /// Opens `home` as it stands.
    pub(crate) async fn connect(home: &Home) -> Result<Self> {
        let (store, lease) = home.open_store().await?;
        Self::connected(home, store, lease)
    }

    /// The same, except that a private database that is stopped, or stopping, stays so.
    pub(crate) async fn connect_if_running(home: &Home) -> Result<Option<Self>> {
        if home.database_url.is_some() {
            return Self::connect(home).await.map(Some);
        }
        let Some(lease) = home.cluster().join()? else { return Ok(None) };
        Self::connected(home, Store::open(lease.endpoint()).await?, Some(lease)).map(Some)
    }

    fn connected(home: &Home, store: Store, lease: Option<Lease>) -> Result<Self> {
        let store = store.on_notice(home.reporter.notice);
        let watching_blockers =
            JoinSet::from_iter([annals_eventstore::watch_blockers(store.clone())]);
        let app = Self::new(home.clone().into(), store, annals_config::device_id(&home.paths)?);
        Ok(Self { _connection: Some(Arc::new((lease, watching_blockers))), ..app })
    }

    fn new(home: Arc<Home>, log: Store, device: DeviceId) -> Self {
        Self {
            home,
            visitor: None,
            log,
            device,
            live: None,
            monitor: None,
            import_wait: ImportWait::Always,
            refreshed: Arc::default(),
            runs: Arc::default(),
            _connection: None,
        }
    }

    /// The context of one request to the team server. It sees the caller's own history, or the
    /// shared copy that `grant` opens.
    pub async fn for_visitor(
        home: Arc<Home>,
        hub: &TeamServer,
        caller: Caller,
        grant: Option<Grant>,
        live: watch::Receiver<Live>,
    ) -> Result<Self> {
        let store = match &grant {
            Some(grant) => caller.view(grant).await?,
            None => caller.store.clone(),
        };
        let visitor = Some(Arc::new(Visitor { own_log: hub.log_of(&caller), caller, grant }));
        let app = Self::new(home, store, hub.device);
        Ok(Self { visitor, live: Some(live), import_wait: ImportWait::Never, ..app })
    }

    /// The context of a further request, which looks for new history again.
    pub fn for_request(&self, import_wait: ImportWait) -> Self {
        let import_wait = if self.visitor.is_some() { ImportWait::Never } else { import_wait };
        Self { import_wait, refreshed: Arc::default(), ..self.clone() }
    }

    /// The time zone in which days begin.
    pub fn zone(&self) -> Zone {
        self.home.zone
    }

    /// Whether this is a person's own machine, and not the team server.
    pub fn is_local(&self) -> bool {
        self.visitor.is_none()
    }

    /// The state of recording. A page takes this before it reads anything, so as to miss no update.
    pub fn status(&self) -> Live {
        self.live.as_ref().map(|live| live.borrow().clone()).unwrap_or_default()
    }

    /// The runs that this process supervises.
    pub fn runs(&self) -> Result<&RunRegistry> {
        if let Some(runs) = self.runs.get() {
            return Ok(runs);
        }
        let program = service::program::path()?.into();
        let (store, paths) = (self.log.clone(), self.home.paths.clone());
        let host = Host { store, device: self.device, paths, environment: environment(), program };
        Ok(self.runs.get_or_init(|| RunRegistry::new(host)))
    }

    pub(crate) fn prices(&self) -> Result<&PriceTable> {
        Ok(self.home.prices()?)
    }

    /// The store, once its read models are as fresh as `needed`.
    pub(crate) fn store(&self, needed: Freshness) -> BoxFuture<'_, Result<&Store>> {
        async move {
            let mut refreshed = self.refreshed.lock().await;
            if needed > *refreshed {
                self.refresh(needed).await?;
                // Without a watcher, there is only one way to have all history.
                let is_complete = needed == Freshness::Current && self.live.is_none();
                *refreshed = if is_complete { Freshness::Complete } else { needed };
            } else if needed == Freshness::Recorded && self.live.is_none() {
                self.catch_up().await?;
            }
            Ok(&self.log)
        }
        .boxed()
    }

    /// An import is detached, so that a request that is cancelled does not abandon it.
    async fn refresh(&self, needed: Freshness) -> Result {
        let app = self.clone();
        if self.live.is_none() || needed == Freshness::Complete {
            hooks::collect(self).await?;
        }
        if self.live.is_none() {
            return detached(async move { history::refresh(&app, needed).await }).await;
        }
        let import = detached(async move { history::import_all(&app).await });
        match self.import_wait {
            _ if needed < Freshness::Complete || self.home.is_demo() => Ok(()),
            ImportWait::Always => import.await,
            // A failure is the recorder's to report.
            ImportWait::IfShort if self.status().import.is_none() => import.await.or(Ok(())),
            ImportWait::IfShort | ImportWait::Never => Ok(()),
        }
    }

    /// Has the read models show what was just written.
    pub(crate) fn catch_up(&self) -> BoxFuture<'_, Result> {
        async move {
            annals_projections::catch_up(&self.log).await?;
            sql_views::store_prices(self).await;
            Ok(())
        }
        .boxed()
    }

    /// What masks the record's secrets, unless they are to be revealed.
    pub(crate) async fn masker(&self, reveal: bool) -> Result<Masker> {
        Ok(annals_projections::masker(&self.log, reveal).await?)
    }
}

/// Runs `work` in a task of its own, so that a caller who leaves does not cut it short.
pub async fn detached<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    joined(tokio::spawn(work.boxed())).await
}

/// The outcome of `task`, whose panic is passed on.
pub(crate) async fn joined<T>(task: tokio::task::JoinHandle<T>) -> T {
    match task.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and this task with it.
        Err(Err(_)) => std::future::pending().await,
    }
}
