//! Presence, schedules and memories as people read them, on the pages and the command line alike.

use annals_agents::{
    memory::Memory,
    presence::PresenceStatus,
    schedules::{Schedule, ScheduleTiming},
};
use annals_config::Settings;
use annals_domain::{
    SessionId, StreamId, Timestamp,
    agent::{Presence, PresenceLimits},
    secrets::Masker,
};
use annals_eventstore::{Result, Store};
use annals_projections::{calendar::Zone, timeline};
use serde::Serialize;
use utoipa::ToSchema;

use crate::format;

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

impl PresenceReport {
    /// What was `said`, as things stand `now`.
    pub fn new(said: PresenceStatus, settings: &Settings, now: Timestamp) -> Self {
        let PresenceStatus { presence, until, .. } = said.at(now);
        let limits = settings.agents.engine.patience(presence);
        Self { presence, until, limits, summary: consequences(limits) }
    }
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

/// `schedule` with its secrets masked.
pub fn masked(mut schedule: Schedule, masker: &Masker) -> Schedule {
    for text in [&mut schedule.routine.name, &mut schedule.routine.prompt] {
        *text = masker.text(text).into_owned();
    }
    schedule
}

/// `30 9 * * mon (Europe/Paris)`, or `once`.
pub fn timing(timing: &ScheduleTiming) -> String {
    match timing {
        ScheduleTiming::Cron { line, zone } => format!("{line} ({zone})"),
        ScheduleTiming::Once(_) => "once".into(),
    }
}

/// When `schedule` is next due.
pub fn next_due(schedule: &Schedule, zone: Zone) -> String {
    schedule.next.map_or("never".into(), |next| format::minute(next, zone))
}

/// One memory.
#[derive(Serialize, ToSchema)]
pub struct Remembered {
    /// What is remembered, with its secrets masked.
    pub text: String,
    /// Where it came from; empty if the person wrote it.
    pub sources: Vec<Origin>,
}

/// The step that a memory came from.
#[derive(Serialize, ToSchema)]
pub struct Origin {
    /// Its session.
    #[schema(value_type = Uuid)]
    pub session: SessionId,
    /// Its number there; null if this log does not have it.
    pub step: Option<i64>,
    /// With `version`, its lasting name.
    #[schema(value_type = Uuid)]
    pub stream: StreamId,
    /// Its version in that stream.
    pub version: i64,
}

/// The entries of `memory`, the oldest first.
pub async fn remembered(store: &Store, memory: &Memory) -> Result<Vec<Remembered>> {
    let (mut entries, known) = (Vec::new(), annals_projections::known_secrets(store).await?);
    for entry in memory.entries() {
        let mut sources = Vec::new();
        for it in entry.sources {
            let (session, step) = timeline::find(store, it.stream, it.version).await?.unzip();
            let session = session.unwrap_or(it.session);
            sources.push(Origin { session, step, stream: it.stream, version: it.version });
        }
        entries.push(Remembered { text: known.mask(&entry.text).into_owned(), sources });
    }
    Ok(entries)
}
