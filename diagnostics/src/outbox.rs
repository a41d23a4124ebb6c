//! Makes snapshots when they are due, queues them, and sends each once.

use std::{fs, time::Duration};

use annals_config::{Paths, Settings};
use annals_domain::{
    Timestamp,
    diagnostics::{Envelope, Level, PERIOD_DAYS},
};
use annals_eventstore::Store;
use annals_projections::diagnostics::{Profile, profile};
use chrono::{TimeDelta, Utc};
use reqwest::Url;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    Error, Monitor, Result,
    folder::{LockedFolder, json},
    measured,
    queue::{self, Queue, SET_ASIDE},
    snapshot,
    state::{SavedState, UploadFailure},
    upload::{Collector, UploadError},
};

const CHECK_EVERY: Duration = Duration::from_secs(5);

/// Makes and sends the snapshots of one home.
#[derive(Clone)]
pub struct Outbox {
    paths: Paths,
    store: Store,
}

/// The state of sending snapshots.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = SnapshotStatus)]
pub struct Status {
    /// The random id under which snapshots are sent.
    pub install_id: Uuid,
    /// `default`, `performance-only` or `off`.
    #[schema(value_type = String)]
    pub level: Level,
    /// The address that snapshots are sent to.
    pub collector: Option<String>,
    /// Why nothing is sent, if that is so.
    pub held_back: Option<String>,
    /// The snapshots in the queue.
    pub waiting: usize,
    /// The number of snapshots sent.
    pub sent: u64,
    /// When the last one was sent.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub sent_at: Option<Timestamp>,
    /// When `annals serve` next sends, if it is running then.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_at: Option<Timestamp>,
    /// Why the last attempt failed, if it did.
    pub failure: Option<String>,
    /// Problems found in the diagnostics files.
    pub warnings: Vec<String>,
}

/// The result of one attempt to send the queue.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct SnapshotsSent {
    /// The number of snapshots that the collector accepted.
    pub sent: usize,
    /// The number still in the queue.
    pub waiting: usize,
    /// Why not all were sent, if so.
    pub problem: Option<String>,
    /// Problems found in the diagnostics files.
    pub warnings: Vec<String>,
}

/// Returns the collector's address, or the reason why nothing may be sent.
fn destination(settings: &Settings) -> Result<&Url, String> {
    match (settings.diagnostics_fault(), &settings.diagnostics.collector) {
        (Some(fault), _) => Err(Error::Setting(fault.message.clone()).to_string()),
        (None, None) => {
            Err("no collector is named. `annals settings set diagnostics.collector URL` names one"
                .into())
        }
        _ if settings.offline_mode => Err("privacy.offlineMode is on".into()),
        (None, Some(url)) => Ok(url),
    }
}

fn interval(settings: &Settings) -> TimeDelta {
    TimeDelta::hours(settings.diagnostics.interval_hours.into())
}

/// Loads the state and the queue, reducing the queued snapshots to `level`.
fn load(folder: &LockedFolder, level: Level) -> Result<(SavedState, Queue)> {
    let mut state = SavedState::load(folder)?;
    let mut queue = Queue::load(folder, state.done_through)?;
    // The process crashed after queueing a snapshot but before saving the state.
    if let Some(queued) = queue.waiting.iter().find(|queued| queued.id == state.next_id) {
        state.captured(queued.snapshot.captured_at);
        state.save(folder)?;
    }
    queue.restrict(level);
    Ok((state, queue))
}

impl Outbox {
    /// The outbox of the home at `paths`, whose log is `store`.
    pub fn new(paths: &Paths, store: &Store) -> Self {
        Self { paths: paths.clone(), store: store.clone() }
    }

