//! Search, usage, limits and projects.

use annals_app::{
    Filters, json,
    limits::Limit,
    search::{SearchQuery, find, next_page},
    sessions,
    usage::{self, Ranking, Rows},
};
use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::Paged;
use crate::{
    RequestApp,
    error::Result,
    params::{Paging, Params},
};

pub(super) fn shared() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(search))
        .routes(routes!(usage))
        .routes(routes!(limits))
        .routes(routes!(projects))
}

/// The steps that match, newest first. With `words`, they are grouped by session, best first.
#[utoipa::path(get, path = "/search", params(SearchQuery, Filters, Paging),
    responses((status = OK, body = Paged<json::Hit>)))]
async fn search(
    app: RequestApp,
    Params(query): Params<SearchQuery>,
    Params(filters): Params<Filters>,
    Params(paging): Params<Paging>,
) -> Result<Json<Paged<json::Hit>>> {
    let limit = paging.limit(if query.is_ranked() { 10 } else { 50 })?;
    let found = find(&app, &query, &filters, paging.cursor.as_deref(), limit).await?;
    Ok(Json(Paged { items: json::Hit::all(&found), next: next_page(&found) }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Grouping {
    /// Separated by commas: hour, block (of five hours), day (the default), week, month, project,
    /// branch, model, agent, session.
    by: Option<String>,
}

/// Tokens and cost, grouped.
#[utoipa::path(get, path = "/usage", params(Grouping, Filters), responses((status = OK, body = json::Usage)))]
async fn usage(
    app: RequestApp,
    Params(grouping): Params<Grouping>,
    Params(filters): Params<Filters>,
) -> Result<Json<json::Usage>> {
    let dimensions = usage::dimensions(grouping.by.as_deref())?;
    let report = usage::report(&app, &filters, dimensions, Rows::All, Ranking::Own).await?;
    Ok(Json(json::Usage::new(&report)))
}

/// The latest figure of each window of each subscription, or else the current five-hour block.
#[utoipa::path(get, path = "/limits", responses((status = OK, body = Vec<Limit>)))]
async fn limits(app: RequestApp) -> Result<Json<Vec<Limit>>> {
    Ok(Json(annals_app::limits::latest(&app).await?))
}

/// Repositories with their worktrees, and other folders; the most recently active first.
#[utoipa::path(get, path = "/projects", operation_id = "list_projects", params(Filters),
    responses((status = OK, body = Vec<json::Project>)))]
async fn projects(
    app: RequestApp,
    Params(filters): Params<Filters>,
) -> Result<Json<Vec<json::Project>>> {
    let projects = usage::projects(&app, &filters).await?;
    let names = sessions::project_names(&app).await?;
    Ok(Json(projects.iter().map(|it| json::Project::new(it, &names)).collect()))
}
