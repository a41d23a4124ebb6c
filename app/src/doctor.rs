//! Finds out what history there is, and what is wrong. Every check runs, whichever others fail.

#![expect(
    missing_docs,
    reason = "the fields are those of `doctor --json`, and named for what they hold"
)]

use std::collections::BTreeSet;

use annals_config::{Paths, Settings};
use annals_eventstore::erase;
use annals_ingest::{Discovery, Disk};
use annals_projections::{
    Filter,
    sessions::{self, Selection},
    usage,
};
use annals_sources::retention::{self, Retention};
use chrono::NaiveDate;
use serde::Serialize;

use crate::{
    App, Error, Home, Reporter, Result, Zone,
    context::Freshness,
    history, service,
    setup::{Connection, Setup},
};

pub use annals_ingest::{StoreSurvey, Survey};

/// What the checks found.
#[derive(Default, Serialize)]
pub struct Diagnosis {
    pub ok: bool,
    pub version: &'static str,
    pub home: Option<String>,
    /// What stops Annals from working.
    pub faults: Vec<String>,
    pub locations: Vec<LocationFound>,
    /// The vendors that have history here, and are set to delete it.
    pub retention: Vec<Retention>,
    pub store: Option<StoreFound>,
    /// The erasures that were begun, and whose text may still be on disk.
    pub unfinished_erasures: usize,
    #[serde(flatten)]
    pub files: Option<Survey>,
    pub prices_as_of: Option<NaiveDate>,
    pub unpriced_models: BTreeSet<String>,
    pub unknown_settings: Vec<String>,
    pub service: Option<service::Status>,
    /// What `annals setup` can connect here.
    pub connections: Vec<Connection>,
}

/// A place where a vendor keeps history.
#[derive(Serialize)]
pub struct LocationFound {
    pub agent: &'static str,
    pub path: String,
    pub exists: bool,
    pub files: usize,
    pub bytes: u64,
}

/// What the store holds.
#[derive(Serialize)]
pub struct StoreFound {
    pub private: bool,
    pub sessions: i64,
    pub events: i64,
    pub bytes: i64,
}

/// Runs every check.
pub async fn diagnose(zone: Option<Zone>, reporter: Reporter) -> Diagnosis {
    let mut diagnosis = Diagnosis { version: env!("CARGO_PKG_VERSION"), ..Diagnosis::default() };
    for location in history::vendor_locations() {
        let files = Discovery::in_locations(std::slice::from_ref(&location)).files;
        if !files.is_empty() {
            diagnosis.retention.extend(retention::of(&location, &Disk));
        }
        diagnosis.locations.push(LocationFound {
            agent: location.vendor.name,
            path: location.path.display().to_string(),
            exists: location.path.exists(),
            files: files.len(),
            bytes: files.iter().map(|file| file.size).sum(),
        });
    }
    let examined = examine(zone, reporter, &mut diagnosis).await;
    diagnosis.note(examined);
    diagnosis.ok = diagnosis.faults.is_empty();

    diagnosis
}

async fn examine(zone: Option<Zone>, reporter: Reporter, diagnosis: &mut Diagnosis) -> Result {
    let paths = Paths::from_env()?;
    diagnosis.home = Some(paths.home().display().to_string());
    diagnosis.service = Some(service::status(&paths));
    diagnosis.connections = Setup::new(&paths).map(|it| it.connections()).unwrap_or_default();
    let settings = Settings::load_with_all_faults(&paths)?;
    diagnosis.unknown_settings.clone_from(&settings.unknown_keys);
    diagnosis.faults.extend(settings.faults.iter().map(|fault| fault.message.clone()));
    let home = match diagnosis.note(Home::new(settings.clone(), paths.clone(), zone, reporter)) {
        Some(home) => home,
        // Only the time zone is checked there.
        None => Home::new(Settings { timezone: None, ..settings }, paths, zone, reporter)?,
    };
    diagnosis.note(annals_agents::cli_agents(&home.settings.agents).map_err(Error::from));
    diagnosis.note(annals_config::agents::Keys(&home.paths).load().map_err(Error::from));
    let prices = diagnosis.note(home.prices());
    diagnosis.prices_as_of = prices.map(|prices| prices.as_of());

    let app = App::connect(&home).await?;
    let store = app.store(Freshness::Recorded).await?;
    diagnosis.unfinished_erasures = erase::unfinished(store).await?.len();
    if diagnosis.unfinished_erasures > 0 {
        diagnosis.faults.push("an erasure was begun and is not finished, so its text may still be on disk. `annals db reclaim` finishes it, or says what is in the way".into());
    }
    let discovery =
        Discovery::in_roots(&history::with_projects(&app, history::places(&home.settings)).await?);
    diagnosis.files = Some(annals_ingest::survey(store, app.device, &discovery).await?);
    diagnosis.store = Some(StoreFound {
        private: home.database_url.is_none(),
        sessions: sessions::count(store, &Selection::default()).await?,
        events: store.head().await?.0,
        bytes: store.size().await?,
    });
    if let Some(prices) = prices {
        let report = usage::report(store, &Filter::default(), &[], prices, home.zone).await?;
        diagnosis.unpriced_models = report.totals.unpriced_models;
    }
    Ok(())
}

impl Diagnosis {
    fn note<T>(&mut self, checked: Result<T>) -> Option<T> {
        if let Err(fault) = &checked {
            self.faults.push(fault.to_string());
        }
        checked.ok()
    }
}
