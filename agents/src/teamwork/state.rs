//! Who is in a group, and which messages wait for them.

use std::collections::{BTreeMap, HashMap};

use annals_domain::{RecordKey, SessionId, gate::Mode};

use super::message::{AgentMessage, WorkerSpec};
use crate::definitions::{AgentTeam, COORDINATOR};

#[derive(Default)]
pub(super) struct GroupState {
    pub workers: BTreeMap<String, Worker>,
    /// The recipient of each message.
    pub recipients: HashMap<RecordKey, String>,
    /// The messages that have not been delivered yet, in order.
    pub waiting: Vec<AgentMessage>,
    /// The root's mode, which bounds all the others'.
    pub mode: Mode,
    /// This and `messages_sent` count from the start of the root's run.
    pub workers_started: usize,
    pub messages_sent: usize,
}

#[derive(Clone)]
pub(crate) struct Worker {
    pub spec: WorkerSpec,
    /// The agent above it that last gave it work, and so gets its reports.
    pub manager: String,
    pub session: Option<SessionId>,
    pub is_busy: bool,
    /// Whether its last run has yet to be reported.
    pub owes_report: bool,
}

impl GroupState {
    pub fn add(&mut self, message: AgentMessage, team: Option<&AgentTeam>) {
        if let Some(spec) = message.spec.clone() {
            let manager = if spec.placement.is_team_member {
                COORDINATOR.into()
            } else {
                message.from.clone()
            };
            self.workers.insert(
                message.to.clone(),
                Worker { spec, manager, session: None, is_busy: false, owes_report: false },
            );
        }
        let manager = |name: &&str| team?.member(name)?.manager.as_deref();
        if let Some(worker) = self.workers.get_mut(&message.to)
            && std::iter::successors(manager(&message.to.as_str()), manager)
                .any(|above| above == message.from)
        {
            worker.manager.clone_from(&message.from);
        }
        self.waiting.retain(|it| !message.settles.contains(&it.id));
        self.recipients.insert(message.id, message.to.clone());
        self.waiting.push(message);
    }

    pub fn has_message(&self, name: &str) -> bool {
        self.waiting.iter().any(|message| message.to == name)
    }

    pub fn is_work_below(&self, name: &str) -> bool {
        let manager = |worker: &&Worker| self.workers.get(&worker.manager);
        let mut busy = self.workers.values().filter(|worker| worker.is_busy);
        busy.any(|worker| std::iter::successors(Some(worker), manager).any(|it| it.manager == name))
    }
}
