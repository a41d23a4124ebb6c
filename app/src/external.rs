//! Recording the sessions of another program, which sends its own events.

use annals_domain::{
    Accuracy, Action, ChangeKind, Content, Event, Fact, Outcome, RecordKey, SessionId, SourceId,
    StreamVersion, Timestamp, TitleOrigin, Tokens, TurnOutcome, Usage,
};
use annals_eventstore::{Append, Error as StoreError, Stream};
use annals_sources::vendors;
use chrono::Datelike;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{App, Error, Result, json, runs};

const MAX_EVENTS: usize = 10_000;
const MAX_NAME_BYTES: usize = 200;
const MAX_TOKENS: u64 = 1_000_000_000_000;

/// Events of one session, stored all or none.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Batch {
    /// Chosen by the caller. Sending the same batch again succeeds and adds nothing.
    id: Uuid,
    /// The program's name: lower-case letters, digits, `-`, `_` and `.`.
    agent: String,
    /// The program's own id for the session.
    source_id: String,
    /// If given, the `version` of the last answer; 0 for a new session.
    #[schema(value_type = Option<i64>)]
    expected_version: Option<StreamVersion>,
    /// From 1 to 10,000. Steps are ordered by their times, and then as they were sent.
    events: Vec<ExternalEvent>,
}

#[derive(Deserialize, ToSchema)]
struct ExternalEvent {
    #[schema(value_type = String, format = DateTime)]
    at: Timestamp,
    #[serde(flatten)]
    fact: ExternalFact,
}

#[derive(Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
enum ExternalFact {
    SessionTitled {
        text: String,
    },
    FolderEntered {
        subject: String,
    },
    BranchEntered {
        subject: String,
    },
    PromptSubmitted {
        text: String,
    },
    AssistantSpoke {
        text: String,
    },
    ReasoningNoted {
        text: String,
    },
    ToolCalled {
        call: String,
        name: String,
        /// `run_command`, `read`, `edit`, `search`, `delegate` or `other`.
        #[schema(value_type = Option<String>)]
        action: Option<Action>,
        /// The command, path or pattern.
        #[serde(default)]
        subject: String,
        #[serde(default)]
        input: serde_json::Value,
    },
    ToolFinished {
        call: String,
        /// `ok`, `failed`, `refused`, `interrupted` or `unknown`.
        #[schema(value_type = String)]
        outcome: Outcome,
        exit_code: Option<i64>,
        #[serde(default)]
        text: String,
    },
    FileChanged {
        call: String,
        /// `created`, `modified` or `deleted`.
        #[schema(value_type = String)]
        change: ChangeKind,
        /// The path.
        subject: String,
        /// A unified diff.
        #[serde(default)]
        text: String,
    },
    UsageReported {
        model: String,
        tokens: json::Tokens,
        /// `exact` (the default), `estimated` or `incomplete`.
        #[serde(default)]
        #[schema(value_type = String)]
        accuracy: Accuracy,
    },
    TurnEnded {
        /// `completed`, `interrupted` or `failed`.
        #[schema(value_type = String)]
        outcome: TurnOutcome,
        #[serde(default)]
        text: String,
    },
}

/// Where a batch was stored.
#[derive(Serialize, ToSchema)]
pub struct Stored {
    #[schema(value_type = Uuid)]
    session: SessionId,
    /// The session's version after this batch.
    #[schema(value_type = i64)]
    version: StreamVersion,
}

/// Appends events to a session of the caller's own, creating it if it is new.
pub async fn append(app: &App, batch: Batch) -> Result<Stored> {
    let (id, expected, session) =
        (batch.id, batch.expected_version, SessionId::derive(&batch.agent, &batch.source_id, None));
    let stream = Stream {
        device: app.device,
        source: SourceId::derive("api", &session.to_string()),
        revision: 1,
    };
    if annals_domain::agent::is_built_in(&batch.agent)
        && batch.source_id.starts_with(annals_agents::GENERATED_ID_PREFIX)
    {
        return Err(Error::invalid(
            "that names a session of a built-in agent. Give your program's name as `agent`",
        ));
    }
    if vendors::ALL.iter().any(|vendor| vendor.name == batch.agent) {
        let imported = crate::sessions::summary(app, session).await?;
        return Err(imported.as_ref().map(runs::read_only).unwrap_or_else(|| {
            Error::invalid(format_args!(
                "sessions of `{}` come from its own files. Give your program's name as `agent`",
                batch.agent
            ))
        }));
    }
    let events = events(batch, session)?;
    let mut append = Append { id, stream, expected_version: expected.unwrap_or_default(), events };
    let appended = loop {
        match app.log.append(&append).await {
            Err(StoreError::Conflict { actual, .. }) if expected.is_none() => {
                append.expected_version = actual
            }
            outcome => break outcome?,
        }
    };
    app.catch_up().await?;
    Ok(Stored { session, version: appended.version })
}

