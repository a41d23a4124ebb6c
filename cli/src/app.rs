//! What a command works with: settings, the database, and where history is kept.

use std::{convert::Infallible, env, path::PathBuf, time::Duration};

use annals_api::erasure::Eraser;
use annals_cluster::{Cluster, Lease, outside};
use annals_config::{Paths, Settings};
use annals_domain::{DeviceId, pricing::PriceTable};
use annals_eventstore::{Error as StoreError, Result as StoreResult, Route, Store};
use annals_ingest::{Exclusions, Places};
use annals_projections::{
    calendar::Zone,
    sessions::{self, Facet, Selection, Session},
};
use annals_sources::{Environment, Location};
use annals_sync::client::Client;
use serde::Serialize;
use tokio::task::JoinSet;

use crate::{
    args::OutputOptions,
    commands::erase,
    error::{Error, Result},
    term::{self, Output, style::PLAIN},
};

#[derive(Clone)]
pub struct App {
    pub paths: Paths,
    pub settings: Settings,
    pub zone: Zone,
    pub options: OutputOptions,
    /// The outside database, if one is to be used.
    pub database_url: Option<String>,
    /// Whether this is the store of sample sessions.
    pub is_demo: bool,
    /// Whether this is a team server's, whose outside database may be behind a pooler.
    pub is_server: bool,
}

/// The open store. The private server stays up while this lives.
pub struct Database {
    pub store: Store,
    _lease: Option<Lease>,
    _watching_blockers: JoinSet<Infallible>,
}

impl Database {
    fn new(store: Store, lease: Option<Lease>) -> Self {
        let store = store.on_notice(|notice| term::tell(notice));
        let watching = JoinSet::from_iter([store.clone().watch_blockers()]);
        Self { store, _lease: lease, _watching_blockers: watching }
    }
}

impl App {
    pub fn new(options: OutputOptions) -> Result<Self> {
        let paths = Paths::from_env()?;
        Self::with(options, Settings::load(&paths)?, paths)
    }

    pub fn with(options: OutputOptions, settings: Settings, paths: Paths) -> Result<Self> {
        let zone = match (options.timezone, &settings.timezone) {
            (Some(zone), _) => zone,
            (None, Some(name)) => name.parse().map_err(|problem| {
                Error::Failed(format!(
                    "{}: report.timezone: {problem}",
                    paths.settings_file().display()
                ))
            })?,
            (None, None) => Zone::System,
        };
        Ok(Self {
            paths,
            settings,
            zone,
            options,
            database_url: variable("ANNALS_DATABASE_URL"),
            is_demo: false,
            is_server: false,
        })
    }

    pub fn into_demo(self) -> Self {
        Self { paths: self.paths.demo(), database_url: None, is_demo: true, ..self }
    }

    /// A team server's, which is apart from the history of whoever runs it.
    pub fn into_server(self) -> Self {
        Self { paths: Paths::at(self.paths.home().join("server")), is_server: true, ..self }
    }

    /// How a person would type `command` for this store.
    pub fn command(&self, command: &str) -> String {
        let store = match self {
            Self { is_demo: true, .. } => "demo ",
            Self { is_server: true, .. } => "server ",
            _ => "",
        };
        format!("`annals {store}{command}`")
    }

    pub fn cluster(&self) -> Cluster {
        let mut cluster = Cluster::new(self.paths.home())
            .offline(self.settings.offline_mode)
            .on_notice(|notice| term::tell(notice));
        if let Some(folder) = env::var_os("ANNALS_PG_BIN").filter(|folder| !folder.is_empty()) {
            cluster = cluster.binaries(folder);
        }
        if let Some(mirror) = variable("ANNALS_PG_MIRROR") {
            cluster = cluster.mirror(mirror);
        }
        if let (Ok(program), minutes @ 1..) = (env::current_exe(), self.settings.idle_minutes) {
            let watch = vec![program.into(), "db".into(), "watch".into()];
            cluster = cluster.idle_watcher(watch, Duration::from_secs(minutes.saturating_mul(60)));
        }
        cluster
    }

    /// Opens the store, and finishes any erasure that was begun in it.
    pub async fn open(&self) -> Result<Database> {
        let database = self.connect().await?;
        if !self.is_server {
            erase::finish_leftovers(self, &database.store).await;
        }
        Ok(database)
    }

