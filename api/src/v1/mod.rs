//! Version 1 of the JSON API. Its OpenAPI document is generated from these handlers.

mod append;
mod audit;
mod crews;
mod custody;
pub(crate) mod diagnostics;
mod erasure;
mod events;
mod export;
mod files;
mod library;
mod policy;
mod reports;
mod runs;
mod sessions;
mod steps;
mod unattended;

pub(crate) use audit::Wanted;
use axum::{
    Json, Router,
    extract::DefaultBodyLimit,
    http::StatusCode,
    middleware::from_fn,
    routing::{get, post},
};
pub(crate) use library::{Opener, Place};
use serde::Serialize;
use utoipa::{
    OpenApi, ToSchema,
    openapi::security::{Http, HttpAuthScheme, SecurityScheme},
};

use crate::{
    error::{Error, Result},
    new_history::before_answer,
};

pub(crate) const MAX_BODY_BYTES: usize = 16 << 20;

#[derive(OpenApi)]
#[openapi(
    info(title = "Annals", description = "The record of what coding agents did."),
    servers((url = "/api/v1")),
    security(("token" = [])),
    paths(
        sessions::list, sessions::get, sessions::change, steps::list, steps::get, steps::image, steps::outline,
        reports::search, reports::usage, reports::projects, events::status, events::follow, append::append
    )
)]
struct Document;

/// One page of a longer list.
#[derive(Serialize, ToSchema)]
struct Paged<T> {
    items: Vec<T>,
    /// The `cursor` for the next page; null on the last.
    next: Option<String>,
}

/// On a person's own machine.
pub(crate) fn routes() -> Router {
    Router::new()
        .route("/events", post(append::append))
        .merge(audit::changes().route_layer(from_fn(before_answer)))
        .merge(custody::routes().route_layer(from_fn(before_answer)))
        .merge(diagnostics::routes())
        .merge(erasure::routes().route_layer(from_fn(before_answer)))
        .merge(files::routes().route_layer(from_fn(before_answer)))
        .merge(library::routes())
        .merge(runs::routes())
        .merge(crews::routes())
        .merge(unattended::routes())
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .merge(reports())
}

/// Those that need nothing but the store, which the team server serves too.
pub(crate) fn reports() -> Router {
    Router::new()
        .route("/openapi.json", get(async || Json(document())))
        .route("/sessions", get(sessions::list))
        .route("/sessions/{session}", get(sessions::get).patch(sessions::change))
        .route("/sessions/{session}/steps", get(steps::list))
        .route("/sessions/{session}/steps/{step}", get(steps::get))
        .route("/sessions/{session}/steps/{step}/images/{index}", get(steps::image))
        .route("/sessions/{session}/outline", get(steps::outline))
        .route("/search", get(reports::search))
        .route("/usage", get(reports::usage))
        .route("/projects", get(reports::projects))
        .route("/status", get(events::status))
        .route("/events", get(events::follow))
        .merge(audit::routes().route_layer(from_fn(before_answer)))
        .merge(custody::reports())
        .merge(diagnostics::reports())
        .merge(export::routes().route_layer(from_fn(before_answer)))
        .merge(files::reports())
        .merge(policy::routes())
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

/// In a task of its own, so that a caller who leaves does not cut `work` short.
pub(crate) async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.map_err(|cause| Error::new(StatusCode::INTERNAL_SERVER_ERROR, cause))
}

fn document() -> utoipa::openapi::OpenApi {
    let mut document = Document::openapi();
    for part in [
        audit::Document::openapi(),
        custody::Document::openapi(),
        diagnostics::Document::openapi(),
        runs::Document::openapi(),
        crews::Document::openapi(),
        unattended::Document::openapi(),
        erasure::Document::openapi(),
        export::Document::openapi(),
        files::Document::openapi(),
        library::definitions::Document::openapi(),
        library::skills::Document::openapi(),
        policy::Document::openapi(),
    ] {
        document.merge(part);
    }
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    document
}
