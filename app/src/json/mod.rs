//! The JSON that the API and the command line share. Scripts depend on these names.

mod audit;
mod overview;
mod policy;
mod runs;
mod totals;

use std::collections::BTreeSet;

use annals_domain::{
    Fact, Position, Relation, SessionId, StepNumber, Timestamp, WaitingFor, test_runs::TestResult,
};
use annals_projections::{Standing, search, sessions, timeline, usage::Certainty};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    format,
    steps::{Answers, MaskedStep, Settlement},
};

pub use self::{
    audit::{Command, FileUse, Secret, Tabular, csv},
    overview::Overview,
    policy::{PolicyLists, PolicyVerdict},
    runs::RunEvent,
    totals::{Project, Totals, Usage},
};

/// Token counts. No token is in two fields.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tokens {
    /// Sent to the model, leaving out both caches.
    pub(crate) input: u64,
    /// Produced by the model, reasoning included.
    pub(crate) output: u64,
    pub(crate) cache_read: u64,
    pub(crate) cache_write: u64,
}

impl From<annals_domain::Tokens> for Tokens {
    fn from(
        annals_domain::Tokens { input, output, cache_read, cache_write }: annals_domain::Tokens,
    ) -> Self {
        Self { input, output, cache_read, cache_write }
    }
}

/// A session. Its figures leave out what it inherited, and only those named `total_…` include its
/// sub-agents.
#[derive(Serialize, ToSchema)]
pub struct Session {
    #[schema(value_type = Uuid)]
    id: SessionId,
    /// The vendor's id.
    source_id: String,
    agent: String,
    title: String,
    /// Its repository, or else its folder.
    project: Option<String>,
    /// The folder in which it began.
    folder: Option<String>,
    branch: Option<String>,
    #[schema(value_type = Option<Uuid>)]
    parent: Option<SessionId>,
    /// `sub_agent`, `fork` or `continuation`.
    #[schema(value_type = Option<String>)]
    relation: Option<Relation>,
    /// `waiting`, `running`, `completed`, `interrupted`, `failed` or `empty`.
    #[schema(value_type = String)]
    status: sessions::Status,
    /// `permission`, `question` or `plan`, if it is waiting.
    #[schema(value_type = Option<String>)]
    waiting_for: Option<WaitingFor>,
    /// Which of those its last turn asked for, if that turn ended without an answer.
    #[schema(value_type = Option<String>)]
    unanswered: Option<WaitingFor>,
    starred: bool,
    archived: bool,
    /// Whether its content was erased.
    forgotten: bool,
    /// The vendor's command that takes it up again.
    resume_command: Option<String>,
    /// How often the vendor shortened or edited its file.
    rewrites: usize,
    #[schema(value_type = String, format = DateTime)]
    started_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    updated_at: Timestamp,
    /// Whether the vendor recorded no time, so that either of those is the time of its file.
    times_approximate: bool,
    steps: i64,
    prompts: i64,
    tool_calls: i64,
    models: Vec<String>,
    tokens: Tokens,
    /// Of the tokens and cost: `exact`, `estimated`, `incomplete` (too low) or `unknown`.
    #[schema(value_type = String)]
    accuracy: Certainty,
    /// Of the use that is known and has a price; null if none is.
    cost_usd: Option<f64>,
    unpriced_models: BTreeSet<String>,
    /// Its own cost and that of its sub-agents, at any depth.
    total_cost_usd: Option<f64>,
    total_tokens: Tokens,
    #[schema(value_type = String)]
    total_accuracy: Certainty,
    total_unpriced_models: BTreeSet<String>,
}

impl Session {
    /// `session` as it stands at `now`.
    pub fn new(session: sessions::Session, now: Timestamp) -> Self {
        let (status, (parent, relation)) = (session.status(now), session.parent.unzip());
        let (waiting_for, unanswered) =
            (session.waiting(now).map(|it| it.kind), session.unanswered(now));
        let resume_command = format::resume_command(&session);
        let whole = session.whole().clone();
        let sessions::Session {
            id,
            source_id,
            agent,
            title,
            project,
            branch,
            models,
            marks,
            totals,
            ..
        } = session;
        Self {
            id,
            source_id,
            agent,
            title,
            project,
            folder: session.folder,
            branch,
            parent,
            relation,
            status,
            waiting_for,
            unanswered,
            starred: marks.starred,
            archived: marks.archived,
            forgotten: session.forgotten,
            resume_command,
            rewrites: session.rewrites.len(),
            started_at: session.started_at,
            updated_at: session.updated_at,
            times_approximate: session.times_approximate,
            steps: session.steps,
            prompts: totals.prompts,
            tool_calls: totals.tool_calls,
            models,
            tokens: totals.tokens.into(),
            accuracy: totals.certainty(),
            cost_usd: totals.cost_usd(),
            unpriced_models: totals.unpriced_models,
            total_cost_usd: whole.cost_usd(),
            total_tokens: whole.tokens.into(),
            total_accuracy: whole.certainty(),
            total_unpriced_models: whole.unpriced_models,
        }
    }
}