    /// Opens the store as it stands.
    pub async fn connect(&self) -> Result<Database> {
        self.paths.create()?;
        if let Some(url) = &self.database_url {
            let endpoint = outside::parse(url)?;
            let shown = endpoint.to_string();
            let opened = match self.is_server {
                true => Store::open_for_server(endpoint, Route::MaybePooled).await,
                false => Store::open_outside(endpoint).await,
            };
            return match opened {
                Ok(store) => Ok(Database::new(store, None)),
                Err(StoreError::Unavailable(cause) | StoreError::Database(cause)) => {
                    Err(Error::Failed(format!(
                        "cannot use the database at {shown}: {cause}. Check ANNALS_DATABASE_URL, or unset it to use the private database"
                    )))
                }
                Err(other) => Err(other.into()),
            };
        }
        // A server that was killed a moment ago can still look alive.
        const ATTEMPTS: u32 = 5;
        let mut attempt = 1;
        loop {
            let lease = self.cluster().start()?;
            match Store::open(lease.endpoint()).await {
                Err(StoreError::Unavailable(cause)) if attempt < ATTEMPTS => {
                    tracing::info!(cause, "connecting again")
                }
                opened => return Ok(Database::new(opened?, Some(lease))),
            }
            tokio::time::sleep(Duration::from_millis(50) * attempt).await;
            attempt += 1;
        }
    }

    /// Like [`Self::connect`], but a private database that is stopped, or stopping, stays so.
    pub async fn open_if_running(&self) -> Result<Option<Database>> {
        if self.database_url.is_some() {
            return self.connect().await.map(Some);
        }
        let Some(lease) = self.cluster().join()? else { return Ok(None) };
        Ok(Some(Database::new(Store::open(lease.endpoint()).await?, Some(lease))))
    }

    pub fn eraser(&self, store: &Store) -> Result<Eraser> {
        let (paths, store, prices) = (self.paths.clone(), store.clone(), self.prices()?.into());
        Ok(Eraser {
            client: Client { paths, store, prices },
            device: self.device()?,
            cluster: self.cluster(),
            uses_outside_database: self.database_url.is_some(),
        })
    }

    pub fn is_server(&self) -> bool {
        self.is_server
    }

    pub fn device(&self) -> Result<DeviceId> {
        Ok(annals_config::device_id(&self.paths)?)
    }

    pub fn prices(&self) -> Result<PriceTable> {
        Ok(annals_config::load_prices(&self.paths)?)
    }

    /// Everywhere to look that is known without the store.
    pub fn places(&self) -> Places {
        let environment = environment();
        let mut places = Places::of_vendors(&environment);
        expand(&self.settings.extra_folders).iter().for_each(|folder| places.add_folder(folder));
        environment.home.iter().for_each(|home| places.add_home(home));
        places.add_project(&env::current_dir().unwrap_or_default().to_string_lossy());
        places
    }

    /// The same, and the projects seen in history.
    pub async fn all_places(&self, store: &Store) -> Result<Places> {
        let mut places = self.places();
        known_projects(store).await?.iter().for_each(|project| places.add_project(project));
        Ok(places)
    }

    /// The session that `name` stands for, with its totals.
    pub async fn session(&self, store: &Store, name: &str) -> Result<Session> {
        Ok(sessions::get(store, sessions::find(store, name).await?, &self.prices()?).await?)
    }

    pub fn output(&self) -> Output {
        Output::new(self.options)
    }

    /// Prints `json` for a program, or `text` for a person.
    pub fn say(&self, json: &impl Serialize, text: impl AsRef<str>) -> Result {
        let mut out = self.output();
        if self.options.json {
            return Ok(out.json(json)?);
        }
        out.line(PLAIN, text)?;
        Ok(out.finish()?)
    }
}

/// The projects that `settings` keep out.
pub fn exclusions(settings: &Settings) -> Exclusions {
    Exclusions::new(&expand(&settings.excluded_projects))
}

fn expand(folders: &[PathBuf]) -> Vec<PathBuf> {
    let environment = environment();
    folders.iter().filter_map(|folder| environment.expand(folder)).collect()
}

/// What decides where history is kept on this machine.
pub fn environment() -> Environment {
    let variables =
        env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    Environment { home: env::home_dir(), variables: variables.collect() }
}

/// Where the agents keep their history on this machine.
pub fn history_locations() -> Vec<Location> {
    Places::of_vendors(&environment()).locations
}

/// The folders in which the sessions that have been read worked.
pub async fn known_projects(store: &Store) -> StoreResult<Vec<String>> {
    let projects = sessions::facet(store, &Selection::default(), Facet::Project).await?;
    Ok(projects.into_iter().map(|(project, _)| project).collect())
}

/// An environment variable that is set and not blank.
pub fn variable(name: &str) -> Option<String> {
    env::var_os(name)
        .map(|value| value.to_string_lossy().trim().to_owned())
        .filter(|value| !value.is_empty())
}
