//! Importing new history, on request or before a use case reads the record.

use std::{collections::HashSet, ffi::OsString, fs, path::PathBuf, time::Duration};

use annals_diagnostics::measured;
use annals_eventstore::{import, import::ImportLock};
use annals_ingest::{Discovery, Problem, Progress, Report, SearchRoots};
use futures_util::future::BoxFuture;
use tokio::{
    runtime::Handle,
    sync::mpsc,
    task::{JoinHandle, spawn_blocking},
};

use crate::{
    App, Home, HomeKind, Result,
    context::{Freshness, joined},
    limits,
    status_line::figures::Figures,
    variable,
};

const AUTO_IMPORT_EVERY: Duration = Duration::from_secs(60);
/// Its modification time is that of the last look at the agents' folders.
const MARKER_FILE: &str = "last-import";
/// How far an import may run ahead of the read models.
const BATCHES_AHEAD: usize = 4;
const MAX_RESUMPTIONS: usize = 10;
/// An import of less than this is over before its progress could be read.
pub const LARGE_IMPORT_BYTES: u64 = 4 << 20;

/// How far an import has come.
pub enum ImportStage {
    /// It is reading files.
    Reading(Progress),
    /// It has read them all, and waits for the read models.
    Indexing,
}

/// What is told of each stage of one import.
pub type ProgressListener = Box<dyn Fn(ImportStage) + Send + Sync>;

/// The files that an import reads.
pub(crate) enum Files {
    Given(Discovery),
    /// All history. The search for it goes on meanwhile, since it takes as long as connecting.
    Everywhere(JoinHandle<(SearchRoots, Discovery)>),
}

impl Files {
    pub fn everywhere(home: &Home) -> Self {
        let settings = home.settings.clone();
        Self::Everywhere(spawn_blocking(move || {
            let places = super::places(&settings);
            let discovery = Discovery::in_roots(&places);
            (places, discovery)
        }))
    }

    /// The same again, if these are particular files. A search for all history goes out of date.
    fn given(&self) -> Option<Self> {
        match self {
            Self::Given(discovery) => Some(Self::Given(discovery.clone())),
            Self::Everywhere(_) => None,
        }
    }
}

/// Imports `paths`, or all history if there are none.
pub async fn import(home: &Home, paths: &[PathBuf]) -> Result<Report> {
    let files = match paths {
        [] => Files::everywhere(home),
        // Before the database is set up, so that a mistyped path is refused at once.
        _ => Files::Given(Discovery::in_paths(paths)?),
    };
    import_in_turn(&App::open(home).await?, files).await
}

/// Whether commands look at the vendors' files without being asked to.
pub(crate) fn is_automatic() -> bool {
    let is_off =
        |value: String| ["0", "false", "no", "off"].contains(&value.to_lowercase().as_str());
    !variable("ANNALS_AUTO_IMPORT").is_some_and(is_off)
}

/// Makes the record as fresh as `needed`, in a process that has no file watcher.
pub(crate) async fn refresh(app: &App, needed: Freshness) -> Result {
    let last = fs::metadata(app.home.paths.home().join(MARKER_FILE)).and_then(|it| it.modified());
    let is_recent = last.is_ok_and(|last| last.elapsed().is_ok_and(|age| age < AUTO_IMPORT_EVERY));
    match needed {
        _ if !is_automatic() || app.home.kind != HomeKind::Personal => {}
        Freshness::Recorded => {}
        Freshness::Recent if is_recent => {}
        Freshness::Recent => match import::lock_or_give_up(&app.log, app.device, || false).await? {
            Some(lock) => _ = import_to_the_end(app, lock, Files::everywhere(&app.home)).await?,
            None => app.home.notice("An import is under way, so this may be incomplete."),
        },
        Freshness::Current | Freshness::Complete => import_all(app).await?,
    }
    app.catch_up().await
}

/// Imports all new history, after any other import has finished.
pub(crate) async fn import_all(app: &App) -> Result {
    let lock = import::lock(&app.log, app.device).await?;
    import_to_the_end(app, lock, Files::everywhere(&app.home)).await.map(drop)
}

