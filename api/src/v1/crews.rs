//! Agents that work together: teams, orgs, and any session's workers.

use annals_agents::Runs;
use annals_config::agents::Teams;
use axum::{Extension, Json, Router, extract::Path, routing::get};
use chrono::Utc;
use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::{
    Shared,
    crew::{Crew, CrewReport, preview},
    error::{Error, Result},
    params,
};

#[derive(OpenApi)]
#[openapi(paths(teams, orgs, workers))]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/teams", get(teams))
        .route("/orgs", get(orgs))
        .route("/sessions/{session}/workers", get(workers))
}

/// `{items, faults}`: the teams, with whom each post `reaches`, and what is wrong with any.
#[utoipa::path(get, path = "/teams", operation_id = "list_teams",
    responses((status = OK, body = Object), (status = "4XX", body = Error)))]
async fn teams(runs: Extension<Runs>) -> Json<Value> {
    let teams = Teams::load(&runs.host().paths, runs.host().environment.home.as_deref());
    let faults = Vec::from_iter(teams.faults.iter().map(ToString::to_string));
    Json(json!({"items": Vec::from_iter(teams.rosters.iter().map(preview)), "faults": faults}))
}

/// The orgs of agents, newest first.
#[utoipa::path(get, path = "/orgs", operation_id = "list_orgs",
    responses((status = OK, body = Vec<CrewReport>), (status = "4XX", body = Error)))]
async fn orgs(server: Shared) -> Result<Json<Vec<CrewReport>>> {
    let crews = Crew::of_orgs(&server.store, server.device, &server.prices).await?;
    Ok(Json(crews.into_iter().map(|crew| crew.report(Utc::now())).collect()))
}

/// A session and all who work under it.
#[utoipa::path(get, path = "/sessions/{session}/workers", operation_id = "list_workers", params(("session" = String, Path)),
    responses((status = OK, body = CrewReport), (status = "4XX", body = Error)))]
async fn workers(server: Shared, Path(name): Path<String>) -> Result<Json<CrewReport>> {
    let root = params::session(&server, &name).await?;
    Ok(Json(Crew::of(&server.store, server.device, root, &server.prices).await?.report(Utc::now())))
}
