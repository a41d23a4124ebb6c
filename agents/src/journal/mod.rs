//! A launched session's streams on this device, and the state that they fold to.
//!
//! Only this device's own streams are ever read here, and those that it took over with a restored
//! backup, so nothing that was synced or imported acts.

mod options;
mod placement;
mod question;

use annals_domain::{
    Content, DeviceId, Event, Fact, Place, RecordKey, SessionId, SourceId, Timestamp, TurnOutcome,
};
use annals_eventstore::{Append, Error, Recorded, Result, Store, Stream, StreamReader};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::{
    options::RunOptions,
    question::{Answer, Question, QuestionDetails, QuestionKind},
};
pub(crate) use self::{placement::Placement, question::IS_FINAL};

/// Starts the id of a session to which its CLI gave none in time.
pub const GENERATED_ID_PREFIX: &str = "run-";
const RETRY_AFTER: std::time::Duration = std::time::Duration::from_millis(250);
/// Long enough for the database to be started again.
const MAX_RETRIES: u32 = 120;

/// What a launched session is doing.
#[derive(Clone, Debug)]
pub struct RunState {
    /// The session.
    pub session: SessionId,
    /// What its last run was started with.
    pub choices: RunOptions,
    /// How that ended; `None` while it runs.
    pub outcome: Option<TurnOutcome>,
    /// The call that waits for a person.
    pub question: Option<Question>,
    /// The prompts that wait for the turn to end.
    pub queued: Vec<String>,
    /// Whether the session was forgotten, which leaves nothing to go on from.
    pub is_erased: bool,
    /// Whether Annals' own engine runs it.
    pub is_built_in: bool,
    pub(crate) seat: Placement,
    /// Whether its last run was ended by another process, Annals having died.
    pub(crate) was_abandoned: bool,
    /// What that run was waiting for when it ended.
    pub(crate) left_wanting: Option<QuestionKind>,
    pub(crate) started_at: Timestamp,
    /// Where in the log that run began, which orders runs when the clock does not.
    pub(crate) started_position: i64,
    pub(crate) vendor_id: Option<String>,
    pub(crate) worktree: Option<String>,
    /// The first of `queued`.
    pub(crate) next: Option<Recorded>,
}

/// The `input` of a [`Fact::RunStarted`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunStartedPayload {
    pub choices: RunOptions,
    pub worktree: Option<String>,
    pub seat: Placement,
    pub is_built_in: bool,
}

impl RunState {
    /// Whether it is the built-in agent's, and stopped short, so that it can go on with no prompt.
    pub fn can_continue(&self) -> bool {
        self.is_built_in && self.outcome != Some(TurnOutcome::Completed)
    }

    /// The name under which it works for another agent, if it does.
    pub fn worker_name(&self) -> Option<&str> {
        self.seat.root.map(|_| self.seat.name.as_str())
    }

    /// Up to where its next run takes requests as dealt with, given the `last` of them. What the
    /// built-in agent was sent before it stopped is still for it.
    pub(crate) fn resumes_hearing(&self, last: i64) -> i64 {
        self.next.as_ref().filter(|_| self.is_built_in).map_or(last, |next| next.version - 1)
    }

