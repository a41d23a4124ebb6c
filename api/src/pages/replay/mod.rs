//! The replay of one session. Its steps come a page at a time, wherever the reader is.

mod context;
mod detail;
mod header;
mod rows;

use std::ops::RangeInclusive;

use annals_domain::{SessionId, StreamId};
use annals_projections::{
    sessions,
    timeline::{self, Step},
};
use axum::{extract::Path, response::Redirect};
use maud::{Markup, html};
use serde::Deserialize;

use self::context::Context;
use super::{
    Piece,
    layout::{self, Section, button, icon, select},
};
use crate::{
    Server, Shared,
    error::{Error, Result},
    folding::{self, REACH},
    format,
    params::Params,
};

const PAGE_STEPS: i64 = 100;
/// On either side of a linked step.
const GLIMPSE_ROWS: usize = 6;

/// A step with those that are folded into it.
struct Row {
    lead: Step,
    folded: Vec<Step>,
    /// Whether secrets in any of them were masked.
    masked: bool,
}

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
    server: Shared,
    Path(name): Path<String>,
    Params(options): Params<Options>,
) -> Result<Markup> {
    let position = server.position();
    let session = server.session(&name).await?;
    let id = session.id;
    let context = Context::new(&server, id, Some(&session), &options).await?;
    let mut shown = (context.current.min(session.steps).max(1) - 1) / PAGE_STEPS;
    let (mut rows, _) = load_rows(&server, &context, steps_of(shown), false).await?;
    // A result is shown with its call, which may be on the page before.
    if shown > 0
        && context.current <= session.steps
        && !rows.iter().any(|row| row.has(context.current))
    {
        shown -= 1;
        (rows, _) = load_rows(&server, &context, steps_of(shown), false).await?;
    }
    let is_glimpse = context.current > 0 && session.steps > PAGE_STEPS;
    let rows = if is_glimpse { glimpse(&rows, context.current) } else { &rows };
    let speeds = [("0.5", "½×"), ("1", "1×"), ("2", "2×"), ("4", "4×"), ("8", "8×"), ("16", "16×")];

    Ok(layout::page(
        &server,
        if is_glimpse { Section::LinkedStep } else { Section::Replay },
        format::title(&session),
        position,
        html! {
            div #replay data-session=(id) data-steps=(session.steps) data-page-steps=(PAGE_STEPS) data-reveal=[options.reveal.then_some("true")] {
                header #session-header { (header::header(&server, &session, options.reveal).await?) }
                form #find role="search" hidden {
                    (icon("search"))
                    input type="text" placeholder="Find in this session" aria-label="Find in this session" autocomplete="off" spellcheck="false";
                    output {}
                    (button("find-previous", "up", "Previous match (Shift Enter)")) (button("find-next", "down", "Next match (Enter)")) (button("find-close", "close", "Close (Escape)"))
                }
                div #transcript tabindex="-1" {
                    div.chunk.(if is_glimpse { "glimpse" } else { "loaded" }) data-page=(shown) data-src=(context.rows_address(id, shown, false)) { (context.page(rows, shown)) }
                }
                (super::runs::dock(&server, id).await?)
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
    server: Shared,
    Path((stream, version)): Path<(StreamId, i64)>,
) -> Result<Redirect> {
    let found = timeline::find(&server.store, stream, version).await?;
    let (session, step) = found.ok_or_else(|| {
        Error::not_found("This log has no such step. The link may be from another machine.")
    })?;
    Ok(Redirect::to(&format!("/sessions/{session}?step={step}")))
}

pub(super) async fn header_piece(
    server: Shared,
    Path(id): Path<SessionId>,
    Params(options): Params<Options>,
) -> Result<Markup> {
    let session = sessions::get(&server.store, id, &server.prices).await?;
    header::header(&server, &session, options.reveal).await
}

pub(super) async fn rows_piece(
    server: Shared,
    Path(id): Path<SessionId>,
    Params(options): Params<Options>,
) -> Result<Piece> {
    let (page, context) = (options.page.into(), Context::load(&server, id, &options).await?);
    let (rows, has_more) = load_rows(&server, &context, steps_of(page), false).await?;
    // A whole replay has a place for every page from the start.
    let next = (has_more && options.embedded).then(|| context.rows_address(id, page + 1, true));
    Ok(Piece(context.page(&rows, page), next))
}

pub(super) async fn detail_piece(
    server: Shared,
    Path((id, step)): Path<(SessionId, u32)>,
    Params(options): Params<Options>,
) -> Result<Markup> {
    let context = Context::load(&server, id, &options).await?;
    let (rows, _) = load_rows(&server, &context, step.into()..=step.into(), options.whole).await?;
    let row =
        rows.last().ok_or_else(|| Error::not_found("The step has moved. Reload the page."))?;
    Ok(detail::detail(&context, row))
}

fn steps_of(page: i64) -> RangeInclusive<i64> {
    page * PAGE_STEPS + 1..=(page + 1) * PAGE_STEPS
}

/// The few rows around `step`: a browser has them on screen long before it would a whole page.
fn glimpse(rows: &[Row], step: i64) -> &[Row] {
    let at = rows.iter().position(|row| row.has(step)).unwrap_or(0);
    &rows[at.saturating_sub(GLIMPSE_ROWS)..rows.len().min(at + GLIMPSE_ROWS + 1)]
}

/// The rows that begin within `range`, and whether there are steps after it.
async fn load_rows(
    server: &Server,
    context: &Context,
    range: RangeInclusive<i64>,
    whole: bool,
) -> Result<(Vec<Row>, bool)> {
    let around = range.start() - REACH..=range.end() + REACH;
    let refs = timeline::refs(&server.store, context.session, around).await?;
    let steps = timeline::load(&server.store, &refs).await?;
    let homes = folding::rows(steps.iter().map(|step| (step.place.step, &step.fact)));
    let (mut rows, masker) = (Vec::<Row>::new(), server.masker(context.reveal).await?);
    for (mut step, home) in steps.into_iter().zip(homes).filter(|(_, home)| range.contains(home)) {
        if whole {
            step.load_whole(&server.store).await?;
        }
        let masked = masker.content(&mut step.content);
        match rows.iter_mut().rev().find(|row| row.lead.place.step == home) {
            Some(row) => {
                row.folded.push(step);
                row.masked |= masked;
            }
            None => rows.push(Row { lead: step, folded: Vec::new(), masked }),
        }
    }
    Ok((rows, refs.last().is_some_and(|last| last.step > *range.end())))
}

impl Row {
    fn steps(&self) -> impl Iterator<Item = &Step> {
        [&self.lead].into_iter().chain(&self.folded)
    }

    fn has(&self, step: i64) -> bool {
        self.steps().any(|one| one.place.step == step)
    }

    fn is_erased(&self) -> bool {
        self.steps().all(|step| step.erased || step.content.withheld)
    }
}
