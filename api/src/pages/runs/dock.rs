//! What stands under the replay of a session that was launched on this machine.

use annals_agents::{Question, State};
use annals_domain::{SessionId, secrets, text};
use axum::extract::Path;
use maud::{Markup, html};

use crate::{Server, Shared, error::Result, pages::layout::icon};

const QUEUED_CHARS: usize = 200;

pub(crate) async fn dock(server: &Server, session: SessionId) -> Result<Markup> {
    let Some(state) = state(server, session).await? else { return Ok(html! {}) };
    Ok(html! {
        section #dock data-session=(session) aria-label="Steer this session" {
            div #run aria-live="polite" { (doing(server, &state)) }
            form #follow-up {
                textarea name="text" rows="1" required aria-label="Follow-up" placeholder="Send a follow-up" {}
                (super::modes(state.choices.mode.unwrap_or_default()))
                input name="model" type="text" aria-label="Model" placeholder="Model" value=[&state.choices.model] autocomplete="off" spellcheck="false";
                button.primary { "Send" }
                p.problem.refusal role="alert" {}
            }
        }
    })
}

pub(super) async fn piece(server: Shared, Path(session): Path<SessionId>) -> Result<Markup> {
    Ok(state(&server, session).await?.map(|state| doing(&server, &state)).unwrap_or_default())
}

async fn state(server: &Server, session: SessionId) -> Result<Option<State>> {
    if server.visitor.is_some() {
        return Ok(None);
    }
    let state = annals_agents::state(&server.store, server.device, session).await?;
    Ok(state.filter(|state| !state.is_erased))
}

fn doing(server: &Server, state: &State) -> Markup {
    html! {
        @if let Some(open) = &state.question { (question(server, open)) }
        @for prompt in &state.queued {
            p.queued { span.tag { "queued" } span { (text::one_line(&secrets::mask(prompt), QUEUED_CHARS)) } }
        }
        @if state.outcome.is_none() {
            form #cancel {
                span.working.waiting[state.question.is_some()] { @if state.question.is_some() { "Waiting for you" } @else { "Working" } }
                button { (icon("stop")) "Cancel" }
            }
        } @else if !state.queued.is_empty() {
            form #cancel { "Not sent" button { "Drop the queue" } }
        }
    }
}

fn question(server: &Server, Question { id, subject, reasons, terms }: &Question) -> Markup {
    html! {
        form #question.card data-question=(id) {
            h2 { (icon("alert")) "Allow " (terms.tool) "?" span.faint { "Waits until " (server.zone.local(terms.until).format("%H:%M:%S")) } }
            // A control or a change of direction could make one command look like another.
            @if !subject.is_empty() { pre { (text::safe(&secrets::mask(subject))) } }
            p.faint.verbatim { (reasons) }
            div.answers {
                button.primary value="allow" { "Allow" }
                button value="deny" { "Deny" }
                @if let Some(rule) = &terms.rule {
                    input name="rule" type="text" value=(rule) aria-label="The rule to store" title="Stored in .annals/permissions.json. End a pattern with * to cover more" autocomplete="off" spellcheck="false";
                    button value="always" { "Always allow" }
                }
            }
        }
    }
}