    /// The state of sending snapshots.
    pub fn status(&self) -> Result<Status> {
        let (settings, now) = (Settings::load(&self.paths)?, Utc::now());
        let (mut state, queue) =
            load(&LockedFolder::open(&self.paths)?, settings.diagnostics.level)?;
        state.set_collector(settings.diagnostics.collector.as_ref().map(Url::as_str));
        let held_back = destination(&settings).err();
        let next_at = match queue.waiting.len() {
            0 => state.capture_due(interval(&settings), now),
            _ => state.upload_due(interval(&settings), now),
        };
        Ok(Status {
            install_id: state.install_id,
            level: settings.diagnostics.level,
            collector: settings.diagnostics.collector.map(Into::into),
            next_at: held_back.is_none().then_some(next_at),
            held_back,
            waiting: queue.waiting.len(),
            sent: state.sent,
            sent_at: state.sent_at,
            failure: state.failure.map(|failure| failure.reason),
            warnings: state.warning.into_iter().chain(queue.warnings()).collect(),
        })
    }

    /// Every body that [`Self::send`] would post, in order: the queued snapshots and a new one.
    pub async fn preview(&self) -> Result<Vec<Envelope>> {
        let (settings, now) = (Settings::load(&self.paths)?, Utc::now());
        if let Some(fault) = settings.diagnostics_fault() {
            return Err(Error::Setting(fault.message.clone()));
        }
        let (profile, level) = (self.profile(now).await?, settings.diagnostics.level);
        crate::save_counts(&self.paths)?;
        let (state, mut queue) = load(&LockedFolder::open(&self.paths)?, level)?;
        queue.push(snapshot::make(&state, &profile, level, now));
        Ok(queue.waiting)
    }

    /// Makes a snapshot and sends the queue now, whatever the schedule says.
    pub async fn send(&self) -> Result<SnapshotsSent> {
        let settings = Settings::load(&self.paths)?;
        if let Err(reason) = destination(&settings) {
            let problem = Some(format!("nothing was sent: {reason}"));
            return Ok(SnapshotsSent {
                problem,
                waiting: self.status()?.waiting,
                ..SnapshotsSent::default()
            });
        }
        self.attempt(&settings, true).await
    }

    /// Sends snapshots on schedule, and never returns. `warn` is called once for each new problem.
    pub async fn keep_sending(self, monitor: Monitor, warn: impl Fn(&str)) {
        let mut told = Vec::new();
        loop {
            monitor.wait_below_soft_limit().await;
            let problems = match self.attempt_if_due().await {
                Ok(None) => told.clone(),
                Ok(Some(attempt)) => attempt.warnings.into_iter().chain(attempt.problem).collect(),
                Err(error) => vec![error.to_string()],
            };
            problems.iter().filter(|problem| !told.contains(*problem)).for_each(|it| warn(it));
            told = problems;
            tokio::time::sleep(CHECK_EVERY).await;
        }
    }

    async fn attempt_if_due(&self) -> Result<Option<SnapshotsSent>> {
        // Settings that cannot be used are reported by the recorder.
        let settings = Settings::load(&self.paths).ok().filter(|settings| {
            settings.diagnostics.collector.is_some() && settings.diagnostics_fault().is_none()
        });
        let Some(settings) = settings else { return Ok(None) };
        let is_due = {
            let (folder, now) = (LockedFolder::open(&self.paths)?, Utc::now());
            let mut state = SavedState::load(&folder)?;
            state.set_collector(settings.diagnostics.collector.as_ref().map(Url::as_str));
            let any_wait = fs::metadata(folder.file(queue::FILE)).is_ok_and(|file| file.len() > 0);
            state.capture_due(interval(&settings), now) <= now
                || any_wait
                    && !settings.offline_mode
                    && state.upload_due(interval(&settings), now) <= now
        };
        if is_due { self.attempt(&settings, false).await.map(Some) } else { Ok(None) }
    }

    async fn profile(&self, now: Timestamp) -> Result<Profile> {
        Ok(profile(&self.store, now - TimeDelta::days(PERIOD_DAYS), now).await?)
    }

