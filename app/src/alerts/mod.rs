//! Telling the person what they would want to hear of at once.
//!
//! [`find`] gives the alerts that the record calls for now, each with an id that stays the same.
//! [`sent`] remembers those ids, and so no text is kept that an erasure would have to reach.

mod deliver;
mod find;
mod sent;

use annals_agents::hooks::Away;
use annals_config::Settings;
use annals_domain::{AlertKind, RecordKey, SessionId, Timestamp, agent::Presence};
use chrono::{TimeDelta, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use self::sent::SentAlerts;
use crate::{App, Error, Home, Result, budgets, presence, service};

/// Something that happened longer ago is no news, as when old history is imported.
const NEWS_FOR: TimeDelta = TimeDelta::hours(1);
/// Long enough for a page to connect again.
const SHOWN_IN_BROWSER_FOR: TimeDelta = TimeDelta::seconds(30);

/// Something that the person is told of. Its secrets are masked.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Alert {
    /// The same if it is sent again.
    #[schema(value_type = Uuid)]
    pub id: RecordKey,
    /// `waiting`, `finished`, `failed`, `budget`, `limit`, `denied` or `secret`.
    #[schema(value_type = String)]
    pub kind: AlertKind,
    /// What happened, in one line.
    pub title: String,
    /// The details, in plain text.
    pub body: String,
    /// The session that it is about.
    #[schema(value_type = Option<Uuid>)]
    pub session: Option<SessionId>,
    /// The page that says more.
    pub url: Option<String>,
    /// When it happened.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// Until when another alert with this id would be a repeat.
    #[serde(skip)]
    repeats_until: Timestamp,
}

/// Raises each alert once. A home has one, in its server.
pub(crate) struct Alerter {
    app: App,
    sent: SentAlerts,
    away: Option<Away>,
}

impl Alerter {
    pub fn new(app: App) -> Self {
        Self { sent: SentAlerts::load(&app.home.paths), app, away: None }
    }

    /// Enforces the budgets and sends the new alerts. Returns those that browsers should show.
    pub async fn raise(&mut self) -> Result<Vec<Alert>> {
        let (Self { app, sent, away }, now) = (self, Utc::now());
        let presence = presence::get(app).await?.presence;
        *away = match presence {
            Presence::Away => away.take().or_else(|| Away::announce(&app.home.paths).ok()),
            Presence::Online | Presence::Invisible => None,
        };
        let (settings, budgets) = (Settings::load(&app.home.paths)?, budgets::enforce(app).await?);
        let since = sent.watching_since().max(now - NEWS_FOR);
        let mut current = find::all(app, &settings.alerts, &budgets, since).await?;
        current.retain(|alert| is_wanted(alert.kind, &settings, presence) || sent.pass_over(alert));
        current.iter_mut().for_each(|alert| alert.url = link(&app.home, alert.session));

        let is_at_desk = presence == Presence::Online;
        let new = Vec::from_iter(current.iter().filter(|alert| sent.add(alert, is_at_desk)));
        sent.save(&app.home.paths)?;
        deliver::on_this_machine(&settings.alerts, &new, is_at_desk);
        for alert in &current {
            if let Some(posted) = sent.start_posting(alert) {
                tokio::spawn(deliver::post(
                    settings.clone(),
                    alert.clone(),
                    app.home.clone(),
                    posted,
                ));
            }
        }
        current.retain(|alert| sent.was_shown_since(alert, now - SHOWN_IN_BROWSER_FOR));
        Ok(current)
    }

    /// Whether a webhook has answered or is to be tried again, so that another round is due.
    pub fn is_busy(&self) -> bool {
        self.sent.has_unposted()
    }
}

/// A person who is not watching wants to hear only of what needs them.
fn is_wanted(kind: AlertKind, settings: &Settings, presence: Presence) -> bool {
    settings.alerts.kinds.contains(&kind)
        && (kind, presence) != (AlertKind::Finished, Presence::Invisible)
}

fn link(home: &Home, session: Option<SessionId>) -> Option<String> {
    let page = session.map(|session| format!("sessions/{session}")).unwrap_or_default();
    Some(format!("{}/{page}", service::address(&home.paths)?))
}

/// Sends a sample to each place that the settings name, and says how it went at each.
pub async fn test(home: &Home) -> Result<Vec<(&'static str, Result<(), String>)>> {
    let alert = Alert {
        id: RecordKey(uuid::Uuid::new_v4()),
        kind: AlertKind::Finished,
        title: "Annals can reach you here".into(),
        body: "This is a test.".into(),
        session: None,
        url: link(home, None),
        at: Utc::now(),
        repeats_until: Utc::now(),
    };
    let outcomes = deliver::everywhere(&home.settings, &alert).await;
    match outcomes.is_empty() {
        true => Err(Error::conflict(
            "alerts go nowhere. Set alerts.desktop, alerts.webhook or alerts.command",
        )),
        false => Ok(outcomes),
    }
}
