//! Continuing a session, and summing up a period.

use annals_app::{
    Filters,
    continuing::{self, Resumption},
    digest::{self, Digest},
};
use axum::{
    Json,
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{RequestApp, Result, params::Params};

pub(super) fn shared() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(get_digest)).routes(routes!(get_brief))
}

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(prepare_resume))
}

/// What was done and what is open, by project. The period is by default the last seven days.
#[utoipa::path(get, path = "/digest", params(Filters), responses((status = OK, body = Digest)))]
async fn get_digest(app: RequestApp, Params(filters): Params<Filters>) -> Result<Json<Digest>> {
    Ok(Json(digest::digest(&app, &filters).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Budget {
    /// The most tokens that it may take; by default 4,000.
    tokens: Option<u32>,
}

/// What another agent needs to carry a session on. Secrets are masked.
#[utoipa::path(get, path = "/sessions/{session}/brief", params(("session" = String, Path), Budget),
    responses((status = OK, content(("text/markdown")))))]
async fn get_brief(
    app: RequestApp,
    Path(name): Path<String>,
    Params(budget): Params<Budget>,
) -> Result<Response> {
    let brief = continuing::brief(&app, &name, budget.tokens).await?;
    let headers = [
        (header::CONTENT_TYPE, "text/markdown; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"brief.md\""),
    ];
    Ok((headers, brief).into_response())
}

/// Writes back the vendor's files of a session if they are gone, and gives the command that resumes it.
#[utoipa::path(post, path = "/sessions/{session}/resume", params(("session" = String, Path)),
    responses((status = OK, body = Resumption)))]
async fn prepare_resume(app: RequestApp, Path(name): Path<String>) -> Result<Json<Resumption>> {
    Ok(Json(continuing::prepare(&app, &name).await?))
}
