//! The lists by which commands are judged, and the verdict on one command.

use annals_app::json::{PolicyLists, PolicyVerdict};
use axum::{Json, body::Bytes};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    RequestApp,
    error::{Error, Result},
};

pub(super) fn shared() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(list)).routes(routes!(check))
}

#[derive(Deserialize, ToSchema)]
struct CommandLine {
    /// The line, as it would be given to a shell.
    command: String,
}

/// The rules by which commands are judged.
#[utoipa::path(get, path = "/policy", operation_id = "get_policy", responses((status = OK, body = PolicyLists)))]
async fn list(app: RequestApp) -> Result<Json<PolicyLists>> {
    Ok(Json((&app.home.policy()?).into()))
}

/// The verdict on one command line. Nothing is run or recorded.
#[utoipa::path(post, path = "/policy/check", operation_id = "check_command", request_body = CommandLine,
    responses((status = OK, body = PolicyVerdict)))]
async fn check(app: RequestApp, body: Bytes) -> Result<Json<PolicyVerdict>> {
    let body = annals_domain::text::decode(&body);
    let CommandLine { command } = serde_json::from_str(&body).map_err(|error| {
        Error::bad_request(format_args!(r#"The body is wrong: {error}. Send {{"command": "…"}}."#))
    })?;
    Ok(Json(app.home.policy()?.classify(&command).into()))
}
