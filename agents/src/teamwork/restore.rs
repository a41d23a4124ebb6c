//! Restores a group's state from the log.

use std::collections::HashSet;

use annals_domain::{Event, Fact, Position, RecordKey, SessionId};
use annals_eventstore::{Store, StreamReader};

use super::{message::AgentMessage, state::GroupState};
use crate::{
    definitions::AgentTeam,
    error::Result,
    journal::{self, Journal},
    payload::{DeliveredMessages, Payload},
    runtime::Host,
};

/// The id of the report on the run that `started` began.
pub(crate) fn report_id(started: &Event) -> RecordKey {
    RecordKey::derive(&["report", &started.key.to_string()])
}

/// The state in which earlier runs left the group whose root has `journal`.
pub(super) async fn restore_group(
    host: &Host,
    journal: Journal,
    team: Option<&AgentTeam>,
) -> Result<GroupState> {
    let (Host { store, device, .. }, root, mut group) =
        (host, journal.session, GroupState::default());
    let history = journal::history(store, journal.messages).await?;
    if history.is_empty() {
        return Ok(group);
    }
    for recorded in history.iter().filter(|it| it.event.fact == Fact::MessageQueued) {
        if let Some(message) = AgentMessage::read(&recorded.event.content)? {
            group.add(message, team);
        }
    }
    annals_projections::catch_up(store).await?;
    let mut workers = Vec::new();
    for session in annals_projections::agents::family(store, root).await? {
        let state = journal::state(store, *device, session).await?;
        workers.extend(state.filter(|state| state.placement.root == Some(root)));
    }
    // A CLI that was reset has had several sessions, of which the latest counts.
    workers.sort_by_key(|state| state.started_position);
    let mut delivered = RunHistory::load(host, root).await?.delivered_messages().await?;
    for state in workers {
        let history = RunHistory::load(host, state.session).await?;
        delivered.extend(history.delivered_messages().await?);
        let last_run = history.last_run().await?;
        let is_reported =
            last_run.first().is_none_or(|it| group.recipients.contains_key(&report_id(it)));
        if let Some(worker) = group.workers.get_mut(&state.placement.name) {
            (worker.session, worker.owes_report) = (Some(state.session), !is_reported);
        }
    }
    group.waiting.retain(|message| !delivered.contains(&message.id));
    Ok(group)
}

/// The facts of all the runs of one session, from which single events are read.
pub(crate) struct RunHistory<'a> {
    store: &'a Store,
    session: SessionId,
    facts: Vec<(Position, Fact)>,
}

impl<'a> RunHistory<'a> {
    pub async fn load(Host { store, device, .. }: &'a Host, session: SessionId) -> Result<Self> {
        let facts =
            StreamReader::new(store, Journal::new(*device, session).runs).history_facts().await?;
        Ok(Self { store, session, facts })
    }

    /// The events of the last run, with those of the runs before it that a crash cut short.
    pub async fn last_run(&self) -> Result<Vec<Event>> {
        let facts = &self.facts;
        let last_start =
            facts.iter().rposition(|(_, fact)| matches!(fact, Fact::RunStarted { .. }));
        let last_end = facts[..last_start.unwrap_or(0)]
            .iter()
            .rposition(|(_, fact)| matches!(fact, Fact::RunEnded { abandoned: false, .. }));
        let reports = calls_to(facts, &["task_complete", "escalate_question"]);
        self.read(&facts[last_end.map_or(0, |end| end + 1)..], |fact| {
            matches!(fact, Fact::RunStarted { .. } | Fact::AssistantSpoke | Fact::TurnEnded { .. })
                || fact.call().is_some_and(|call| reports.contains(call))
        })
        .await
    }

    /// A CLI's last prompt, if there is no sign that it read it. A message counts as delivered once
    /// it is in a prompt, which is before the CLI receives it.
    pub async fn unread_prompt(&self) -> Result<Option<String>> {
        let last = self.facts.iter().cloned().rfind(|(_, fact)| {
            matches!(
                fact,
                Fact::PromptSubmitted
                    | Fact::AssistantSpoke
                    | Fact::ReasoningNoted
                    | Fact::ToolCalled { .. }
            )
        });
        let prompt = self.read(last.as_slice(), |fact| *fact == Fact::PromptSubmitted).await?.pop();
        let Some(prompt) = prompt else { return Ok(None) };
        // If the CLI read it, its imported history file has it too.
        let was_read = self.store.has_imported_prompt(self.session, prompt.at).await?;
        Ok((!was_read).then_some(prompt.content.text))
    }

    async fn delivered_messages(&self) -> Result<HashSet<RecordKey>> {
        let facts = &self.facts;
        let delegations = calls_to(facts, &["agent"]);
        let may_take_messages = |fact: &Fact| match fact {
            Fact::ToolFinished { call, .. } => delegations.contains(call.as_str()),
            _ => matches!(fact, Fact::MessageReceived | Fact::PromptSubmitted),
        };
        let events = self.read(facts, may_take_messages).await?;
        let mut ids = HashSet::new();
        // A fork starts with events of other agents, whose input can be anything.
        for delivered in
            events.iter().filter_map(|it| DeliveredMessages::decode_or_skip(&it.content))
        {
            ids.extend(delivered.ids);
        }
        Ok(ids)
    }

    /// Reads the full events for the wanted `facts`.
    async fn read(
        &self,
        facts: &[(Position, Fact)],
        is_wanted: impl Fn(&Fact) -> bool,
    ) -> Result<Vec<Event>> {
        let positions =
            Vec::from_iter(facts.iter().filter_map(|(at, fact)| is_wanted(fact).then_some(*at)));
        let events = self.store.read_whole(&positions).await?;
        Ok(events.into_iter().map(|it| it.event).collect())
    }
}

/// The ids of the calls to any of these `tools`.
fn calls_to<'a>(facts: &'a [(Position, Fact)], tools: &[&str]) -> HashSet<&'a str> {
    let calls = facts.iter().filter_map(|(_, fact)| match fact {
        Fact::ToolCalled { call, name, .. } if tools.contains(&name.as_str()) => {
            Some(call.as_str())
        }
        _ => None,
    });
    calls.collect()
}
