//! A root session and all the agents that work under it.
//!
//! Delegation, teams and orgs have one primitive: a *letter* to a name, which may hire that name's
//! holder. A letter is appended to the root's stream of letters before anything comes of it, under
//! an id that follows from its cause, and the event by which its addressee takes it names that id.
//! So after a crash none is lost, and none is sent or taken twice.

mod candidates;
mod delegation;
mod message;
pub mod org;
mod report;
mod restore;
mod worker;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
};

use annals_domain::{
    Content, Fact, RecordKey, SessionId, Tokens, Usage,
    gate::Mode,
    pricing::{ContextBand, Cost, PriceTable},
};
use annals_eventstore::Append;
use tokio::sync::{Mutex, OnceCell, mpsc, watch};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::message::WorkerSpec;
pub use self::report::ReplySignals;
pub(crate) use self::{
    candidates::worker_candidates,
    delegation::{DelegateArgs, Delegator},
    message::AgentMessage,
};
use crate::{
    definitions::{AgentTeam, COORDINATOR},
    error::Result,
    journal::{self, Journal},
    run_config::{self, RunConfig},
    run_registry::RunRegistry,
    supervisor::{Attendance, RunContext, RunUpdate},
    tools::McpServers,
    util::UnpoisonedMutex,
};

pub(crate) struct AgentGroup {
    pub runs: RunRegistry,
    /// The root's.
    plan: Arc<RunConfig>,
    journal: Journal,
    pub attendance: Attendance,
    updates: mpsc::UnboundedSender<RunUpdate>,
    prices: PriceTable,
    /// Held while a letter is written. It has the version of their stream.
    pen: Mutex<i64>,
    table: UnpoisonedMutex<GroupState>,
    changed: watch::Sender<()>,
    pub closing: watch::Sender<bool>,
    /// Fires once a limit has been passed, which `overrun` names.
    pub halted: CancellationToken,
    overrun: OnceLock<String>,
    pub servers: OnceCell<McpServers>,
}

#[derive(Default)]
struct GroupState {
    members: BTreeMap<String, Worker>,
    /// To whom each letter went.
    addressees: HashMap<RecordKey, String>,
    /// The letters that are yet to be taken, in order.
    waiting: Vec<AgentMessage>,
    /// The root's mode, which bounds all the others'.
    mode: Mode,
    /// These three count from the start of the root's run.
    hired: usize,
    sent: usize,
    spent: Cost,
}

struct Worker {
    hire: WorkerSpec,
    /// Who last set it to work from above, and so gets its reports.
    boss: String,
    session: Option<SessionId>,
    is_busy: bool,
    /// Whether its last run has yet to be reported.
    owes_report: bool,
}

impl GroupState {
    fn file(&mut self, letter: AgentMessage, roster: Option<&AgentTeam>) {
        if let Some(hire) = letter.hire.clone() {
            let boss = if hire.seat.is_post { COORDINATOR.into() } else { letter.from.clone() };
            self.members.insert(
                letter.to.clone(),
                Worker { hire, boss, session: None, is_busy: false, owes_report: false },
            );
        }
        let manager = |name: &&str| roster?.member(name)?.manager.as_deref();
        if let Some(member) = self.members.get_mut(&letter.to)
            && std::iter::successors(manager(&letter.to.as_str()), manager)
                .any(|above| above == letter.from)
        {
            member.boss.clone_from(&letter.from);
        }
        self.waiting.retain(|it| !letter.settles.contains(&it.id));
        self.addressees.insert(letter.id, letter.to.clone());
        self.waiting.push(letter);
    }

    fn has_mail(&self, name: &str) -> bool {
        self.waiting.iter().any(|letter| letter.to == name)
    }

    fn is_work_below(&self, name: &str) -> bool {
        let boss = |member: &&Worker| self.members.get(&member.boss);
        let mut busy = self.members.values().filter(|member| member.is_busy);
        busy.any(|member| std::iter::successors(Some(member), boss).any(|it| it.boss == name))
    }
}

impl AgentGroup {
    /// The family of the root whose streams `journal` names. Nobody works until it is woken.
    pub async fn open(
        plan: Arc<RunConfig>,
        context: &RunContext,
        journal: Journal,
    ) -> Result<Arc<Self>> {
        let family = Arc::new(Self {
            runs: RunRegistry(context.shared.clone()),
            journal,
            attendance: context.attendance,
            updates: context.updates.clone(),
            prices: annals_config::load_prices(&context.shared.host.paths)?,
            pen: Mutex::new(0),
            table: UnpoisonedMutex::new(GroupState { mode: plan.mode, ..GroupState::default() }),
            changed: watch::Sender::new(()),
            closing: watch::Sender::new(false),
            halted: CancellationToken::new(),
            overrun: OnceLock::new(),
            servers: OnceCell::new(),
            plan,
        });
        family.restore().await?;
        Ok(family)
    }

    pub fn roster(&self) -> Option<&AgentTeam> {
        self.plan.seat.roster.as_ref()
    }

    pub fn set_mode(&self, mode: Mode) {
        self.table.lock().mode = mode;
    }

    /// Takes the letters to `name` that are `wanted`. The taker records their ids.
    pub fn take(&self, name: &str, wanted: impl Fn(&AgentMessage) -> bool) -> Vec<AgentMessage> {
        self.table
            .lock()
            .waiting
            .extract_if(.., |letter| letter.to == name && wanted(letter))
            .collect()
    }

    pub fn is_work_below(&self, name: &str) -> bool {
        self.table.lock().is_work_below(name)
    }

