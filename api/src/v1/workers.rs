//! Agents that work together: teams, orgs, and any session's workers.

use annals_app::{
    json, sessions,
    steps::{Answers, Replay},
    workers::{self, AgentTree, AgentTreeReport},
};
use annals_domain::SessionId;
use axum::{Json, extract::Path};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::Paged;
use crate::{
    RequestApp,
    error::Result,
    params::{Paging, Params, Reveal},
};

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(teams))
        .routes(routes!(orgs))
        .routes(routes!(workers))
        .routes(routes!(timeline))
}

/// `{items, faults}`: the teams, with whom each post `reaches`, and what is wrong with any.
#[utoipa::path(get, path = "/teams", operation_id = "list_teams",
    responses((status = OK, body = Object)))]
async fn teams(app: RequestApp) -> Json<Value> {
    let teams = workers::teams(&app.home);
    let faults = Vec::from_iter(teams.faults.iter().map(ToString::to_string));
    Json(
        json!({"items": Vec::from_iter(teams.teams.iter().map(workers::team_preview)), "faults": faults}),
    )
}

/// The orgs of agents, newest first.
#[utoipa::path(get, path = "/orgs", operation_id = "list_orgs",
    responses((status = OK, body = Vec<AgentTreeReport>)))]
async fn orgs(app: RequestApp) -> Result<Json<Vec<AgentTreeReport>>> {
    Ok(Json(
        AgentTree::of_orgs(&app).await?.into_iter().map(|tree| tree.report(Utc::now())).collect(),
    ))
}

/// A session and all who work under it.
#[utoipa::path(get, path = "/sessions/{session}/workers", operation_id = "list_workers", params(("session" = String, Path)),
    responses((status = OK, body = AgentTreeReport)))]
async fn workers(app: RequestApp, Path(name): Path<String>) -> Result<Json<AgentTreeReport>> {
    Ok(Json(AgentTree::of(&app, sessions::find(&app, &name).await?).await?.report(Utc::now())))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct TimelineQuery {
    /// Only what was said, and no calls or notices.
    messages: Option<bool>,
}

/// A member's step, or a `message_queued` from one member to another, whose `step` is 0.
#[derive(Serialize, ToSchema)]
struct TimelineEntry {
    member: String,
    #[schema(value_type = Uuid)]
    session: SessionId,
    #[serde(flatten)]
    step: json::Step,
}

/// What a session and all who work under it did and wrote to each other, newest first.
#[utoipa::path(get, path = "/sessions/{session}/timeline", operation_id = "get_timeline", params(("session" = String, Path), TimelineQuery, Paging, Reveal),
    responses((status = OK, body = Paged<TimelineEntry>)))]
async fn timeline(
    app: RequestApp,
    Path(name): Path<String>,
    Params(TimelineQuery { messages }): Params<TimelineQuery>,
    Params(paging): Params<Paging>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<Paged<TimelineEntry>>> {
    let (skipped, limit) = (i64::from(paging.skipped()?), i64::from(paging.limit(100)?));
    let root = sessions::find(&app, &name).await?;
    let tree = AgentTree::of(&app, root).await?;
    let (steps, has_more) =
        tree.timeline(&app, messages == Some(true), reveal.is_asked(), skipped, limit).await?;
    // Only a root puts questions to the person.
    let (answers, none) = (Replay::open(&app, root, false).await?.answers, Answers::default());
    let items = steps.into_iter().map(|(index, step)| {
        let (member, step) = (
            &tree.members[index],
            json::Step::new(step, if index == 0 { &answers } else { &none }),
        );
        TimelineEntry { member: member.name.clone(), session: member.session.id, step }
    });
    Ok(Json(Paged {
        items: items.collect(),
        next: has_more.then(|| (skipped + limit).to_string()),
    }))
}
