//! Skills and their files.

use std::path::PathBuf;

use annals_agents::{
    Library,
    library::{InstalledSkill, SkillFile, SkillSource},
    skills::SkillScope,
};
use annals_app::library::{self, ListedSkill, SkillDetail};
use axum::{Json, extract::Path};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{LibraryScope, RequestedLibrary};
use crate::{RequestApp, error::Result, params::Params};

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list, create))
        .routes(routes!(show, change, remove))
        .routes(routes!(import))
        .routes(routes!(update))
        .routes(routes!(read, write, discard))
        .routes(routes!(install))
}

/// `{items, faults}`: every skill with its status, cost and uses, and why others did not load.
#[utoipa::path(get, path = "/skills", operation_id = "list_skills", params(LibraryScope),
    responses((status = OK, body = Object)))]
async fn list(app: RequestApp, requested: RequestedLibrary) -> Result<Json<Value>> {
    let (skills, uses) =
        (requested.with(|it| Ok(it.skills())).await?, library::skill_uses(&app).await?);
    let items = skills.all().iter().map(|skill| ListedSkill::new(skill.clone(), Some(&uses)));
    let faults = Vec::from_iter(skills.faults().iter().map(ToString::to_string));
    Ok(Json(json!({ "items": Vec::from_iter(items), "faults": faults })))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSkill {
    name: String,
    description: Option<String>,
    /// `project`, `user` or `agent`.
    #[schema(value_type = Option<String>)]
    scope: Option<SkillScope>,
}

/// Starts a skill.
#[utoipa::path(post, path = "/skills", operation_id = "create_skill", params(LibraryScope), request_body = NewSkill,
    responses((status = OK, body = Object)))]
async fn create(
    requested: RequestedLibrary,
    Json(new): Json<NewSkill>,
) -> Result<Json<SkillDetail>> {
    let create = move |library: &Library, name: &str| {
        let scope = new.scope.unwrap_or(library.usual_scope());
        library.create(name, &new.description.unwrap_or_default(), scope).map(drop)
    };
    after(&requested, new.name, create).await
}

/// One skill, with its text, its bundled files and where it was installed from.
#[utoipa::path(get, path = "/skills/{skill}", operation_id = "get_skill", params(("skill" = String, Path), LibraryScope),
    responses((status = OK, body = Object)))]
async fn show(requested: RequestedLibrary, Path(name): Path<String>) -> Result<Json<SkillDetail>> {
    after(&requested, name, |_, _| Ok(())).await
}

/// What is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SkillChange {
    /// All of `SKILL.md`.
    text: Option<String>,
    /// The `revision` that the text was made from. If the file has another, nothing changes.
    revision: Option<String>,
    enabled: Option<bool>,
    /// `project`, `user` or `agent`. The whole folder moves.
    #[schema(value_type = Option<String>)]
    scope: Option<SkillScope>,
}

/// Changes a skill's text, switches it on or off, or moves it, in that order.
#[utoipa::path(patch, path = "/skills/{skill}", operation_id = "change_skill", params(("skill" = String, Path), LibraryScope), request_body = SkillChange,
    responses((status = OK, body = Object)))]
async fn change(
    requested: RequestedLibrary,
    Path(name): Path<String>,
    Json(SkillChange { text, revision, enabled, scope }): Json<SkillChange>,
) -> Result<Json<SkillDetail>> {
    let change = move |library: &Library, name: &str| {
        if let Some(text) = text {
            library.save(&library.skill(name)?, None, &text, revision.as_deref())?;
        }
        enabled.map_or(Ok(()), |is_on| library.switch(name, is_on, None))?;
        scope.map_or(Ok(()), |scope| library.relocate(name, scope).map(drop))
    };
    after(&requested, name, change).await
}

/// Deletes a skill's folder, if Annals manages it.
#[utoipa::path(delete, path = "/skills/{skill}", operation_id = "remove_skill", params(("skill" = String, Path), LibraryScope),
    responses((status = OK, body = Object)))]
async fn remove(requested: RequestedLibrary, Path(name): Path<String>) -> Result<Json<Value>> {
    requested
        .with(move |library| library.remove(&name).map(|_| Json(json!({ "removed": name }))))
        .await
}

/// Copies a skill that Annals only reads to where it can be changed.
#[utoipa::path(post, path = "/skills/{skill}/import", operation_id = "import_skill", params(("skill" = String, Path), LibraryScope),
    responses((status = OK, body = Object)))]
