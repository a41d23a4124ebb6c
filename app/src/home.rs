//! Annals' home folder: its settings, its prices and the way to its database.

use std::{
    env,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use annals_cluster::{Cluster, DownloadListener, Error as ClusterError, Lease, outside};
use annals_config::{Paths, Settings};
use annals_domain::{policy::Policy, pricing::PriceTable};
use annals_eventstore::{DeviceKey, Error as StoreError, Route, Store};
use annals_sources::Environment;

use crate::{Error, Result, Zone, history::ProgressListener, service::program};

/// A home, with its settings loaded. It does not need the database to be running.
#[derive(Clone)]
pub struct Home {
    /// Where its files are.
    pub paths: Paths,
    /// Its settings, as they were when the process started.
    pub settings: Settings,
    /// The time zone in which days begin, unless a filter names another.
    pub zone: Zone,
    /// The outside database, if one is used in place of the private one.
    pub database_url: Option<String>,
    /// Whose it is.
    pub kind: HomeKind,
    /// Whether this process runs one short command, and so is better off with a borrowed connection.
    pub is_short_lived: bool,
    pub(crate) reporter: Reporter,
    prices: Arc<PriceCache>,
}

#[derive(Default)]
struct PriceCache {
    table: OnceLock<Arc<PriceTable>>,
    loading: Mutex<()>,
}

/// Whose a [`Home`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HomeKind {
    /// A person's own.
    Personal,
    /// That of the sample sessions.
    Demo,
    /// A team server's.
    Server,
}

/// How the front end tells the person what happens along the way.
#[derive(Clone, Copy)]
pub struct Reporter {
    /// Shows a message that is not the result of the use case.
    pub notice: fn(&str),
    /// Starts showing the progress of an import, until the listener is dropped.
    pub import_progress: fn() -> ProgressListener,
    /// Starts showing the progress of a download, until the listener is dropped.
    pub download_progress: fn() -> DownloadListener,
}

impl Home {
    /// The home that the environment names. `zone` overrides the setting.
    pub fn load(zone: Option<Zone>, reporter: Reporter) -> Result<Self> {
        let paths = Paths::from_env()?;
        Self::new(Settings::load(&paths)?, paths, zone, reporter)
    }

    pub(crate) fn new(
        settings: Settings,
        paths: Paths,
        zone: Option<Zone>,
        reporter: Reporter,
    ) -> Result<Self> {
        let zone = match (zone, &settings.timezone) {
            (Some(zone), _) => zone,
            (None, Some(name)) => name.parse().map_err(|problem| {
                let file = paths.settings_file();
                Error::failed(format!("{}: report.timezone: {problem}", file.display()))
            })?,
            (None, None) => Zone::System,
        };
        let (database_url, kind) = (variable("ANNALS_DATABASE_URL"), HomeKind::Personal);
        let (is_short_lived, prices) = (false, Arc::default());
        Ok(Self { paths, settings, zone, database_url, kind, is_short_lived, reporter, prices })
    }

    /// The home of the sample sessions, which is inside this one.
    pub fn demo(&self) -> Self {
        Self { database_url: None, ..self.inner(self.paths.demo(), HomeKind::Demo) }
    }

    /// The home of a team server, which is kept apart from the history of whoever runs it.
    pub fn server(&self) -> Self {
        self.inner(Paths::at(self.paths.home().join("server")), HomeKind::Server)
    }

    fn inner(&self, paths: Paths, kind: HomeKind) -> Self {
        Self { paths, kind, prices: Arc::default(), ..self.clone() }
    }

    /// Whether it holds only the sample sessions.
    pub fn is_demo(&self) -> bool {
        self.kind == HomeKind::Demo
    }

    /// How a person would type `command` for this home.
    pub fn command(&self, command: &str) -> String {
        let prefix = match self.kind {
            HomeKind::Personal => "",
            HomeKind::Demo => "demo ",
            HomeKind::Server => "server ",
        };
        format!("`annals {prefix}{command}`")
    }

    /// The price table, which is read on first use.
    pub fn prices(&self) -> Result<&Arc<PriceTable>> {
        let PriceCache { table, loading } = &*self.prices;
        let _turn = loading.lock();
        if let Some(prices) = table.get() {
            return Ok(prices);
        }
        let prices = annals_config::load_prices(&self.paths)?;
        Ok(table.get_or_init(|| prices.into()))
    }

    /// Starts preparing what a report needs besides the database, which takes as long as connecting.
    pub fn prepare_for_report(&self, needs_prices: bool) {
        let home = self.clone();
        std::thread::spawn(move || {
            // A failure is reported when the table is asked for.
            let _ = needs_prices.then(|| home.prices());
            // The first scan builds the scanner.
            annals_domain::secrets::find("")
        });
    }

