//! How a change was made, and what spending led to.

use annals_app::{
    Filters,
    review::{self, Outcomes, Reach, Review, ReviewQuery},
};
use axum::Json;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{RequestApp, Result, params::Params};

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(get_review)).routes(routes!(get_outcomes))
}

/// The sessions, lines, tests, risks and cost behind some commits of a recorded project.
#[utoipa::path(get, path = "/review", params(ReviewQuery), responses((status = OK, body = Review)))]
async fn get_review(app: RequestApp, Params(query): Params<ReviewQuery>) -> Result<Json<Review>> {
    Ok(Json(review::review(&app, &query, Reach::RecordedProjects).await?))
}

/// Cost by commit and pull request, and how many of the agents' lines survive.
#[utoipa::path(get, path = "/usage/outcomes", params(Filters), responses((status = OK, body = Outcomes)))]
async fn get_outcomes(app: RequestApp, Params(filters): Params<Filters>) -> Result<Json<Outcomes>> {
    Ok(Json(review::outcomes(&app, &filters).await?))
}
