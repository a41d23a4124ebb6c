//! A session's steps, their images, and its outline.

use annals_app::{
    App, json, sessions,
    steps::{self, OutlineStep, Replay},
};
use annals_domain::StepNumber;
use axum::{
    Json,
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::Paged;
use crate::{
    RequestApp,
    error::Result,
    params::{Paging, Params, Reveal},
};

pub(super) fn shared() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list))
        .routes(routes!(get))
        .routes(routes!(image))
        .routes(routes!(outline))
}

/// A session's steps in order. Long content is a preview, marked by `whole_bytes`.
#[utoipa::path(get, path = "/sessions/{session}/steps", operation_id = "list_steps", params(("session" = String, Path), Paging, Reveal),
    responses((status = OK, body = Paged<json::Step>)))]
async fn list(
    app: RequestApp,
    Path(name): Path<String>,
    Params(paging): Params<Paging>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<Paged<json::Step>>> {
    let (after, limit) = (StepNumber(paging.skipped()?.into()), paging.limit(100)?);
    let replay = open(&app, &name, reveal).await?;
    let (steps, has_more) = replay.page(after + 1, limit).await?;
    let items = steps.into_iter().map(|step| json::Step::new(step, &replay.answers)).collect();
    Ok(Json(Paged { items, next: has_more.then(|| (after + i64::from(limit)).to_string()) }))
}

/// One step, with its content in full.
#[utoipa::path(get, path = "/sessions/{session}/steps/{step}", operation_id = "get_step", params(("session" = String, Path), ("step" = u32, Path), Reveal),
    responses((status = OK, body = json::Step)))]
async fn get(
    app: RequestApp,
    Path((name, step)): Path<(String, u32)>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<json::Step>> {
    let replay = open(&app, &name, reveal).await?;
    Ok(Json(json::Step::new(replay.step(StepNumber(step.into())).await?, &replay.answers)))
}

/// An image of a step, counted from 0. Anything but PNG, JPEG, GIF or WebP comes as a download.
#[utoipa::path(get, path = "/sessions/{session}/steps/{step}/images/{index}", operation_id = "get_image",
    params(("session" = String, Path), ("step" = u32, Path), ("index" = usize, Path)),
    responses((status = OK, content_type = "image/*")))]
async fn image(
    app: RequestApp,
    Path((name, step, index)): Path<(String, u32, usize)>,
) -> Result<Response> {
    let bytes =
        open(&app, &name, Reveal::default()).await?.image(StepNumber(step.into()), index).await?;
    let (media_type, disposition) = steps::image_type(&bytes)
        .map_or(("application/octet-stream", "attachment"), |it| (it, "inline"));
    Ok(([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, disposition)], bytes)
        .into_response())
}

/// Every step of a session without its content: enough to draw it, and to total it up to any step.
#[utoipa::path(get, path = "/sessions/{session}/outline", operation_id = "get_outline", params(("session" = String, Path)),
    responses((status = OK, body = Vec<OutlineStep>)))]
async fn outline(app: RequestApp, Path(name): Path<String>) -> Result<Json<Vec<OutlineStep>>> {
    Ok(Json(steps::outline(&app, &name).await?))
}

async fn open(app: &App, name: &str, reveal: Reveal) -> Result<Replay> {
    Ok(Replay::open(app, sessions::find(app, name).await?, reveal.is_asked()).await?)
}