    /// The command policy. It is read each time, so that an edit takes effect at once.
    pub fn policy(&self) -> Result<Policy> {
        Ok(annals_config::load_policy(&self.paths)?)
    }

    /// The public half of the key with which this device signs seals and bundles.
    pub fn public_key(&self) -> Result<String> {
        Ok(self.signing_key()?.public())
    }

    pub(crate) fn signing_key(&self) -> Result<DeviceKey> {
        Ok(DeviceKey::new(&annals_config::device_key(&self.paths)?))
    }

    pub(crate) fn notice(&self, message: impl ToString) {
        (self.reporter.notice)(&message.to_string());
    }

    pub(crate) fn warn(&self, problem: impl std::fmt::Display) {
        self.notice(format_args!("warning: {problem}"));
    }

    /// The private PostgreSQL.
    pub fn cluster(&self) -> Cluster {
        let mut cluster = Cluster::new(self.paths.home())
            .offline(self.settings.offline_mode)
            .on_notice(self.reporter.notice)
            .on_download(self.reporter.download_progress);
        if let Some(personal) = self.paths.home().parent().filter(|_| self.is_demo()) {
            cluster = cluster.share_downloads(personal);
        }
        if let Some(folder) = env::var_os("ANNALS_PG_BIN").filter(|folder| !folder.is_empty()) {
            cluster = cluster.binaries(folder);
        }
        if let Some(mirror) = variable("ANNALS_PG_MIRROR") {
            cluster = cluster.mirror(mirror);
        }
        let trusted = variable("ANNALS_PG_SHA256").unwrap_or_default();
        cluster = trusted.split_whitespace().fold(cluster, Cluster::trust_archive);
        if let (Ok(program), minutes @ 1..) = (program::path(), self.settings.idle_minutes) {
            let watch = vec![program.into(), "db".into(), "watch".into()];
            cluster = cluster.idle_watcher(watch, Duration::from_secs(minutes.saturating_mul(60)));
        }
        cluster
    }

    /// Downloads PostgreSQL if it is needed, so that a person can watch that before a background
    /// process starts. Any failure is for that process to report.
    pub fn download_postgres(&self) {
        if self.database_url.is_none() && self.paths.create().is_ok() {
            let _ = self.cluster().programs();
        }
    }

    /// The error, with the next step that applies to this kind of home.
    pub(crate) fn explain(&self, error: ClusterError) -> Error {
        match error {
            ClusterError::VersionMismatch { needed, .. } if self.is_demo() => {
                Error::failed(format!(
                    "the samples were stored by PostgreSQL {needed}, which is not installed. Delete {} and try again",
                    self.paths.home().display()
                ))
            }
            ClusterError::VersionMismatch { .. } => Error::failed(
                error.to_string().replace("`annals db upgrade`", &self.command("db upgrade")),
            ),
            other => other.into(),
        }
    }

    /// Opens the store, starting the private database if need be. It stays up while the lease lives.
    pub(crate) async fn open_store(&self) -> Result<(Store, Option<Lease>)> {
        self.paths.create()?;
        if let Some(url) = &self.database_url {
            return Ok((self.open_outside_store(url).await?, None));
        }
        // A server that was killed a moment ago can still look alive.
        const ATTEMPTS: u32 = 5;
        let mut attempt = 1;
        loop {
            let lease = self.cluster().start().map_err(|error| self.explain(error))?;
            let endpoint =
                if self.is_short_lived { lease.endpoint_for_short_use() } else { lease.endpoint() };
            match Store::open(endpoint).await {
                Err(StoreError::Unavailable(cause)) if attempt < ATTEMPTS => {
                    tracing::info!(cause, "connecting again")
                }
                opened => return Ok((opened?, Some(lease))),
            }
            tokio::time::sleep(Duration::from_millis(50) * attempt).await;
            attempt += 1;
        }
    }

    async fn open_outside_store(&self, url: &str) -> Result<Store> {
        let endpoint = outside::parse(url)?;
        let shown = endpoint.to_string();
        let opened = match self.kind {
            HomeKind::Server => Store::open_for_server(endpoint, Route::MaybePooled).await,
            HomeKind::Personal | HomeKind::Demo => Store::open_outside(endpoint).await,
        };
        opened.map_err(|error| match error {
            StoreError::Unavailable(cause) | StoreError::Database(cause) => Error::failed(format!(
                "cannot use the database at {shown}: {cause}. Check ANNALS_DATABASE_URL, or unset it to use the private database"
            )),
            other => other.into(),
        })
    }
}

/// The process's home folder and variables, which decide where agents keep their history.
pub fn environment() -> Environment {
    let variables =
        env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    Environment { home: env::home_dir(), variables: variables.collect() }
}

/// An environment variable, if it is set and not blank.
pub fn variable(name: &str) -> Option<String> {
    env::var_os(name)
        .map(|value| value.to_string_lossy().trim().to_owned())
        .filter(|value| !value.is_empty())
}
