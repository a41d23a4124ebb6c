//! Forgetting a session, and redacting a secret.

use annals_app::{
    detached,
    erasure::{Erased, SecretToRedact, SessionToForget},
};
use axum::{Json, extract::Path};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{RequestApp, error::Result};

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(forget)).routes(routes!(redact))
}

/// Erases a session, its sub-agents, and what its forks inherited from it. There is no undoing it.
#[utoipa::path(post, path = "/sessions/{session}/forget", params(("session" = String, Path)),
    responses((status = OK, body = Erased)))]
async fn forget(app: RequestApp, Path(name): Path<String>) -> Result<Json<Erased>> {
    let session = SessionToForget::find(&app, &name).await?;
    Ok(Json(detached(async move { session.begin(&app).await?.finish().await }).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Redaction {
    /// The secret, or the id under which the audit lists it.
    secret: String,
}

/// Erases a secret everywhere, and keeps it from being stored again. There is no undoing it.
#[utoipa::path(post, path = "/redactions", request_body = Redaction,
    responses((status = OK, body = Erased)))]
async fn redact(app: RequestApp, Json(given): Json<Redaction>) -> Result<Json<Erased>> {
    let secret = SecretToRedact::find(&app, &given.secret, true).await?;
    Ok(Json(detached(async move { secret.begin(&app).await?.finish().await }).await?))
}
