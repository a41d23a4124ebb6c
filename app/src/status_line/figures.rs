//! The file of costs that the status line reads. It holds only numbers and ids.

use std::{collections::BTreeMap, fmt, ops::Range};

use annals_config::{Paths, state_file};
use annals_domain::{Position, SessionId, Timestamp};
use annals_projections::{
    Filter,
    calendar::When,
    sessions::{self, Selection},
    usage::{self, Certainty, Totals},
};
use annals_sources::ClaudeStatus;
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::{App, HomeKind, Result, Zone, format};

/// How often `annals serve` confirms the figures when nothing happens.
pub(crate) const CONFIRM_EVERY: TimeDelta = TimeDelta::seconds(30);
const CURRENT_FOR: TimeDelta = TimeDelta::seconds(90);
const SESSIONS: i64 = 64;

#[derive(Serialize, Deserialize)]
pub(crate) struct Figures {
    /// When they were last known to be right.
    pub as_of: Timestamp,
    /// The end of the log that they were computed from.
    pub position: Position,
    /// The day that `today` is about.
    pub day: Range<Timestamp>,
    /// What all agents cost on that day, unless that is unknown.
    pub(super) today: Option<Cost>,
    /// Claude Code's latest sessions whose cost is known, with their sub-agents.
    pub(super) sessions: BTreeMap<SessionId, Cost>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Cost {
    pub usd: f64,
    is_estimated: bool,
    /// Whether some use is unrecorded or has no price.
    is_partial: bool,
}

impl Cost {
    fn of(totals: &Totals) -> Option<Self> {
        Some(Self {
            usd: totals.cost_usd()?,
            is_estimated: totals.sessions_with(Certainty::Estimated) > 0,
            is_partial: totals.certainty() >= Certainty::Incomplete
                || !totals.unpriced_models.is_empty(),
        })
    }
}

/// With the signs of [`format::cost`].
impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let about = if self.is_estimated { "~" } else { "" };
        let or_more = if self.is_partial { "+" } else { "" };
        write!(f, "{about}{}{or_more}", format::dollars(self.usd))
    }
}

impl Figures {
    pub(super) fn read(paths: &Paths) -> Option<Self> {
        state_file::read(&paths.figures_file())
    }

    pub(super) fn is_current(&self, now: Timestamp) -> bool {
        (now - self.as_of).abs() < CURRENT_FOR
    }

    /// Writes the file, for a caller that has just imported. If neither the log nor the day has
    /// changed, the figures are only dated again.
    pub async fn refresh(app: &App) -> Result<Option<Self>> {
        if app.home.kind != HomeKind::Personal {
            return Ok(None);
        }
        // Not the home's zone, which one command's `--timezone` overrides.
        let zone = app.home.settings.timezone.as_ref().and_then(|name| name.parse().ok());
        let (zone, as_of): (Zone, _) = (zone.unwrap_or_default(), Utc::now());
        let (start, end) = When::DaysAgo(0).bounds(zone, as_of);
        let (position, day) = (app.log.head().await?, start..end);
        let figures = match Self::read(&app.home.paths) {
            Some(last) if last.position == position && last.day == day => Self { as_of, ..last },
            _ => {
                app.catch_up().await?;
                let (today, sessions) = (cost_of_day(app, &day).await?, session_costs(app).await?);
                Self { as_of, position, day, today, sessions }
            }
        };
        state_file::write(&app.home.paths.figures_file(), &figures)?;
        Ok(Some(figures))
    }
}

async fn cost_of_day(app: &App, day: &Range<Timestamp>) -> Result<Option<Cost>> {
    let filter = Filter { since: Some(day.start), until: Some(day.end), ..Filter::default() };
    Ok(Cost::of(&usage::report(&app.log, &filter, &[], app.prices()?, app.zone()).await?.totals))
}

async fn session_costs(app: &App) -> Result<BTreeMap<SessionId, Cost>> {
    let filter = Filter { agent: Some(ClaudeStatus::AGENT.into()), ..Filter::default() };
    let selection = Selection { filter, limit: Some(SESSIONS), ..Selection::default() };
    let latest = sessions::list(&app.log, &selection, app.prices()?).await?.sessions;
    Ok(latest.iter().filter_map(|it| Some((it.id, Cost::of(it.whole())?))).collect())
}
