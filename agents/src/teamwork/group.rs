//! A root session and its workers, and the messages between them.

use std::sync::Arc;

use annals_domain::{Content, Event, Fact, RecordKey, SessionId, StreamVersion, gate::Mode};
use annals_eventstore::Append;
use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, OnceCell, mpsc, watch};
use uuid::Uuid;

use super::{
    budget::Budget,
    message::AgentMessage,
    restore::restore_group,
    state::{GroupState, Worker},
};
use crate::{
    definitions::{AgentTeam, COORDINATOR},
    error::Result,
    journal::{self, Journal},
    run_config::RunConfig,
    runtime::Runtime,
    supervisor::{Attendance, RunContext, RunUpdate},
    tools::McpServers,
    util::UnpoisonedMutex,
};

/// Runs the named worker for as long as it has anything to do.
pub(crate) type WorkerRunner = fn(Arc<AgentGroup>, String) -> BoxFuture<'static, ()>;

/// A root session and all the agents that work under it.
pub(crate) struct AgentGroup {
    pub runtime: Arc<Runtime>,
    /// The root's configuration.
    pub config: Arc<RunConfig>,
    /// The root's streams.
    pub journal: Journal,
    pub attendance: Attendance,
    pub updates: mpsc::UnboundedSender<RunUpdate>,
    pub budget: Budget,
    pub closing: watch::Sender<bool>,
    pub servers: OnceCell<McpServers>,
    /// The version of the stream of messages. It is locked while a message is appended.
    version: Mutex<StreamVersion>,
    state: UnpoisonedMutex<GroupState>,
    changed: watch::Sender<()>,
    run_worker: WorkerRunner,
}

impl AgentGroup {
    /// Opens the group of the root whose streams `journal` names. No worker runs until [`Self::wake`].
    pub async fn open(
        config: Arc<RunConfig>,
        context: &RunContext,
        journal: Journal,
        run_worker: WorkerRunner,
    ) -> Result<Arc<Self>> {
        let runtime = context.runtime.clone();
        let budget = Budget::new(runtime.clone(), config.cost_limit())?;
        let state = restore_group(&runtime.host, journal, config.placement.team.as_ref()).await?;
        Ok(Arc::new(Self {
            attendance: context.attendance,
            updates: context.updates.clone(),
            closing: watch::Sender::new(false),
            servers: OnceCell::new(),
            version: Mutex::new(runtime.host.store.version(journal.messages).await?),
            state: UnpoisonedMutex::new(GroupState { mode: config.mode, ..state }),
            changed: watch::Sender::new(()),
            runtime,
            config,
            journal,
            budget,
            run_worker,
        }))
    }

    /// The worker `name`, with its mode bounded by the root's current one.
    pub fn worker(&self, name: &str) -> Option<Worker> {
        let state = self.state.lock();
        let mut worker = state.workers.get(name)?.clone();
        let mode = &mut worker.spec.options.mode;
        *mode = Some(mode.unwrap_or_default().under(state.mode));
        Some(worker)
    }

    /// Copies of the messages that wait for `name`.
    pub fn waiting_for(&self, name: &str) -> Vec<AgentMessage> {
        self.state.lock().waiting.iter().filter(|message| message.to == name).cloned().collect()
    }

    /// Notes the session of the worker `name`, and shows in the replay of `parent` where it began.
    pub async fn worker_started(
        &self,
        name: &str,
        child: SessionId,
        parent: Option<SessionId>,
        call: Option<String>,
    ) {
        if let Some(worker) = self.state.lock().workers.get_mut(name) {
            worker.session = Some(child);
        }
        let (parent, fact) =
            (parent.unwrap_or(self.journal.session), Fact::SubAgentStarted { child, call });
        let event = journal::live_event(parent, self.runtime.now(), fact, Content::subject(name));
        // A failure does no harm: the worker's own session holds the link that counts.
        let _ = self.write(&mut *self.version.lock().await, event).await;
    }

    pub fn worker_stopped(self: &Arc<Self>, name: &str) {
        self.update(|state| {
            if let Some(worker) = state.workers.get_mut(name) {
                (worker.is_busy, worker.owes_report) = (false, false);
            }
        });
    }

    /// Sends the report of the worker `name` to its manager, in answer to the messages it `settles`.
    pub async fn report(
        self: &Arc<Self>,
        id: RecordKey,
        name: &str,
        text: String,
        settles: Vec<RecordKey>,
    ) {
        let write = |state: &mut GroupState| {
            state.messages_sent += 1;
            let manager = state.workers.get(name).map_or(COORDINATOR, |worker| &worker.manager);
            Ok(AgentMessage { is_report: true, settles, ..AgentMessage::new(name, manager, text) })
        };
        // If the report cannot be recorded, all work is halted.
        let _ = self.dispatch(id, write).await;
    }

