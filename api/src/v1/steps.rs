//! A session's steps, their images, and its outline.

use std::collections::{HashMap, HashSet};

use annals_domain::{Accuracy, Fact, NoticeKind, Outcome, SessionId, Timestamp, TurnOutcome};
use annals_projections::{Standing, outline, timeline};
use axum::{
    Json,
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::Paged;
use crate::{
    Server, Shared,
    error::{Error, Result},
    folding,
    params::{self, Page, Params, Reveal},
    render,
    settled::Settled,
    wire,
};

/// A session's steps in order. Long content is a preview, marked by `whole_bytes`.
#[utoipa::path(get, path = "/sessions/{session}/steps", operation_id = "list_steps", params(("session" = String, Path), Page, Reveal),
    responses((status = OK, body = Paged<wire::Step>), (status = "4XX", body = Error)))]
pub(super) async fn list(
    server: Shared,
    Path(name): Path<String>,
    Params(page): Params<Page>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<Paged<wire::Step>>> {
    let after = page.skipped()?;
    let last = after + i64::from(page.limit(100)?);
    let session = params::session(&server, &name).await?;
    let settled = Settled::of(&server.store, session).await?;
    let masker = server.masker(reveal.is_asked()).await?;
    let mut refs = timeline::refs(&server.store, session, after + 1..=last + 1).await?;
    let next = refs.pop_if(|step| step.step > last).map(|_| last.to_string());
    let steps = timeline::load(&server.store, &refs).await?.into_iter();
    Ok(Json(Paged {
        items: steps.map(|step| wire::Step::new(step, &masker).settled(&settled)).collect(),
        next,
    }))
}

async fn one(server: &Server, session: SessionId, step: u32) -> Result<timeline::Step> {
    let refs = timeline::refs(&server.store, session, step.into()..=step.into()).await?;
    let found = timeline::load(&server.store, &refs).await?.pop();
    found.ok_or_else(|| {
        Error::not_found(format_args!("The session has no step {step}. Steps count from 1."))
    })
}

/// One step, with its content in full.
#[utoipa::path(get, path = "/sessions/{session}/steps/{step}", operation_id = "get_step", params(("session" = String, Path), ("step" = u32, Path), Reveal),
    responses((status = OK, body = wire::Step), (status = "4XX", body = Error)))]
pub(super) async fn get(
    server: Shared,
    Path((name, step)): Path<(String, u32)>,
    Params(reveal): Params<Reveal>,
) -> Result<Json<wire::Step>> {
    let session = params::session(&server, &name).await?;
    let settled = Settled::of(&server.store, session).await?;
    let masker = server.masker(reveal.is_asked()).await?;
    let mut step = one(&server, session, step).await?;
    step.load_whole(&server.store).await?;
    Ok(Json(wire::Step::new(step, &masker).settled(&settled)))
}

/// An image of a step, counted from 0. Anything but PNG, JPEG, GIF or WebP comes as a download.
#[utoipa::path(get, path = "/sessions/{session}/steps/{step}/images/{index}", operation_id = "get_image",
    params(("session" = String, Path), ("step" = u32, Path), ("index" = usize, Path)),
    responses((status = OK, content_type = "image/*"), (status = "4XX", body = Error)))]
pub(super) async fn image(
    server: Shared,
    Path((name, step, index)): Path<(String, u32, usize)>,
) -> Result<Response> {
    let step = one(&server, params::session(&server, &name).await?, step).await?;
    let blob = step.content.images.get(index).and_then(|image| image.blob.as_ref());
    let blob = blob.ok_or_else(|| {
        Error::not_found(format_args!("The step has no image {index}. Images count from 0."))
    })?;
    let bytes = server
        .store
        .load_blob(&server.store.client().await?, step.place.content_position, blob)
        .await?;
    let (media_type, disposition) = render::image_type(&bytes)
        .map_or(("application/octet-stream", "attachment"), |it| (it, "inline"));
    Ok(([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, disposition)], bytes)
        .into_response())
}

/// A step without its content. Fields that do not apply are left out.
#[derive(Serialize, ToSchema)]
pub(super) struct Mark {
    kind: &'static str,
    /// Milliseconds since 1970.
    at: i64,
    /// The step in whose row the pages show this one.
    row: i64,
    /// The start of a prompt, or the path of a changed file.
    #[serde(skip_serializing_if = "String::is_empty")]
    label: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    failed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    inherited: bool,
    /// On a result: the tool, and how long it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<ToolTime>,
    /// What the session itself spent between this step and the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    spent: Option<Spent>,
}

#[derive(Serialize, ToSchema)]
struct ToolTime {
    name: String,
    ms: i64,
}

#[derive(Serialize, ToSchema)]
struct Spent {
    tokens: wire::Tokens,
    cost_usd: f64,
    /// Whether some of the tokens have no price.
    unpriced: bool,
    /// `estimated` or `incomplete`; left out if exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    accuracy: Option<Accuracy>,
}

/// Every step of a session without its content: enough to draw it, and to total it up to any step.
#[utoipa::path(get, path = "/sessions/{session}/outline", operation_id = "get_outline", params(("session" = String, Path)),
    responses((status = OK, body = Vec<Mark>), (status = "4XX", body = Error)))]
pub(super) async fn outline(server: Shared, Path(name): Path<String>) -> Result<Json<Vec<Mark>>> {
    let marks =
        outline::outline(&server.store, params::session(&server, &name).await?, &server.prices)
            .await?;
    let rows = folding::rows((1..).zip(marks.iter().map(|mark| &mark.fact)));
    let mut scripts = HashSet::new();
    let mut calls = HashMap::<&str, (&str, Timestamp)>::new();
    Ok(Json(Vec::from_iter(marks.iter().zip(rows).map(|(mark, row)| {
        let tool = match &mark.fact {
            Fact::ToolCalled { call, name, within, .. } => {
                scripts.extend(within.as_deref());
                calls.insert(call, (name, mark.at));
                None
            }
            Fact::ToolFinished { call, .. } => calls.remove(call.as_str()),
            _ => None,
        };
        // A script's time and failure are those of the calls it made.
        let ends_script =
            matches!(&mark.fact, Fact::ToolFinished { call, .. } if scripts.remove(call.as_str()));
        let tool = tool.filter(|_| !ends_script);
        let accuracy = Some(mark.accuracy).filter(|accuracy| *accuracy != Accuracy::Exact);
        Mark {
            kind: mark.fact.kind(),
            at: mark.at.timestamp_millis(),
            row,
            label: mark.label.clone(),
            failed: !ends_script
                && matches!(
                    mark.fact,
                    Fact::ToolFinished { outcome: Outcome::Failed | Outcome::Refused, .. }
                        | Fact::TurnEnded { outcome: TurnOutcome::Failed }
                        | Fact::NoticeGiven { notice: NoticeKind::ApiError }
                ),
            inherited: mark.standing == Standing::Inherited,
            tool: tool.map(|(name, called)| ToolTime {
                name: name.into(),
                ms: (mark.at - called).num_milliseconds().max(0),
            }),
            spent: (mark.tokens.total() > 0 || accuracy.is_some()).then(|| Spent {
                tokens: mark.tokens.into(),
                cost_usd: mark.cost.usd(),
                unpriced: mark.unpriced,
                accuracy,
            }),
        }
    }))))
}