/// One step of a replay. It also has `kind`, and the fields of that kind.
#[derive(Serialize, ToSchema)]
pub struct Step {
    #[schema(value_type = i64)]
    step: StepNumber,
    #[schema(value_type = String, format = DateTime)]
    at: Timestamp,
    #[serde(flatten)]
    #[schema(value_type = Kind)]
    fact: Fact,
    #[serde(skip_serializing_if = "String::is_empty")]
    subject: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    text: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    input: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<Image>,
    /// Set when the content is only a preview: the size of the whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    whole_bytes: Option<u64>,
    /// On a call that asked the person something, once that is settled.
    #[serde(skip_serializing_if = "Option::is_none")]
    settled: Option<Settlement>,
    /// On the result of a command that ran tests: `passed` or `failed`, by its output.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    tests: Option<TestResult>,
    inherited: bool,
    revised: bool,
    erased: bool,
    /// Whether secrets in it were masked.
    masked: bool,
}

/// What every kind of step has.
#[derive(Serialize, ToSchema)]
pub(crate) struct Kind {
    /// Such as `prompt_submitted` or `tool_called`.
    pub kind: &'static str,
}

#[derive(Serialize, ToSchema)]
struct Image {
    media_type: String,
    bytes: u64,
}

impl Step {
    /// `step`, with how its question was answered if it is a call that asked one.
    pub fn new(MaskedStep { step, masked }: MaskedStep, answers: &Answers) -> Self {
        let timeline::Step { place, at, fact, content, erased, tests, .. } = step;
        let settled = match &fact {
            Fact::ToolCalled { call, .. } => answers.settlement(call),
            _ => None,
        };
        Self {
            step: place.step,
            at,
            fact,
            subject: content.subject,
            text: content.text,
            input: content.input,
            images: content
                .images
                .into_iter()
                .map(|image| Image { bytes: image.size(), media_type: image.media_type })
                .collect(),
            whole_bytes: content.whole.map(|whole| whole.size),
            inherited: place.standing == Standing::Inherited,
            revised: place.standing == Standing::Revised,
            erased: erased || content.withheld,
            masked,
            settled,
            tests,
        }
    }
}

/// A step that matches a search.
#[derive(Serialize, ToSchema)]
pub struct Hit {
    #[schema(value_type = Uuid)]
    session: SessionId,
    source_id: String,
    agent: String,
    title: String,
    #[schema(value_type = i64)]
    step: StepNumber,
    #[schema(value_type = String, format = DateTime)]
    at: Timestamp,
    #[serde(rename = "in")]
    scope: &'static str,
    snippet: String,
    before: Vec<String>,
    after: Vec<String>,
    /// In a search for words, how well the session matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f64>,
    /// In a search for words, those that the session lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    missing: Option<Vec<String>>,
}

impl Hit {
    /// The hits of a search.
    pub fn all(found: &search::SearchResults) -> Vec<Self> {
        let hit = |(hit, session): (&search::Hit, &sessions::Session)| {
            let search::Excerpt { before, snippet, after, .. } = hit.excerpt.clone();
            let (source_id, agent, title) =
                (session.source_id.clone(), session.agent.clone(), session.title.clone());
            Self {
                session: hit.session,
                source_id,
                agent,
                title,
                step: hit.step,
                at: hit.at,
                scope: hit.scope.name(),
                snippet,
                before,
                after,
                score: hit.rank.as_ref().map(|rank| rank.score),
                missing: hit.rank.as_ref().map(|rank| rank.missing.clone()),
            }
        };
        found.with_sessions().map(hit).collect()
    }
}

/// The state of recording.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Live {
    /// The position in the log that the read models have reached.
    #[schema(value_type = i64)]
    pub position: Position,
    /// The import under way, if it is the first or a large one.
    pub import: Option<ImportProgress>,
    /// What keeps Annals from recording just now.
    pub trouble: Option<String>,
    /// How many sessions need the person. A team server says 0.
    pub waiting: i64,
    /// The alerts of the last half minute.
    pub alerts: Vec<crate::alerts::Alert>,
}

/// How far an import has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct ImportProgress {
    /// The bytes read.
    pub bytes: u64,
    /// The bytes to read; 0 until that is known.
    pub total_bytes: u64,
}
