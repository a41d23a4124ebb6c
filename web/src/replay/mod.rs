//! The replay of one session. Its steps come a page at a time, wherever the reader is.

mod context;
mod detail;
mod header;
mod rows;

use std::ops::RangeInclusive;

use annals_api::{Error, RequestApp, Result, params::Params};
use annals_app::{
    format, sessions,
    steps::{self, Row},
};
use annals_domain::{SessionId, StepNumber, StreamId, StreamVersion};
use axum::{extract::Path, response::Redirect};
use maud::{Markup, html};
use serde::Deserialize;

use self::context::Context;
use super::{
    Piece,
    layout::{self, Section, button, icon, select},
};

const PAGE_STEPS: i64 = 100;
/// On either side of a linked step.
const PREVIEW_ROWS: usize = 6;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    step: u32,
    page: u32,
    /// Inside another session's replay.
    embedded: bool,
    /// Long content in full.
    whole: bool,
    /// Secrets unmasked.
    reveal: bool,
}

pub(super) async fn page(
    app: RequestApp,
    Path(name): Path<String>,
    Params(options): Params<Options>,
) -> Result<Markup> {
    let position = app.status().position;
    let session = sessions::get(&app, &name).await?;
    let id = session.id;
    let context = Context::load(&app, id, &options).await?;
    let mut shown = (context.current.0.min(session.steps).max(1) - 1) / PAGE_STEPS;
    let (mut rows, _) = context.replay.rows(steps_of(shown)).await?;
    // A result is shown with its call, which may be on the page before.
    if shown > 0
        && context.current <= session.steps
        && !rows.iter().any(|row| row.has(context.current))
    {
        shown -= 1;
        (rows, _) = context.replay.rows(steps_of(shown)).await?;
    }
    let is_glimpse = context.current > 0 && session.steps > PAGE_STEPS;
    let rows = if is_glimpse { glimpse(&rows, context.current) } else { &rows };
    let speeds = [("0.5", "½×"), ("1", "1×"), ("2", "2×"), ("4", "4×"), ("8", "8×"), ("16", "16×")];

    Ok(layout::page(
        &app,
        if is_glimpse { Section::LinkedStep } else { Section::Replay },
        format::title(&session),
        position,
        html! {
            div #replay data-session=(id) data-steps=(session.steps) data-page-steps=(PAGE_STEPS) data-reveal=[options.reveal.then_some("true")] {
                header #session-header { (header::header(&app, &session, options.reveal).await?) }
                form #find role="search" hidden {
                    (icon("search"))
                    input type="text" placeholder="Find in this session" aria-label="Find in this session" autocomplete="off" spellcheck="false";
                    output {}
                    (button("find-previous", "up", "Previous match (Shift Enter)")) (button("find-next", "down", "Next match (Enter)")) (button("find-close", "close", "Close (Escape)"))
                }
                div #transcript tabindex="-1" {
                    div.chunk.(if is_glimpse { "glimpse" } else { "loaded" }) data-page=(shown) data-src=(context.rows_address(id, shown, false)) { (context.page(rows, shown)) }
                }
                (super::runs::dock(&app, id).await?)
                aside #panel aria-label="Totals up to the current step" {}
                footer #player {
                    (button("play", "play", "Play or pause (Space)"))
                    (select("speed", "Speed", &speeds, Some("2")))
                    div #scrubber aria-description="Blue marks are prompts, green ones edits, red ones failures" {
                        svg #marks aria-hidden="true" preserveAspectRatio="none" viewBox="0 0 1000 20" { path.edits {} path.prompts {} path.failures {} }
                        input type="range" min="1" max=(session.steps.max(1)) value=(options.step.max(1)) aria-label="Step";
                        div #preview hidden {}
                    }
                    output #position {}
                    label.toggle { input #reasoning type="checkbox"; "Reasoning" }
                    (button("panel", "panel", "Show or hide the side panel (i)"))
                }
            }
        },
    ))
}

/// A step's lasting link, which holds when revisions move step numbers.
pub(super) async fn follow_link(
    app: RequestApp,
    Path((stream, version)): Path<(StreamId, StreamVersion)>,
) -> Result<Redirect> {
    let (session, step) = steps::locate(&app, stream, version).await?;
    Ok(Redirect::to(&format!("/sessions/{session}?step={step}")))
}

pub(super) async fn header_piece(
    app: RequestApp,
    Path(id): Path<SessionId>,
    Params(options): Params<Options>,
) -> Result<Markup> {
    let session = sessions::get(&app, &id.to_string()).await?;
    header::header(&app, &session, options.reveal).await
}

pub(super) async fn rows_piece(
    app: RequestApp,
    Path(id): Path<SessionId>,
    Params(options): Params<Options>,
) -> Result<Piece> {
    let (page, context) = (options.page.into(), Context::load(&app, id, &options).await?);
    let (rows, has_more) = context.replay.rows(steps_of(page)).await?;
    // A whole replay has a place for every page from the start.
    let next = (has_more && options.embedded).then(|| context.rows_address(id, page + 1, true));
    Ok(Piece(context.page(&rows, page), next))
}

pub(super) async fn detail_piece(
    app: RequestApp,
    Path((id, step)): Path<(SessionId, u32)>,
    Params(options): Params<Options>,
) -> Result<Markup> {
    let context = Context::load(&app, id, &options).await?;
    let (mut rows, _) =
        context.replay.rows(StepNumber(step.into())..=StepNumber(step.into())).await?;
    let mut row =
        rows.pop().ok_or_else(|| Error::not_found("The step has moved. Reload the page."))?;
    if options.whole {
        context.replay.complete_row(&mut row).await?;
    }
    Ok(detail::detail(&context, &row))
}

fn steps_of(page: i64) -> RangeInclusive<StepNumber> {
    StepNumber(page * PAGE_STEPS + 1)..=StepNumber((page + 1) * PAGE_STEPS)
}

/// The few rows around `step`: a browser has them on screen long before it would a whole page.
fn glimpse(rows: &[Row], step: StepNumber) -> &[Row] {
    let at = rows.iter().position(|row| row.has(step)).unwrap_or(0);
    &rows[at.saturating_sub(PREVIEW_ROWS)..rows.len().min(at + PREVIEW_ROWS + 1)]
}
