//! Proof that the log is intact, and a session's keeping or erasing.

use annals_api::{RequestApp, Result};
use annals_app::{
    erasure::SessionToForget,
    format,
    proof::{self, Intervention},
};
use annals_domain::SessionId;
use axum::extract::Path;
use maud::{Markup, html};

use super::{
    super::layout::{self, Section},
    tab,
};

pub(super) async fn proof_page(app: RequestApp) -> Result<Markup> {
    let interventions = proof::interventions(&app).await?;
    let content = html! {
        div.columns {
            (task_card("Verify", "Recomputes every hash. This shows damage and edits, but not a log that was rewritten with its hashes.", html! {
                button type="button" data-task="verify" { "Verify the log" }
            }))
            (task_card("Seal", "A seal signs the log as it is now. Keep it where whoever runs the database cannot reach: a rewritten or shortened log fails against it.", html! {
                a.button download href="/api/v1/seal" { "Download a seal" }
                (upload("verify-seal", "Verify against a seal…"))
            }))
            (task_card("Bundle", "A session that another Annals exported. It is imported only if its signature holds.", upload("import-bundle", "Import a bundle…")))
        }
        div #outcome role="status" {}
        section.card.findings {
            h2 { "Erasures and imported bundles" }
            @for Intervention { at, session, description } in &interventions {
                p.hit { span.faint { (format::minute(*at, app.zone())) } span { (description) } @if let Some(session) = session { (link(*session)) } }
            }
            @if interventions.is_empty() { p.hit.faint { "None. Each would be an event of the log, and listed here." } }
        }
    };
    Ok(tab(&app, "/audit/proof", (&Default::default(), &Default::default()), content))
}

pub(super) async fn forget_page(app: RequestApp, Path(name): Path<String>) -> Result<Markup> {
    let position = app.status().position;
    let SessionToForget { session, sub_agents, forks } = SessionToForget::find(&app, &name).await?;
    let content = html! {
        div.report.audit data-session=(session.id) {
            div.toolbar { h1 { (format::title(&session)) } a href={ "/sessions/" (session.id) } { "Back to the replay" } }
            @if session.forgotten { p.faint { "This session was forgotten." } }
            div.columns hidden[session.forgotten] {
                (task_card("Restore", "Writes the agent's own files back if it has deleted them, so that it can resume the session. Nothing is overwritten.", html! {
                    button type="button" data-task="restore" { "Restore the files" }
                }))
                section.card.task-card {
                    h2 { "Forget" }
                    p {
                        "Erases everything written in this session"
                        @if sub_agents > 0 { " and its " (format::counted(sub_agents, "sub-agent")) }
                        ", and does not record it again. Times, tool names and token counts stay. The agent's own files are left alone."
                    }
                    @if !forks.is_empty() {
                        p { "These lose the steps that they inherited from it:" }
                        ul { @for fork in &forks { li { (link(fork.id)) " " (format::title(fork)) } } }
                    }
                    div { button.danger type="button" data-task="forget" data-question="Erase this session? This cannot be undone." { "Forget this session" } }
                }
            }
            div #outcome role="status" {}
        }
    };
    Ok(layout::page(&app, Section::Audit, "Restore or forget", position, content))
}

fn task_card(heading: &str, explanation: &str, controls: Markup) -> Markup {
    html! { section.card.task-card { h2 { (heading) } p { (explanation) } div { (controls) } } }
}

fn upload(action: &str, label: &str) -> Markup {
    html! { label.button { (label) input type="file" data-task=(action); } }
}

fn link(session: SessionId) -> Markup {
    html! { a href={ "/sessions/" (session) } { code { (format::short_id(session)) } } }
}
