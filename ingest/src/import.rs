//! Runs an import: reading threads that parse and hash, and one writer that commits in batches.

use std::{
    num::NonZero,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use annals_domain::DeviceId;
use annals_eventstore::{
    Error, RecordedEvent, Result, Store,
    import::{ImportBatch, ImportLock},
};
use tokio::{
    runtime::Handle,
    sync::{Semaphore, mpsc},
    task::JoinSet,
};

use crate::{
    Discovery, ExcludedProjects, Report,
    exclusions::SessionFilter,
    plan,
    source::{self, Job, KnownSessions, ReadStop, ReadWorker},
    writer::{BATCH_BYTES, Queued, Writer},
};

/// The most data that may wait for the writer. This bounds the memory of an import.
const QUEUE_BYTES: usize = 4 * BATCH_BYTES;
/// More threads would only wait for the single writer.
const MAX_READERS: usize = 4;

/// The progress of an import.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The bytes of changed files that have been read.
    pub bytes: u64,
    /// The bytes of all changed files.
    pub total_bytes: u64,
    /// The events committed.
    pub events: usize,
}

/// Appends everything new in the discovered files, except what was erased or is excluded.
/// `on_progress` is called after each commit.
pub async fn import(
    store: &Store,
    lock: &ImportLock,
    discovery: Discovery,
    exclusions: &ExcludedProjects,
    mut on_progress: impl FnMut(Progress) + Send,
) -> Result<Report> {
    let (nobody, _) = mpsc::channel(1);
    Box::pin(run_import(store, lock, discovery, exclusions, nobody, &mut on_progress)).await
}

/// Like [`import`], but also sends the events of each commit to `follower`, waiting when it is
/// full.
pub async fn import_followed(
    store: &Store,
    lock: &ImportLock,
    discovery: Discovery,
    exclusions: &ExcludedProjects,
    follower: mpsc::Sender<Vec<RecordedEvent>>,
    mut on_progress: impl FnMut(Progress) + Send,
) -> Result<Report> {
    Box::pin(run_import(store, lock, discovery, exclusions, follower, &mut on_progress)).await
}

/// Not generic, so that this large future is compiled once for all callers.
async fn run_import(
    store: &Store,
    lock: &ImportLock,
    discovery: Discovery,
    exclusions: &ExcludedProjects,
    follower: mpsc::Sender<Vec<RecordedEvent>>,
    on_progress: &mut (dyn FnMut(Progress) + Send),
) -> Result<Report> {
    let (device, Discovery { files, problems, records, .. }) = (lock.device(), discovery);
    let mut report = Report { files: files.len(), problems, ..Report::default() };
    let files = match records {
        Some(records) => plan::paired(files, records),
        None => plan::with_seen(store, device, files).await?,
    };
    let mut changed = plan::changed(files, exclusions.digest());
    report.files_read = changed.len();
    let total_bytes = changed.iter().map(|(file, _)| file.size).sum();
    let mut run =
        ImportRun { store, lock, bytes_read: Arc::default(), total_bytes, follower, on_progress };

    let outdated = plan::outdated(store, device).await?;
    if !outdated.is_empty() {
        // Exclusions apply only to new history, not to what is already stored.
        let filter = Arc::new(SessionFilter::load(store, &ExcludedProjects::default()).await?);
        run.jobs(outdated, &filter, &mut report).await?;
    }
    if !changed.is_empty() {
        let filter = Arc::new(SessionFilter::load(store, exclusions).await?);
        loop {
            for round in plan::rounds(changed) {
                run.jobs(plan::jobs(store, device, round).await?, &filter, &mut report).await?;
            }
            if report.held.is_empty() || filter.is_final_round() {
                break;
            }
            // The files that were just read may have named the folders of the held ones.
            filter.start_final_round();
            changed = plan::with_seen(store, device, std::mem::take(&mut report.held)).await?;
        }
        filter.save(store).await?;
    }
    report.problems.sort();
    report.rewritten.sort();
    report.unfinished.sort();
    Ok(report)
}

struct ImportRun<'a> {
    store: &'a Store,
    lock: &'a ImportLock,
    bytes_read: Arc<AtomicU64>,
    total_bytes: u64,
    follower: mpsc::Sender<Vec<RecordedEvent>>,
    on_progress: &'a mut (dyn FnMut(Progress) + Send),
}

impl ImportRun<'_> {
    /// Runs `jobs`, and returns once everything that they read is committed.
    async fn jobs(
        &mut self,
        jobs: Vec<Job>,
        filter: &Arc<SessionFilter>,
        report: &mut Report,
    ) -> Result<()> {
        let Self { store, lock, total_bytes, .. } = *self;
        let (mut readers, queue) =
            start_readers(store, lock.device(), filter, jobs, &self.bytes_read);
        let mut writer = Writer::new(store, lock, queue);
        while let Some(events) = writer.next_commit().await? {
            report.events += events.len();
            // A follower reports its own failure, and the import does not depend on it.
            let _ = self.follower.send(events).await;
            let bytes = self.bytes_read.load(Ordering::Relaxed).min(total_bytes);
            (self.on_progress)(Progress { bytes, total_bytes, events: report.events });
        }
        while let Some(finished) = readers.join_next().await {
            match finished {
                Ok(Ok(part)) => report.merge(part),
                Ok(Err(ReadStop::Store(error))) => return Err(error),
                Ok(Err(other)) => return Err(Error::Damaged(format!("a kept original ({other})"))),
                Err(panicked) => std::panic::resume_unwind(panicked.into_panic()),
            }
        }
        Ok(())
    }
}

fn start_readers(
    store: &Store,
    device: DeviceId,
    filter: &Arc<SessionFilter>,
    jobs: Vec<Job>,
    bytes_read: &Arc<AtomicU64>,
) -> (JoinSet<Result<Report, ReadStop>>, mpsc::UnboundedReceiver<Queued>) {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let count = cores.min(MAX_READERS).min(jobs.len());
    let (sender, queue) = mpsc::unbounded_channel();
    let (jobs, room) = (Arc::new(Mutex::new(jobs)), Arc::new(Semaphore::new(QUEUE_BYTES)));
    let (mut readers, known) = (JoinSet::new(), Arc::<KnownSessions>::default());
    for _ in 0..count {
        let (store, runtime, bytes_read) =
            (store.clone(), Handle::current(), Arc::clone(bytes_read));
        let (sender, jobs, room) = (sender.clone(), Arc::clone(&jobs), Arc::clone(&room));
        let (filter, known) = (Arc::clone(filter), Arc::clone(&known));
        readers.spawn_blocking(move || {
            let send = |bulk: ImportBatch| {
                let needed =
                    Arc::clone(&room).acquire_many_owned(bulk.size().min(BATCH_BYTES) as u32);
                let permit = runtime.block_on(needed).map_err(|_| ReadStop::WriterGone)?;
                sender.send((bulk, permit)).map_err(|_| ReadStop::WriterGone)
            };
            let report = Report::default();
            let mut worker = ReadWorker {
                store: &store,
                runtime: &runtime,
                device,
                filter: &filter,
                known: &known,
                bytes_read: &bytes_read,
                send: &send,
                report,
            };
            let next_job = || jobs.lock().unwrap_or_else(PoisonError::into_inner).pop();
            std::iter::from_fn(next_job).try_for_each(|job| source::run(&mut worker, job))?;
            Ok(worker.report)
        });
    }
    (readers, queue)
}
