//! Files as a session had them, its diff and commits, and blame.

use annals_app::files::{
    self, BlameOptions, Blamed, FileVersion, FileVersionQuery, SessionCommit, SessionDiff,
    TouchedFile,
};
use annals_domain::StepNumber;
use axum::{Json, extract::Path};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    RequestApp,
    error::Result,
    params::{Params, Reveal},
};

pub(super) fn shared() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list))
        .routes(routes!(file))
        .routes(routes!(diff))
        .routes(routes!(commits))
}

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(blame))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FilePath {
    /// The file's path.
    path: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct AtStep {
    /// After this step; 0 is before the first. By default, after the last.
    #[param(value_type = Option<i64>)]
    step: Option<StepNumber>,
}

/// The files that a session and its sub-agents read or changed.
#[utoipa::path(get, path = "/sessions/{session}/files", operation_id = "list_files", params(("session" = String, Path)),
    responses((status = OK, body = Vec<TouchedFile>)))]
async fn list(app: RequestApp, Path(name): Path<String>) -> Result<Json<Vec<TouchedFile>>> {
    Ok(Json(files::touched(&app, &name).await?))
}

/// A file as it was at a step, or why the record cannot give it. The end of its path is enough.
#[utoipa::path(get, path = "/sessions/{session}/file", operation_id = "get_file", params(("session" = String, Path), FilePath, AtStep, Reveal),
    responses((status = OK, body = FileVersion)))]
async fn file(
    app: RequestApp,
    Path(name): Path<String>,
    Params(FilePath { path }): Params<FilePath>,
    Params(AtStep { step }): Params<AtStep>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<FileVersion>> {
    let wanted = FileVersionQuery { file: &path, here: None, step, reveal: reveal.is_asked() };
    Ok(Json(files::version(&app, &name, wanted).await?))
}

/// What a session and its sub-agents changed.
#[utoipa::path(get, path = "/sessions/{session}/diff", operation_id = "get_diff", params(("session" = String, Path), AtStep, Reveal),
    responses((status = OK, body = SessionDiff)))]
async fn diff(
    app: RequestApp,
    Path(name): Path<String>,
    Params(AtStep { step }): Params<AtStep>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<SessionDiff>> {
    Ok(Json(files::diff(&app, &name, step, reveal.is_asked()).await?))
}

/// The git commits that a session and its sub-agents made.
#[utoipa::path(get, path = "/sessions/{session}/commits", operation_id = "list_commits", params(("session" = String, Path), Reveal),
    responses((status = OK, body = Vec<SessionCommit>)))]
async fn commits(
    app: RequestApp,
    Path(name): Path<String>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<Vec<SessionCommit>>> {
    Ok(Json(files::commits(&app, &name, reveal.is_asked()).await?))
}

/// Who wrote each line of a file as it is now, or how much of each file in a folder. The path is
/// absolute, and inside a recorded project.
#[utoipa::path(get, path = "/blame", operation_id = "blame", params(FilePath, Reveal),
    responses((status = OK, body = Blamed)))]
async fn blame(
    app: RequestApp,
    Params(FilePath { path }): Params<FilePath>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<Blamed>> {
    let options = BlameOptions { reveal: reveal.is_asked(), known_only: true };
    Ok(Json(files::blame(&app, path.as_ref(), options).await?))
}