    async fn attempt(&self, settings: &Settings, is_asked: bool) -> Result<SnapshotsSent> {
        let Some(_claim) = LockedFolder::open(&self.paths)?.claim_upload()? else {
            let problem = "another Annals is sending snapshots. Try again in a moment";
            let problem = is_asked.then(|| problem.into());
            return Ok(SnapshotsSent {
                problem,
                waiting: self.status()?.waiting,
                ..SnapshotsSent::default()
            });
        };
        let (now, level) = (Utc::now(), settings.diagnostics.level);
        let profile = self.profile(now).await?;
        let (mut attempt, waiting) = {
            let folder = LockedFolder::open(&self.paths)?;
            let (mut state, mut queue) = load(&folder, level)?;
            let warnings = state.warning.take().into_iter().chain(queue.warnings()).collect();
            if is_asked || state.capture_due(interval(settings), now) <= now {
                state.take_unsaved();
                queue.push(snapshot::make(&state, &profile, level, now));
                state.captured(now);
            }
            queue.save(&folder)?;
            state.save(&folder)?;
            (
                SnapshotsSent {
                    warnings,
                    waiting: queue.waiting.len(),
                    ..SnapshotsSent::default()
                },
                queue.waiting,
            )
        };
        if let Ok(url) = destination(settings) {
            self.upload(url, level, &waiting, &mut attempt).await?;
            let folder = LockedFolder::open(&self.paths)?;
            load(&folder, level)?.1.save(&folder)?;
        }
        Ok(attempt)
    }

    /// Posts each snapshot, and records its delivery at once. If a response is lost, the snapshot
    /// is sent again with the same id.
    async fn upload(
        &self,
        url: &Url,
        level: Level,
        waiting: &[Envelope],
        attempt: &mut SnapshotsSent,
    ) -> Result<()> {
        let collector = match Collector::new(&self.paths, url) {
            Ok(collector) => collector,
            Err(UploadError::Failed(reason) | UploadError::Refused(reason)) => {
                return self.record_failure(url, &reason, attempt);
            }
        };
        for envelope in waiting {
            // The user may have gone offline or lowered the level since the last snapshot.
            let settings = Settings::load(&self.paths)?;
            if destination(&settings) != Ok(&collector.url) || settings.diagnostics.level != level {
                attempt.problem = Some("the settings changed, so the other snapshots wait".into());
                break;
            }
            let is_taken = match measured("upload", collector.post(envelope)).await {
                Ok(()) => true,
                Err(UploadError::Failed(reason)) => {
                    return self.record_failure(url, &reason, attempt);
                }
                Err(UploadError::Refused(reason)) => {
                    queue::set_aside(
                        &LockedFolder::open(&self.paths)?,
                        [&json(envelope)[..]].into_iter(),
                    )?;
                    attempt.problem = Some(format!(
                        "{url} refused a snapshot: {reason}. It went to {SET_ASIDE}; the collector may be older than this Annals"
                    ));
                    false
                }
            };
            SavedState::update(&LockedFolder::open(&self.paths)?, |state| {
                state.take_unsaved();
                (state.done_through, state.failure) = (Some(envelope.id), None);
                if is_taken {
                    (state.sent, state.sent_at) = (state.sent + 1, Some(Utc::now()));
                }
            })?;
            attempt.sent += usize::from(is_taken);
            attempt.waiting -= 1;
        }
        Ok(())
    }

    fn record_failure(&self, url: &Url, reason: &str, attempt: &mut SnapshotsSent) -> Result<()> {
        let reason = format!("cannot send to {url}: {reason}");
        attempt.problem =
            Some(format!("{reason}. The snapshots are kept, and will be tried again"));
        SavedState::update(&LockedFolder::open(&self.paths)?, |state| {
            state.take_unsaved();
            state.set_collector(Some(url.as_str()));
            let count = state.failure.as_ref().map_or(0, |failure| failure.count).saturating_add(1);
            state.failure =
                Some(UploadFailure { collector: url.to_string(), count, at: Utc::now(), reason });
        })
    }
}
