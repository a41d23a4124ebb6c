//! Reads a family back from the log.

use std::collections::HashSet;

use annals_domain::{Event, Fact, Place, RecordKey, SessionId};
use serde::Deserialize;

use super::{Family, Letter};
use crate::{
    Host, Result,
    journal::{self, Journal},
};

/// The id of the report on the run that `started` began.
pub(super) fn report_id(started: &Event) -> RecordKey {
    RecordKey::derive(&["report", &started.key.to_string()])
}

impl Family {
    pub(super) async fn restore(&self) -> Result<()> {
        let Host { store, device, .. } = self.runs.host();
        let (root, written) =
            (self.journal.session, journal::history(store, self.journal.letters).await?);
        *self.pen.lock().await = store.version(self.journal.letters).await?;
        if written.is_empty() {
            return Ok(());
        }
        for letter in written.into_iter().filter_map(|it| Letter::read(it.event.content)) {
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
        let query = "with own as (select * from own_events($1, $2, $3))
            select position from own where position > coalesce((
                select max(position) from own where facts->>'kind' = 'run_ended' and facts->>'abandoned' is null
                    and position < (select max(position) from own where facts->>'kind' = 'run_started')), 0)
            and (facts->>'kind' in ('run_started', 'assistant_spoke', 'turn_ended')
                or facts->>'call' in (select facts->>'call' from own where facts->>'name' in ('task_complete', 'escalate_question')))";
        self.read(session, query).await
    }

    /// A CLI's last prompt, if it gave no sign of having read that. A letter counts as taken once it
    /// is in a prompt, which is before the CLI has it.
    pub(super) async fn unread_prompt(&self, session: SessionId) -> Result<Option<String>> {
        let query = "select position from own_events($1, $2, $3)
            where facts->>'kind' in ('prompt_submitted', 'assistant_spoke', 'reasoning_noted', 'tool_called')
            order by position desc limit 1";
        let last = self.read(session, query).await?.pop();
        let Some(prompt) = last.filter(|it| it.fact == Fact::PromptSubmitted) else {
            return Ok(None);
        };
        // Its own history file, which has been imported, would have it.
        let store = &self.runs.host().store;
        let query = "select position from events where tenant = $1 and session = $2 and line <> $3
            and at >= $4 and facts->>'kind' = 'prompt_submitted' limit 1";
        let kept = journal::read(
            store,
            query,
            &[&store.tenant(), &session, &Place::LIVE_LINE, &prompt.at],
        )
        .await?;
        Ok(kept.is_empty().then_some(prompt.content.text))
    }

    async fn taken_by(&self, session: SessionId) -> Result<HashSet<RecordKey>> {
        let query = "with own as (select * from own_events($1, $2, $3))
            select position from own where facts->>'kind' in ('message_received', 'prompt_submitted')
                or facts->>'kind' = 'tool_finished' and facts->>'call' in (select facts->>'call' from own where facts->>'name' = 'agent')";
        let events = self.read(session, query).await?;
        Ok(events
            .iter()
            .flat_map(|it| {
                Vec::<RecordKey>::deserialize(&it.content.input["letters"]).unwrap_or_default()
            })
            .collect())
    }

    async fn read(&self, session: SessionId, query: &str) -> Result<Vec<Event>> {
        let Host { store, device, .. } = self.runs.host();
        let events = journal::read_own(store, Journal::new(*device, session).runs, query).await?;
        Ok(events.into_iter().map(|it| it.event).collect())
    }
}
