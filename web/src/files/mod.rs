//! Files, diffs, blame and review.

mod blame;
mod diff;
mod review;
mod version;

use annals_app::format;
use annals_domain::{SessionId, StepNumber};
use axum::{Router, routing::get};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

pub(crate) use self::review::review_address;
use crate::address::{encode, url};

/// A page with more would be slow to lay out.
const MAX_LINES: usize = 20_000;

pub(super) fn routes() -> Router {
    Router::new().route("/blame", get(blame::page)).route("/review", get(review::page))
}

pub(super) fn reports() -> Router {
    Router::new()
        .route("/sessions/{session}/diff", get(diff::page))
        .route("/sessions/{session}/file", get(version::page))
        .route("/ui/sessions/{session}/file", get(version::piece))
}

#[derive(Clone, Default, Deserialize, Serialize)]
struct Options {
    path: Option<String>,
    step: Option<StepNumber>,
    reveal: Option<bool>,
}

impl Options {
    fn reveals(&self) -> bool {
        self.reveal == Some(true)
    }

    /// A link to `page` with secrets shown, if some are masked, or with them masked again.
    fn reveal_link(&self, page: &str, is_masked: bool) -> Markup {
        let address =
            url(page, &[encode(&Self { reveal: is_masked.then_some(true), ..self.clone() })]);
        html! { @if is_masked || self.reveals() { a href=(address) { @if is_masked { "Reveal secrets" } @else { "Mask secrets" } } } }
    }
}

/// The replay at `step`, with `file` in its pane.
fn replay_address(session: SessionId, step: StepNumber, file: &str) -> String {
    url(&format!("/sessions/{session}"), &[format!("step={step}"), encode(&[("file", file)])])
}

fn blame_address(file: &str) -> String {
    url("/blame", &[encode(&[("path", file)])])
}

fn overflow_note(lines: usize, command: &str) -> Markup {
    html! { @if lines > MAX_LINES {
        p.note { "These are the first " (format::count(MAX_LINES)) " lines. " code { "annals " (command) } " gives all " (format::count(lines)) "." }
    } }
}