pub(crate) async fn import_in_turn(app: &App, mut files: Files) -> Result<Report> {
    let mut has_waited = false;
    let wait = || {
        has_waited = true;
        app.home.notice("Waiting for another import to finish…");
        true
    };
    let Some(lock) = import::lock_or_give_up(&app.log, app.device, wait).await? else {
        return Ok(Report::default());
    };
    if has_waited {
        files = files.given().unwrap_or_else(|| Files::everywhere(&app.home));
    }
    import_to_the_end(app, lock, files).await
}

/// An import that is suspended loses its lock to whoever needs it, and continues when it is resumed.
fn import_to_the_end(
    app: &App,
    mut lock: ImportLock,
    mut files: Files,
) -> BoxFuture<'_, Result<Report>> {
    Box::pin(async move {
        limits::inbox::record(app).await?;
        let mut resumptions = 0;
        let report = loop {
            let again = files.given();
            let imported = measured("import", import_files(app, &lock, files)).await;
            crate::diagnostics::save_counts(&app.home);
            match imported {
                Err(_) if resumptions < MAX_RESUMPTIONS && lock.confirm().await.is_err() => {}
                imported => break imported?,
            }
            lock = import::lock(&app.log, app.device).await?;
            app.home.notice("The import was disconnected, and continues from where it was.");
            (files, resumptions) =
                (again.unwrap_or_else(|| Files::everywhere(&app.home)), resumptions + 1);
        };
        super::warn_of(&app.home, &report);
        crate::sql_views::store_prices(app).await;
        // The import has succeeded, whatever becomes of this. A server has a loop for it.
        if app.live.is_none()
            && let Err(error) = Figures::refresh(app).await
        {
            tracing::info!(%error, "cannot update the status line's figures");
        }
        Ok(report)
    })
}

async fn import_files(app: &App, lock: &ImportLock, files: Files) -> Result<Report> {
    let search = match files {
        Files::Given(given) => return import_found(app, lock, given).await,
        Files::Everywhere(search) => search,
    };
    // While the search goes on.
    let records = import::seen_files(&app.log, app.device, None).await?;
    let (places, mut discovery) = joined(search).await;
    // A file that had only just been written has no stamp, and would be opened again next time.
    if discovery.stamps().is_none() {
        discovery = Discovery::in_roots(&places);
    }
    discovery.records = Some(records);
    let found: HashSet<OsString> =
        discovery.files.iter().map(|it| it.path.clone().into()).collect();
    let mut report = import_found(app, lock, discovery).await?;
    let missing = places.folders.iter().filter(|folder| !folder.exists());
    report.problems.extend(missing.map(|folder| Problem {
        path: folder.display().to_string(),
        line: None,
        reason: "this folder in import.extraFolders is not there".into(),
    }));

    // Some agents write into the project itself, and what was just read says where projects are.
    let mut discovery =
        Discovery::in_roots(&super::with_projects(app, SearchRoots::default()).await?);
    discovery.files.retain(|file| !found.contains(file.path.as_os_str()));
    if !discovery.files.is_empty() {
        report.merge(import_found(app, lock, discovery).await?);
    }
    if let Err(error) = fs::write(app.home.paths.home().join(MARKER_FILE), "\n") {
        tracing::warn!(%error, "cannot note the time of the import");
    }
    Ok(report)
}

/// Imports the files of `discovery`, while the read models follow behind.
async fn import_found(app: &App, lock: &ImportLock, discovery: Discovery) -> Result<Report> {
    let exclusions = super::exclusions(&app.home)?;
    let (committed, commits) = mpsc::channel(BATCHES_AHEAD);
    let (follower, runtime) = (app.log.clone(), Handle::current());
    // On a thread of its own, so that its work does not hold up the writer.
    let projecting =
        spawn_blocking(move || runtime.block_on(annals_projections::follow(&follower, commits)));
    let listener = (app.home.reporter.import_progress)();
    let on_progress = |progress| listener(ImportStage::Reading(progress));
    let importing = annals_ingest::import_followed(
        &app.log,
        lock,
        discovery,
        &exclusions,
        committed,
        on_progress,
    );
    let report = Box::pin(importing).await?;
    listener(ImportStage::Indexing);
    joined(projecting).await?;
    Ok(report)
}
