//! Claude Code's status line. It is made from its input and two small files, without the database.

pub(crate) mod figures;

use std::fs;

use annals_config::Paths;
use annals_domain::{
    Timestamp,
    limits::{FIVE_HOURS, LimitReading},
};
use annals_sources::ClaudeStatus;
use chrono::{SubsecRound, Utc};

use self::figures::Figures;
use crate::{
    format,
    limits::{NEARLY_USED_PERCENT, inbox::Inbox, percent, span, window_name},
};

/// The line for the JSON that Claude Code gave, with whatever is unknown left out. The limits in
/// that `input` are left to be recorded.
pub fn line(input: &[u8]) -> String {
    let (status, now) = (ClaudeStatus::read(input), Utc::now().trunc_subsecs(6));
    let paths = Paths::from_env().ok();
    let figures = paths.as_ref().and_then(Figures::read);
    let inbox = paths.map(|paths| Inbox::leave(&paths, status.session, &status.limits, now));
    let inbox = inbox.unwrap_or_default();

    let parts = [
        status.model.clone(),
        session_cost(&status, figures.as_ref(), now),
        figures.and_then(|figures| todays_cost(&figures, now)),
        status.context_percent.map(|used| format!("context {}", percent(used))),
    ];
    let limits = status.limits.iter().filter_map(|own| inbox.freshest(own, now));
    let parts = Vec::from_iter(parts.into_iter().flatten().chain(limits.map(|it| limit(it, now))));
    if parts.is_empty() { "Annals: no figures yet".into() } else { parts.join(" · ") }
}

/// Annals' figure while it is current, and otherwise Claude Code's own.
fn session_cost(
    status: &ClaudeStatus,
    figures: Option<&Figures>,
    now: Timestamp,
) -> Option<String> {
    let recorded = figures.and_then(|it| Some((it, it.sessions.get(&status.session?)?)));
    let has_grown_since = |figures: &Figures| {
        let changed = status.transcript.as_ref().and_then(|it| fs::metadata(it).ok());
        changed
            .and_then(|it| it.modified().ok())
            .is_some_and(|at| figures.as_of < Timestamp::from(at))
    };
    let cost = match (recorded, status.cost_usd) {
        (Some((figures, cost)), Some(own))
            if !figures.is_current(now) || own > cost.usd && has_grown_since(figures) =>
        {
            format::dollars(own)
        }
        (Some((figures, cost)), _) => format!("{cost}{}", age_if_stale(figures, now)),
        (None, own) => format::dollars(own?),
    };
    Some(format!("session {cost}"))
}

fn todays_cost(figures: &Figures, now: Timestamp) -> Option<String> {
    let cost = figures.today.as_ref().filter(|_| figures.day.contains(&now))?;
    Some(format!("today {cost}{}", age_if_stale(figures, now)))
}

fn age_if_stale(figures: &Figures, now: Timestamp) -> String {
    match figures.is_current(now) {
        true => String::new(),
        false if figures.as_of > now => " (stale)".into(),
        false => format!(" ({} ago)", span(now - figures.as_of)),
    }
}

/// A distant reset takes up room only when it matters.
fn limit(reading: &LimitReading, now: Timestamp) -> String {
    let LimitReading { window_minutes, used_percent, .. } = *reading;
    let matters = window_minutes <= FIVE_HOURS || used_percent >= NEARLY_USED_PERCENT;
    let resets = reading.resets_at.filter(|_| matters);
    let resets = resets.map(|at| format!(" (resets in {})", span(at - now))).unwrap_or_default();
    let window = window_name(window_minutes, reading.scope.as_deref());
    format!("{window} {}{resets}", percent(used_percent))
}
