//! Thresholds for spending, and stopping the sessions that pass them.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    time::Duration,
};

use annals_agents::hooks::{Spending, SpendingStop, set_stops};
use annals_config::{BUDGETS, Settings, change_settings};
use annals_domain::{Relation, SessionId, Timestamp};
use annals_projections::{
    Filter,
    calendar::When,
    sessions::{self, Selection, Session},
    usage::{self, Totals},
};
use chrono::{TimeDelta, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Error, ImportWait, Result, Zone, context::Freshness, environment, format, runs};

pub use annals_config::{Budget, BudgetPeriod};

/// A budget per session goes by the sessions that were active this recently.
const RECENT_SESSIONS: TimeDelta = TimeDelta::days(1);
const CHECK_EVERY: Duration = Duration::from_secs(2);

/// How much of a budget is spent.
#[derive(Clone, Serialize, ToSchema)]
pub struct BudgetUse {
    /// Its place in the list of budgets, from 1.
    pub number: usize,
    /// `session`, `day`, `week` or `month`.
    #[schema(value_type = String)]
    pub per: BudgetPeriod,
    /// The amount.
    pub limit_usd: f64,
    /// The folder whose sessions count; null for all.
    pub project: Option<String>,
    /// Whether sessions are stopped once it is spent.
    pub stop: bool,
    /// At list prices, leaving out use that has no price.
    pub spent_usd: f64,
    /// That as a share of the amount.
    pub used_percent: f64,
    /// When it starts afresh; null for a budget per session.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub resets_at: Option<Timestamp>,
    /// For a budget per session, the session that this is about.
    #[schema(value_type = Option<Uuid>)]
    pub session: Option<SessionId>,
    /// What is behind `spent_usd`.
    #[serde(skip)]
    pub totals: Totals,
}

impl BudgetUse {
    /// `$20.00 a day in shop`.
    pub fn name(&self) -> String {
        let project = self.project.as_deref().map(|it| format!(" in {}", format::folder_name(it)));
        format!(
            "{} a {}{}",
            format::dollars(self.limit_usd),
            self.per.name(),
            project.unwrap_or_default()
        )
    }

    /// The spending, marked if it is uncertain.
    pub fn spent(&self) -> String {
        format::spending(&self.totals)
    }

    /// Whether nothing is left.
    pub fn is_spent(&self) -> bool {
        self.spent_usd >= self.limit_usd
    }

    /// Whether `session` counts towards it.
    pub(crate) fn counts(&self, session: &Session) -> bool {
        self.scope().covers(Some(session.id), &folders(session))
    }

    fn scope(&self) -> Spending {
        match (self.session, &self.project) {
            (Some(session), _) => Spending::Session(session),
            (None, Some(project)) => Spending::Project(project.clone()),
            (None, None) => Spending::All,
        }
    }

    fn as_stop(&self) -> Option<SpendingStop> {
        let reason = format!(
            "the budget of {} is spent. To go on, raise it with `annals budget add`, or see `annals budget remove`",
            self.name()
        );
        (self.stop && self.is_spent()).then(|| SpendingStop {
            of: self.scope(),
            until: self.resets_at,
            reason,
        })
    }
}

fn folders(session: &Session) -> Vec<&Path> {
    session.project.iter().chain(&session.folder).map(Path::new).collect()
}

/// Each budget with its spending. One per session shows the costliest session of the last day.
pub async fn list(app: &App) -> Result<Vec<BudgetUse>> {
    app.store(Freshness::Recent).await?;
    let mut uses = all_uses(app, &configured(app)?).await?;
    uses.dedup_by_key(|it| it.number);
    Ok(uses)
}

/// Adds `budget`, in place of one that differs only in its amount. Returns that one.
pub async fn add(app: &App, mut budget: Budget) -> Result<Option<Budget>> {
    if let Some(typed) = &budget.project {
        budget.project = Some(project_folder(app, typed).await?);
    }
    let mut all = configured(app)?;
    let place = all.iter().position(|it| *it == Budget { cents: it.cents, ..budget.clone() });
    all.push(budget);
    let replaced = place.map(|place| all.swap_remove(place));
    save(app, &all).await.map(|()| replaced)
}

/// Removes the budget that has this number in the [`list`].
pub async fn remove(app: &App, number: usize) -> Result {
    let mut all = configured(app)?;
    if !(1..=all.len()).contains(&number) {
        return Err(Error::not_found(format!(
            "there is no budget {number}. `annals budget` lists them"
        )));
    }
    all.remove(number - 1);
    save(app, &all).await
}

async fn save(app: &App, budgets: &[Budget]) -> Result {
    let value = (!budgets.is_empty()).then(|| Vec::from_iter(budgets.iter().map(Budget::to_json)));
    change_settings(&app.home.paths, &[(BUDGETS, value.into())]).map_err(Error::failed)?;
    app.store(Freshness::Recent).await?;
    enforce(app).await.map(drop)
}

/// They are read each time, so that an edit takes effect at once.
fn configured(app: &App) -> Result<Vec<Budget>> {
    // The person's budgets say nothing of the sample sessions.
    Ok(if app.home.is_demo() { Vec::new() } else { Settings::load(&app.home.paths)?.budgets })
}

/// The folder that `typed` is, or that of the one recorded project with that name.
async fn project_folder(app: &App, typed: &Path) -> Result<PathBuf> {
    let recorded = sessions::project_paths(app.store(Freshness::Recent).await?).await?;
    let named = Vec::from_iter(recorded.iter().map(Path::new).filter(|it| it.ends_with(typed)));
    let folder = environment().expand(typed).and_then(|it| it.canonicalize().ok());
    match (named.as_slice(), folder.filter(|it| it.is_dir())) {
        ([only], _) => Ok(only.into()),
        (_, Some(folder)) => Ok(folder),
        ([], None) => Err(Error::invalid(format!(
            "`{}` is neither a folder nor a project. `annals projects` lists them",
            typed.display()
        ))),
        (_, None) => Err(Error::invalid(format!(
            "several projects are named `{}`. Give the folder of one",
            typed.display()
        ))),
    }
}

