//! The audit: commands, files, secrets and proof, and the page on which a session is forgotten.

mod findings;
mod proof;

use annals_app::{App, Filters, audit::AuditQuery};
use axum::{Router, routing::get};
use maud::{Markup, html};

use super::layout::{self, Section};
use crate::address::{encode, url};

const TABS: [(&str, &str); 6] = [
    ("/audit", "Commands"),
    ("/audit/files", "Files"),
    ("/audit/secrets", "Secrets"),
    ("/audit/proof", "Proof"),
    ("/blame", "Blame"),
    ("/review", "Review"),
];

pub(super) fn routes() -> Router {
    Router::new()
        .route("/audit/proof", get(proof::proof_page))
        .route("/sessions/{session}/forget", get(proof::forget_page))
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
    app: &App,
    path: &str,
    (query, filters): (&AuditQuery, &Filters),
    content: Markup,
) -> Markup {
    let shared = [
        encode(&AuditQuery { session: query.session.clone(), ..AuditQuery::default() }),
        encode(filters),
    ];
    let position = app.status().position;
    let content = html! {
        div.report.audit {
            (tabs(path, &shared))
            (content)
        }
    };
    layout::page(app, Section::Audit, "Audit", position, content)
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
