//! What needs the person now, and how they are doing.

use annals_domain::{Fact, Relation, StepKind, StepNumber, text};
use annals_projections::{Filter, usage::Totals};
use chrono::Utc;

use crate::{
    App, Filters, Result,
    budgets::{self, BudgetPeriod, BudgetUse},
    context::Freshness,
    limits::{self, Limit},
    paging::Page,
    questions::{self, Asked},
    sessions::{Level, ListFilters, Session, SessionList},
    steps::Replay,
};

const MAX_UNDER_WAY: u32 = 50;
const ENDED_SHOWN: u32 = 8;
/// The step that says what an agent is doing is among its last few.
const LAST_STEPS: u32 = 8;
const MAX_STEP_CHARS: usize = 160;

/// The state of things.
pub struct Overview {
    /// The sessions that need the person, the longest waiting first, each with what it asks here.
    pub waiting: Vec<(Session, Vec<Asked>)>,
    /// Those that are working, each with its current step in a line.
    pub running: Vec<(Session, String)>,
    /// The last few that ended.
    pub ended: Vec<Session>,
    /// The subscriptions' windows.
    pub limits: Vec<Limit>,
    /// What all agents used today.
    pub today: Totals,
    /// What they used since Monday.
    pub week: Totals,
    /// The budgets of this machine.
    pub budgets: Vec<BudgetUse>,
}

/// The state of things now.
pub async fn overview(app: &App) -> Result<Overview> {
    app.store(Freshness::Recent).await?;
    let now = Utc::now();
    let (mut waiting, mut running) = (Vec::new(), Vec::new());
    for session in with_status(app, "waiting", Level::All, MAX_UNDER_WAY).await? {
        let asked = questions::of(app, session.id).await?;
        waiting.push((session, asked));
    }
    waiting.sort_by_key(|(session, _)| session.waiting(now).map(|it| it.since));
    let working = with_status(app, "running", Level::All, MAX_UNDER_WAY).await?;
    let is_shown =
        |id| working.iter().chain(waiting.iter().map(|(it, _)| it)).any(|it| it.id == id);
    for session in &working {
        if !matches!(session.parent, Some((parent, Relation::SubAgent)) if is_shown(parent)) {
            running.push((session.clone(), current_step(app, session).await?));
        }
    }
    running.sort_by_key(|(session, _)| session.started_at);
    let since = |per| Filter {
        since: budgets::span(per, app.zone(), now).map(|(start, _)| start),
        ..Filter::default()
    };
    Ok(Overview {
        waiting,
        running,
        ended: with_status(app, "completed,interrupted,failed", Level::Top, ENDED_SHOWN).await?,
        limits: limits::latest(app).await?,
        today: budgets::total(app, &since(BudgetPeriod::Day)).await?,
        week: budgets::total(app, &since(BudgetPeriod::Week)).await?,
        budgets: if app.is_local() { budgets::list(app).await? } else { Vec::new() },
    })
}

async fn with_status(app: &App, status: &str, level: Level, limit: u32) -> Result<Vec<Session>> {
    let archived = (level == Level::Top).then_some(false);
    let own = ListFilters { status: Some(status.into()), archived, ..ListFilters::default() };
    let list = SessionList::new(app, &Filters::default(), own).await?.at(level);
    Ok(list.page(Page::first(limit)).await?.sessions)
}

async fn current_step(app: &App, session: &Session) -> Result<String> {
    let first = StepNumber((session.steps - i64::from(LAST_STEPS)).max(0) + 1);
    let (steps, _) = Replay::open(app, session.id, false).await?.page(first, LAST_STEPS).await?;
    let says_what = |fact: &Fact| match StepKind::of(fact) {
        StepKind::Call { .. } | StepKind::Reasoning => true,
        kind => kind.is_message(),
    };
    let Some(step) = steps.iter().map(|it| &it.step).rfind(|it| says_what(&it.fact)) else {
        return Ok(String::new());
    };
    let label = StepKind::of(&step.fact).label(&step.content, "You", "Agent");
    let words = if step.fact.call().is_some() { &step.content.subject } else { &step.content.text };
    let line = if words.is_empty() { label } else { format!("{label}: {words}") };
    Ok(text::one_line(&line, MAX_STEP_CHARS))
}
