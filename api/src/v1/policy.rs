//! The lists by which commands are judged, and the verdict on one command.

use axum::{
    Json, Router,
    body::Bytes,
    routing::{get, post},
};
use serde::Deserialize;
use utoipa::{OpenApi, ToSchema};

use crate::{
    Shared,
    error::{Error, Result},
    policy::{PolicyLists, PolicyVerdict},
};

#[derive(OpenApi)]
#[openapi(paths(list, check))]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new().route("/policy", get(list)).route("/policy/check", post(check))
}

#[derive(Deserialize, ToSchema)]
struct CommandLine {
    /// The line, as it would be given to a shell.
    command: String,
}

/// The rules by which commands are judged.
#[utoipa::path(get, path = "/policy", operation_id = "get_policy", responses((status = OK, body = PolicyLists)))]
async fn list(server: Shared) -> Result<Json<PolicyLists>> {
    Ok(Json((&server.policy()?).into()))
}

/// The verdict on one command line. Nothing is run or recorded.
#[utoipa::path(post, path = "/policy/check", operation_id = "check_command", request_body = CommandLine,
    responses((status = OK, body = PolicyVerdict), (status = "4XX", body = Error)))]
async fn check(server: Shared, body: Bytes) -> Result<Json<PolicyVerdict>> {
    let body = annals_domain::text::decode(&body);
    let CommandLine { command } = serde_json::from_str(&body).map_err(|error| {
        Error::bad_request(format_args!(r#"The body is wrong: {error}. Send {{"command": "…"}}."#))
    })?;
    Ok(Json(server.policy()?.classify(&command).into()))
}
