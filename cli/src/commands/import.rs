//! `annals import`, and the import that precedes a report.

use std::{
    collections::HashSet,
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use annals_config::Settings;
use annals_diagnostics::measured;
use annals_eventstore::{ImportLock, Store};
use annals_ingest::{Discovery, Places, Problem, Progress, Report};
use annals_projections::sessions;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use tokio::{
    runtime::Handle,
    sync::mpsc,
    task::{JoinHandle, spawn_blocking},
};

use crate::{
    app::{App, exclusions, history_locations, known_projects, variable},
    error::Result,
    term::{
        format::{count, counted},
        tell,
    },
};

const AUTO_IMPORT_EVERY: Duration = Duration::from_secs(60);
/// Its modification time is that of the last look at the agents' folders.
const MARKER_FILE: &str = "last-import";
/// How far an import may run ahead of the read models.
const BATCHES_AHEAD: usize = 4;
const MAX_RESUMPTIONS: usize = 10;
const PROBLEMS_SHOWN: usize = 20;
/// Less than this is read before a bar could be.
pub const BAR_FROM_BYTES: u64 = 4 << 20;

/// What an import takes.
pub enum Sought {
    Given(Discovery),
    /// All history. The search for it goes on meanwhile, since it takes as long as connecting.
    Everywhere(JoinHandle<(Places, Discovery)>),
}

impl Sought {
    pub fn everywhere(app: &App) -> Self {
        let app = app.clone();
        Self::Everywhere(spawn_blocking(move || {
            let places = app.places();
            let discovery = Discovery::in_places(&places);
            (places, discovery)
        }))
    }

    /// The same again, if it is particular files. A search for all history goes out of date.
    fn given(&self) -> Option<Self> {
        match self {
            Self::Given(discovery) => Some(Self::Given(discovery.clone())),
            Self::Everywhere(_) => None,
        }
    }
}

pub async fn run(app: &App, paths: &[PathBuf]) -> Result {
    let started = Instant::now();
    let sought = match paths {
        [] => Sought::everywhere(app),
        // Before the database is set up, so that a mistyped path is refused at once.
        _ => Sought::Given(Discovery::in_paths(paths)?),
    };
    let database = app.open().await?;
    let report = import_in_turn(app, &database.store, sought).await?;
    warn(&report);
    if report.files == 0 && paths.is_empty() {
        tell(no_history());
    }

    app.say(&report, summary(&report, started))
}

/// Picks up new history if that is due and nobody else is at it, and catches the read models up.
pub async fn before_report(app: &App, store: &Store) -> Result {
    let last =
        fs::metadata(app.paths.home().join(MARKER_FILE)).and_then(|marker| marker.modified());
    let is_recent = last.is_ok_and(|last| last.elapsed().is_ok_and(|age| age < AUTO_IMPORT_EVERY));
    if is_automatic(app) && !is_recent {
        match store.lock_import(app.device()?, || false).await? {
            Some(lock) => {
                warn(&import_to_the_end(app, store, lock, Sought::everywhere(app)).await?)
            }
            None => tell("An import is under way, so this may be incomplete."),
        }
    }
    Ok(annals_projections::catch_up(store).await?)
}

/// Picks up all new history, for a command that changes, erases, copies or audits the record.
pub async fn before_change(app: &App, store: &Store) -> Result {
    if is_automatic(app) {
        let lock = store.await_import_lock(app.device()?).await?;
        warn(&import_to_the_end(app, store, lock, Sought::everywhere(app)).await?);
    }
    Ok(annals_projections::catch_up(store).await?)
}

/// Before a report on `session`. `last` must mean the same session as it would to `forget`.
pub async fn before_reading(app: &App, store: &Store, session: &str) -> Result {
    match sessions::is_last(session) {
        true => before_change(app, store).await,
        false => before_report(app, store).await,
    }
}

fn is_automatic(app: &App) -> bool {
    let is_off = variable("ANNALS_AUTO_IMPORT")
        .is_some_and(|value| ["0", "false", "no", "off"].contains(&value.to_lowercase().as_str()));
    !(app.is_demo || is_off)
}

pub async fn import_in_turn(app: &App, store: &Store, mut sought: Sought) -> Result<Report> {
    let mut has_waited = false;
    let wait = || {
        has_waited = true;
        tell("Waiting for another import to finish…");
        true
    };
    let Some(lock) = store.lock_import(app.device()?, wait).await? else {
        return Ok(Report::default());
    };
    if has_waited {
        sought = sought.given().unwrap_or_else(|| Sought::everywhere(app));
    }
    import_to_the_end(app, store, lock, sought).await
}

/// An import that is suspended loses its lock to whoever needs it, and carries on when resumed.
async fn import_to_the_end(
    app: &App,
    store: &Store,
    mut lock: ImportLock,
    mut sought: Sought,
) -> Result<Report> {
    for _ in 0..MAX_RESUMPTIONS {
        let again = sought.given();
        match import(app, store, &lock, sought).await {
            Err(_) if lock.confirm().await.is_err() => {}
            imported => return imported,
        }
        lock = store.await_import_lock(lock.device()).await?;
        tell("The import was disconnected, and carries on from where it was.");
        sought = again.unwrap_or_else(|| Sought::everywhere(app));
    }
    import(app, store, &lock, sought).await
}

async fn import(app: &App, store: &Store, lock: &ImportLock, sought: Sought) -> Result<Report> {
    let report = measured("import", import_everywhere(app, store, lock, sought)).await;
    super::diagnostics::save_counts(app);
    report
}

/// Imports what is `sought`, while the read models follow behind.
pub async fn import_everywhere(
    app: &App,
    store: &Store,
    lock: &ImportLock,
    sought: Sought,
) -> Result<Report> {
    let search = match sought {
        Sought::Given(given) => return import_found(app, store, lock, given).await,
        Sought::Everywhere(search) => search,
    };
    // The lock has taken the only connection, and the next can be made during the search.
    drop(store.client().await?);
    let (places, mut discovery) = joined(search).await;
    // A file that had only just been written has no stamp, and would be opened again next time.
    if discovery.stamps().is_none() {
        discovery = Discovery::in_places(&places);
    }
    let found: HashSet<_> = discovery.files.iter().map(|file| file.path.clone()).collect();
    let mut report = import_found(app, store, lock, discovery).await?;
    let missing = places.folders.iter().filter(|folder| !folder.exists());
    report.problems.extend(missing.map(|folder| Problem {
        path: folder.display().to_string(),
        line: None,
        reason: "this folder in import.extraFolders is not there".into(),
    }));

    // Some agents write into the project itself, and what was just read says where projects are.
    let mut workspaces = Places::default();
    known_projects(store).await?.iter().for_each(|project| workspaces.add_project(project));
    let mut discovery = Discovery::in_places(&workspaces);
    discovery.files.retain(|file| !found.contains(&file.path));
    if !discovery.files.is_empty() {
        report.merge(import_found(app, store, lock, discovery).await?);
    }
    if let Err(error) = fs::write(app.paths.home().join(MARKER_FILE), "\n") {
        tracing::warn!(%error, "cannot note the time of the import");
    }
    Ok(report)
}

async fn import_found(
    app: &App,
    store: &Store,
    lock: &ImportLock,
    discovery: Discovery,
) -> Result<Report> {
    // Read again, since a command that follows a session may have started long ago.
    let exclusions = exclusions(&Settings::load(&app.paths)?);
    let (committed, commits) = mpsc::channel(BATCHES_AHEAD);
    let (follower, runtime) = (store.clone(), Handle::current());
    // On a thread of its own, so that its work does not hold up the writer.
    let projecting =
        spawn_blocking(move || runtime.block_on(annals_projections::follow(&follower, commits)));

    let bar = ProgressBar::hidden().with_finish(ProgressFinish::AndClear);
    let on_progress = |progress| show_progress(&bar, progress);
    let report =
        annals_ingest::import_followed(store, lock, discovery, &exclusions, committed, on_progress)
            .await?;
    bar.set_style(style("{spinner} Indexing…"));
    joined(projecting).await?;
    Ok(report)
}

async fn joined<T>(thread: JoinHandle<T>) -> T {
    thread.await.unwrap_or_else(|stopped| std::panic::resume_unwind(stopped.into_panic()))
}

fn show_progress(bar: &ProgressBar, Progress { bytes, total_bytes, events }: Progress) {
    if bar.length().is_none() && total_bytes >= BAR_FROM_BYTES {
        bar.set_length(total_bytes);
        bar.set_style(style(
            "Importing {wide_bar} {percent:>3}%  {decimal_bytes_per_sec}  {eta} left  {msg}",
        ));
        bar.set_draw_target(ProgressDrawTarget::stderr());
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar.set_message(counted(events, "event"));
    bar.set_position(bytes);
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

pub fn summary(report: &Report, started: Instant) -> String {
    match report.events {
        0 => format!("Nothing new in {}.", counted(report.files, "file")),
        events => {
            let (events, files) = (counted(events, "event"), counted(report.files_read, "file"));
            format!("Imported {events} from {files} in {:.1} s.", started.elapsed().as_secs_f64())
        }
    }
}

pub fn warn(report: &Report) {
    // A store that cannot be read at all has the same problem with every file.
    let is_alike = |one: &Problem, other: &Problem| {
        one.line.or(other.line).is_none() && one.reason == other.reason
    };
    for alike in report.problems.chunk_by(is_alike).take(PROBLEMS_SHOWN) {
        let others = (alike.len() > 1).then(|| counted(alike.len() - 1, "other file"));
        let others = others.map(|others| format!(" (the same for {others})")).unwrap_or_default();
        tell(format_args!("warning: {}{others}", describe(&alike[0])));
    }
    if !report.problems.is_empty() {
        let problems = counted(report.problems.len(), "problem");
        tell(format_args!("{problems}; everything else was read. `annals doctor` has the list."));
    }
    for path in &report.rewritten {
        tell(format_args!(
            "warning: {path} was shortened or edited. What it held before is kept, beside what it holds now."
        ));
    }
    for path in &report.forgotten_copies {
        tell(format_args!("note: {path} is a copy of a forgotten session, and was left out."));
    }
    if !report.held.is_empty() {
        tell(format_args!(
            "note: some history in {} waits until it is known whether its project is excluded. `annals doctor` has the list.",
            counted(report.held.len(), "file")
        ));
    }
    if !report.unknown.is_empty() {
        tell(format_args!(
            "note: records of unknown types were kept for a later version to read: {}",
            tally(&report.unknown)
        ));
    }
}

pub fn describe(Problem { path, line, reason }: &Problem) -> String {
    format!("{path}{}: {reason}", line.map(|line| format!(":{line}")).unwrap_or_default())
}

pub fn tally(counts: &std::collections::BTreeMap<String, u64>) -> String {
    counts
        .iter()
        .map(|(name, number)| format!("{name} ({})", count(number)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// What to say on a machine without history.
pub fn no_history() -> String {
    let looked = history_locations()
        .into_iter()
        .map(|at| format!("  {:<12} {}\n", at.vendor.name, at.path.display()));
    format!(
        "No agent history found. Annals looked in:\n{}\n\
        If it is elsewhere, run `annals import PATH`. To look around with sample sessions, run `annals demo`.",
        looked.collect::<String>()
    )
}
