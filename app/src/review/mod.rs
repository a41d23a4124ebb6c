//! How a change was made, and what spending led to.

mod records;
mod test_status;
mod wording;

use std::{collections::BTreeSet, path::PathBuf};

use annals_domain::{SessionId, policy::Verdict};
use annals_projections::{
    Filter,
    audit::{self, Query},
    files::review::{self, ChangeQuery},
    sessions::{self, Session},
    usage::Totals,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{App, Error, Filters, Result, context::Freshness, format, json};

pub use annals_projections::files::review::{
    Change, CommitCost, CreditedStep, LineCounts, Outcomes, ReviewedFile, Share, StepId, Survival,
};
pub use records::{RecordFormat, WrittenRecords, write_records};
pub use test_status::{TestRun, TestStatus, Tests};
pub use wording::{
    Finding, Item, line_summary, outcome_notes, outcome_summary, share_cost, survival_figures,
};

/// Which change to review.
#[derive(Clone, Debug, Default, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReviewQuery {
    /// A range, a branch, a commit, or a pull request's number or address. By default, the branch
    /// that is checked out.
    pub target: Option<String>,
    /// A recorded project's folder or name. A hash or a pull request can be found without it.
    pub project: Option<String>,
    /// Whether to leave secrets unmasked.
    pub reveal: Option<bool>,
}

/// Which repositories may be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Any, for a person at the command line.
    Anywhere,
    /// Only those of recorded projects, for a server or an agent.
    RecordedProjects,
}

/// How a change was made.
#[derive(Serialize, ToSchema)]
pub struct Review {
    /// Its commits and its diff.
    #[serde(flatten)]
    pub change: Change,
    /// The sessions behind it, oldest first. Sub-agents count with their parents.
    pub sessions: Vec<ReviewedSession>,
    /// Whether those ran tests after the last edit.
    pub tests: Tests,
    /// Their commands that the policy would ask about or deny, oldest first.
    #[serde(serialize_with = "as_json::<_, json::Command, _>")]
    #[schema(value_type = Vec<json::Command>)]
    pub risky_commands: Vec<audit::Command>,
    /// The secrets that they saw, unless dismissed.
    #[serde(serialize_with = "as_json::<_, json::Secret, _>")]
    #[schema(value_type = Vec<json::Secret>)]
    pub secrets: Vec<audit::SeenSecret>,
    /// Their whole cost with sub-agents, each counted once; null if none of it is known and priced.
    pub cost_usd: Option<f64>,
    #[serde(skip)]
    totals: Totals,
}

fn as_json<T: Clone, Json: From<T> + Serialize, S: serde::Serializer>(
    items: &[T],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(items.iter().cloned().map(Json::from))
}

/// A session behind a change.
#[derive(Serialize, ToSchema)]
pub struct ReviewedSession {
    /// Its id.
    #[schema(value_type = Uuid)]
    pub id: SessionId,
    /// The vendor's id.
    pub source_id: String,
    /// Its agent.
    pub agent: String,
    /// Its title, or else its first prompt.
    pub title: String,
    /// The prompts, and its sub-agents' tasks, that led to the change.
    pub prompts: Vec<Prompt>,
    /// How many of the change's added lines it and its sub-agents wrote.
    pub lines: usize,
    /// Its whole cost with sub-agents.
    pub cost_usd: Option<f64>,
    #[serde(skip)]
    totals: Totals,
}

/// A prompt behind a change.
#[derive(Serialize, ToSchema)]
pub struct Prompt {
    /// Its first 1,000 bytes.
    pub text: String,
    /// The first step of the change that it led to.
    #[serde(flatten)]
    pub first: StepId,
}

