//! Reads a family back from the log.

use std::collections::HashSet;

use annals_domain::{Event, Fact, Position, RecordKey, SessionId};
use annals_eventstore::StreamReader;
use serde::Deserialize;

use super::{AgentGroup, message::AgentMessage};
use crate::{
    error::Result,
    journal::{self, Journal},
    runtime::Host,
};

/// The id of the report on the run that `started` began.
pub(super) fn report_id(started: &Event) -> RecordKey {
    RecordKey::derive(&["report", &started.key.to_string()])
}

impl AgentGroup {
    pub(super) async fn restore(&self) -> Result<()> {
        let Host { store, device, .. } = self.runs.host();
        let (root, written) =
            (self.journal.session, journal::history(store, self.journal.letters).await?);
        *self.pen.lock().await = store.version(self.journal.letters).await?;
        if written.is_empty() {
            return Ok(());
        }
        for letter in written.into_iter().filter_map(|it| AgentMessage::read(it.event.content)) {
            self.table.lock().file(letter, self.roster());
        }
        annals_projections::catch_up(store).await?;
        let mut workers = Vec::new();
        for session in annals_projections::agents::family(store, root).await? {
            let state = journal::state(store, *device, session).await?;
            workers.extend(state.filter(|state| state.seat.root == Some(root)));
        }
        // A CLI that was reset has had several sessions.
        workers.sort_by_key(|state| state.started_position);
        let mut taken = self.taken_by(root).await?;
        for state in workers {
            taken.extend(self.taken_by(state.session).await?);
            let last_run = self.last_run(state.session).await?;
            let mut table = self.table.lock();
            let is_reported =
                last_run.first().is_none_or(|it| table.addressees.contains_key(&report_id(it)));
            if let Some(member) = table.members.get_mut(&state.seat.name) {
                (member.session, member.owes_report) = (Some(state.session), !is_reported);
            }
        }
        self.table.lock().waiting.retain(|letter| !taken.contains(&letter.id));
        Ok(())
    }

    /// The events of the last run, with those of the runs before it that a crash cut short.
    pub(super) async fn last_run(&self, session: SessionId) -> Result<Vec<Event>> {
        let facts = self.facts(session).await?;
        let last_start =
            facts.iter().rposition(|(_, fact)| matches!(fact, Fact::RunStarted { .. }));
        let last_end = facts[..last_start.unwrap_or(0)]
            .iter()
            .rposition(|(_, fact)| matches!(fact, Fact::RunEnded { abandoned: false, .. }));
        let reports = calls_to(&facts, &["task_complete", "escalate_question"]);
        self.read(&facts[last_end.map_or(0, |end| end + 1)..], |fact| {
            matches!(fact, Fact::RunStarted { .. } | Fact::AssistantSpoke | Fact::TurnEnded { .. })
                || fact.call().is_some_and(|call| reports.contains(call))
        })
        .await
    }

    /// A CLI's last prompt, if it gave no sign of having read that. A letter counts as taken once it
    /// is in a prompt, which is before the CLI has it.
    pub(super) async fn unread_prompt(&self, session: SessionId) -> Result<Option<String>> {
        let last = self.facts(session).await?.into_iter().rfind(|(_, fact)| {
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
        // Its own history file, which has been imported, would have it.
        let was_read = self.runs.host().store.has_imported_prompt(session, prompt.at).await?;
        Ok((!was_read).then_some(prompt.content.text))
    }

    async fn taken_by(&self, session: SessionId) -> Result<HashSet<RecordKey>> {
        let facts = self.facts(session).await?;
        let delegations = calls_to(&facts, &["agent"]);
        let may_take_messages = |fact: &Fact| match fact {
            Fact::ToolFinished { call, .. } => delegations.contains(call.as_str()),
            _ => matches!(fact, Fact::MessageReceived | Fact::PromptSubmitted),
        };
        let events = self.read(&facts, may_take_messages).await?;
        Ok(events
            .iter()
            .flat_map(|it| {
                Vec::<RecordKey>::deserialize(&it.content.input["letters"]).unwrap_or_default()
            })
            .collect())
    }

    /// The facts of all runs of `session`.
    async fn facts(&self, session: SessionId) -> Result<Vec<(Position, Fact)>> {
        let Host { store, device, .. } = self.runs.host();
        Ok(StreamReader::new(store, Journal::new(*device, session).runs).history_facts().await?)
    }

    /// The events behind those `facts` that are wanted.
    async fn read(
        &self,
        facts: &[(Position, Fact)],
        is_wanted: impl Fn(&Fact) -> bool,
    ) -> Result<Vec<Event>> {
        let positions =
            Vec::from_iter(facts.iter().filter_map(|(at, fact)| is_wanted(fact).then_some(*at)));
        let events = self.runs.host().store.read_whole(&positions).await?;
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
