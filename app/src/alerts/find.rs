//! The alerts that the record calls for.

use annals_config::AlertSettings;
use annals_domain::{AlertKind, RecordKey, Relation, SessionId, Timestamp, text};
use annals_projections::{
    Filter,
    incidents::{self, Incident},
    sessions::{self, Selection, Session, Status},
};
use chrono::{TimeDelta, Utc};

use super::{Alert, NEWS_FOR};
use crate::{
    App, Result,
    budgets::BudgetUse,
    format,
    limits::{self, Limit, NEARLY_USED_PERCENT},
    questions,
};

const MAX_LINE_CHARS: usize = 200;
/// A vendor's time for one reset moves a little from one report to the next.
const RESET_MARGIN: TimeDelta = TimeDelta::minutes(5);
/// How long a session's own budget is remembered to have been passed.
const SESSION_LASTS: TimeDelta = TimeDelta::days(30);

/// All that happened from `since` on, and still holds.
pub(super) async fn all(
    app: &App,
    settings: &AlertSettings,
    budgets: &[BudgetUse],
    since: Timestamp,
) -> Result<Vec<Alert>> {
    let (store, now) = (&app.log, Utc::now());
    let selection = Selection {
        filter: Filter { since: Some(since), ..Filter::default() },
        ..Selection::default()
    };
    let recent = sessions::list(store, &selection, app.prices()?).await?.sessions;
    let mut alerts = Vec::new();
    for session in &recent {
        alerts.extend(waiting(app, session, now).await?);
        alerts.extend(ended(session, settings, now));
    }
    for (kind, incidents) in [
        (AlertKind::Denied, incidents::denials(store, since).await?),
        (AlertKind::Secret, incidents::new_secrets(store, since).await?),
    ] {
        let ids = Vec::from_iter(incidents.iter().map(|it| it.session));
        let cards = if ids.is_empty() { Vec::new() } else { sessions::cards(store, &ids).await? };
        let session = |id| cards.iter().find(|it| it.id == id);
        alerts.extend(
            incidents.iter().filter_map(|it| Some(incident(kind, it, session(it.session)?))),
        );
    }
    // Importing old history can spend a budget too, which is no news.
    let spender = |budget| recent.iter().find(|session| BudgetUse::counts(budget, session));
    alerts.extend(budgets.iter().filter_map(|it| budget(it, spender(it)?)));
    alerts.extend(limits::latest(app).await?.iter().filter_map(|it| limit(app, it, now)));

    // Something that is dated ahead would be news again and again until then.
    alerts.retain(|alert| (since..now + TimeDelta::minutes(10)).contains(&alert.at));
    if !alerts.is_empty() {
        let masker = app.masker(false).await?;
        for line in alerts.iter_mut().flat_map(|alert| [&mut alert.title, &mut alert.body]) {
            let masked = masker.text(line).into_owned();
            let lines = masked
                .lines()
                .map(|it| text::safe(&text::one_line(it, MAX_LINE_CHARS)).into_owned());
            *line = Vec::from_iter(lines).join("\n");
        }
    }
    Ok(alerts)
}

fn alert(kind: AlertKind, occasion: &str, at: Timestamp, title: String, body: String) -> Alert {
    let id = RecordKey::derive(&["alert", kind.name(), occasion]);
    Alert { id, kind, title, body, session: None, url: None, at, repeats_until: at + NEWS_FOR * 2 }
}

/// An alert whose title starts with the agent and its project, and whose body names the session.
fn about(
    session: &Session,
    kind: AlertKind,
    occasion: &str,
    at: Timestamp,
    verb: &str,
    detail: &str,
) -> Alert {
    let place = session.project.as_deref().map(|it| format!(" in {}", format::folder_name(it)));
    let title =
        format!("{}{} {verb}", format::agent_title(&session.agent), place.unwrap_or_default());
    let body = format!("{}\n{}", format::title(session), detail.replace('\n', " "));
    let occasion = format!("{} {occasion}", session.id);
    Alert { session: Some(session.id), ..alert(kind, &occasion, at, title, body.trim_end().into()) }
}

