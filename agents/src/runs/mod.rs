//! Starting and steering runs.

mod fork;
mod session;
mod steering;
mod unattended;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use annals_config::Paths;
use annals_domain::{DeviceId, Event, SessionId, Timestamp, agent::SessionMode};
use annals_eventstore::{SessionLocks, Store};
use annals_projections::sessions::{self, Level, Selection};
use annals_sources::Environment;
use annals_workspace::Tracker;
use chrono::Utc;
use tokio::sync::{Notify, mpsc, watch};
use tokio_util::task::TaskTracker;

pub(crate) use self::session::Supervision;
use crate::{
    Choices, Error, Result, State, journal,
    plan::{Order, Plan},
    schedules::Schedule,
    secrets::Vault,
    sync::Guarded,
};

/// How far back a singleton's session is looked for.
const RECENT_SESSIONS: i64 = 200;

/// The machine that runs are on.
pub struct Host {
    /// The log.
    pub store: Store,
    /// The device in whose name they are recorded.
    pub device: DeviceId,
    /// Where settings, keys and worktrees are.
    pub paths: Paths,
    /// The environment of this process, which agents inherit.
    pub environment: Environment,
    /// Annals' own program, for guards and hooks.
    pub program: PathBuf,
}

/// The runs that this process supervises. Clones are cheap, and share them.
#[derive(Clone)]
pub struct Runs(pub(crate) Arc<Shared>);

/// The version of a stream, and the position of the last erasure.
type LogVersion = (i64, i64);

pub(crate) struct Shared {
    pub host: Host,
    pub locks: SessionLocks,
    /// Tells this process's runs of a request sooner than they would have looked.
    pub requested: Notify,
    pub vault: Vault,
    /// What goes on after a run has ended.
    pub afterwork: TaskTracker,
    /// As they were last read.
    pub schedules: Guarded<(Option<LogVersion>, Vec<Schedule>)>,
    trackers: Guarded<HashMap<PathBuf, Weak<Guarded<Tracker>>>>,
    clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
}

/// Whether anyone could answer a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attendance {
    /// A question waits for an answer from any terminal or page.
    Attended,
    /// A call that needs an answer is denied at once.
    Unattended,
}

/// What became of a follow-up.
pub enum Sent {
    /// It runs in this process.
    Started(Watch),
    /// The process that has the session will take it: the built-in agent between two steps, and a
    /// CLI once its turn ends.
    Queued,
}

/// Where a first prompt goes.
enum Destination {
    /// An org's root, or a singleton agent's session.
    Existing(SessionId),
    /// Planned without a worktree, since looking is no reason to make one.
    New(Box<Plan>),
}

/// News of a run.
#[derive(Debug)]
pub enum Update {
    /// This was committed.
    Recorded(Box<Event>),
    /// These lines of a reply have come. The whole of it is recorded later, unless it breaks off.
    Streamed(String),
    /// This was committed in the session of the worker with this name.
    Worker(String, Box<Event>),
    /// The run could not be recorded, and was ended; or a queued one could not be started.
    Broken(Error),
}

/// A view of a run, and of those queued behind it. They go on if it is dropped.
pub struct Watch {
    updates: mpsc::UnboundedReceiver<Update>,
    cancelled: watch::Sender<bool>,
}

impl Watch {
    /// The next news; `None` once all is over and the read models have it.
    pub async fn next(&mut self) -> Option<Update> {
        self.updates.recv().await
    }