fn events(
    Batch { id, agent, source_id, events, .. }: Batch,
    session: SessionId,
) -> Result<Vec<Event>> {
    if !name("agent", agent.clone())?
        .bytes()
        .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.'))
    {
        return Err(Error::invalid(
            "`agent` may have only lower-case letters, digits, `-`, `_` and `.`",
        ));
    }
    let Some(first) = events.first().filter(|_| events.len() <= MAX_EVENTS) else {
        return Err(Error::invalid("`events` must have from 1 to 10,000 events"));
    };
    // In every batch, so that a retry is the same whether or not it was the first. It counts once.
    let started = Fact::SessionStarted {
        agent,
        source_id: name("source_id", source_id)?,
        agent_version: None,
    };
    let start = Event::new(
        session,
        RecordKey::derive(&[started.kind(), &session.to_string()]),
        first.at,
        started,
    );
    let sent = events.into_iter().enumerate().map(|(index, ExternalEvent { at, fact })| {
        if !(1970..=9999).contains(&at.year()) {
            return Err(Error::invalid(format_args!(
                "`at` of event {index} is not between the years 1970 and 9999"
            )));
        }
        let (fact, content) = translate(fact)?;
        Ok(Event::new(
            session,
            RecordKey::derive(&["api", &id.to_string(), &index.to_string()]),
            at,
            fact,
        )
        .with(content))
    });
    [Ok(start)].into_iter().chain(sent).collect()
}

fn translate(fact: ExternalFact) -> Result<(Fact, Content)> {
    Ok(match fact {
        ExternalFact::SessionTitled { text } => {
            (Fact::SessionTitled { origin: TitleOrigin::Vendor }, Content::text(text))
        }
        ExternalFact::FolderEntered { subject } => (Fact::FolderEntered, Content::subject(subject)),
        ExternalFact::BranchEntered { subject } => (Fact::BranchEntered, Content::subject(subject)),
        ExternalFact::PromptSubmitted { text } => (Fact::PromptSubmitted, Content::text(text)),
        ExternalFact::AssistantSpoke { text } => (Fact::AssistantSpoke, Content::text(text)),
        ExternalFact::ReasoningNoted { text } => (Fact::ReasoningNoted, Content::text(text)),
        ExternalFact::ToolCalled { call, name: tool, action, subject, input } => (
            Fact::ToolCalled {
                call: name("call", call)?,
                name: name("name", tool)?,
                action: action.unwrap_or(Action::Other),
                within: None,
                response: None,
            },
            Content { input, ..Content::subject(subject) },
        ),
        ExternalFact::ToolFinished { call, outcome, exit_code, text } => (
            Fact::ToolFinished { call: name("call", call)?, outcome, exit_code },
            Content::text(text),
        ),
        ExternalFact::FileChanged { call, change, subject, text } => (
            Fact::FileChanged { call: name("call", call)?, change },
            Content { text, ..Content::subject(subject) },
        ),
        ExternalFact::UsageReported {
            model,
            tokens: json::Tokens { input, output, cache_read, cache_write },
            accuracy,
        } => {
            let tokens = Tokens { input, output, cache_read, cache_write };
            if tokens.total() > MAX_TOKENS {
                return Err(Error::invalid(
                    "`tokens` is over a trillion, which no model call uses",
                ));
            }
            (
                Fact::UsageReported(Usage {
                    model: name("model", model)?,
                    tokens,
                    accuracy,
                    ..Usage::default()
                }),
                Content::default(),
            )
        }
        ExternalFact::TurnEnded { outcome, text } => {
            (Fact::TurnEnded { outcome }, Content::text(text))
        }
    })
}

/// Names become permanent facts, so they must be short and plain.
fn name(field: &str, value: String) -> Result<String> {
    if value.is_empty() || value.len() > MAX_NAME_BYTES || value.contains(char::is_control) {
        return Err(Error::invalid(format_args!(
            "`{field}` must have from 1 to {MAX_NAME_BYTES} bytes, and no control characters"
        )));
    }
    Ok(value)
}