    /// Waits until `name` has a letter, or else all who work for it have stopped, and says which.
    pub async fn await_mail(&self, name: &str) -> bool {
        self.until(|table| {
            if table.has_mail(name) {
                Some(true)
            } else {
                (!table.is_work_below(name)).then_some(false)
            }
        })
        .await
    }

    /// Waits for `worker` to report to `name`, and takes that letter.
    pub async fn await_report(&self, name: &str, worker: &str) -> Option<AgentMessage> {
        self.until(|table| {
            let found = table
                .waiting
                .iter()
                .position(|it| it.to == name && it.from == worker && it.is_report);
            let is_over = table.members.get(worker).is_none_or(|member| !member.is_busy);
            found.map(|index| Some(table.waiting.remove(index))).or(is_over.then_some(None))
        })
        .await
    }

    /// Stops every worker, and waits until each has reported.
    pub async fn close(&self) {
        self.closing.send_replace(true);
        self.until(|table| table.members.values().all(|member| !member.is_busy).then_some(()))
            .await;
    }

    fn price(&self, usage: &Usage) -> Option<Cost> {
        self.prices.price(usage, ContextBand::of(usage.tokens.context()), self.runs.0.now())
    }

    /// Under a cost limit, use that has no price stops all work.
    pub fn spend(&self, usage: &Usage) {
        match self.price(usage) {
            Some(cost) => self.table.lock().spent += cost,
            None if self.plan.cost_limit().is_none() => {}
            None => self
                .halt(format!("Stopped: {}", run_config::unpriced(self.runs.host(), &usage.model))),
        }
    }

    /// So does a response of `model` whose tokens were not reported, unless it is free.
    pub fn spend_unknown(&self, model: &str) {
        let tokens = Tokens { input: 1000, output: 1000, ..Tokens::default() };
        let price = self.price(&Usage { model: model.into(), tokens, ..Usage::default() });
        if self.plan.cost_limit().is_some() && price.is_none_or(|it| it.usd() > 0.0) {
            self.halt(format!("Stopped: the provider reported no tokens for {model}, so the cost limit (--max-cost, agents.maxCost) cannot hold."));
        }
    }

    /// Says whether another request may be made, and stops all work if not.
    pub fn can_afford_more(&self) -> bool {
        let spent = self.table.lock().spent.usd();
        if let Some(limit) =
            self.plan.cost_limit().map(|cents| cents as f64 / 100.0).filter(|limit| spent >= *limit)
        {
            self.halt(format!("The cost limit of ${limit:.2} was reached: ${spent:.2} is spent (--max-cost, agents.maxCost)."));
        }
        !self.halted.is_cancelled()
    }

    pub fn overrun(&self) -> &str {
        self.overrun.get().map_or("", String::as_str)
    }

    fn halt(&self, why: String) {
        self.overrun.get_or_init(|| why);
        self.halted.cancel();
    }

    async fn until<T>(&self, mut found: impl FnMut(&mut GroupState) -> Option<T>) -> T {
        let mut changes = self.changed.subscribe();
        loop {
            if let Some(found) = found(&mut self.table.lock()) {
                return found;
            }
            let _ = changes.changed().await;
        }
    }

    /// Sends the letter that `write` gives, unless `id` was sent before, and says to whom it went.
    async fn dispatch(
        self: &Arc<Self>,
        id: RecordKey,
        write: impl FnOnce(&mut GroupState) -> Result<AgentMessage, String>,
    ) -> Result<String, String> {
        let mut version = self.pen.lock().await;
        let letter = {
            let mut table = self.table.lock();
            if let Some(addressee) = table.addressees.get(&id) {
                return Ok(addressee.clone());
            }
            AgentMessage { id, ..write(&mut table)? }
        };
        let event = annals_domain::Event::new(
            self.journal.session,
            id,
            self.runs.0.now(),
            Fact::MessageQueued,
        );
        if let Err(error) = self.write(&mut version, event.with(letter.content())).await {
            self.halt(format!("A message could not be recorded: {error}"));
            return Err(error.to_string());
        }
        let addressee = letter.to.clone();
        self.update(|table| table.file(letter, self.roster()));
        Ok(addressee)
    }

    /// Shows in the replay of `parent` where a worker began.
    async fn introduce(
        &self,
        parent: SessionId,
        child: SessionId,
        name: &str,
        call: Option<String>,
    ) {
        let event = journal::live(
            parent,
            self.runs.0.now(),
            Fact::SubAgentStarted { child, call },
            Content::subject(name),
        );
        // The worker's own session has the link that counts.
        let _ = self.write(&mut *self.pen.lock().await, event).await;
    }

    async fn write(
        &self,
        version: &mut i64,
        event: annals_domain::Event,
    ) -> annals_eventstore::Result<()> {
        let append = Append {
            id: Uuid::new_v4(),
            stream: self.journal.letters,
            expected_version: *version,
            events: vec![event],
        };
        *version = journal::append_patiently(&self.runs.host().store, append).await?.0;
        Ok(())
    }

    /// Sets to work every member that has something to do.
    pub fn wake(self: &Arc<Self>) {
        self.update(|_| {});
    }

    /// In one step with the waking, so that nobody takes a lull for the end of the work.
    fn update(self: &Arc<Self>, change: impl FnOnce(&mut GroupState)) {
        let table = &mut *self.table.lock();
        change(table);
        let GroupState { members, waiting, .. } = table;
        for (name, member) in members.iter_mut().filter(|_| !self.is_closing()) {
            if !member.is_busy
                && (member.owes_report || waiting.iter().any(|letter| letter.to == *name))
            {
                member.is_busy = true;
                tokio::spawn(self.clone().serve(name.clone()));
            }
        }
        self.changed.send_replace(());
    }

    fn is_closing(&self) -> bool {
        *self.closing.borrow() || self.halted.is_cancelled()
    }
}
