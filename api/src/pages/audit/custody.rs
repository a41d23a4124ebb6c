//! Proof that the log is intact, and a session's keeping or erasing.

use annals_domain::{Fact, SessionId};
use annals_projections::{
    erasure::{self, Intervention, Reach},
    sessions,
};
use axum::extract::Path;
use maud::{Markup, html};

use super::{
    super::layout::{self, Section},
    tab,
};
use crate::{Shared, error::Result, format};

pub(super) async fn proof_page(server: Shared) -> Result<Markup> {
    let interventions = erasure::interventions(&server.store).await?;
    let content = html! {
        div.columns {
            (deed("Verify", "Recomputes every hash. This shows damage and edits, but not a log that was rewritten with its hashes.", html! {
                button type="button" data-deed="verify" { "Verify the log" }
            }))
            (deed("Seal", "A seal signs the log as it is now. Keep it where whoever runs the database cannot reach: a rewritten or shortened log fails against it.", html! {
                a.button download href="/api/v1/seal" { "Download a seal" }
                (upload("verify-seal", "Verify against a seal…"))
            }))
            (deed("Bundle", "A session that another Annals exported. It is imported only if its signature holds.", upload("import-bundle", "Import a bundle…")))
        }
        div #outcome role="status" {}
        section.card.findings {
            h2 { "Erasures and imported bundles" }
            @for Intervention { at, session, fact } in &interventions {
                p.hit { span.faint { (format::minute(*at, server.zone)) } span { (told(fact)) } @if let Some(session) = session { (link(*session)) } }
            }
            @if interventions.is_empty() { p.hit.faint { "None. Each would be an event of the log, and listed here." } }
        }
    };
    Ok(tab(&server, "/audit/proof", (&Default::default(), &Default::default()), content))
}

pub(super) async fn forget_page(server: Shared, Path(name): Path<String>) -> Result<Markup> {
    let (store, position) = (&server.store, server.position());
    let session = server.session(&name).await?;
    let Reach { sessions: family, forks } = erasure::reach(store, session.id).await?;
    let forks = sessions::cards(store, &forks).await?;
    let content = html! {
        div.report.audit data-session=(session.id) {
            div.toolbar { h1 { (format::title(&session)) } a href={ "/sessions/" (session.id) } { "Back to the replay" } }
            @if session.forgotten { p.faint { "This session was forgotten." } }
            div.columns hidden[session.forgotten] {
                (deed("Restore", "Writes the agent's own files back if it has deleted them, so that it can resume the session. Nothing is overwritten.", html! {
                    button type="button" data-deed="restore" { "Restore the files" }
                }))
                section.card.deed {
                    h2 { "Forget" }
                    p {
                        "Erases everything written in this session"
                        @if family.len() > 1 { " and its " (format::counted(family.len() - 1, "sub-agent")) }
                        ", and does not record it again. Times, tool names and token counts stay. The agent's own files are left alone."
                    }
                    @if !forks.is_empty() {
                        p { "These lose the steps that they inherited from it:" }
                        ul { @for fork in &forks { li { (link(fork.id)) " " (format::title(fork)) } } }
                    }
                    div { button.danger type="button" data-deed="forget" data-question="Erase this session? This cannot be undone." { "Forget this session" } }
                }
            }
            div #outcome role="status" {}
        }
    };
    Ok(layout::page(&server, Section::Audit, "Restore or forget", position, content))
}

fn deed(heading: &str, explanation: &str, controls: Markup) -> Markup {
    html! { section.card.deed { h2 { (heading) } p { (explanation) } div { (controls) } } }
}

fn upload(deed: &str, label: &str) -> Markup {
    html! { label.button { (label) input type="file" data-deed=(deed); } }
}

fn link(session: SessionId) -> Markup {
    html! { a href={ "/sessions/" (session) } { code { (format::short_id(session)) } } }
}

fn told(fact: &Fact) -> String {
    match fact {
        Fact::ContentErased { .. } => "A session was forgotten".into(),
        Fact::CopiesErased { .. } => "A fork lost what it had inherited".into(),
        Fact::BundleImported { key, .. } => {
            format!("A session came in a bundle signed by {key:.16}")
        }
        _ => "A secret was redacted".into(),
    }
}
