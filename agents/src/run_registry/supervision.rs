//! A session from run to run: its lock, its queue, its history file, and runs that lost their
//! supervisor.

use std::sync::Arc;

use annals_config::Settings;
use annals_domain::{SessionId, Timestamp};
use annals_ingest::Discovery;
use annals_projections::sessions;
use chrono::{TimeDelta, Utc};
use serde::Deserialize;
use tokio::sync::{mpsc, watch};

use super::{RunRegistry, RunWatcher, keep_awake};
use crate::{
    engine,
    error::{Error, Result},
    journal::{self, RunOptions, RunState},
    launch,
    run_config::{self, RunConfig, RunRequest},
    runtime::Host,
    supervisor::{Attendance, Recorder, RunContext, RunUpdate},
    teamwork::AgentGroup,
};

/// Some file systems keep times no finer.
const COARSEST_FILE_TIME: TimeDelta = TimeDelta::seconds(2);

pub(crate) struct Supervision {
    family: Option<Arc<AgentGroup>>,
    runs: RunRegistry,
    attendance: Attendance,
    updates: mpsc::UnboundedSender<RunUpdate>,
    cancelled: watch::Receiver<bool>,
}

impl Supervision {
    pub fn new(runs: &RunRegistry, attendance: Attendance) -> (Self, RunWatcher) {
        let ((sender, updates), (cancel, cancelled)) =
            (mpsc::unbounded_channel(), watch::channel(false));
        let supervision =
            Self { family: None, runs: runs.clone(), attendance, updates: sender, cancelled };
        (supervision, RunWatcher { updates, cancelled: cancel })
    }

    /// For one run of a member of `family`, which stops it on closing.
    pub fn of_worker(family: &Arc<AgentGroup>, updates: mpsc::UnboundedSender<RunUpdate>) -> Self {
        let (runs, cancelled) = (family.runs.clone(), family.closing.subscribe());
        Self {
            family: Some(family.clone()),
            runs,
            attendance: family.attendance,
            updates,
            cancelled,
        }
    }

    pub async fn plan(&self, order: RunRequest) -> Result<RunConfig> {
        let (runs, Host { store, paths, .. }) = (self.runs.clone(), self.runs.host());
        let planned = tokio::task::spawn_blocking(move || RunConfig::new(runs.host(), order));
        let mut plan = planned.await.map_err(|stopped| Error::Refused(stopped.to_string()))??;
        if self.family.is_none() {
            annals_ingest::withhold(store, &Vec::from_iter(plan.keys.iter().map(String::as_str)))
                .await?;
        }
        if let Some(session) = plan.session.filter(|_| plan.defined.is_none()) {
            annals_projections::catch_up(store).await?;
            let card = sessions::get(store, session, &annals_config::load_prices(paths)?).await;
            plan.spent = card.map(|card| card.totals.tokens).unwrap_or_default();
        }
        Ok(plan)
    }

    /// Runs `plan`. The lock of the session that it gives is still held.
    pub async fn run_once(
        &self,
        plan: Arc<RunConfig>,
        heard: i64,
    ) -> (Option<SessionId>, Result<()>) {
        let (shared, since) = (&self.runs.0, Utc::now());
        let context = RunContext {
            shared: shared.clone(),
            attendance: self.attendance,
            cancelled: self.cancelled.clone(),
            heard: if plan.session.is_some() { heard } else { 0 },
            family: self.family.clone(),
            updates: self.updates.clone(),
        };
        let mut recorder = Recorder::new(shared.clone(), &plan.keys, Some(self.updates.clone()));
        let awake = (plan.settings.engine.keep_awake && self.family.is_none())
            .then(|| keep_awake::keep(&shared.host.environment));
        let ran = async {
            recorder.recall_withheld().await?;
            if let Some(Err(fault)) = &awake {
                recorder.note(fault);
            }
            match &plan.defined {
                Some(defined) => engine::run(&plan, defined, &context, &mut recorder).await?,
                None => _ = launch::run(&plan, &context, &mut recorder).await?,
            }
            // The root catches the read models up for all its workers at once.
            if plan.defined.is_some() && self.family.is_some() {
                return Ok(());
            }
            self.runs.read_history(&plan.agent.recorded_as(), since).await
        };
        let ran = ran.await;
        (recorder.journal().map(|journal| journal.session), ran)
    }