impl ReviewedSession {
    fn of(session: &Session, steps: &[CreditedStep]) -> Self {
        let (own, mut seen) =
            (steps.iter().filter(|it| it.top_session == session.id), BTreeSet::new());
        let prompts = own.clone().filter_map(|step| {
            let text = step.prompt.as_ref().filter(|text| seen.insert(*text))?;
            Some(Prompt { text: text.clone(), first: step.id })
        });
        Self {
            id: session.id,
            source_id: session.source_id.clone(),
            agent: session.agent.clone(),
            title: format::title(session).into(),
            prompts: prompts.collect(),
            lines: own.map(|step| step.lines).sum(),
            cost_usd: session.whole().cost_usd(),
            totals: session.whole().clone(),
        }
    }
}

/// Reviews the change that `query` names.
pub async fn review(app: &App, query: &ReviewQuery, reach: Reach) -> Result<Review> {
    let (store, reveal) = (app.store(Freshness::Complete).await?, query.reveal == Some(true));
    let change = change(app, query, reach).await?;
    let among = Query { among: Some(change.members.clone()), reveal, ..Query::default() };
    let (policy, everywhere) = (app.home.policy()?, Filter::default());
    let (risky, mut secrets) = tokio::try_join!(
        audit::commands(store, &among, &policy, Verdict::Ask, None),
        audit::secrets_among(store, &everywhere, Some(&change.members)),
    )?;
    secrets.retain(|secret| !secret.dismissed);
    let mut totals = Totals::default();
    change.sessions.iter().for_each(|session| totals.merge(session.whole()));
    Ok(Review {
        sessions: change.sessions.iter().map(|it| ReviewedSession::of(it, &change.steps)).collect(),
        tests: test_status::of(app, &change, reveal).await?,
        risky_commands: app.with_folders_masked(risky).await?.items.into_iter().rev().collect(),
        secrets: app.with_folders_masked(secrets).await?,
        cost_usd: totals.cost_usd(),
        totals,
        change,
    })
}

async fn change(app: &App, query: &ReviewQuery, reach: Reach) -> Result<Change> {
    let folder = match query.project.as_deref().map(str::trim).filter(|it| !it.is_empty()) {
        Some(project) => Some(folder_of(app, project).await?),
        None => current_folder(app),
    };
    let (target, reveal) = (query.target.clone(), query.reveal == Some(true));
    let query =
        ChangeQuery { target, folder, known_only: reach == Reach::RecordedProjects, reveal };
    Ok(Box::pin(review::change(&app.log, &query, app.prices()?)).await?)
}

/// Where the person is. A server's own folder says nothing of that.
pub(crate) fn current_folder(app: &App) -> Option<PathBuf> {
    app.live.is_none().then(std::env::current_dir)?.ok()
}

/// The folder that `project` is, or the project that has this name.
async fn folder_of(app: &App, project: &str) -> Result<PathBuf> {
    let mut named = sessions::project_paths(&app.log).await?;
    named.retain(|path| format::folder_name(path).eq_ignore_ascii_case(project));
    match &app.with_folders_masked(named.clone()).await?[..] {
        [] => Ok(project.into()),
        [_] => Ok(named.remove(0).into()),
        several => Err(Error::invalid(format!(
            "several projects are named `{project}`. Give one of these folders: {}",
            several.join(", ")
        ))),
    }
}

/// The sessions behind a commit or a pull request, without their sub-agents.
pub(crate) async fn sessions_behind(
    app: &App,
    target: String,
    project: Option<&str>,
) -> Result<Vec<SessionId>> {
    let project = project.map(|it| it.trim_start_matches('=').into());
    let query = ReviewQuery { target: Some(target), project, reveal: None };
    let change = change(app, &query, Reach::RecordedProjects).await?;
    Ok(change.sessions.iter().map(|session| session.id).collect())
}

/// The commits, pull requests and lasting lines that the use which passes `filters` led to.
pub async fn outcomes(app: &App, filters: &Filters) -> Result<Outcomes> {
    let filter = filters.resolve(app, Freshness::Current).await?;
    Ok(Box::pin(review::outcomes(&app.log, &filter, app.prices()?)).await?)
}
