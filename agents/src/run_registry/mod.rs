//! Starts, steers and recovers the runs of this process.

mod answers;
mod fork;
mod keep_awake;
mod presence;
mod recovery;
mod scheduler;
mod steering;
mod supervision;
mod worker;

use std::sync::Arc;

use annals_domain::{SessionId, StreamVersion, Timestamp};
use annals_projections::sessions::{self, Level, Selection};
use chrono::Utc;
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, watch};

use self::supervision::Supervision;
use crate::{
    definitions::SessionMode,
    error::{Error, Result},
    journal::{self, RunOptions, RunState},
    run_config::{RunConfig, RunRequest},
    runtime::{Host, Runtime},
    supervisor::{Attendance, RunUpdate},
};

/// How many recent sessions are searched for that of a singleton agent.
const RECENT_SESSIONS: i64 = 200;

/// The runs that this process supervises. Clones are cheap, and share them.
#[derive(Clone)]
pub struct RunRegistry(pub(crate) Arc<Runtime>);

/// What became of a follow-up.
pub enum FollowUp {
    /// It runs in this process.
    Started(RunWatcher),
    /// The process that runs the session will take it: between two steps of the built-in agent, or
    /// when a CLI's turn ends.
    Queued,
}

/// Where a first prompt goes.
enum Destination {
    /// An org's root, or a singleton agent's session.
    Existing(SessionId),
    /// A new session. It is configured without a worktree, so that merely checking creates none.
    New(Box<RunConfig>),
}

/// Watches a run and those queued behind it. They continue if this is dropped.
pub struct RunWatcher {
    updates: mpsc::UnboundedReceiver<RunUpdate>,
    cancelled: watch::Sender<bool>,
}

impl RunWatcher {
    /// The next update. `None` once all runs have ended and the read models have caught up.
    pub async fn next(&mut self) -> Option<RunUpdate> {
        self.updates.recv().await
    }

    /// Waits until the run has a session, and the log has its first events.
    pub async fn session(mut self) -> Result<SessionId> {
        loop {
            match self.next().await {
                Some(RunUpdate::Recorded(event)) => return Ok(event.session),
                Some(RunUpdate::Broken(error)) => return Err(error),
                Some(RunUpdate::Streamed(_) | RunUpdate::Worker(..)) => {}
                None => {
                    return Err(Error::Refused(
                        "the run ended before anything was recorded".into(),
                    ));
                }
            }
        }
    }

    /// Stops the run, even before it has a session.
    pub fn cancel(&self) {
        self.cancelled.send_replace(true);
    }
}

impl RunRegistry {
    /// A registry for runs on `host`.
    pub fn new(host: Host) -> Self {
        Self::with_clock(host, Utc::now)
    }

    /// Like [`Self::new`], with `clock` as the time of events, presence and schedules.
    pub fn with_clock(host: Host, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self(Arc::new(Runtime::new(host, Box::new(clock))))
    }

    /// The machine that the runs are on.
    pub fn host(&self) -> &Host {
        &self.0.host
    }

