//! Search, usage and projects.

use annals_projections::{
    search, sessions,
    usage::{self, Dimension},
};
use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;

use super::Paged;
use crate::{
    Shared,
    error::{Error, Result},
    params::{self, Filters, Page, Params, Search},
    wire,
};

/// Steps that match, newest first.
#[utoipa::path(get, path = "/search", params(Search, Filters, Page),
    responses((status = OK, body = Paged<wire::Hit>), (status = "4XX", body = Error)))]
pub(super) async fn search(
    server: Shared,
    Params(wanted): Params<Search>,
    Params(filters): Params<Filters>,
    Params(page): Params<Page>,
) -> Result<Json<Paged<wire::Hit>>> {
    let query = wanted.query(&server, filters.resolve(&server)?.0, &page).await?;
    let found = search::search(&server.store, &query).await?;
    Ok(Json(Paged { items: wire::Hit::all(&found), next: found.next().map(params::cursor) }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Grouping {
    /// Separated by commas: day (the default), week, month, project, branch, model, agent, session.
    by: Option<String>,
}

/// Tokens and cost, grouped.
#[utoipa::path(get, path = "/usage", params(Grouping, Filters), responses((status = OK, body = wire::Usage), (status = "4XX", body = Error)))]
pub(super) async fn usage(
    server: Shared,
    Params(grouping): Params<Grouping>,
    Params(filters): Params<Filters>,
) -> Result<Json<wire::Usage>> {
    let dimensions = params::names(
        "by",
        grouping.by.as_deref().or(Some("day")),
        &Dimension::ALL,
        Dimension::name,
    )?;
    let (filter, zone) = filters.resolve(&server)?;
    let mut report =
        usage::report(&server.store, &filter, &dimensions, &server.prices, zone).await?;
    report.load_sessions(&server.store, &dimensions).await?;
    Ok(Json(wire::Usage::new(&report, &dimensions, server.prices.as_of())))
}

/// Repositories with their worktrees, and other folders; the most recently active first.
#[utoipa::path(get, path = "/projects", operation_id = "list_projects", params(Filters),
    responses((status = OK, body = Vec<wire::Project>), (status = "4XX", body = Error)))]
pub(super) async fn projects(
    server: Shared,
    Params(filters): Params<Filters>,
) -> Result<Json<Vec<wire::Project>>> {
    let (filter, zone) = filters.resolve(&server)?;
    let projects = sessions::projects(&server.store, &filter, &server.prices, zone).await?;
    Ok(Json(projects.iter().map(Into::into).collect()))
}
