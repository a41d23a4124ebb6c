//! Diagnostics, health and settings.

use annals_config::ChangeError;
use annals_diagnostics::{
    Health, Monitor, Outbox, Round,
    preferences::{self, Preference},
};
use annals_domain::diagnostics::Envelope;
use annals_projections::diagnostics::{self, Report};
use axum::{
    Extension, Json, Router,
    extract::{MatchedPath, Request},
    middleware::Next,
    response::Response,
    routing::{get, post},
};
use chrono::Utc;
use serde_json::{Map, Value};
use utoipa::OpenApi;

use crate::{
    Shared, assets,
    error::{Error, Result},
    params::{Filters, Params},
};

#[derive(OpenApi)]
#[openapi(paths(report, health, snapshots, send, settings, change_settings))]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/diagnostics/health", get(health))
        .route("/diagnostics/snapshots", get(snapshots))
        .route("/diagnostics/send", post(send))
        .route("/settings", get(settings).patch(change_settings))
}

/// What the team server serves too.
pub(super) fn reports() -> Router {
    Router::new().route("/diagnostics", get(report))
}

/// Counts and times every request, under its route: nothing of the address itself is kept.
pub(crate) async fn measure(request: Request, next: Next) -> Response {
    let route = match request.extensions().get::<MatchedPath>().map(MatchedPath::as_str) {
        Some(route) if route.starts_with(assets::PREFIX) => assets::PREFIX,
        Some(route) => route,
        None => "(no route)",
    };
    let methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
    let method = methods.into_iter().find(|method| *method == request.method()).unwrap_or("OTHER");
    let has_failed = |response: &Response| response.status().as_u16() >= 400;
    annals_diagnostics::measured_request(
        &format!("{method} {route}"),
        next.run(request),
        has_failed,
    )
    .await
}

/// Outcomes, durations and errors by tool, model and agent, and sessions worth a look.
#[utoipa::path(get, path = "/diagnostics", operation_id = "get_diagnostics", params(Filters),
    responses((status = OK, body = Report), (status = "4XX", body = Error)))]
async fn report(server: Shared, Params(filters): Params<Filters>) -> Result<Json<Report>> {
    let (filter, zone) = filters.resolve(&server)?;
    Ok(Json(diagnostics::report(&server.store, &filter, &server.prices, zone, Utc::now()).await?))
}

/// How Annals itself is doing.
#[utoipa::path(get, path = "/diagnostics/health", operation_id = "get_health", responses((status = OK, body = Health)))]
async fn health(server: Shared, monitor: Extension<Monitor>) -> Result<Json<Health>> {
    Ok(Json(annals_diagnostics::health(&server.paths, &server.store, Some(&monitor)).await?))
}

/// Exactly what would be sent to a collector: the snapshots that wait, and a new one.
#[utoipa::path(get, path = "/diagnostics/snapshots", operation_id = "preview_snapshots", responses((status = OK, body = Vec<Object>)))]
async fn snapshots(server: Shared) -> Result<Json<Vec<Envelope>>> {
    Ok(Json(Outbox::new(&server.paths, &server.store).preview().await?))
}

/// Makes a snapshot, and sends it and any that wait. `problem` says why not, if that is so.
#[utoipa::path(post, path = "/diagnostics/send", operation_id = "send_snapshots", responses((status = OK, body = Round)))]
async fn send(server: Shared) -> Result<Json<Round>> {
    if server.is_demo {
        let problem = Some("nothing was sent: these are sample sessions".into());
        return Ok(Json(Round { problem, ..Round::default() }));
    }
    let outbox = Outbox::new(&server.paths, &server.store);
    Ok(Json(super::to_the_end(async move { outbox.send().await }).await??))
}

/// Every setting, with its value.
#[utoipa::path(get, path = "/settings", operation_id = "list_settings", responses((status = OK, body = Vec<Preference>)))]
async fn settings(server: Shared) -> Result<Json<Vec<Preference>>> {
    Ok(Json(preferences::list(&server.paths)?))
}

/// Gives each key its value, or its default for null: all of them or none.
#[utoipa::path(patch, path = "/settings", request_body = Object,
    responses((status = OK, body = Vec<Preference>), (status = "4XX", body = Error)))]
async fn change_settings(
    server: Shared,
    Json(changes): Json<Map<String, Value>>,
) -> Result<Json<Vec<Preference>>> {
    let changes = Vec::from_iter(changes.iter().map(|(key, value)| (key.as_str(), value.clone())));
    preferences::change(&server.paths, &changes).map_err(|error| match error {
        ChangeError::Refused(problem) => Error::bad_request(problem),
        ChangeError::File(error) => error.into(),
    })?;
    settings(server).await
}

impl From<annals_diagnostics::Error> for Error {
    fn from(error: annals_diagnostics::Error) -> Self {
        match error {
            annals_diagnostics::Error::Store(error) => error.into(),
            other => Self::new(axum::http::StatusCode::INTERNAL_SERVER_ERROR, other),
        }
    }
}