    pub fn team(&self) -> Option<&AgentTeam> {
        self.config.placement.team.as_ref()
    }

    pub fn set_mode(&self, mode: Mode) {
        self.state.lock().mode = mode;
    }

    /// Takes the `wanted` messages to `name`. The caller must record their ids.
    pub fn take(&self, name: &str, wanted: impl Fn(&AgentMessage) -> bool) -> Vec<AgentMessage> {
        self.state
            .lock()
            .waiting
            .extract_if(.., |message| message.to == name && wanted(message))
            .collect()
    }

    pub fn is_work_below(&self, name: &str) -> bool {
        self.state.lock().is_work_below(name)
    }

    /// Waits until `name` has a message (true), or all who work for it have stopped (false).
    pub async fn await_message(&self, name: &str) -> bool {
        self.until(|state| {
            if state.has_message(name) {
                Some(true)
            } else {
                (!state.is_work_below(name)).then_some(false)
            }
        })
        .await
    }

    /// Waits for `worker` to report to `name`, and takes that message.
    pub async fn await_report(&self, name: &str, worker: &str) -> Option<AgentMessage> {
        self.until(|state| {
            let found = state
                .waiting
                .iter()
                .position(|it| it.to == name && it.from == worker && it.is_report);
            let is_over = state.workers.get(worker).is_none_or(|worker| !worker.is_busy);
            found.map(|index| Some(state.waiting.remove(index))).or(is_over.then_some(None))
        })
        .await
    }

    /// Stops every worker, and waits until each has reported.
    pub async fn close(&self) {
        self.closing.send_replace(true);
        self.until(|state| state.workers.values().all(|worker| !worker.is_busy).then_some(()))
            .await;
    }

    async fn until<T>(&self, mut found: impl FnMut(&mut GroupState) -> Option<T>) -> T {
        let mut changes = self.changed.subscribe();
        loop {
            if let Some(found) = found(&mut self.state.lock()) {
                return found;
            }
            let _ = changes.changed().await;
        }
    }

    /// Sends the message that `write` builds, unless `id` was sent before. Returns the recipient's
    /// name.
    pub(super) async fn dispatch(
        self: &Arc<Self>,
        id: RecordKey,
        write: impl FnOnce(&mut GroupState) -> Result<AgentMessage, String>,
    ) -> Result<String, String> {
        let mut version = self.version.lock().await;
        let message = {
            let mut state = self.state.lock();
            if let Some(recipient) = state.recipients.get(&id) {
                return Ok(recipient.clone());
            }
            AgentMessage { id, ..write(&mut state)? }
        };
        let event = Event::new(self.journal.session, id, self.runtime.now(), Fact::MessageQueued);
        if let Err(error) = self.write(&mut version, event.with(message.content())).await {
            self.budget.halt(format!("A message could not be recorded: {error}"));
            return Err(error.to_string());
        }
        let recipient = message.to.clone();
        self.update(|state| state.add(message, self.team()));
        Ok(recipient)
    }

    async fn write(
        &self,
        version: &mut StreamVersion,
        event: Event,
    ) -> annals_eventstore::Result<()> {
        let append = Append {
            id: Uuid::new_v4(),
            stream: self.journal.messages,
            expected_version: *version,
            events: vec![event],
        };
        *version = journal::append_with_retries(&self.runtime.host.store, append).await?.0;
        Ok(())
    }

    /// Starts every worker that has something to do.
    pub fn wake(self: &Arc<Self>) {
        self.update(|_| {});
    }

    /// Changes the state and starts workers under one lock, so that no waiter mistakes a pause for
    /// the end.
    fn update(self: &Arc<Self>, change: impl FnOnce(&mut GroupState)) {
        let state = &mut *self.state.lock();
        change(state);
        let GroupState { workers, waiting, .. } = state;
        for (name, worker) in workers.iter_mut().filter(|_| !self.is_closing()) {
            if !worker.is_busy
                && (worker.owes_report || waiting.iter().any(|message| message.to == *name))
            {
                worker.is_busy = true;
                tokio::spawn((self.run_worker)(self.clone(), name.clone()));
            }
        }
        self.changed.send_replace(());
    }

    pub fn is_closing(&self) -> bool {
        *self.closing.borrow() || self.budget.halt_reason().is_some()
    }
}
