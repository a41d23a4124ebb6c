//! What was done in a period and what is left open, by project.

mod open;
mod wording;

use std::{collections::BTreeMap, ops::RangeInclusive};

use annals_domain::{Relation, SessionId, Timestamp};
use annals_projections::{
    Filter,
    files::{self, SessionCommit, review::opened_pull_requests},
    sessions::{self as cards, Selection, Session},
    usage::{self, Dimension, Totals},
};
use chrono::{TimeDelta, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Filters, Result, context::Freshness, format, sessions};

pub use open::{OpenItem, OpenKind};

const DEFAULT_SINCE: &str = "7d";

/// The work of a period.
#[derive(Serialize, ToSchema)]
pub struct Digest {
    /// Its start.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// Its end, or now.
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    /// What all of it cost.
    #[serde(flatten)]
    pub cost: CostChange,
    /// The costliest first.
    pub projects: Vec<ProjectDigest>,
}

/// The work in one project.
#[derive(Serialize, ToSchema)]
pub struct ProjectDigest {
    /// Its name, or "No project".
    pub name: String,
    /// Its folder.
    pub path: Option<String>,
    /// What was asked, the earliest first. Sub-agents count with their parents.
    pub sessions: Vec<DigestSession>,
    /// The commits that those sessions made in the period.
    pub commits: Vec<SessionCommit>,
    /// The addresses of the pull requests that they opened in it.
    pub pull_requests: Vec<String>,
    /// What is unfinished now.
    pub open: Vec<OpenItem>,
    /// What it cost.
    #[serde(flatten)]
    pub cost: CostChange,
}

/// A session that was active in the period.
#[derive(Serialize, ToSchema)]
pub struct DigestSession {
    /// Its id.
    #[schema(value_type = Uuid)]
    pub id: SessionId,
    /// Its agent.
    pub agent: String,
    /// Its title, or else its first prompt.
    pub title: String,
    /// How it stands now.
    #[schema(value_type = String)]
    pub status: sessions::Status,
}

/// A cost, beside that of the period before.
#[derive(Serialize, ToSchema)]
pub struct CostChange {
    /// At list prices; null if none of the use has a price.
    pub cost_usd: Option<f64>,
    /// The same for the period before, as far as this one has got.
    pub previous_cost_usd: Option<f64>,
    #[serde(skip)]
    totals: Totals,
}

impl CostChange {
    fn new(totals: Totals, previous: &Totals) -> Self {
        let usd = |it: &Totals| it.cost_usd().or((it.sessions() == 0).then_some(0.0));
        Self { cost_usd: usd(&totals), previous_cost_usd: usd(previous), totals }
    }
}

/// The digest of the period that `filters` give, by default the last seven days.
pub async fn digest(app: &App, filters: &Filters) -> Result<Digest> {
    let since = filters.since.clone().filter(|it| !it.trim().is_empty());
    let filters = Filters { since: since.or(Some(DEFAULT_SINCE.into())), ..filters.clone() };
    let (filter, now) = (filters.resolve(app, Freshness::Recent).await?, Utc::now());
    let (since, until) = (filter.since.unwrap_or(now), filter.until.map_or(now, |it| it.min(now)));
    let shift = previous_shift(until - since);
    let before =
        Filter { since: Some(since - shift), until: Some(until - shift), ..filter.clone() };
    let ((total, mut spent), (total_before, spent_before)) =
        (by_project(app, &filter).await?, by_project(app, &before).await?);

    let selection = Selection { filter, ..Selection::default() };
    let mut by_path = BTreeMap::<_, Vec<Session>>::new();
    for session in
        cards::list(&app.log, &selection, app.prices()?).await?.sessions.into_iter().rev()
    {
        if !matches!(session.parent, Some((_, Relation::SubAgent))) && session.steps > 0 {
            by_path.entry(session.project.clone()).or_default().push(session);
        }
    }
    let (names, mut projects) = (sessions::project_names(app).await?, Vec::new());
    let (opened, period) = (opened_pull_requests(&app.log).await?, since..=until);
    for (path, sessions) in by_path {
        let key = path.clone().unwrap_or_default();
        let (totals, previous) =
            (spent.remove(&key).unwrap_or_default(), spent_before.get(&key).cloned());
        let is_own = |id| sessions.iter().any(|session| session.id == id);
        let own = opened.iter().filter(|(_, at, opener)| period.contains(at) && is_own(*opener));
        let pull_requests =
            app.with_folders_masked(Vec::from_iter(own.map(|it| it.0.clone()))).await?;
        let path = app.with_folders_masked(path).await?;
        projects.push(ProjectDigest {
            name: path.as_deref().map_or("No project", |path| names.of(path)).into(),
            path,
            commits: commits(app, &sessions, &period).await?,
            pull_requests,
            open: open::items(app, &sessions, now).await?,
            sessions: sessions.iter().map(|it| DigestSession::of(it, now)).collect(),
            cost: CostChange::new(totals, &previous.unwrap_or_default()),
        });
    }
    projects.sort_by_key(|project| std::cmp::Reverse(project.cost.totals.weight()));
    Ok(Digest { since, until, cost: CostChange::new(total, &total_before), projects })
}

impl DigestSession {
    fn of(session: &Session, now: Timestamp) -> Self {
        let (agent, title) = (session.agent.clone(), format::title(session).into());
        Self { id: session.id, agent, title, status: session.status(now) }
    }
}

/// How much earlier the period is that one of this `length` is compared with. Whole days or weeks
/// set a morning beside a morning, and Monday to Wednesday beside the same days.
fn previous_shift(length: TimeDelta) -> TimeDelta {
    // A day is an hour longer when the clocks go back.
    let days = (length - TimeDelta::minutes(61)).num_days() + 1;
    if days <= 1 { TimeDelta::days(1) } else { TimeDelta::weeks((days + 6) / 7) }
}

async fn by_project(app: &App, filter: &Filter) -> Result<(Totals, BTreeMap<String, Totals>)> {
    let report =
        usage::report(&app.log, filter, &[Dimension::Project], app.prices()?, app.zone()).await?;
    let groups = report.groups.into_iter().map(|group| (group.keys.concat(), group.totals));
    Ok((report.totals, groups.collect()))
}

/// The commits that `sessions` made in `period`.
async fn commits(
    app: &App,
    sessions: &[Session],
    period: &RangeInclusive<Timestamp>,
) -> Result<Vec<SessionCommit>> {
    let mut commits = Vec::<SessionCommit>::new();
    for session in sessions {
        for commit in files::commits(&app.log, session.id, false).await? {
            if period.contains(&commit.at) && commits.iter().all(|known| known.hash != commit.hash)
            {
                commits.push(commit);
            }
        }
    }
    commits.sort_by_key(|commit| commit.at);
    Ok(commits)
}
