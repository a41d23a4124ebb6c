//! Forgetting a session, and redacting a secret.

use annals_agents::memory;
use annals_projections::erasure::{self, SecretError};
use axum::{Json, Router, extract::Path, routing::post};
use chrono::Utc;
use serde::Deserialize;
use utoipa::{OpenApi, ToSchema};

use super::to_the_end;
use crate::{
    Shared,
    custody::Erased,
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
async fn forget(server: Shared, Path(name): Path<String>) -> Result<Json<Erased>> {
    let session = params::session(&server, &name).await?;
    to_the_end(async move {
        let sessions = erasure::family(&server.store, session).await?;
        let done = erasure::forget(&server.store, server.device, session, Utc::now()).await?;
        memory::sweep(&server.paths, &server.store).await?;
        Ok(Json(Erased::forgotten(sessions, done)))
    })
    .await?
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
async fn redact(server: Shared, Json(given): Json<Redaction>) -> Result<Json<Erased>> {
    let pieces =
        erasure::pieces(&server.store, &given.secret, true).await.map_err(|error| match error {
            SecretError::Store(error) => error.into(),
            refusal => Error::bad_request(refusal),
        })?;
    to_the_end(async move {
        let done = erasure::redact(&server.store, server.device, &pieces, Utc::now()).await?;
        memory::sweep(&server.paths, &server.store).await?;
        Ok(Json(Erased::redacted(done)))
    })
    .await?
}
