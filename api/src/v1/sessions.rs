//! Listing sessions, and marking them.

use annals_app::{
    Filters, json,
    paging::{cursor, key_of},
    sessions::{self, Level, ListFilters, Listing, SessionList},
};
use annals_domain::curation::CurationChange;
use axum::{Json, extract::Path};
use chrono::Utc;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::Paged;
use crate::{
    RequestApp,
    error::Result,
    params::{Paging, Params},
};

pub(super) fn shared() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(list)).routes(routes!(get, change))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Nesting {
    /// Only the sub-agents and forks that nest under this session, or with `none`, under no session.
    under: Option<String>,
}

/// Sessions, the most recently active first.
#[utoipa::path(get, path = "/sessions", operation_id = "list_sessions", params(Filters, ListFilters, Nesting, Paging),
    responses((status = OK, body = Paged<json::Session>)))]
async fn list(
    app: RequestApp,
    Params(filters): Params<Filters>,
    Params(own): Params<ListFilters>,
    Params(nesting): Params<Nesting>,
    Params(paging): Params<Paging>,
) -> Result<Json<Paged<json::Session>>> {
    let level = match nesting.under.as_deref() {
        None => Level::All,
        Some("none") => Level::Top,
        Some(name) => Level::Under(sessions::find(&app, name).await?),
    };
    let list = SessionList::new(&app, &filters, own).await?.at(level);
    let Listing { sessions, more } = list.page(paging.page(50)?).await?;
    let (next, now) = (sessions.last().filter(|_| more).map(key_of).map(cursor), Utc::now());
    Ok(Json(Paged {
        items: sessions.into_iter().map(|session| json::Session::new(session, now)).collect(),
        next,
    }))
}

/// One session, by Annals' id, the vendor's id, the start of either, or `last`.
#[utoipa::path(get, path = "/sessions/{session}", operation_id = "get_session", params(("session" = String, Path)),
    responses((status = OK, body = json::Session)))]
async fn get(app: RequestApp, Path(name): Path<String>) -> Result<Json<json::Session>> {
    Ok(Json(json::Session::new(sessions::get(&app, &name).await?, Utc::now())))
}

/// What to change. A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Changes {
    starred: Option<bool>,
    archived: Option<bool>,
    /// Empty to bring back the recorded title.
    title: Option<String>,
}

/// Stars, archives or renames a session.
#[utoipa::path(patch, path = "/sessions/{session}", operation_id = "change_session", params(("session" = String, Path)), request_body = Changes,
    responses((status = OK, body = json::Session)))]
async fn change(
    app: RequestApp,
    Path(name): Path<String>,
    Json(changes): Json<Changes>,
) -> Result<Json<json::Session>> {
    // The title first: it is the one change that can be refused, and then nothing is stored.
    let changes = [
        changes.title.map(CurationChange::Rename),
        changes.starred.map(CurationChange::Star),
        changes.archived.map(CurationChange::Archive),
    ];
    // The pages send these, and must stay usable during the first import.
    let app = app.for_request(annals_app::ImportWait::IfShort);
    let (session, _) =
        sessions::mark(&app, &name, &Vec::from_iter(changes.into_iter().flatten())).await?;
    Ok(Json(json::Session::new(session, Utc::now())))
}
