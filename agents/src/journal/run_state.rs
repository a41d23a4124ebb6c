//! The state of a launched session, folded from its streams.

use annals_domain::{DeviceId, Fact, Position, SessionId, StreamVersion, Timestamp, TurnOutcome};
use annals_eventstore::{RecordedEvent, Result, Store, StreamReader};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::{
    options::RunOptions,
    placement::Placement,
    question::{Question, QuestionKind},
    streams::Journal,
};
use crate::payload::{Payload, UnreadablePayload};

/// What a launched session is doing.
#[derive(Clone, Debug)]
pub struct RunState {
    /// The session.
    pub session: SessionId,
    /// What its last run was started with.
    pub options: RunOptions,
    /// How that run ended; `None` while it is running.
    pub outcome: Option<TurnOutcome>,
    /// The question that waits for the user.
    pub question: Option<Question>,
    /// The prompts that wait for the turn to end.
    pub queued: Vec<String>,
    /// Whether the session was forgotten, so that it cannot continue.
    pub is_erased: bool,
    /// Whether the built-in agent runs it.
    pub is_built_in: bool,
    pub(crate) placement: Placement,
    /// Set if the options and restrictions of its last run are unknown, so that it cannot continue.
    pub(crate) unreadable: Option<UnreadablePayload>,
    /// Whether Annals died during its last run, which another process then closed.
    pub(crate) was_abandoned: bool,
    /// The kind of question that was open when that run ended.
    pub(crate) abandoned_question: Option<QuestionKind>,
    pub(crate) started_at: Timestamp,
    /// The log position at which that run began. It orders runs even if the clock was changed.
    pub(crate) started_position: Position,
    pub(crate) vendor_id: Option<String>,
    pub(crate) worktree: Option<String>,
    /// The first of `queued`.
    pub(crate) next: Option<RecordedEvent>,
}

/// The input of a [`Fact::RunStarted`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunStartedPayload {
    #[serde(rename = "choices")]
    pub options: RunOptions,
    pub worktree: Option<String>,
    #[serde(rename = "seat")]
    pub placement: Placement,
    pub is_built_in: bool,
}

impl Payload for RunStartedPayload {
    const NAME: &'static str = "start of the run";
}

impl RunState {
    /// Whether it is an interrupted or failed run of the built-in agent, which can continue without
    /// a prompt.
    pub fn can_continue(&self) -> bool {
        self.is_built_in && self.outcome != Some(TurnOutcome::Completed)
    }

    /// The name under which it works for another agent, if it does.
    pub fn worker_name(&self) -> Option<&str> {
        self.placement.root.map(|_| self.placement.name.as_str())
    }

    /// The version up to which the next run treats requests as handled, given the `last` version.
    /// Follow-ups that the built-in agent had not yet taken stay unhandled.
    pub(crate) fn handled_requests(&self, last: StreamVersion) -> StreamVersion {
        self.next.as_ref().filter(|_| self.is_built_in).map_or(last, |next| next.version - 1)
    }

    /// Whether Annals died during the last run. The caller must hold the session's lock.
    pub(crate) fn has_crashed(&self) -> bool {
        self.outcome.is_none() || self.was_abandoned
    }
}

/// Whether `device` launched `session`, or took it over.
pub async fn is_launched(store: &Store, device: DeviceId, session: SessionId) -> Result<bool> {
    StreamReader::new(store, Journal::new(device, session).runs).has_history().await
}

/// The state of `session`, if `device` launched it or took it over.
pub fn state(
    store: &Store,
    device: DeviceId,
    session: SessionId,
) -> BoxFuture<'_, Result<Option<RunState>>> {
    Box::pin(async move {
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
            events =
                store.read_whole(&Vec::from_iter(wanted.map(|(position, _)| *position))).await?;
        }
        let Some(RecordedEvent { event: first, erased, position, .. }) = events.first() else {
            return Ok(None);
        };
        let Fact::RunStarted { mut heard, .. } = first.fact else { return Ok(None) };
        let started = RunStartedPayload::decode(&first.content);
        let unreadable = started.as_ref().err().copied();
        let RunStartedPayload { options, worktree, placement, is_built_in } =
            started.ok().flatten().unwrap_or_default();
        let mut state = RunState {
            session,
            options,
            outcome: None,
            question: Question::left_open(events.iter().map(|it| &it.event)),
            queued: Vec::new(),
            is_erased: *erased,
            is_built_in,
            placement,
            unreadable,
            was_abandoned: false,
            abandoned_question: None,
            started_at: first.at,
            started_position: *position,
            vendor_id: None,
            worktree,
            next: None,
        };
        for RecordedEvent { event, .. } in &events {
            match event.fact {
                Fact::RunIdentified => state.vendor_id = Some(event.content.subject.clone()),
                Fact::RunEnded { outcome, abandoned, .. } => {
                    (state.outcome, state.was_abandoned) = (Some(outcome), abandoned);
                    state.abandoned_question = state.question.take().map(|open| open.details.wants);
                }
                Fact::ModeChanged { mode } => state.options.mode = Some(mode),
                Fact::RequestsHeard { through } => heard = through,
                _ => {}
            }
        }
        // A run on another device counted requests in its own stream, so its count does not apply
        // here.
        for request in journal
            .requests_after(store, if has_run_here { heard } else { StreamVersion::ZERO })
            .await?
        {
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
    })
}
