//! Forgetting a session, and redacting a secret.

use annals_eventstore::Erasure;
use annals_projections::erasure::{self, SecretError};
use axum::{Extension, Json, Router, extract::Path, routing::post};
use serde::Deserialize;
use utoipa::{OpenApi, ToSchema};

use super::to_the_end;
use crate::{
    Shared,
    erasure::{Erased, Eraser},
    error::{Error, Result},
    params,
};

#[derive(OpenApi)]
#[openapi(paths(forget, redact))]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/sessions/{session}/forget", post(forget))
        .route("/redactions", post(redact))
}

/// Erases a session, its sub-agents, and what its forks inherited from it. There is no undoing it.
#[utoipa::path(post, path = "/sessions/{session}/forget", params(("session" = String, Path)),
    responses((status = OK, body = Erased), (status = "4XX", body = Error)))]
async fn forget(
    server: Shared,
    Extension(eraser): Extension<Eraser>,
    Path(name): Path<String>,
) -> Result<Json<Erased>> {
    erase(eraser, Erasure::Session(params::session(&server, &name).await?)).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Redaction {
    /// The secret, or the id under which the audit lists it.
    secret: String,
}

/// Erases a secret everywhere, and keeps it from being stored again. There is no undoing it.
#[utoipa::path(post, path = "/redactions", request_body = Redaction,
    responses((status = OK, body = Erased), (status = "4XX", body = Error)))]
async fn redact(
    server: Shared,
    Extension(eraser): Extension<Eraser>,
    Json(given): Json<Redaction>,
) -> Result<Json<Erased>> {
    let pieces =
        erasure::pieces(&server.store, &given.secret, true).await.map_err(|error| match error {
            SecretError::Store(error) => error.into(),
            refusal => Error::bad_request(refusal),
        })?;
    erase(eraser, server.store.erasure_of(&pieces).await?).await
}

async fn erase(eraser: Eraser, erasure: Erasure) -> Result<Json<Erased>> {
    let erased = to_the_end(async move { eraser.begin(&erasure).await?.finish().await });
    Ok(Json(erased.await??))
}
