//! `annals doctor`: every check runs, whichever others fail.

use std::{collections::BTreeSet, io};

use annals_domain::pricing::PriceTable;
use annals_ingest::{Discovery, Survey};
use annals_projections::{
    Filter,
    sessions::{self, Selection},
    usage,
};
use chrono::NaiveDate;
use serde::Serialize;

use super::import::{describe, tally};
use crate::{
    app::{App, history_locations},
    args::OutputOptions,
    error::{Error, Result},
    term::{
        Output,
        format::{bytes, counted},
        style::{BAD, FAINT, GOOD, PLAIN, STRONG, WARN},
    },
};

#[derive(Default, Serialize)]
struct Diagnosis {
    ok: bool,
    version: &'static str,
    home: Option<String>,
    /// What stops Annals from working.
    faults: Vec<String>,
    locations: Vec<LocationFound>,
    store: Option<StoreFound>,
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
    let locations = history_locations();
    let mut diagnosis = Diagnosis { version: env!("CARGO_PKG_VERSION"), ..Diagnosis::default() };
    for location in &locations {
        let files = Discovery::in_locations(std::slice::from_ref(location)).files;
        diagnosis.locations.push(LocationFound {
            agent: location.vendor.agent,
            path: location.path.display().to_string(),
            exists: location.path.exists(),
            files: files.len(),
            bytes: files.iter().map(|file| file.size).sum(),
        });
    }
    let examined = examine(options, &Discovery::in_locations(&locations), &mut diagnosis).await;
    diagnosis.note(examined);
    diagnosis.ok = diagnosis.faults.is_empty();

    let out = Output::new(options);
    let written = if options.json { out.json(&diagnosis) } else { diagnosis.write(out.paged()) };
    if diagnosis.ok { Ok(written?) } else { Err(Error::FaultFound) }
}

async fn examine(
    options: OutputOptions,
    discovery: &Discovery,
    diagnosis: &mut Diagnosis,
) -> Result {
    let app = App::new(options)?;
    diagnosis.home = Some(app.paths.home().display().to_string());
    diagnosis.unknown_settings.clone_from(&app.settings.unknown_keys);
    let prices = diagnosis.note(app.prices());
    diagnosis.prices_as_of = prices.as_ref().map(PriceTable::as_of);

    let database = app.open().await?;
    let store = &database.store;
    diagnosis.files = Some(annals_ingest::survey(store, app.device()?, discovery).await?);
    annals_projections::catch_up(store).await?;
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

    fn write(&self, mut out: Output) -> io::Result<()> {
        out.put(STRONG, format!("Annals {}", self.version))?
            .line(FAINT, format!("  {}", self.home.as_deref().unwrap_or_default()))?;
        out.line(STRONG, "\nHistory")?;
        for LocationFound { agent, path, exists, files, bytes: size } in &self.locations {
            let found = if *exists {
                format!("{}, {}", counted(files, "file"), bytes(*size))
            } else {
                "not there".into()
            };
            out.line(
                if *exists { PLAIN } else { FAINT },
                format!("  {agent:<12} {path}: {found}"),
            )?;
        }
        if let Some(StoreFound { private, sessions, events, bytes: size }) = self.store {
            let kind = if private {
                "the private database"
            } else {
                "the database in ANNALS_DATABASE_URL"
            };
            out.line(STRONG, "\nStore")?;
            let (sessions, events) = (counted(sessions, "session"), counted(events, "event"));
            out.line(
                PLAIN,
                format!(
                    "  {sessions} and {events} take {} in {kind}.",
                    bytes(size.cast_unsigned())
                ),
            )?;
        }
        if let Some(date) = self.prices_as_of {
            out.line(PLAIN, format!("  The price table is from {date}."))?;
        }
        if let Some(vanished @ 1..) = self.files.as_ref().map(|files| files.vanished_files) {
            out.line(
                PLAIN,
                format!(
                    "  It keeps {} that the agents have since deleted.",
                    counted(vanished, "file")
                ),
            )?;
        }

        let warnings = self.warnings();
        out.end_line()?;
        warnings.iter().try_for_each(|warning| out.put(WARN, "warning: ")?.line(PLAIN, warning))?;
        self.faults.iter().try_for_each(|fault| out.put(BAD, "error: ")?.line(PLAIN, fault))?;
        if self.ok && warnings.is_empty() {
            out.line(GOOD, "Nothing is wrong.")?;
        }
        out.finish()
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.locations.iter().all(|location| location.files == 0) {
            warnings.push("no history was found. `annals import PATH` reads it from elsewhere; `annals demo` opens samples".into());
        }
        if let Some(Survey { pending_files, problems, unknown, rewritten, .. }) = &self.files {
            if *pending_files > 0 {
                warnings.push(format!(
                    "{} changed since the last import. Run `annals import`",
                    counted(pending_files, "file")
                ));
            }
            warnings.extend(problems.iter().map(describe));
            warnings.extend(rewritten.iter().map(|path| {
                format!("{path} was shortened or edited; what it held before is kept")
            }));
            if !unknown.is_empty() {
                warnings.push(format!(
                    "records of unknown types are kept for a later version to read: {}",
                    tally(unknown)
                ));
            }
        }
        warnings.extend(
            self.unpriced_models
                .iter()
                .map(|model| format!("{model} has no price. You can add one in prices.jsonc")),
        );
        warnings.extend(
            self.unknown_settings
                .iter()
                .map(|key| format!("settings.jsonc: `{key}` is not a setting, and has no effect")),
        );
        warnings
    }
}