async fn import(
    requested: RequestedLibrary,
    Path(name): Path<String>,
) -> Result<Json<SkillDetail>> {
    let copy = |it: &Library, name: &str| it.import(&it.skill(name)?, None, false).map(drop);
    after(&requested, name, copy).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Installation {
    /// `OWNER/REPO/SKILL` on GitHub, a git URL, or a repository's whole path.
    source: String,
    /// Which skill, if the repository has several.
    skill: Option<String>,
    /// A branch, a tag or a whole commit id.
    #[serde(rename = "ref")]
    reference: Option<String>,
    /// `project`, `agent`, or by default `user`.
    #[schema(value_type = Option<String>)]
    scope: Option<SkillScope>,
}

/// Installs a skill from a git repository.
#[utoipa::path(post, path = "/installations", operation_id = "install_skill", params(LibraryScope), request_body = Installation,
    responses((status = OK, body = Object)))]
async fn install(
    requested: RequestedLibrary,
    Json(given): Json<Installation>,
) -> Result<Json<InstalledSkill>> {
    let installed = requested.with(move |library| {
        let SkillSource { url, reference, skill } =
            SkillSource::parse(&given.source, &library.project)?;
        let (reference, skill) = (given.reference.or(reference), given.skill.or(skill));
        let scope = given.scope.unwrap_or(SkillScope::User);
        library.install(&SkillSource { url, reference, skill }, None, scope, false)
    });
    installed.await.map(Json)
}

/// Fetches an installed skill again, unless it has been changed here.
#[utoipa::path(post, path = "/skills/{skill}/update", operation_id = "update_skill", params(("skill" = String, Path), LibraryScope),
    responses((status = OK, body = Object)))]
async fn update(
    requested: RequestedLibrary,
    Path(name): Path<String>,
) -> Result<Json<InstalledSkill>> {
    requested.with(move |library| library.update(&name, false)).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Bundled {
    /// From the skill's folder.
    #[param(value_type = String)]
    path: PathBuf,
}

/// `{text, revision}` of a bundled file.
#[utoipa::path(get, path = "/skills/{skill}/bundled", operation_id = "get_bundled_file", params(("skill" = String, Path), Bundled, LibraryScope),
    responses((status = OK, body = Object)))]
async fn read(
    requested: RequestedLibrary,
    Path(name): Path<String>,
    Params(Bundled { path }): Params<Bundled>,
) -> Result<Json<SkillFile>> {
    requested.with(move |library| library.skill(&name)?.text(Some(&path))).await.map(Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BundledFile {
    /// From the skill's folder.
    #[schema(value_type = String)]
    path: PathBuf,
    #[serde(default)]
    text: String,
    /// The `revision` that the text was made from; empty for a file that must be new.
    revision: Option<String>,
}

/// Writes a bundled file.
#[utoipa::path(put, path = "/skills/{skill}/bundled", operation_id = "write_bundled_file", params(("skill" = String, Path), LibraryScope), request_body = BundledFile,
    responses((status = OK, body = Object)))]
async fn write(
    requested: RequestedLibrary,
    Path(name): Path<String>,
    Json(BundledFile { path, text, revision }): Json<BundledFile>,
) -> Result<Json<Value>> {
    let written = requested.with(move |library| {
        let skill = library.skill(&name)?;
        library.save(&skill, Some(&path), &text, revision.as_deref())?;
        Ok(json!({ "path": path, "revision": skill.text(Some(&path))?.revision }))
    });
    written.await.map(Json)
}

/// Deletes a bundled file.
#[utoipa::path(delete, path = "/skills/{skill}/bundled", operation_id = "remove_bundled_file", params(("skill" = String, Path), Bundled, LibraryScope),
    responses((status = OK, body = Object)))]
async fn discard(
    requested: RequestedLibrary,
    Path(name): Path<String>,
    Params(Bundled { path }): Params<Bundled>,
) -> Result<Json<Value>> {
    let removed = requested.with(move |library| {
        library.discard(&library.skill(&name)?, &path).map(|()| json!({ "removed": path }))
    });
    removed.await.map(Json)
}

/// The skill `name` as `work` leaves it.
async fn after(
    requested: &RequestedLibrary,
    name: String,
    work: impl FnOnce(&Library, &str) -> annals_agents::Result<()> + Send + 'static,
) -> Result<Json<SkillDetail>> {
    let uses = library::skill_uses(&requested.app).await?;
    let detail = requested.with(move |library| {
        work(library, &name)?;
        SkillDetail::read(library, &name, Some(&uses))
    });
    detail.await.map(Json)
}
