//! Agents that work together: teams, orgs, and any session's workers.

use annals_agents::{RunRegistry, definitions::Teams};
use annals_domain::SessionId;
use axum::{Extension, Json, Router, extract::Path, routing::get};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, OpenApi, ToSchema};

use super::Paged;
use crate::{
    Shared,
    crew::{Crew, CrewReport, preview},
    error::{Error, Result},
    params::{self, Page, Params, Reveal},
    settled::Settled,
    wire,
};

#[derive(OpenApi)]
#[openapi(paths(teams, orgs, workers, timeline))]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/teams", get(teams))
        .route("/orgs", get(orgs))
        .route("/sessions/{session}/workers", get(workers))
        .route("/sessions/{session}/timeline", get(timeline))
}

/// `{items, faults}`: the teams, with whom each post `reaches`, and what is wrong with any.
#[utoipa::path(get, path = "/teams", operation_id = "list_teams",
    responses((status = OK, body = Object), (status = "4XX", body = Error)))]
async fn teams(runs: Extension<RunRegistry>) -> Json<Value> {
    let teams = Teams::load(&runs.host().paths, runs.host().environment.home.as_deref());
    let faults = Vec::from_iter(teams.faults.iter().map(ToString::to_string));
    Json(json!({"items": Vec::from_iter(teams.teams.iter().map(preview)), "faults": faults}))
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

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// Only what was said, and no calls or notices.
    messages: Option<bool>,
}

/// A member's step, or a `message_queued` from one member to another, whose `step` is 0.
#[derive(Serialize, ToSchema)]
struct Moment {
    member: String,
    #[schema(value_type = Uuid)]
    session: SessionId,
    #[serde(flatten)]
    step: wire::Step,
}

/// What a session and all who work under it did and wrote to each other, newest first.
#[utoipa::path(get, path = "/sessions/{session}/timeline", operation_id = "get_timeline", params(("session" = String, Path), Wanted, Page, Reveal),
    responses((status = OK, body = Paged<Moment>), (status = "4XX", body = Error)))]
async fn timeline(
    server: Shared,
    Path(name): Path<String>,
    Params(Wanted { messages }): Params<Wanted>,
    Params(page): Params<Page>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<Paged<Moment>>> {
    let (skipped, limit) = (page.skipped()?, i64::from(page.limit(100)?));
    let (store, root) = (&server.store, params::session(&server, &name).await?);
    let crew = Crew::of(store, server.device, root, &server.prices).await?;
    let (steps, has_more) = crew.timeline(store, messages == Some(true), skipped, limit).await?;
    // Only a root puts questions to the person.
    let (settled, none) = (Settled::of(store, root).await?, Settled::default());
    let masker = server.masker(reveal.is_asked()).await?;
    let items = steps.into_iter().map(|(index, step)| {
        let (member, settled) = (&crew.members[index], if index == 0 { &settled } else { &none });
        let step = wire::Step::new(step, &masker).settled(settled);
        Moment { member: member.name.clone(), session: member.session.id, step }
    });
    Ok(Json(Paged {
        items: items.collect(),
        next: has_more.then(|| (skipped + limit).to_string()),
    }))
}
