//! Whether the person is there, which decides how long agents wait for them.

use annals_agents::presence::PresenceStatus;
use annals_config::Settings;
use annals_domain::{
    Timestamp,
    agent::{Presence, PresenceLimits},
};
use chrono::Utc;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Result, format};

/// Whether the person is there, and what follows from it.
#[derive(Serialize, ToSchema)]
pub struct PresenceReport {
    /// `online`, `invisible` or `away`.
    #[schema(value_type = String)]
    pub presence: Presence,
    /// When they are back, and online.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    /// `{question_seconds, plan_seconds, goal_turns}`, of which zero is no limit.
    #[schema(value_type = Object)]
    pub limits: PresenceLimits,
    /// The same, in words.
    pub summary: String,
}

/// What the person last said.
pub async fn get(app: &App) -> Result<PresenceReport> {
    report(app, annals_agents::presence::presence_status(&app.log, app.device).await?)
}

/// Says whether the person is there, and when they are back. Every run on this machine goes by it.
pub async fn set(
    app: &App,
    presence: Presence,
    until: Option<Timestamp>,
) -> Result<PresenceReport> {
    report(app, app.runs()?.set_presence(presence, until).await?)
}

fn report(app: &App, said: PresenceStatus) -> Result<PresenceReport> {
    let PresenceStatus { presence, until, .. } = said.at(Utc::now());
    let limits = Settings::load(&app.home.paths)?.agents.engine.patience(presence);
    Ok(PresenceReport { presence, until, limits, summary: consequences(limits) })
}

fn consequences(limits: PresenceLimits) -> String {
    let span = |seconds: u32| match seconds % 60 {
        0 => format::counted(seconds / 60, "minute"),
        _ => format::counted(seconds, "second"),
    };
    let mut sentences = vec![
        match limits.question_seconds {
            0 => "A question waits for you.".into(),
            seconds => format!("A question is skipped after {}.", span(seconds)),
        },
        match limits.plan_seconds {
            0 => "A plan waits for your approval.".into(),
            seconds => format!("A plan is approved after {}.", span(seconds)),
        },
    ];
    if limits.goal_turns > 0 {
        let times = format::counted(limits.goal_turns, "time");
        sentences.push(format!("An agent that stops is sent back to its goal up to {times}."));
    }
    sentences.join(" ")
}
