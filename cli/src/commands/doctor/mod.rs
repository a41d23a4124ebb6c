//! `annals doctor`: every check runs, whichever others fail.

mod stores;
mod text;

use std::collections::BTreeSet;

use annals_config::{Paths, Settings};
use annals_domain::pricing::PriceTable;
use annals_ingest::{Discovery, Disk, Survey};
use annals_projections::{
    Filter,
    sessions::{self, Selection},
    usage,
};
use annals_sources::retention::{self, Retention};
use chrono::NaiveDate;
use serde::Serialize;

use crate::{
    app::{App, history_locations},
    args::OutputOptions,
    error::{Error, Result},
    term::Output,
};

#[derive(Default, Serialize)]
struct Diagnosis {
    ok: bool,
    version: &'static str,
    home: Option<String>,
    /// What stops Annals from working.
    faults: Vec<String>,
    locations: Vec<LocationFound>,
    /// The vendors that have history here, and are set to delete it.
    retention: Vec<Retention>,
    store: Option<StoreFound>,
    /// The erasures that were begun, and whose text may still be on disk.
    unfinished_erasures: usize,
    #[serde(flatten)]
    files: Option<Survey>,
    prices_as_of: Option<NaiveDate>,
    unpriced_models: BTreeSet<String>,
    unknown_settings: Vec<String>,
}

#[derive(Serialize)]
struct LocationFound {
    agent: &'static str,
    path: String,
    exists: bool,
    files: usize,
    bytes: u64,
}

#[derive(Serialize)]
struct StoreFound {
    private: bool,
    sessions: i64,
    events: i64,
    bytes: i64,
}

pub async fn run(options: OutputOptions) -> Result {
    let mut diagnosis = Diagnosis { version: env!("CARGO_PKG_VERSION"), ..Diagnosis::default() };
    for location in history_locations() {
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
    let examined = examine(options, &mut diagnosis).await;
    diagnosis.note(examined);
    diagnosis.ok = diagnosis.faults.is_empty();

    let out = Output::new(options);
    let written = if options.json { out.json(&diagnosis) } else { diagnosis.write(out.paged()) };
    if diagnosis.ok { Ok(written?) } else { Err(Error::FaultFound) }
}

async fn examine(options: OutputOptions, diagnosis: &mut Diagnosis) -> Result {
    let paths = Paths::from_env()?;
    diagnosis.home = Some(paths.home().display().to_string());
    let settings = Settings::load_with_all_faults(&paths)?;
    diagnosis.unknown_settings.clone_from(&settings.unknown_keys);
    diagnosis.faults.extend(settings.faults.iter().map(|fault| fault.message.clone()));
    let app = match diagnosis.note(App::with(options, settings.clone(), paths.clone())) {
        Some(app) => app,
        // Only the time zone is checked there.
        None => App::with(options, Settings { timezone: None, ..settings }, paths)?,
    };
    diagnosis.note(annals_agents::cli_agents(&app.settings.agents).map_err(Error::from));
    diagnosis.note(annals_config::agents::Keys(&app.paths).load().map_err(Error::from));
    let prices = diagnosis.note(app.prices());
    diagnosis.prices_as_of = prices.as_ref().map(PriceTable::as_of);

    let database = app.connect().await?;
    let store = &database.store;
    diagnosis.unfinished_erasures = store.unfinished_erasures().await?.len();
    if diagnosis.unfinished_erasures > 0 {
        diagnosis.faults.push("an erasure was begun and is not finished, so its text may still be on disk. `annals db reclaim` finishes it, or says what is in the way".into());
    }
    annals_projections::catch_up(store).await?;
    let discovery = Discovery::in_places(&app.all_places(store).await?);
    diagnosis.files = Some(annals_ingest::survey(store, app.device()?, &discovery).await?);
    diagnosis.store = Some(StoreFound {
        private: app.database_url.is_none(),
        sessions: sessions::count(store, &Selection::default()).await?,
        events: store.head().await?,
        bytes: store.size().await?,
    });
    if let Some(prices) = prices {
        let report = usage::report(store, &Filter::default(), &[], &prices, app.zone).await?;
        diagnosis.unpriced_models = report.totals.unpriced_models;
    }
    Ok(())
}

impl Diagnosis {
    fn note<T>(&mut self, checked: Result<T>) -> Option<T> {
        if let Err(Error::Failed(fault) | Error::Usage(fault)) = &checked {
            self.faults.push(fault.clone());
        }
        checked.ok()
    }
}
