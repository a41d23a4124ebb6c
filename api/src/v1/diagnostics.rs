//! Diagnostics, health and settings.

use annals_app::{
    Filters, detached,
    diagnostics::{self, Report},
};
use annals_config::ChangeError;
use annals_diagnostics::{
    Health, SnapshotsSent,
    settings::{self, SettingValue},
};
use annals_domain::diagnostics::Envelope;
use axum::{
    Json,
    extract::{MatchedPath, Request},
    middleware::Next,
    response::Response,
};
use serde_json::{Map, Value};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    ASSETS_PREFIX, RequestApp,
    error::{Error, Result},
    params::Params,
};

pub(super) fn shared() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(report))
}

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(health))
        .routes(routes!(snapshots))
        .routes(routes!(send))
        .routes(routes!(settings, change_settings))
}

/// Counts and times every request, under its route: nothing of the address itself is kept.
pub(crate) async fn measure(request: Request, next: Next) -> Response {
    let route = match request.extensions().get::<MatchedPath>().map(MatchedPath::as_str) {
        Some(route) if route.starts_with(ASSETS_PREFIX) => ASSETS_PREFIX,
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
    responses((status = OK, body = Report)))]
async fn report(app: RequestApp, Params(filters): Params<Filters>) -> Result<Json<Report>> {
    Ok(Json(diagnostics::report(&app, &filters).await?))
}

/// How Annals itself is doing.
#[utoipa::path(get, path = "/diagnostics/health", operation_id = "get_health", responses((status = OK, body = Health)))]
async fn health(app: RequestApp) -> Result<Json<Health>> {
    Ok(Json(diagnostics::health(&app).await?))
}

/// Exactly what would be sent to a collector: the snapshots that wait, and a new one.
#[utoipa::path(get, path = "/diagnostics/snapshots", operation_id = "preview_snapshots", responses((status = OK, body = Vec<Object>)))]
async fn snapshots(app: RequestApp) -> Result<Json<Vec<Envelope>>> {
    Ok(Json(diagnostics::outbox(&app).await?.preview().await?))
}

/// Makes a snapshot, and sends it and any that wait. `problem` says why not, if that is so.
#[utoipa::path(post, path = "/diagnostics/send", operation_id = "send_snapshots", responses((status = OK, body = SnapshotsSent)))]
async fn send(app: RequestApp) -> Result<Json<SnapshotsSent>> {
    if app.home.is_demo() {
        let problem = Some("nothing was sent: these are sample sessions".into());
        return Ok(Json(SnapshotsSent { problem, ..SnapshotsSent::default() }));
    }
    let outbox = diagnostics::outbox(&app).await?;
    Ok(Json(detached(async move { outbox.send().await }).await?))
}

/// Every setting, with its value.
#[utoipa::path(get, path = "/settings", operation_id = "list_settings", responses((status = OK, body = Vec<SettingValue>)))]
async fn settings(app: RequestApp) -> Result<Json<Vec<SettingValue>>> {
    Ok(Json(settings::list(&app.home.paths)?))
}

/// Gives each key its value, or its default for null: all of them or none.
#[utoipa::path(patch, path = "/settings", request_body = Object,
    responses((status = OK, body = Vec<SettingValue>)))]
async fn change_settings(
    app: RequestApp,
    Json(changes): Json<Map<String, Value>>,
) -> Result<Json<Vec<SettingValue>>> {
    let changes = Vec::from_iter(changes.iter().map(|(key, value)| (key.as_str(), value.clone())));
    for (key, value) in &changes {
        annals_app::library::check_setting(&app.home, key, value)?;
    }
    settings::change(&app.home.paths, &changes).map_err(|error| match error {
        ChangeError::Refused(problem) => Error::bad_request(problem),
        ChangeError::File(error) => error.into(),
    })?;
    settings(app).await
}