    /// Of a session whose lock is ours.
    pub(crate) fn has_crashed(&self) -> bool {
        self.outcome.is_none() || self.was_abandoned
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Journal {
    pub session: SessionId,
    /// Written by whoever holds the session's lock.
    pub runs: Stream,
    /// Written by anyone.
    pub requests: Stream,
    /// What the session's workers are sent, and send. Written by whoever holds its lock.
    pub letters: Stream,
    /// What was done for it after a run had ended. Written by anyone.
    pub asides: Stream,
}

/// Whether `device` launched `session`, or took it over.
pub async fn is_launched(store: &Store, device: DeviceId, session: SessionId) -> Result<bool> {
    StreamReader::new(store, Journal::new(device, session).runs).has_history().await
}

/// The state of `session`, if `device` launched it or took it over.
pub async fn state(
    store: &Store,
    device: DeviceId,
    session: SessionId,
) -> Result<Option<RunState>> {
    const KINDS: [&str; 9] = [
        "run_started",
        "run_identified",
        "permission_asked",
        "permission_decided",
        "question_asked",
        "question_settled",
        "mode_changed",
        "requests_heard",
        "run_ended",
    ];
    let journal = Journal::new(device, session);
    let runs = StreamReader::new(store, journal.runs);
    let mut events = runs.since_last("run_started", &KINDS).await?;
    let has_run_here = !events.is_empty();
    if !has_run_here {
        let facts = runs.history_facts().await?;
        let start = facts.iter().rposition(|(_, fact)| matches!(fact, Fact::RunStarted { .. }));
        let Some(start) = start else { return Ok(None) };
        let wanted = facts[start..].iter().filter(|(_, fact)| KINDS.contains(&fact.kind()));
        events = store.read_whole(&Vec::from_iter(wanted.map(|(position, _)| *position))).await?;
    }
    let Some(Recorded { event: first, erased, position, .. }) = events.first() else {
        return Ok(None);
    };
    let Fact::RunStarted { mut heard, .. } = first.fact else { return Ok(None) };
    let RunStartedPayload { choices, worktree, seat, is_built_in } =
        RunStartedPayload::deserialize(&first.content.input).unwrap_or_default();
    let mut state = RunState {
        session,
        choices,
        outcome: None,
        question: Question::left_open(events.iter().map(|it| &it.event)),
        queued: Vec::new(),
        is_erased: *erased,
        is_built_in,
        seat,
        was_abandoned: false,
        left_wanting: None,
        started_at: first.at,
        started_position: *position,
        vendor_id: None,
        worktree,
        next: None,
    };
    for Recorded { event, .. } in &events {
        match event.fact {
            Fact::RunIdentified => state.vendor_id = Some(event.content.subject.clone()),
            Fact::RunEnded { outcome, abandoned, .. } => {
                (state.outcome, state.was_abandoned) = (Some(outcome), abandoned);
                state.left_wanting = state.question.take().map(|open| open.details.wants);
            }
            Fact::ModeChanged { mode } => state.choices.mode = Some(mode),
            Fact::RequestsHeard { through } => heard = through,
            _ => {}
        }
    }
    // A run on another device counted the requests of another stream.
    for request in journal.requests_after(store, if has_run_here { heard } else { 0 }).await? {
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

impl Journal {
    pub fn new(device: DeviceId, session: SessionId) -> Self {
        let name = session.to_string();
        let [runs, requests, letters, asides] =
            ["runs", "requests", "letters", "asides"].map(|purpose| stream(device, purpose, &name));
        Self { session, runs, requests, letters, asides }
    }

    pub async fn requests_after(&self, store: &Store, version: i64) -> Result<Vec<Recorded>> {
        StreamReader::new(store, self.requests).after(version).await
    }

    /// The clock of the latest event that a run of the session recorded, on any device.
    pub async fn last_clock(&self, store: &Store) -> Result<Option<Timestamp>> {
        store.last_live_clock(self.session).await
    }

    /// The version of the event by which the model made `call`.
    pub async fn version_of_call(&self, store: &Store, call: &str) -> Result<i64> {
        let first = StreamReader::new(store, self.runs).first_of_call(call).await?;
        Ok(first.map(|it| it.version).unwrap_or_default())
    }

    pub async fn request(&self, store: &Store, fact: Fact, content: Content) -> Result<()> {
        append(
            store,
            self.requests,
            Event::new(self.session, RecordKey(Uuid::new_v4()), Utc::now(), fact).with(content),
        )
        .await
    }
}

pub(crate) fn stream(device: DeviceId, purpose: &str, name: &str) -> Stream {
    Stream { device, source: SourceId::derive(purpose, name), revision: 1 }
}

/// Appends to a stream that anyone may write to.
pub(crate) async fn append(store: &Store, stream: Stream, event: Event) -> Result<()> {
    let expected_version = store.version(stream).await?;
    let mut append = Append { id: Uuid::new_v4(), stream, expected_version, events: vec![event] };
    loop {
        match store.append(&append).await {
            Err(Error::Conflict { actual, .. }) => append.expected_version = actual,
            outcome => return outcome.map(drop),
        }
    }
}

/// Appends to a stream of our own, waiting out a database that is away. Gives its new version, and
/// the events back.
pub(crate) async fn append_patiently(
    store: &Store,
    mut append: Append,
) -> Result<(i64, Vec<Event>)> {
    let mut retries = 0;
    loop {
        match store.append(&append).await {
            Ok(appended) => return Ok((appended.version, append.events)),
            // While the database was away, another process took the run for interrupted.
            Err(Error::Conflict { actual, .. }) => append.expected_version = actual,
            Err(Error::Unavailable(_)) if retries < MAX_RETRIES => {
                retries += 1;
                tokio::time::sleep(RETRY_AFTER).await;
            }
            Err(error) => return Err(error),
        }
    }
}

/// An event that takes its place among those of a run.
pub(crate) fn live(session: SessionId, at: Timestamp, fact: Fact, content: Content) -> Event {
    let place = Place { clock: at, line: Place::LIVE_LINE };
    Event { session, key: RecordKey(Uuid::new_v4()), at, place, fact, content }
}

/// All of `stream`, after what it continues from a restored backup.
pub(crate) async fn history(store: &Store, stream: Stream) -> Result<Vec<Recorded>> {
    StreamReader::new(store, stream).history().await
}

pub(crate) async fn events_after(
    store: &Store,
    stream: Stream,
    version: i64,
) -> Result<Vec<Recorded>> {
    StreamReader::new(store, stream).after(version).await
}