/// The use of each budget. One per session has a use for each recent session, the costliest first.
async fn all_uses(app: &App, budgets: &[Budget]) -> Result<Vec<BudgetUse>> {
    let (now, mut uses) = (Utc::now(), Vec::new());
    for (budget, number) in budgets.iter().zip(1..) {
        let folder = budget.project.as_ref().and_then(|it| environment().expand(it));
        let project = folder.map(|it| it.to_string_lossy().into_owned());
        let span = span(budget.per, app.zone(), now);
        let since = Some(span.map_or(now - RECENT_SESSIONS, |(start, _)| start));
        let filter = Filter { project: project.clone(), since, ..Filter::default() };
        let spending = match span {
            Some(_) => vec![(None, total(app, &filter).await?)],
            None => by_session(app, filter).await?,
        };
        uses.extend(spending.into_iter().map(|(session, totals)| {
            let (limit_usd, spent_usd) = (budget.dollars(), totals.cost_usd().unwrap_or_default());
            BudgetUse {
                number,
                per: budget.per,
                limit_usd,
                project: project.clone(),
                stop: budget.stop,
                spent_usd,
                used_percent: 100.0 * spent_usd / limit_usd,
                resets_at: span.map(|(_, end)| end),
                session,
                totals,
            }
        }));
    }
    Ok(uses)
}

pub(crate) async fn total(app: &App, filter: &Filter) -> Result<Totals> {
    Ok(usage::report(&app.log, filter, &[], app.prices()?, app.zone()).await?.totals)
}

async fn by_session(app: &App, filter: Filter) -> Result<Vec<(Option<SessionId>, Totals)>> {
    let selection = Selection { filter, ..Selection::default() };
    let mut recent = sessions::list(&app.log, &selection, app.prices()?).await?.sessions;
    recent.retain(|it| !matches!(it.parent, Some((_, Relation::SubAgent))));
    recent.sort_by_key(|it| std::cmp::Reverse(it.whole().weight()));
    let spending = Vec::from_iter(recent.iter().map(|it| (Some(it.id), it.whole().clone())));
    Ok(if spending.is_empty() { vec![Default::default()] } else { spending })
}

/// The start and the end of the period that `now` is in.
pub(crate) fn span(
    per: BudgetPeriod,
    zone: Zone,
    now: Timestamp,
) -> Option<(Timestamp, Timestamp)> {
    let period = match per {
        BudgetPeriod::Session => return None,
        BudgetPeriod::Day => When::DaysAgo(0),
        BudgetPeriod::Week => When::WeeksAgo(0),
        BudgetPeriod::Month => When::MonthsAgo(0),
    };
    Some(period.bounds(zone, now))
}

/// Tells the hooks which budgets are spent, and stops the runs that those cover. Returns every use.
pub(crate) async fn enforce(app: &App) -> Result<Vec<BudgetUse>> {
    let uses = all_uses(app, &configured(app)?).await?;
    let stops = Vec::from_iter(uses.iter().filter_map(BudgetUse::as_stop));
    set_stops(&app.home.paths, &stops)
        .map_err(|cause| Error::failed(format!("cannot tell the hooks of a budget: {cause}")))?;
    if stops.is_empty() {
        return Ok(uses);
    }
    let statuses = vec![sessions::Status::Running, sessions::Status::Waiting];
    let selection = Selection { statuses, ..Selection::default() };
    for session in sessions::list(&app.log, &selection, app.prices()?).await?.sessions {
        if let Some(stop) = stops.iter().find(|it| it.covers(Some(session.id), &folders(&session)))
            && runs::state(app, session.id).await?.is_some_and(|run| run.outcome.is_none())
        {
            // It may have ended meanwhile.
            let _ = app.runs()?.stop(session.id, &format!("Stopped: {}.", stop.reason)).await;
        }
    }
    Ok(uses)
}

/// Refuses to start work in `folder`, or to continue `session`, under a budget that is spent.
pub(crate) async fn check(app: &App, session: Option<SessionId>, folder: Option<&Path>) -> Result {
    let mut budgets = configured(app)?;
    budgets.retain(|budget| budget.stop);
    if budgets.is_empty() {
        return Ok(());
    }
    let cards = sessions::cards(app.store(Freshness::Current).await?, session.as_slice()).await?;
    let here = folder.unwrap_or(Path::new(".")).canonicalize().unwrap_or_default();
    let folders = cards.first().map_or(vec![here.as_path()], folders);
    let uses = all_uses(app, &budgets).await?;
    match uses.iter().filter_map(BudgetUse::as_stop).find(|stop| stop.covers(session, &folders)) {
        Some(stop) => Err(Error::conflict(stop.reason)),
        None => Ok(()),
    }
}

/// Enforces the budgets in a process that runs agents and has no background loops.
pub async fn keep_enforcing(app: App) -> Infallible {
    loop {
        tokio::time::sleep(CHECK_EVERY).await;
        let app = app.for_request(ImportWait::Always);
        if configured(&app).is_ok_and(|all| all.iter().any(|budget| budget.stop))
            && let Err(error) =
                async { app.store(Freshness::Current).await.and(enforce(&app).await) }.await
        {
            tracing::info!(%error, "cannot check the budgets");
        }
    }
}
