//! Starting and steering runs.

mod session;

use std::{path::PathBuf, sync::Arc, time::Duration};

use annals_config::{Paths, agents::Keys};
use annals_domain::{Content, DeviceId, Event, Fact, RecordKey, SessionId, gate::Rule};
use annals_eventstore::Store;
use annals_sources::Environment;
use tokio::sync::{Notify, mpsc, watch};

use self::session::Supervision;
use crate::{
    Choices, Error, Result, State,
    journal::{self, Journal},
    locks::Locks,
    plan, providers, run,
};

const TRY_LOCK_EVERY: Duration = Duration::from_millis(50);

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
pub struct Runs(Arc<Shared>);

pub(crate) struct Shared {
    pub host: Host,
    pub locks: Locks,
    /// Tells this process's runs of a request sooner than they would have looked.
    pub requested: Notify,
}

/// Whether anyone could answer a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attendance {
    /// A question waits for an answer from any terminal or page.
    Attended,
    /// A call that needs an answer is denied at once.
    Unattended,
}

/// A person's answer to a question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// This once.
    Allow,
    /// From now on, by this rule or else the one on offer.
    Always(Option<Rule>),
    /// No.
    Deny,
}

/// What became of a follow-up.
pub enum Sent {
    /// It runs in this process.
    Started(Watch),
    /// It will be run by the process that has the session, once the turn ends.
    Queued,
}

/// News of a run.
#[derive(Debug)]
pub enum Update {
    /// This was committed.
    Recorded(Box<Event>),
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
        match self.next().await {
            Some(Update::Recorded(event)) => Ok(event.session),
            Some(Update::Broken(error)) => Err(error),
            None => Err(Error::Refused("the run ended before anything was recorded".into())),
        }
    }

    /// Stops the run, even before it has a session.
    pub fn cancel(&self) {
        self.cancelled.send_replace(true);
    }
}

impl Runs {
    /// For runs on `host`.
    pub fn new(host: Host) -> Self {
        let locks = Locks::new(host.store.clone(), host.device);
        Self(Arc::new(Shared { host, locks, requested: Notify::new() }))
    }

    /// The machine.
    pub fn host(&self) -> &Host {
        &self.0.host
    }

    /// Starts a session.
    pub async fn start(
        &self,
        choices: Choices,
        prompt: String,
        attendance: Attendance,
    ) -> Result<Watch> {
        let (supervision, watch) = Supervision::new(self, attendance);
        let plan = supervision.plan(choices, prompt, None).await?;
        tokio::spawn(supervision.carry_out(plan, 0, None));
        Ok(watch)
    }

    /// Sends a follow-up. If the session is running, it is queued only if it `may_queue`.
    pub async fn send(
        &self,
        session: SessionId,
        choices: Choices,
        prompt: String,
        attendance: Attendance,
        may_queue: bool,
    ) -> Result<Sent> {
        let Host { store, device, paths, environment, .. } = self.host();
        let (journal, (supervision, watch)) =
            (Journal::new(*device, session), Supervision::new(self, attendance));
        plan::check_prompt(&prompt)?;
        let (state, is_ours) = loop {
            let state = self.state(session).await?;
            let is_ours = self.0.locks.take(session).await?;
            // After a run has ended, its supervisor keeps the lock while it reads the history file.
            if is_ours || may_queue || state.outcome.is_none() {
                break (state, is_ours);
            }
            tokio::time::sleep(TRY_LOCK_EVERY).await;
        };
        if is_ours {
            let planned = async {
                let (state, heard) =
                    (self.close_abandoned(session).await?, store.version(journal.requests).await?);
                Ok::<_, Error>((supervision.plan(choices, prompt, Some(state)).await?, heard))
            };
            return match planned.await {
                Ok((plan, heard)) => {
                    tokio::spawn(supervision.carry_out(plan, heard, Some(session)));
                    Ok(Sent::Started(watch))
                }
                Err(error) => {
                    self.0.locks.release(session).await;
                    Err(error)
                }
            };
        }
        if !may_queue {
            return Err(Error::Busy);
        }
        // Whoever takes it from the queue could no longer refuse it.
        supervision.plan(choices.clone(), prompt.clone(), Some(state)).await?;
        let mut content = Content {
            input: serde_json::to_value(choices).unwrap_or_default(),
            ..Content::text(prompt)
        };
        run::marks(&providers::known_keys(&Keys(paths).load()?, environment))
            .scrub_content(&mut content);
        journal.request(store, Fact::MessageQueued, content).await?;
        // Its supervisor may have looked at the queue for the last time a moment ago.
        match supervision.take_queued(session).await? {
            Some((plan, heard)) => {
                tokio::spawn(supervision.carry_out(plan, heard, Some(session)));
                Ok(Sent::Started(watch))
            }
            None => Ok(Sent::Queued),
        }
    }

    /// Answers the open question, which must be `question` if that is given.
    pub async fn answer(
        &self,
        session: SessionId,
        question: Option<RecordKey>,
        answer: Answer,
    ) -> Result<()> {
        let open = self
            .state(session)
            .await?
            .question
            .filter(|open| question.is_none_or(|id| id == open.id));
        let open = open.ok_or_else(|| {
            Error::Refused("no such question is open: it was answered, or has lapsed".into())
        })?;
        let rule = match (&answer, open.terms.rule) {
            (Answer::Always(_), None) => {
                return Err(Error::Invalid(
                    "no rule can allow this call from now on. Allow it once, or deny it".into(),
                ));
            }
            (Answer::Always(own), Some(offered)) => {
                own.as_ref().map_or(offered, ToString::to_string)
            }
            _ => String::new(),
        };
        let answered =
            Fact::PermissionAnswered { question: open.id, allowed: answer != Answer::Deny };
        self.request(session, answered, Content::subject(rule)).await
    }

    /// Asks the session's run to stop, and drops what is queued behind it.
    pub async fn cancel(&self, session: SessionId) -> Result<()> {
        let state = journal::state(&self.host().store, self.host().device, session).await?;
        if state
            .ok_or(Error::ReadOnly)
            .map(|state| state.outcome.is_some() && state.queued.is_empty())?
        {
            return Err(Error::Refused("the session is not running".into()));
        }
        self.request(session, Fact::CancelRequested, Content::default()).await
    }

    /// The state of a session that can be continued here.
    pub async fn state(&self, session: SessionId) -> Result<State> {
        let state = journal::state(&self.host().store, self.host().device, session).await?;
        state.filter(|state| !state.is_erased).ok_or(Error::ReadOnly)
    }

    async fn request(&self, session: SessionId, fact: Fact, content: Content) -> Result<()> {
        Journal::new(self.host().device, session)
            .request(&self.host().store, fact, content)
            .await?;
        self.0.requested.notify_waiters();
        Ok(())
    }
}
