//! Supervises a session from run to run: holds its lock, runs the agent, and takes queued
//! follow-ups.

use std::sync::Arc;

use annals_domain::{SessionId, StreamVersion};
use annals_projections::sessions;
use chrono::Utc;
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, watch};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{RunRegistry, RunWatcher, keep_awake, worker::run_worker};
use crate::{
    engine::{self, EngineLinks},
    error::{Error, Result},
    journal::{self, RunOptions},
    launch,
    payload::Payload,
    run_config::{RunConfig, RunRequest},
    runtime::Host,
    supervisor::{Attendance, Recorder, RunContext, RunUpdate},
    teamwork::AgentGroup,
};

pub(crate) struct Supervision {
    group: Option<Arc<AgentGroup>>,
    registry: RunRegistry,
    attendance: Attendance,
    updates: mpsc::UnboundedSender<RunUpdate>,
    cancelled: watch::Receiver<bool>,
    _counted: TaskTrackerToken,
}

impl Supervision {
    pub fn new(registry: &RunRegistry, attendance: Attendance) -> (Self, RunWatcher) {
        let ((sender, updates), (cancel, cancelled)) =
            (mpsc::unbounded_channel(), watch::channel(false));
        let supervision = Self {
            group: None,
            registry: registry.clone(),
            attendance,
            updates: sender,
            cancelled,
            _counted: registry.0.supervisions.token(),
        };
        (supervision, RunWatcher { updates, cancelled: cancel })
    }

    /// Supervises one run of a worker, which is cancelled when `group` closes.
    pub fn of_worker(group: &Arc<AgentGroup>, updates: mpsc::UnboundedSender<RunUpdate>) -> Self {
        let (registry, cancelled) = (RunRegistry(group.runtime.clone()), group.closing.subscribe());
        Self {
            group: Some(group.clone()),
            registry,
            attendance: group.attendance,
            updates,
            cancelled,
            _counted: group.runtime.supervisions.token(),
        }
    }

    pub fn configure(&self, request: RunRequest) -> BoxFuture<'_, Result<RunConfig>> {
        Box::pin(async move {
            let (registry, Host { store, paths, .. }) =
                (self.registry.clone(), self.registry.host());
            let planned =
                tokio::task::spawn_blocking(move || RunConfig::new(registry.host(), request));
            let mut config =
                planned.await.map_err(|stopped| Error::Refused(stopped.to_string()))??;
            if self.group.is_none() {
                annals_eventstore::import::withhold(
                    store,
                    &Vec::from_iter(config.credentials.keys.iter().map(String::as_str)),
                )
                .await?;
            }
            if let Some(session) = config.previous.session.filter(|_| config.built_in.is_none()) {
                annals_projections::catch_up(store).await?;
                let card = sessions::get(store, session, &annals_config::load_prices(paths)?).await;
                config.previous.tokens = card.map(|card| card.totals.tokens).unwrap_or_default();
            }
            Ok(config)
        })
    }

    /// Runs `config` once. The lock of the returned session is still held.
    pub fn run_once(
        &self,
        config: Arc<RunConfig>,
        handled_requests: StreamVersion,
    ) -> BoxFuture<'_, (Option<SessionId>, Result<()>)> {
        Box::pin(async move {
            let (runtime, since) = (&self.registry.0, Utc::now());
            let context = RunContext {
                runtime: runtime.clone(),
                attendance: self.attendance,
                cancelled: self.cancelled.clone(),
                handled_requests: if config.previous.session.is_some() {
                    handled_requests
                } else {
                    StreamVersion::ZERO
                },
                is_worker: self.group.is_some(),
                updates: self.updates.clone(),
            };
            let mut recorder = Recorder::new(
                runtime.clone(),
                &config.credentials.keys,
                Some(self.updates.clone()),
            );
            let awake = (config.settings.engine.keep_awake && self.group.is_none())
                .then(|| keep_awake::inhibit_sleep(&runtime.host.environment));
            let ran = async {
                recorder.load_withheld_secrets().await?;
                if let Some(Err(fault)) = &awake {
                    recorder.note(fault);
                }
                match &config.built_in {
                    Some(built_in) => {
                        let links = EngineLinks {
                            group: self.group.clone(),
                            run_worker,
                            scheduler: &self.registry,
                        };
                        engine::run(&config, built_in, &context, links, &mut recorder).await?;
                    }
                    None => _ = launch::run(&config, &context, &mut recorder).await?,
                }
                // The root catches the read models up for all its workers at once.
                if config.built_in.is_some() && self.group.is_some() {
                    return Ok(());
                }
                launch::import_history(self.registry.host(), &config.agent.recorded_as(), since)
                    .await
            };
            let ran = ran.await;
            (recorder.journal().map(|journal| journal.session), ran)
        })
    }

    /// Runs `config` in the background, and then whatever has been queued. The lock of `locked`
    /// is held on entry.
    pub fn spawn(
        self,
        config: RunConfig,
        handled_requests: StreamVersion,
        locked: Option<SessionId>,
    ) {
        tokio::spawn(self.run_with_queue(config, handled_requests, locked));
    }

    async fn run_with_queue(
        self,
        mut config: RunConfig,
        mut handled_requests: StreamVersion,
        mut locked: Option<SessionId>,
    ) {
        let runtime = &self.registry.0;
        let ended = loop {
            let (session, outcome) = self.run_once(config.into(), handled_requests).await;
            // Ctrl-C drops the queue, as any other cancellation does. The call fails harmlessly if
            // it is empty.
            if let Some(session) = session.filter(|_| *self.cancelled.borrow()) {
                let _ = self.registry.cancel(session).await;
            }
            for session in [locked, session].into_iter().flatten() {
                runtime.locks.release(session).await;
            }
            let Some(session) = session.filter(|_| outcome.is_ok() && !*self.cancelled.borrow())
            else {
                break outcome;
            };
            match self.take_queued(session).await {
                Ok(Some(next)) => ((config, handled_requests), locked) = (next, Some(session)),
                other => break other.map(drop),
            }
        };
        if let Err(error) = ended {
            tracing::warn!(%error, "a run ended with an error");
            let _ = self.updates.send(RunUpdate::Broken(error));
        }
    }

    /// Takes the session's lock, and returns the configuration and version of its first queued
    /// follow-up.
    pub async fn take_queued(
        &self,
        session: SessionId,
    ) -> Result<Option<(RunConfig, StreamVersion)>> {
        let (Host { store, device, .. }, locks) = (self.registry.host(), &self.registry.0.locks);
        let state = journal::state(store, *device, session).await?;
        if state.is_none_or(|state| state.next.is_none() || state.is_erased)
            || !locks.take(session).await?
        {
            return Ok(None);
        }
        let planned = async {
            let state = self.registry.close_abandoned(session).await?;
            let Some(message) = state.next.clone() else { return Ok(None) };
            let options = RunOptions::decode(&message.event.content)?.unwrap_or_default();
            let request = RunRequest {
                options,
                prompt: message.event.content.text,
                earlier: Some(state),
                placement: None,
            };
            Ok(Some((self.configure(request).await?, message.version)))
        };
        let planned = planned.await;
        if !matches!(planned, Ok(Some(_))) {
            locks.release(session).await;
        }
        planned
    }
}
