//! The audit: commands, files, secrets and proof, and the page on which a session is forgotten.

mod custody;
mod findings;

use axum::{Router, routing::get};
use maud::{Markup, html};

use super::layout::{self, Section};
use crate::{
    Server,
    params::{Filters, encode, url},
    v1::Wanted,
};

const TABS: [(&str, &str); 5] = [
    ("/audit", "Commands"),
    ("/audit/files", "Files"),
    ("/audit/secrets", "Secrets"),
    ("/audit/proof", "Proof"),
    ("/blame", "Blame"),
];

pub(super) fn routes() -> Router {
    Router::new()
        .route("/audit/proof", get(custody::proof_page))
        .route("/sessions/{session}/forget", get(custody::forget_page))
}

pub(super) fn reports() -> Router {
    Router::new()
        .route("/audit", get(findings::commands_page))
        .route("/audit/files", get(findings::files_page))
        .route("/audit/secrets", get(findings::secrets_page))
        .route("/ui/audit/commands", get(findings::commands_piece))
        .route("/ui/audit/files", get(findings::files_piece))
}

/// One of the tabs. The session and the filters carry over from one to the next.
fn tab(
    server: &Server,
    path: &str,
    (wanted, filters): (&Wanted, &Filters),
    content: Markup,
) -> Markup {
    let shared =
        [encode(&Wanted { session: wanted.session.clone(), ..Wanted::default() }), encode(filters)];
    let position = server.position();
    let content = html! {
        div.report.audit {
            (tabs(path, &shared))
            (content)
        }
    };
    layout::page(server, Section::Audit, "Audit", position, content)
}

pub(super) fn tabs(current: &str, shared: &[String]) -> Markup {
    html! {
        div.toolbar {
            h1 { "Audit" }
            nav.segments aria-label="Audit" {
                @for (address, name) in TABS { a href=(url(address, shared)) aria-current=[(address == current).then_some("page")] { (name) } }
            }
        }
    }
}
