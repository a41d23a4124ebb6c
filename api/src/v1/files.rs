//! Files as a session had them, its diff and commits, and blame.

use annals_projections::files::{
    self, Blame, BlameOptions, FileError, FileVersion, SessionCommit, SessionDiff, TouchedFile,
    Wanted,
};
use axum::{Json, Router, extract::Path, routing::get};
use serde::Deserialize;
use utoipa::{IntoParams, OpenApi};

use crate::{
    Shared, changes,
    error::{Error, Result},
    params::{self, Params, Reveal},
};

#[derive(OpenApi)]
#[openapi(paths(list, file, diff, commits, blame))]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new().route("/blame", get(blame))
}

pub(super) fn reports() -> Router {
    Router::new()
        .route("/sessions/{session}/files", get(list))
        .route("/sessions/{session}/file", get(file))
        .route("/sessions/{session}/diff", get(diff))
        .route("/sessions/{session}/commits", get(commits))
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Untouched(_) | FileError::Outside(_) | FileError::NoStep { .. } => {
                Self::not_found(error)
            }
            FileError::Ambiguous { .. } | FileError::Unreadable(..) => Self::bad_request(error),
            FileError::Store(error) => error.into(),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct File {
    /// The file's path.
    path: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct When {
    /// After this step; 0 is before the first. By default, after the last.
    step: Option<i64>,
}

/// The files that a session and its sub-agents read or changed.
#[utoipa::path(get, path = "/sessions/{session}/files", operation_id = "list_files", params(("session" = String, Path)),
    responses((status = OK, body = Vec<TouchedFile>), (status = "4XX", body = Error)))]
async fn list(server: Shared, Path(name): Path<String>) -> Result<Json<Vec<TouchedFile>>> {
    Ok(Json(files::touched(&server.store, params::session(&server, &name).await?).await?))
}

/// A file as it was at a step, or why the record cannot give it. The end of its path is enough.
#[utoipa::path(get, path = "/sessions/{session}/file", operation_id = "get_file", params(("session" = String, Path), File, When, Reveal),
    responses((status = OK, body = FileVersion), (status = "4XX", body = Error)))]
async fn file(
    server: Shared,
    Path(name): Path<String>,
    Params(File { path }): Params<File>,
    Params(When { step }): Params<When>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<FileVersion>> {
    let wanted = Wanted { file: &path, here: None, step, reveal: reveal.is_asked() };
    Ok(Json(files::file_at(&server.store, params::session(&server, &name).await?, wanted).await?))
}

/// What a session and its sub-agents changed.
#[utoipa::path(get, path = "/sessions/{session}/diff", operation_id = "get_diff", params(("session" = String, Path), When, Reveal),
    responses((status = OK, body = SessionDiff), (status = "4XX", body = Error)))]
async fn diff(
    server: Shared,
    Path(name): Path<String>,
    Params(When { step }): Params<When>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<SessionDiff>> {
    let session = params::session(&server, &name).await?;
    Ok(Json(changes::of(&server.store, session, step, reveal.is_asked()).await?))
}

/// The git commits that a session and its sub-agents made.
#[utoipa::path(get, path = "/sessions/{session}/commits", operation_id = "list_commits", params(("session" = String, Path), Reveal),
    responses((status = OK, body = Vec<SessionCommit>), (status = "4XX", body = Error)))]
async fn commits(
    server: Shared,
    Path(name): Path<String>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<Vec<SessionCommit>>> {
    let session = params::session(&server, &name).await?;
    Ok(Json(files::commits(&server.store, session, reveal.is_asked()).await?))
}

/// Who wrote each line of a file as it is now. The path is absolute, and inside a recorded project.
#[utoipa::path(get, path = "/blame", operation_id = "blame", params(File, Reveal),
    responses((status = OK, body = Blame), (status = "4XX", body = Error)))]
async fn blame(
    server: Shared,
    Params(File { path }): Params<File>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<Blame>> {
    let options = BlameOptions { reveal: reveal.is_asked(), known_only: true };
    Ok(Json(files::blame(&server.store, path.as_ref(), options).await?))
}
