//! Agents' definitions.

use annals_agents::{
    Library,
    definitions::{DefinitionLayer, SDE},
};
use annals_app::library::DefinitionReport;
use axum::{Json, extract::Path};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{LibraryScope, RequestedLibrary};
use crate::error::Result;

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list, create))
        .routes(routes!(show, change, remove))
        .routes(routes!(reset))
        .routes(routes!(import))
}

/// `{items, faults, warnings}`: the definitions that load, and what is wrong with any.
#[utoipa::path(get, path = "/definitions", operation_id = "list_definitions", params(LibraryScope),
    responses((status = OK, body = Object)))]
async fn list(requested: RequestedLibrary) -> Result<Json<Value>> {
    let listed = requested.with(|Library { catalogue, .. }| {
        let items = Vec::from_iter(catalogue.entries().cloned().map(DefinitionReport::from));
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
#[utoipa::path(post, path = "/definitions", operation_id = "create_definition", params(LibraryScope), request_body = NewDefinition,
    responses((status = OK, body = Object)))]
async fn create(
    requested: RequestedLibrary,
    Json(new): Json<NewDefinition>,
) -> Result<Json<DefinitionReport>> {
    let created = requested.with(move |library| {
        let fields = [("description", json!(new.description))];
        library.define(&new.id, new.from.as_deref().unwrap_or(SDE), &fields)?;
        reread(library, &new.id)
    });
    created.await
}

/// One definition with all that it inherits. `written` is what it says itself.
#[utoipa::path(get, path = "/definitions/{id}", operation_id = "get_definition", params(("id" = String, Path), LibraryScope),
    responses((status = OK, body = Object)))]
async fn show(
    requested: RequestedLibrary,
    Path(id): Path<String>,
) -> Result<Json<DefinitionReport>> {
    requested.with(move |library| Ok(Json(library.definition(&id)?.clone().into()))).await
}

/// Sets fields by their dotted paths, all or none: `{"agentPolicy.autonomy": "readonly"}`. Null unsets.
#[utoipa::path(patch, path = "/definitions/{id}", operation_id = "change_definition", params(("id" = String, Path), LibraryScope), request_body = Object,
    responses((status = OK, body = Object)))]
async fn change(
    requested: RequestedLibrary,
    Path(id): Path<String>,
    Json(fields): Json<DefinitionLayer>,
) -> Result<Json<DefinitionReport>> {
    let changed = requested.with(move |library| {
        let id = &library.definition(&id)?.definition.id;
        let fields = Vec::from_iter(fields.iter().map(|(path, it)| (path.as_str(), it.clone())));
        library.catalogue.change(&library.paths, id, &fields)?;
        reread(library, id)
    });
    changed.await
}

/// Removes a custom agent.
#[utoipa::path(delete, path = "/definitions/{id}", operation_id = "remove_definition", params(("id" = String, Path), LibraryScope),
    responses((status = OK, body = Object)))]
async fn remove(requested: RequestedLibrary, Path(id): Path<String>) -> Result<Json<Value>> {
    let removed = requested.with(move |library| {
        library.catalogue.remove(&library.paths, &id)?;
        Ok(json!({ "removed": id }))
    });
    removed.await.map(Json)
}

/// Undoes the changes to a built-in agent.
#[utoipa::path(post, path = "/definitions/{id}/reset", operation_id = "reset_definition", params(("id" = String, Path), LibraryScope),
    responses((status = OK, body = Object)))]
async fn reset(
    requested: RequestedLibrary,
    Path(id): Path<String>,
) -> Result<Json<DefinitionReport>> {
    let reset = requested.with(move |library| {
        let id = &library.definition(&id)?.definition.id;
        library.catalogue.reset(&library.paths, id)?;
        reread(library, id)
    });
    reset.await
}

/// Copies another tool's agent to the custom ones.
#[utoipa::path(post, path = "/definitions/{id}/import", operation_id = "import_definition", params(("id" = String, Path), LibraryScope),
    responses((status = OK, body = Object)))]
async fn import(
    requested: RequestedLibrary,
    Path(id): Path<String>,
) -> Result<Json<DefinitionReport>> {
    let imported = requested.with(move |library| {
        let id = library.catalogue.adopt(&library.paths, &library.definition(&id)?.layer)?;
        reread(library, &id)
    });
    imported.await
}

fn reread(library: &Library, id: &str) -> annals_agents::Result<Json<DefinitionReport>> {
    Ok(Json(library.reopen()?.definition(id)?.clone().into()))
}
