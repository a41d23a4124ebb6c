//! Schedules, and the presence and memory that unattended runs go by.

use annals_agents::{
    RunOptions,
    memory::Memory,
    schedules::{Routine, Schedule},
};
use annals_app::{
    memory::{self, Remembered},
    presence::{self, PresenceReport},
    schedules,
};
use annals_domain::agent::Presence;
use axum::{Json, extract::Path};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    LibraryScope, RequestedLibrary,
    runs::{PromptOptions, SessionOptions},
};
use crate::{
    RequestApp,
    error::{Error, Result},
};

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(presence, set_presence))
        .routes(routes!(list, add))
        .routes(routes!(remove))
        .routes(routes!(memory))
}

/// Whether the person is there, and how long agents wait for them.
#[utoipa::path(get, path = "/presence", operation_id = "get_presence",
    responses((status = OK, body = PresenceReport)))]
async fn presence(app: RequestApp) -> Result<Json<PresenceReport>> {
    Ok(Json(presence::get(&app).await?))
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
    responses((status = OK, body = PresenceReport)))]
async fn set_presence(
    app: RequestApp,
    Json(given): Json<NewPresence>,
) -> Result<Json<PresenceReport>> {
    let until = given
        .until
        .map(|time| schedules::upcoming("the return time", &time, app.zone()))
        .transpose()?;
    Ok(Json(presence::set(&app, given.presence, until).await?))
}

/// What is scheduled, as `annals schedule --json` prints it.
#[utoipa::path(get, path = "/schedules", operation_id = "list_schedules",
    responses((status = OK, body = Vec<Object>)))]
async fn list(app: RequestApp) -> Result<Json<Vec<Schedule>>> {
    Ok(Json(schedules::list(&app).await?))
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
    session_options: SessionOptions,
    #[serde(flatten)]
    options: PromptOptions,
}

/// Schedules a routine, or a prompt for one time.
#[utoipa::path(post, path = "/schedules", operation_id = "add_schedule", request_body = NewSchedule,
    responses((status = OK, body = Object)))]
async fn add(app: RequestApp, Json(given): Json<NewSchedule>) -> Result<Json<Schedule>> {
    let zone = given.zone.map(|it| it.parse().map_err(Error::bad_request)).transpose()?;
    let timing = schedules::timing(given.cron, given.at.as_deref(), zone.unwrap_or(app.zone()))?;
    let choices = match given.session {
        None => given.session_options.choices(given.options)?,
        Some(_)
            if given.session_options == SessionOptions::default()
                && given.options == PromptOptions::default() =>
        {
            RunOptions::default()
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
        options: choices,
        session: None,
    };
    Ok(Json(schedules::add(&app, routine, given.session.as_deref()).await?))
}

/// Removes the schedule that has this name or id.
#[utoipa::path(delete, path = "/schedules/{schedule}", operation_id = "remove_schedule", params(("schedule" = String, Path)),
    responses((status = OK, body = Object)))]
async fn remove(app: RequestApp, Path(name): Path<String>) -> Result<Json<Schedule>> {
    Ok(Json(schedules::remove(&app, &name).await?))
}

/// What agents remember of a project, the oldest first.
#[utoipa::path(get, path = "/memory", operation_id = "list_memories", params(LibraryScope),
    responses((status = OK, body = Vec<Remembered>)))]
async fn memory(app: RequestApp, requested: RequestedLibrary) -> Result<Json<Vec<Remembered>>> {
    let memory = requested.with(|library| Ok(Memory::of(&library.paths, &library.project))).await?;
    Ok(Json(memory::read(&app, &memory).await?.0))
}
