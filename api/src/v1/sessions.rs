//! Listing sessions, and marking them.

use annals_domain::curation::Change;
use annals_projections::sessions::{self, Level, Listing, Session};
use axum::{Json, extract::Path, http::StatusCode};
use chrono::Utc;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::Paged;
use crate::{
    Shared,
    error::{Error, Result},
    format,
    params::{self, Filters, Marks, Page, Params},
    wire,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Nesting {
    /// Only the sub-agents and forks that nest under this session, or with `none`, under no session.
    under: Option<String>,
}

/// Sessions, the most recently active first.
#[utoipa::path(get, path = "/sessions", operation_id = "list_sessions", params(Filters, Marks, Nesting, Page),
    responses((status = OK, body = Paged<wire::Session>), (status = "4XX", body = Error)))]
pub(super) async fn list(
    server: Shared,
    Params(filters): Params<Filters>,
    Params(marks): Params<Marks>,
    Params(nesting): Params<Nesting>,
    Params(page): Params<Page>,
) -> Result<Json<Paged<wire::Session>>> {
    let mut selection = page.selection(filters.resolve(&server)?.0, &marks, 50)?;
    selection.level = match nesting.under.as_deref() {
        None => Level::All,
        Some("none") => Level::Top,
        Some(name) => Level::Under(params::session(&server, name).await?),
    };
    let Listing { sessions, more } =
        sessions::list(&server.store, &selection, &server.prices).await?;
    let next =
        sessions.last().filter(|_| more).map(|last| params::cursor((last.updated_at, last.id, 0)));
    let now = Utc::now();
    Ok(Json(Paged {
        items: sessions.into_iter().map(|session| wire::Session::new(session, now)).collect(),
        next,
    }))
}

/// One session, by Annals' id, the vendor's id, the start of either, or `last`.
#[utoipa::path(get, path = "/sessions/{session}", operation_id = "get_session", params(("session" = String, Path)),
    responses((status = OK, body = wire::Session), (status = "4XX", body = Error)))]
pub(super) async fn get(server: Shared, Path(name): Path<String>) -> Result<Json<wire::Session>> {
    let session = server.session(&name).await?;
    Ok(Json(wire::Session::new(session, Utc::now())))
}

/// What to change. A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Changes {
    starred: Option<bool>,
    archived: Option<bool>,
    /// Empty to bring back the recorded title.
    title: Option<String>,
}

/// Stars, archives or renames a session.
#[utoipa::path(patch, path = "/sessions/{session}", operation_id = "change_session", params(("session" = String, Path)), request_body = Changes,
    responses((status = OK, body = wire::Session), (status = "4XX", body = Error)))]
pub(super) async fn change(
    server: Shared,
    Path(name): Path<String>,
    Json(changes): Json<Changes>,
) -> Result<Json<wire::Session>> {
    server.try_to_pick_up_history().await;
    let id = params::session(&server, &name).await?;
    // The title first: it is the one change that can be refused, and then nothing is stored.
    let changes = [
        changes.title.map(Change::Rename),
        changes.starred.map(Change::Star),
        changes.archived.map(Change::Archive),
    ];
    for change in changes.iter().flatten() {
        sessions::curate(server.writer(), server.device, id, change, Utc::now()).await?;
    }
    get(server, Path(id.to_string())).await
}

pub(super) fn read_only(session: &Session) -> Error {
    let advice = format::how_to_continue(session);
    Error::new(StatusCode::CONFLICT, format_args!("The session is read-only in Annals. {advice}"))
}
