//! Presence, schedules and memory: what agents go by while nobody is looking.

use annals_agents::{
    RunOptions, RunRegistry,
    memory::Memory,
    presence::presence_status,
    schedules::{Routine, Schedule, ScheduleTiming},
};
use annals_config::Settings;
use annals_domain::{Timestamp, agent::Presence};
use annals_projections::calendar::Zone;
use axum::{
    Extension, Json, Router,
    extract::Path,
    routing::{delete, get},
};
use chrono::Utc;
use serde::Deserialize;
use utoipa::{OpenApi, ToSchema};

use super::{
    Opener, Place,
    runs::{Manner, Placing, launched, refuse_demo},
};
use crate::{
    Shared,
    error::{Error, Result},
    unattended::{PresenceReport, Remembered, masked, remembered},
};

#[derive(OpenApi)]
#[openapi(paths(presence, set_presence, schedules, schedule, unschedule, memory))]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/presence", get(presence).put(set_presence))
        .route("/schedules", get(schedules).post(schedule))
        .route("/schedules/{schedule}", delete(unschedule))
        .route("/memory", get(memory))
}

/// Whether the person is there, and how long agents wait for them.
#[utoipa::path(get, path = "/presence", operation_id = "get_presence",
    responses((status = OK, body = PresenceReport), (status = "4XX", body = Error)))]
async fn presence(server: Shared) -> Result<Json<PresenceReport>> {
    let said = presence_status(&server.store, server.device).await?;
    Ok(Json(PresenceReport::new(said, &Settings::load(&server.paths)?, Utc::now())))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewPresence {
    /// `online`, `invisible` or `away`.
    #[schema(value_type = String)]
    presence: Presence,
    /// When they are back: `45m`, `17:30`, `tomorrow 09:00` or an RFC 3339 time.
    until: Option<String>,
}

/// Says whether the person is there. Every run on this machine goes by it.
#[utoipa::path(put, path = "/presence", request_body = NewPresence,
    responses((status = OK, body = PresenceReport), (status = "4XX", body = Error)))]
async fn set_presence(
    server: Shared,
    runs: Extension<RunRegistry>,
    Json(given): Json<NewPresence>,
) -> Result<Json<PresenceReport>> {
    let settings = Settings::load(&server.paths)?;
    let until =
        given.until.map(|time| upcoming("The return time", &time, server.zone)).transpose()?;
    let said = runs.set_presence(given.presence, until).await?;
    Ok(Json(PresenceReport::new(said, &settings, Utc::now())))
}

/// What is scheduled, as `annals schedule --json` prints it.
#[utoipa::path(get, path = "/schedules", operation_id = "list_schedules",
    responses((status = OK, body = Vec<Object>), (status = "4XX", body = Error)))]
async fn schedules(server: Shared, runs: Extension<RunRegistry>) -> Result<Json<Vec<Schedule>>> {
    let masker = server.masker(false).await?;
    Ok(Json(runs.schedules().await?.into_iter().map(|it| masked(it, &masker)).collect()))
}

/// It has `cron` or `at`, and `folder` or `session`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSchedule {
    /// The prompt.
    text: String,
    /// By default the start of the prompt.
    name: Option<String>,
    /// Minute, hour, day, month and weekday.
    cron: Option<String>,
    /// One time: `2h`, `17:30`, `tomorrow 09:00` or an RFC 3339 time.
    at: Option<String>,
    /// The time zone of either.
    zone: Option<String>,
    /// The session to send it to, in place of starting one.
    session: Option<String>,
    #[serde(flatten)]
    placing: Placing,
    #[serde(flatten)]
    manner: Manner,
}

/// Schedules a routine, or a prompt for one time.
#[utoipa::path(post, path = "/schedules", operation_id = "add_schedule", request_body = NewSchedule,
    responses((status = OK, body = Object), (status = "4XX", body = Error)))]
async fn schedule(
    server: Shared,
    runs: Extension<RunRegistry>,
    Json(given): Json<NewSchedule>,
) -> Result<Json<Schedule>> {
    refuse_demo(&server)?;
    let zone = given.zone.map(|it| it.parse().map_err(Error::bad_request)).transpose()?;
    let zone = zone.unwrap_or(server.zone);
    let timing = match (given.cron, given.at) {
        (Some(line), None) => ScheduleTiming::Cron { line, zone: zone.to_string() },
        (None, Some(time)) => ScheduleTiming::Once(upcoming("The time", &time, zone)?),
        _ => {
            return Err(Error::bad_request(
                "Give a cron line (`cron`) or one time (`at`), and not both.",
            ));
        }
    };
    let (session, choices) = match given.session {
        None => (None, given.placing.choices(given.manner)?),
        Some(name) if given.placing == Placing::default() && given.manner == Manner::default() => {
            (Some(launched(&server, &runs, &name).await?), RunOptions::default())
        }
        Some(_) => {
            return Err(Error::bad_request(
                "A follow-up runs as its session last did. Leave out the choices.",
            ));
        }
    };
    let routine = Routine {
        name: given.name.unwrap_or_default(),
        prompt: given.text,
        timing,
        choices,
        session,
    };
    Ok(Json(masked(runs.schedule(routine).await?, &server.masker(false).await?)))
}

/// Removes the schedule that has this name or id.
#[utoipa::path(delete, path = "/schedules/{schedule}", operation_id = "remove_schedule", params(("schedule" = String, Path)),
    responses((status = OK, body = Object), (status = "4XX", body = Error)))]
async fn unschedule(
    server: Shared,
    runs: Extension<RunRegistry>,
    Path(name): Path<String>,
) -> Result<Json<Schedule>> {
    Ok(Json(masked(runs.unschedule(&name).await?, &server.masker(false).await?)))
}

/// What agents remember of a project, the oldest first.
#[utoipa::path(get, path = "/memory", operation_id = "list_memories", params(Place),
    responses((status = OK, body = Vec<Remembered>), (status = "4XX", body = Error)))]
async fn memory(server: Shared, opener: Opener) -> Result<Json<Vec<Remembered>>> {
    let memory = opener.with(|library| Ok(Memory::of(&library.paths, &library.project))).await?;
    Ok(Json(remembered(&server.store, &memory).await?))
}

fn upcoming(what: &str, time: &str, zone: Zone) -> Result<Timestamp> {
    let at = zone.upcoming(time, Utc::now());
    at.map_err(|why| Error::bad_request(format_args!("{what} will not do: {why}.")))
}