async fn waiting(app: &App, session: &Session, now: Timestamp) -> Result<Option<Alert>> {
    let Some(waiting) = session.waiting(now) else { return Ok(None) };
    let asked = questions::of(app, session.id).await?.into_iter().next().map(|it| it.question);
    let detail = asked.map(|it| if it.subject.is_empty() { it.reasons } else { it.subject });
    let (verb, since) = (format!("needs {}", waiting.kind.noun()), waiting.since);
    Ok(Some(about(
        session,
        AlertKind::Waiting,
        &since.to_string(),
        since,
        &verb,
        &detail.unwrap_or_default(),
    )))
}

fn ended(session: &Session, settings: &AlertSettings, now: Timestamp) -> Option<Alert> {
    let is_helper = matches!(session.parent, Some((parent, relation)) if relation == Relation::SubAgent || parent == SessionId::UNNAMED);
    let started = session.turn_started_at.filter(|_| session.has_ended() && !is_helper)?;
    let took = session.updated_at - started;
    let (kind, verb) = match session.status(now) {
        Status::Failed => (AlertKind::Failed, "failed"),
        Status::Completed if took.num_seconds() >= settings.finished_after_seconds.into() => {
            (AlertKind::Finished, "finished")
        }
        _ => return None,
    };
    let detail = format!("After {}, {}.", format::duration(took), format::status(session, now));
    Some(about(session, kind, &started.to_string(), session.updated_at, verb, &detail))
}

fn incident(
    kind: AlertKind,
    Incident { key, at, what, .. }: &Incident,
    session: &Session,
) -> Alert {
    let (verb, detail) = match kind {
        AlertKind::Denied => ("was denied a call", what.clone()),
        _ => ("saw a secret", format!("Kind: {what}. `annals audit secrets` says where.")),
    };
    about(session, kind, &format!("{key} {what}"), *at, verb, &detail)
}

/// How far a threshold is used, if that is far enough to say.
fn level(used_percent: f64) -> Option<&'static str> {
    match used_percent {
        100.0.. => Some("used up"),
        NEARLY_USED_PERCENT.. => Some("nearly used"),
        _ => None,
    }
}

fn budget(budget: &BudgetUse, spender: &Session) -> Option<Alert> {
    let BudgetUse { project, resets_at, session, stop, .. } = budget;
    let (level, name) = (level(budget.used_percent)?, budget.name());
    let occasion = format!("{name} {project:?} {resets_at:?} {session:?} {level}");
    let outcome = if *stop && budget.is_spent() { " Its sessions are stopped." } else { "" };
    let whose = session.map(|_| format!("{}\n", format::title(spender))).unwrap_or_default();
    let body = format!("{whose}{} is spent.{outcome}", budget.spent());
    let title = format!("The budget of {name} is {level}");
    Some(Alert {
        session: *session,
        repeats_until: resets_at.unwrap_or(spender.updated_at + SESSION_LASTS),
        ..alert(AlertKind::Budget, &occasion, spender.updated_at, title, body)
    })
}

fn limit(app: &App, limit: &Limit, now: Timestamp) -> Option<Alert> {
    let (level, agent, window) = (level(limit.used_percent?)?, &limit.agent, limit.window());
    let window_end = limit.seen_at + TimeDelta::minutes(limit.window_minutes.into());
    let title = format!("{}'s {window} limit is {level}", format::agent_title(agent));
    let body = format!("{} is used. It resets at {}.", limit.used(), limit.resets(now, app.zone()));
    Some(Alert {
        repeats_until: limit.resets_at.unwrap_or(window_end) + RESET_MARGIN,
        ..alert(AlertKind::Limit, &format!("{agent} {window} {level}"), limit.seen_at, title, body)
    })
}