    /// Waits until the run has a session, and the log has its first events.
    pub async fn session(mut self) -> Result<SessionId> {
        loop {
            match self.next().await {
                Some(Update::Recorded(event)) => return Ok(event.session),
                Some(Update::Broken(error)) => return Err(error),
                Some(Update::Streamed(_) | Update::Worker(..)) => {}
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

impl Shared {
    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// Agents in one worktree share a tracker, so that none is credited with another's edits.
    pub fn tracker(&self, root: &Path) -> Arc<Guarded<Tracker>> {
        let mut trackers = self.trackers.lock();
        trackers.retain(|_, tracker| tracker.strong_count() > 0);
        let known = trackers.get(root).and_then(Weak::upgrade);
        let tracker = known.unwrap_or_else(|| Arc::new(Guarded::new(Tracker::new(root.into()))));
        trackers.insert(root.into(), Arc::downgrade(&tracker));
        tracker
    }
}

impl Runs {
    /// For runs on `host`.
    pub fn new(host: Host) -> Self {
        Self::with_clock(host, Utc::now)
    }

    /// The same, with events, presence and schedules going by `clock`.
    pub fn with_clock(host: Host, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        let locks = SessionLocks::new(host.store.clone(), host.device);
        let (requested, vault, afterwork, schedules, trackers) = Default::default();
        Self(Arc::new(Shared {
            host,
            locks,
            requested,
            vault,
            afterwork,
            schedules,
            trackers,
            clock: Box::new(clock),
        }))
    }

    /// The machine.
    pub fn host(&self) -> &Host {
        &self.0.host
    }

    /// Starts a session. An org that exists, and a singleton agent, go on with the one they have,
    /// and refuse a choice of agent or place that it does not have.
    pub async fn start(
        &self,
        choices: Choices,
        prompt: String,
        attendance: Attendance,
    ) -> Result<Watch> {
        let (supervision, watch) = Supervision::new(self, attendance);
        let session = match self.destination(&supervision, &choices, &prompt).await? {
            Destination::Existing(session) => session,
            Destination::New(mut plan) => {
                if choices.worktree {
                    *plan = supervision.plan(Order { choices, prompt, ..Order::default() }).await?;
                }
                tokio::spawn(supervision.carry_out(*plan, 0, None));
                return Ok(watch);
            }
        };
        match self.send(session, choices, prompt, attendance, false).await {
            Ok(Sent::Started(watch)) => Ok(watch),
            Ok(Sent::Queued) | Err(Error::Busy) => Err(Error::Refused(format!(
                "this goes to the session {session:.8}, which is still running. Steer it with --resume {session:.8} --queue",
                session = session.to_string()
            ))),
            Err(error) => Err(error),
        }
    }

    /// Refuses what [`Self::start`] would. Gives the choices with their gaps filled, and the prompt.
    pub(crate) async fn check_start(
        &self,
        choices: Choices,
        prompt: String,
    ) -> Result<(Choices, String)> {
        let (supervision, _) = Supervision::new(self, Attendance::Attended);
        let worktree = choices.worktree;
        let plan = match self.destination(&supervision, &choices, &prompt).await? {
            Destination::New(plan) => *plan,
            Destination::Existing(session) => {
                let earlier = Some(self.state(session).await?);
                let order = Order { choices: choices.clone(), prompt, earlier, seat: None };
                let Plan { choices: kept, prompt, .. } = supervision.plan(order).await?;
                return Ok((Choices { agent: kept.agent, folder: kept.folder, ..choices }, prompt));
            }
        };
        Ok((Choices { worktree, ..plan.choices }, plan.prompt))
    }

    async fn destination(
        &self,
        supervision: &Supervision,
        choices: &Choices,
        prompt: &str,
    ) -> Result<Destination> {
        if let Some(name) = &choices.org
            && let Some(org) = crate::org::named(&self.host().store, name).await?
        {
            return Ok(Destination::Existing(org.root));
        }
        let choices = Choices { worktree: false, ..choices.clone() };
        let order = Order { choices, prompt: prompt.into(), ..Order::default() };
        let plan = supervision.plan(order).await?;
        match (self.singleton(&plan).await?, &plan.choices.org) {
            (None, _) => Ok(Destination::New(plan.into())),
            (Some(session), None) => Ok(Destination::Existing(session)),
            (Some(_), Some(org)) => Err(Error::Refused(format!(
                "{} keeps to the one session that it has in this project, which cannot found the org {org}. Choose another agent",
                plan.agent.name
            ))),
        }
    }

    /// The state of a session that can be continued here.
    pub async fn state(&self, session: SessionId) -> Result<State> {
        let state = journal::state(&self.host().store, self.host().device, session).await?;
        match state.ok_or(Error::ReadOnly)? {
            State { is_erased: true, .. } => Err(Error::Refused(
                "that session was forgotten, so it is read-only: nothing is left to go on from"
                    .into(),
            )),
            state => Ok(state),
        }
    }

    /// Waits for what goes on after runs have ended, such as drawing memories from them.
    pub async fn settle(&self) {
        self.0.afterwork.close();
        self.0.afterwork.wait().await;
    }

    async fn singleton(&self, plan: &Plan) -> Result<Option<SessionId>> {
        if plan
            .defined
            .as_ref()
            .is_none_or(|it| it.definition.session_model.mode != SessionMode::Singleton)
        {
            return Ok(None);
        }
        let mut selection =
            Selection { level: Level::Top, limit: Some(RECENT_SESSIONS), ..Selection::default() };
        selection.filter.agent = Some(plan.agent.recorded_as());
        selection.filter.project = Some(format!("={}", plan.project.display()));
        annals_projections::catch_up(&self.host().store).await?;
        for card in
            sessions::list(&self.host().store, &selection, &Default::default()).await?.sessions
        {
            if self
                .state(card.id)
                .await
                .is_ok_and(|state| state.choices.agent == plan.choices.agent)
            {
                return Ok(Some(card.id));
            }
        }
        Ok(None)
    }
}