    /// Starts a session. An existing org or a singleton agent continues its session instead, and
    /// refuses a different agent or folder.
    pub fn start(
        &self,
        options: RunOptions,
        prompt: String,
        attendance: Attendance,
    ) -> BoxFuture<'_, Result<RunWatcher>> {
        Box::pin(async move {
            let (supervision, watch) = Supervision::new(self, attendance);
            let session = match self.destination(&supervision, &options, &prompt).await? {
                Destination::Existing(session) => session,
                Destination::New(mut config) => {
                    if options.worktree {
                        *config = supervision
                            .configure(RunRequest { options, prompt, ..RunRequest::default() })
                            .await?;
                    }
                    supervision.spawn(*config, StreamVersion::ZERO, None);
                    return Ok(watch);
                }
            };
            match self.send(session, options, prompt, attendance, false).await {
                Ok(FollowUp::Started(watch)) => Ok(watch),
                Ok(FollowUp::Queued) | Err(Error::Busy) => Err(Error::Refused(format!(
                    "this prompt goes to the session {session:.8}, which is still running. Send it with --resume {session:.8} --queue",
                    session = session.to_string()
                ))),
                Err(error) => Err(error),
            }
        })
    }

    /// Checks a start without making it. Returns the options with defaults filled in, and the
    /// prompt.
    pub(crate) async fn check_start(
        &self,
        options: RunOptions,
        prompt: String,
    ) -> Result<(RunOptions, String)> {
        let (supervision, _) = Supervision::new(self, Attendance::Attended);
        let worktree = options.worktree;
        let config = match self.destination(&supervision, &options, &prompt).await? {
            Destination::New(config) => *config,
            Destination::Existing(session) => {
                let earlier = Some(self.state(session).await?);
                let request =
                    RunRequest { options: options.clone(), prompt, earlier, placement: None };
                let RunConfig { options: kept, input, .. } = supervision.configure(request).await?;
                return Ok((
                    RunOptions { agent: kept.agent, folder: kept.folder, ..options },
                    input.prompt,
                ));
            }
        };
        Ok((RunOptions { worktree, ..config.options }, config.input.prompt))
    }

    async fn destination(
        &self,
        supervision: &Supervision,
        options: &RunOptions,
        prompt: &str,
    ) -> Result<Destination> {
        if let Some(name) = &options.org
            && let Some(org) = crate::teamwork::org::named(&self.host().store, name).await?
        {
            return Ok(Destination::Existing(org.root));
        }
        let options = RunOptions { worktree: false, ..options.clone() };
        let request = RunRequest { options, prompt: prompt.into(), ..RunRequest::default() };
        let config = supervision.configure(request).await?;
        match (self.singleton(&config).await?, &config.options.org) {
            (None, _) => Ok(Destination::New(config.into())),
            (Some(session), None) => Ok(Destination::Existing(session)),
            (Some(_), Some(org)) => Err(Error::Refused(format!(
                "{} has only one session in this project, and that session cannot create the org {org}. Choose another agent",
                config.agent.name
            ))),
        }
    }

    /// The state of a session that can be continued here.
    pub async fn state(&self, session: SessionId) -> Result<RunState> {
        let state = journal::state(&self.host().store, self.host().device, session).await?;
        match state.ok_or(Error::ReadOnly)? {
            RunState { is_erased: true, .. } => Err(Error::Refused(
                "that session was forgotten, so it is read-only and cannot be continued".into(),
            )),
            state => Ok(state),
        }
    }

    /// Whether this process could end without cutting off a run, or the work that follows one.
    pub fn is_idle(&self) -> bool {
        self.0.supervisions.is_empty() && self.0.background_tasks.is_empty()
    }

    /// Waits for the work that follows runs, such as extracting memories.
    pub async fn wait_for_background_tasks(&self) {
        self.0.background_tasks.close();
        self.0.background_tasks.wait().await;
    }

    async fn singleton(&self, config: &RunConfig) -> Result<Option<SessionId>> {
        if config
            .built_in
            .as_ref()
            .is_none_or(|it| it.definition.session_model.mode != SessionMode::Singleton)
        {
            return Ok(None);
        }
        let mut selection =
            Selection { level: Level::Top, limit: Some(RECENT_SESSIONS), ..Selection::default() };
        selection.filter.agent = Some(config.agent.recorded_as());
        selection.filter.project = Some(format!("={}", config.workspace.project.display()));
        annals_projections::catch_up(&self.host().store).await?;
        for card in
            sessions::list(&self.host().store, &selection, &Default::default()).await?.sessions
        {
            if self
                .state(card.id)
                .await
                .is_ok_and(|state| state.options.agent == config.options.agent)
            {
                return Ok(Some(card.id));
            }
        }
        Ok(None)
    }
}
