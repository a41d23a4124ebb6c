//! Tokens and cost, by group and by project.

use std::cmp::Reverse;

use annals_projections::{sessions, usage};
use chrono::NaiveDate;

use crate::{App, Filters, Result, context::Freshness, folders::NamesFolders, parse_names};

pub use annals_projections::{
    sessions::Project,
    usage::{Certainty, Dimension, Group, Report, Totals, model_of},
};

/// Which rows of a report to keep. Its totals cover all of them regardless.
#[derive(Clone, Copy)]
pub enum Rows {
    /// Every row.
    All,
    /// This many: the latest if the report is by time, and otherwise the costliest.
    Top(usize),
    /// `take` rows after the first `skip`.
    #[expect(missing_docs)]
    Range { skip: usize, take: usize },
}

/// Which cost a session is ranked by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ranking {
    /// Its own, which is the order that scripts know.
    Own,
    /// That with its sub-agents'.
    WithSubAgents,
}

/// A report, cut to the rows that were asked for.
pub struct Usage {
    /// What it is grouped by.
    pub dimensions: Vec<Dimension>,
    /// The rows and the totals.
    pub report: Report,
    /// How many rows it had before it was cut.
    pub all_rows: usize,
    /// The date of the price table.
    pub prices_as_of: NaiveDate,
}

/// The dimensions that a comma-separated list names; by default, the day.
pub fn dimensions(list: Option<&str>) -> Result<Vec<Dimension>> {
    parse_names("by", list.or(Some("day")), &Dimension::ALL, Dimension::name)
}

/// Tokens and cost, grouped by `dimensions`. Each agent has its own blocks, so those are also
/// grouped by agent.
pub async fn report(
    app: &App,
    filters: &Filters,
    mut dimensions: Vec<Dimension>,
    rows: Rows,
    ranking: Ranking,
) -> Result<Usage> {
    if dimensions.contains(&Dimension::Block) && !dimensions.contains(&Dimension::Agent) {
        dimensions.push(Dimension::Agent);
    }
    let (filter, prices) = (filters.resolve(app, Freshness::Recent).await?, app.prices()?);
    let mut report =
        usage::report(&app.log, &filter, &dimensions, prices, filters.zone(app)?).await?;
    let all_rows = report.groups.len();
    let is_by_time = dimensions.first().is_some_and(|first| first.is_time());
    report.add_sub_agents(&app.log, &dimensions).await?;
    if ranking == Ranking::WithSubAgents && !is_by_time {
        rank_with_sub_agents(&mut report);
    }
    let (skip, take) = match rows {
        Rows::All => (0, all_rows),
        Rows::Top(take) => (if is_by_time { all_rows.saturating_sub(take) } else { 0 }, take),
        Rows::Range { skip, take } => (skip, take),
    };
    report.groups = report.groups.into_iter().skip(skip).take(take).collect();
    report.load_sessions(&app.log, &dimensions).await?;
    let report = app.with_folders_masked(report).await?;
    Ok(Usage { dimensions, report, all_rows, prices_as_of: prices.as_of() })
}

fn rank_with_sub_agents(report: &mut Report) {
    report.groups.sort_by_key(|group| Reverse(group.whole().weight()));
}

/// The same use grouped in several ways, from one reading.
pub struct Overview {
    /// By the two dimensions that were asked for.
    pub over_time: Report,
    /// By day.
    pub days: Report,
    /// The costliest sessions.
    pub sessions: Report,
    /// By model, by project and by agent.
    pub breakdowns: [Report; 3],
    /// The date of the price table.
    pub prices_as_of: NaiveDate,
}

/// An overview whose use by each `period` is split by `split`, with the `top` costliest sessions.
pub async fn overview(
    app: &App,
    filters: &Filters,
    period: Dimension,
    split: Dimension,
    top: usize,
) -> Result<Overview> {
    use Dimension::{Agent, Day, Model, Project, Session};
    let (filter, prices) = (filters.resolve(app, Freshness::Recent).await?, app.prices()?);
    let groupings: [&[_]; 6] =
        [&[period, split], &[Day], &[Session], &[Model], &[Project], &[Agent]];
    let [mut over_time, days, mut sessions, mut breakdowns @ ..] =
        usage::reports(&app.log, &filter, groupings, prices, filters.zone(app)?).await?;
    sessions.add_sub_agents(&app.log, &[Session]).await?;
    rank_with_sub_agents(&mut sessions);
    sessions.groups.truncate(top);
    sessions.load_sessions(&app.log, &[Session]).await?;
    let masker = app.masker(false).await?;
    for report in breakdowns.iter_mut().chain([&mut over_time, &mut sessions]) {
        report.mask_folders(&masker);
    }
    Ok(Overview { over_time, days, sessions, breakdowns, prices_as_of: prices.as_of() })
}

/// Repositories with their worktrees, and other folders; the most recently active first.
pub async fn projects(app: &App, filters: &Filters) -> Result<Vec<Project>> {
    let filter = filters.resolve(app, Freshness::Recent).await?;
    let projects = sessions::projects(&app.log, &filter, app.prices()?, filters.zone(app)?).await?;
    app.with_folders_masked(projects).await
}