    /// Runs `plan`, and then whatever has been queued. The lock of `locked` is held on entry.
    pub async fn carry_out(
        self,
        mut plan: RunConfig,
        mut heard: i64,
        mut locked: Option<SessionId>,
    ) {
        let shared = &self.runs.0;
        let ended = loop {
            let (session, outcome) = self.run_once(plan.into(), heard).await;
            // Ctrl-C drops the queue, as any other cancel does. With none, this is refused.
            if let Some(session) = session.filter(|_| *self.cancelled.borrow()) {
                let _ = self.runs.cancel(session).await;
            }
            for session in [locked, session].into_iter().flatten() {
                shared.locks.release(session).await;
            }
            let Some(session) = session.filter(|_| outcome.is_ok() && !*self.cancelled.borrow())
            else {
                break outcome;
            };
            match self.take_queued(session).await {
                Ok(Some(next)) => ((plan, heard), locked) = (next, Some(session)),
                other => break other.map(drop),
            }
        };
        if let Err(error) = ended {
            tracing::warn!(%error, "a run was given up");
            let _ = self.updates.send(RunUpdate::Broken(error));
        }
    }

    /// The plan for the first queued message, and its version, with the session's lock taken.
    pub async fn take_queued(&self, session: SessionId) -> Result<Option<(RunConfig, i64)>> {
        let (Host { store, device, .. }, locks) = (self.runs.host(), &self.runs.0.locks);
        let state = journal::state(store, *device, session).await?;
        if state.is_none_or(|state| state.next.is_none() || state.is_erased)
            || !locks.take(session).await?
        {
            return Ok(None);
        }
        let planned = async {
            let state = self.runs.close_abandoned(session).await?;
            let Some(message) = state.next.clone() else { return Ok(None) };
            let choices = RunOptions::deserialize(&message.event.content.input).unwrap_or_default();
            let order = RunRequest {
                choices,
                prompt: message.event.content.text,
                earlier: Some(state),
                seat: None,
            };
            Ok(Some((self.plan(order).await?, message.version)))
        };
        let planned = planned.await;
        if !matches!(planned, Ok(Some(_))) {
            locks.release(session).await;
        }
        planned
    }
}

impl RunRegistry {
    /// Records the end of this machine's runs whose supervisors died, and says how many there were.
    pub async fn recover(&self) -> Result<usize> {
        let (Host { store, device, .. }, mut recovered) = (self.host(), 0);
        annals_projections::catch_up(store).await?;
        for session in annals_projections::agents::unfinished_runs(store).await? {
            let state = journal::state(store, *device, session).await?;
            if state.is_some_and(|state| state.outcome.is_none())
                && self.0.locks.take(session).await?
            {
                let closed = self.close_abandoned(session).await;
                self.0.locks.release(session).await;
                recovered += closed.map(|_| 1)?;
            }
        }
        Ok(recovered)
    }

    /// The state of a session whose lock is ours, so that an open run can have no supervisor.
    pub(crate) async fn close_abandoned(&self, session: SessionId) -> Result<RunState> {
        let state = journal::state(&self.host().store, self.host().device, session).await?;
        let state = state.ok_or(Error::ReadOnly)?;
        if state.outcome.is_none() {
            let mut recorder = Recorder::new(self.0.clone(), &[], None);
            recorder.open(session).await?;
            recorder.abandon();
            recorder.commit().await?;
            let card = sessions::cards(&self.host().store, &[session]).await?.pop();
            self.read_history(&card.map(|card| card.agent).unwrap_or_default(), state.started_at)
                .await?;
        }
        Ok(state)
    }

    /// Imports what `agent` has written `since`, and catches the read models up.
    async fn read_history(&self, agent: &str, since: Timestamp) -> Result<()> {
        let host @ Host { store, device, paths, environment, .. } = self.host();
        let mut locations = annals_sources::vendors::locations(environment);
        locations.retain(|location| location.vendor.name == agent);
        let found = tokio::task::spawn_blocking(move || Discovery::in_locations(&locations));
        let mut discovery = found.await.unwrap_or_default();
        discovery.files.retain(|file| file.modified >= since - COARSEST_FILE_TIME);
        if !discovery.files.is_empty() {
            let (lock, exclusions) = (
                store.await_import_lock(*device).await?,
                run_config::exclusions(host, &Settings::load(paths)?),
            );
            annals_ingest::import(store, &lock, discovery, &exclusions, |_| {}).await?;
        }
        Ok(annals_projections::catch_up(store).await?)
    }
}
