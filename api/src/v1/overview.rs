//! What needs the person now, and their budgets.

use annals_app::{
    budgets::{self, BudgetUse},
    json, overview,
    questions::{self, Asked},
    sessions,
};
use axum::{Json, extract::Path};
use chrono::Utc;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{RequestApp, Result};

pub(super) fn shared() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(get_overview))
}

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(list_budgets)).routes(routes!(list_questions))
}

/// The sessions that wait, run and ended lately, with limits, spending and budgets.
#[utoipa::path(get, path = "/overview", responses((status = OK, body = json::Overview)))]
async fn get_overview(app: RequestApp) -> Result<Json<json::Overview>> {
    Ok(Json(json::Overview::new(overview::overview(&app).await?, Utc::now())))
}

/// Each budget, and how much of it is spent.
#[utoipa::path(get, path = "/budgets", responses((status = OK, body = Vec<BudgetUse>)))]
async fn list_budgets(app: RequestApp) -> Result<Json<Vec<BudgetUse>>> {
    Ok(Json(budgets::list(&app).await?))
}

/// The open questions of a session and its workers, whoever started it.
#[utoipa::path(get, path = "/sessions/{session}/questions", params(("session" = String, Path)),
    responses((status = OK, body = Vec<Object>)))]
async fn list_questions(app: RequestApp, Path(name): Path<String>) -> Result<Json<Vec<Asked>>> {
    Ok(Json(questions::under(&app, sessions::find(&app, &name).await?).await?))
}
