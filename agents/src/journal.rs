//! A launched session's two streams on this device, and the state that they fold to.
//!
//! Only this device's own streams are ever read here, so nothing that was synced or imported acts.

use annals_domain::{
    Content, DeviceId, Event, Fact, RecordKey, SessionId, SourceId, Timestamp, TurnOutcome,
};
use annals_eventstore::{Append, Error, Recorded, Result, Store, Stream, sql};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Choices;

/// Starts the id of a session to which its CLI gave none in time.
pub const OWN_ID_PREFIX: &str = "run-";

/// What a launched session is doing.
#[derive(Clone, Debug)]
pub struct State {
    /// The session.
    pub session: SessionId,
    /// What its last run was started with.
    pub choices: Choices,
    /// How that ended; `None` while it runs.
    pub outcome: Option<TurnOutcome>,
    /// The call that waits for a person.
    pub question: Option<Question>,
    /// The prompts that wait for the turn to end.
    pub queued: Vec<String>,
    /// Whether the session was forgotten, which leaves nothing to go on from.
    pub is_erased: bool,
    pub(crate) started_at: Timestamp,
    pub(crate) vendor_id: Option<String>,
    pub(crate) worktree: Option<String>,
    /// The first of `queued`.
    pub(crate) next: Option<Recorded>,
}

/// A call that waits for a person.
#[derive(Clone, Debug, Serialize)]
pub struct Question {
    /// What an answer names.
    pub id: RecordKey,
    /// The command, path or address.
    pub subject: String,
    /// Why it is asked about, a line each.
    pub reasons: String,
    /// The rest.
    #[serde(flatten)]
    pub terms: Terms,
}

/// The `input` of a [`Fact::PermissionAsked`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Terms {
    /// The vendor's name for the tool.
    pub tool: String,
    /// The rule that would allow the call from now on, if any can.
    pub rule: Option<String>,
    /// When it is denied for want of an answer.
    pub until: Timestamp,
}

/// The `input` of a [`Fact::RunStarted`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Started {
    pub choices: Choices,
    pub worktree: Option<String>,
}

impl Question {
    /// The question that `event` puts, if it puts one.
    pub fn of(event: &Event) -> Option<Self> {
        let Event { fact: Fact::PermissionAsked { .. }, content, key, .. } = event else {
            return None;
        };
        let terms = Terms::deserialize(&content.input).unwrap_or_default();
        Some(Self {
            id: *key,
            subject: content.subject.clone(),
            reasons: content.text.clone(),
            terms,
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Journal {
    pub session: SessionId,
    /// Written by whoever holds the session's lock.
    pub runs: Stream,
    /// Written by anyone.
    pub requests: Stream,
}

/// Whether `device` launched `session`.
pub async fn is_launched(store: &Store, device: DeviceId, session: SessionId) -> Result<bool> {
    Ok(store.version(Journal::new(device, session).runs).await? > 0)
}

/// The state of `session`, if `device` launched it.
pub async fn state(store: &Store, device: DeviceId, session: SessionId) -> Result<Option<State>> {
    const KINDS: [&str; 5] =
        ["run_started", "run_identified", "permission_asked", "permission_decided", "run_ended"];
    let journal = Journal::new(device, session);
    let query = "select position from events
        where tenant = $1 and stream = $2 and facts->>'kind' = any($3) and version >= (
            select version from events where tenant = $1 and stream = $2 and facts->>'kind' = 'run_started'
            order by version desc limit 1)";
    let events =
        read(store, query, &[&store.tenant(), &journal.runs.id(), &KINDS.as_slice()]).await?;
    let Some(Recorded { event: first, erased, .. }) = events.first() else { return Ok(None) };
    let Fact::RunStarted { heard, .. } = first.fact else { return Ok(None) };
    let Started { choices, worktree } =
        Started::deserialize(&first.content.input).unwrap_or_default();
    let mut state = State {
        session,
        choices,
        outcome: None,
        question: None,
        queued: Vec::new(),
        is_erased: *erased,
        started_at: first.at,
        vendor_id: None,
        worktree,
        next: None,
    };
    for Recorded { event, .. } in &events {
        match event.fact {
            Fact::RunIdentified => state.vendor_id = Some(event.content.subject.clone()),
            Fact::RunEnded { outcome, .. } => {
                (state.outcome, state.question) = (Some(outcome), None)
            }
            _ => state.question = Question::of(event),
        }
    }
    for request in journal.requests_after(store, heard).await? {
        match request.event.fact {
            Fact::MessageQueued => {
                state.queued.push(request.event.content.text.clone());
                state.next.get_or_insert(request);
            }
            Fact::CancelRequested => (state.queued, state.next) = (Vec::new(), None),
            Fact::PermissionAnswered { question, .. } => {
                _ = state.question.take_if(|open| open.id == question)
            }
            _ => {}
        }
    }
    Ok(Some(state))
}

/// The sessions that have a run with no end, on any device.
pub(crate) async fn unfinished(store: &Store) -> Result<Vec<SessionId>> {
    let query =
        "select session from ledger where tenant = $1 and kind in ('run_started', 'run_ended')
        group by session having count(*) filter (where kind = 'run_started') * 2 > count(*)";
    let rows = sql::query(&store.client().await?, query, &[&store.tenant()]).await?;
    Ok(rows.iter().map(|row| row.get(0)).collect())
}

impl Journal {
    pub fn new(device: DeviceId, session: SessionId) -> Self {
        let name = session.to_string();
        let [runs, requests] = ["runs", "requests"].map(|purpose| Stream {
            device,
            source: SourceId::derive(purpose, &name),
            revision: 1,
        });
        Self { session, runs, requests }
    }

    pub async fn requests_after(&self, store: &Store, version: i64) -> Result<Vec<Recorded>> {
        let query =
            "select position from events where tenant = $1 and stream = $2 and version > $3";
        read(store, query, &[&store.tenant(), &self.requests.id(), &version]).await
    }

    pub async fn request(&self, store: &Store, fact: Fact, content: Content) -> Result<()> {
        let id = Uuid::new_v4();
        let events = vec![Event::new(self.session, RecordKey(id), Utc::now(), fact).with(content)];
        let mut append = Append { id, stream: self.requests, expected_version: 0, events };
        loop {
            match store.append(&append).await {
                Err(Error::Conflict { actual, .. }) => append.expected_version = actual,
                outcome => return outcome.map(drop),
            }
        }
    }
}

/// The events, in full, at the positions that `query` selects.
async fn read(store: &Store, query: &str, values: sql::Values<'_>) -> Result<Vec<Recorded>> {
    let db = store.client().await?;
    let positions =
        Vec::from_iter(sql::query(&db, query, values).await?.iter().map(|row| row.get(0)));
    if positions.is_empty() {
        return Ok(Vec::new());
    }
    let mut events = store.read_at(&db, &positions).await?;
    for Recorded { position, event, .. } in &mut events {
        store.load_whole(&db, *position, &mut event.content).await?;
    }
    Ok(events)
}
