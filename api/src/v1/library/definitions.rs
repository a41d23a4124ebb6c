//! Agents' definitions.

use annals_agents::{
    Library,
    definitions::{DefinitionLayer, SDE},
};
use axum::{
    Json, Router,
    extract::Path,
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::{OpenApi, ToSchema};

use super::{Opener, Place};
use crate::{
    error::{Error, Result},
    library::Defined,
};

#[derive(OpenApi)]
#[openapi(paths(list, create, show, change, remove, reset, import))]
pub(in crate::v1) struct Document;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/definitions", get(list).post(create))
        .route("/definitions/{id}", get(show).patch(change).delete(remove))
        .route("/definitions/{id}/reset", post(reset))
        .route("/definitions/{id}/import", post(import))
}

/// `{items, faults, warnings}`: the definitions that load, and what is wrong with any.
#[utoipa::path(get, path = "/definitions", operation_id = "list_definitions", params(Place),
    responses((status = OK, body = Object), (status = "4XX", body = Error)))]
async fn list(opener: Opener) -> Result<Json<Value>> {
    let listed = opener.with(|Library { catalogue, .. }| {
        let items = Vec::from_iter(catalogue.entries().cloned().map(Defined::from));
        let [faults, warnings] = [catalogue.faults(), catalogue.warnings()]
            .map(|all| Vec::from_iter(all.iter().map(ToString::to_string)));
        Ok(json!({ "items": items, "faults": faults, "warnings": warnings }))
    });
    listed.await.map(Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewDefinition {
    id: String,
    /// The agent that it inherits from; by default `builtin:sde`.
    from: Option<String>,
    description: Option<String>,
}

/// Defines a custom agent.
#[utoipa::path(post, path = "/definitions", operation_id = "create_definition", params(Place), request_body = NewDefinition,
    responses((status = OK, body = Object), (status = "4XX", body = Error)))]
async fn create(opener: Opener, Json(new): Json<NewDefinition>) -> Result<Json<Defined>> {
    let created = opener.with(move |library| {
        let fields = [("description", json!(new.description))];
        library.define(&new.id, new.from.as_deref().unwrap_or(SDE), &fields)?;
        reread(library, &new.id)
    });
    created.await
}

/// One definition with all that it inherits. `written` is what it says itself.
#[utoipa::path(get, path = "/definitions/{id}", operation_id = "get_definition", params(("id" = String, Path), Place),
    responses((status = OK, body = Object), (status = "4XX", body = Error)))]
async fn show(opener: Opener, Path(id): Path<String>) -> Result<Json<Defined>> {
    opener.with(move |library| Ok(Json(library.definition(&id)?.clone().into()))).await
}

/// Sets fields by their dotted paths, all or none: `{"agentPolicy.autonomy": "readonly"}`. Null unsets.
#[utoipa::path(patch, path = "/definitions/{id}", operation_id = "change_definition", params(("id" = String, Path), Place), request_body = Object,
    responses((status = OK, body = Object), (status = "4XX", body = Error)))]
async fn change(
    opener: Opener,
    Path(id): Path<String>,
    Json(fields): Json<DefinitionLayer>,
) -> Result<Json<Defined>> {
    let changed = opener.with(move |library| {
        let id = &library.definition(&id)?.definition.id;
        let fields = Vec::from_iter(fields.iter().map(|(path, it)| (path.as_str(), it.clone())));
        library.catalogue.change(&library.paths, id, &fields)?;
        reread(library, id)
    });
    changed.await
}

/// Removes a custom agent.
#[utoipa::path(delete, path = "/definitions/{id}", operation_id = "remove_definition", params(("id" = String, Path), Place),
    responses((status = OK, body = Object), (status = "4XX", body = Error)))]
async fn remove(opener: Opener, Path(id): Path<String>) -> Result<Json<Value>> {
    let removed = opener.with(move |library| {
        library.catalogue.remove(&library.paths, &id)?;
        Ok(json!({ "removed": id }))
    });
    removed.await.map(Json)
}

/// Undoes the changes to a built-in agent.
#[utoipa::path(post, path = "/definitions/{id}/reset", operation_id = "reset_definition", params(("id" = String, Path), Place),
    responses((status = OK, body = Object), (status = "4XX", body = Error)))]
async fn reset(opener: Opener, Path(id): Path<String>) -> Result<Json<Defined>> {
    let reset = opener.with(move |library| {
        let id = &library.definition(&id)?.definition.id;
        library.catalogue.reset(&library.paths, id)?;
        reread(library, id)
    });
    reset.await
}

/// Copies another tool's agent to the custom ones.
#[utoipa::path(post, path = "/definitions/{id}/import", operation_id = "import_definition", params(("id" = String, Path), Place),
    responses((status = OK, body = Object), (status = "4XX", body = Error)))]
async fn import(opener: Opener, Path(id): Path<String>) -> Result<Json<Defined>> {
    let imported = opener.with(move |library| {
        let id = library.catalogue.adopt(&library.paths, &library.definition(&id)?.layer)?;
        reread(library, &id)
    });
    imported.await
}

fn reread(library: &Library, id: &str) -> annals_agents::Result<Json<Defined>> {
    Ok(Json(library.reopen()?.definition(id)?.clone().into()))
}
