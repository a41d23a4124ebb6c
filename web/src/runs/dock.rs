//! Under a replay: the session's open questions, and the controls of one that Annals started.

use annals_agents::RunState;
use annals_api::{RequestApp, Result};
use annals_app::{App, format, questions, runs, workers};
use annals_domain::{SessionId, text};
use axum::extract::Path;
use maud::{Markup, html};

use super::question::question;
use crate::layout::icon;

const QUEUED_CHARS: usize = 200;

pub(crate) async fn dock(app: &App, session: SessionId) -> Result<Markup> {
    let Some(state) = state(app, session).await? else {
        let asking = asking(app, session).await?;
        return Ok(
            html! { @if app.is_local() { section #asking data-session=(session) aria-live="polite" { (asking) } } },
        );
    };
    Ok(html! {
        section #dock data-session=(session) aria-label="Steer this session" {
            div #run aria-live="polite" { (doing(app, &state).await?) }
            form #follow-up {
                textarea name="text" rows="1" required aria-label="Follow-up" placeholder="Send a follow-up" {}
                (super::modes(state.options.mode))
                input name="model" type="text" aria-label="Model" placeholder=(state.options.model.as_deref().unwrap_or("Model")) value=[&state.options.model] autocomplete="off" spellcheck="false";
                button.primary { "Send" }
                p.problem.refusal role="alert" {}
            }
        }
    })
}

pub(super) async fn piece(app: RequestApp, Path(session): Path<SessionId>) -> Result<Markup> {
    match state(&app, session).await? {
        Some(state) => doing(&app, &state).await,
        None => asking(&app, session).await,
    }
}

/// The questions of a session that the person started themselves.
async fn asking(app: &App, session: SessionId) -> Result<Markup> {
    Ok(html! { @for open in &questions::of(app, session).await? { (question(app, open, false)) } })
}

async fn state(app: &App, session: SessionId) -> Result<Option<RunState>> {
    Ok(runs::state(app, session).await?.filter(|state| !state.is_erased))
}

async fn doing(app: &App, state: &RunState) -> Result<Markup> {
    let is_running = state.outcome.is_none();
    let asking = questions::under(app, state.session).await?;
    let workers = if is_running { workers::under(app, state.session).await? } else { Vec::new() };
    let workers = Vec::from_iter(workers.iter().map(ToString::to_string));
    let mode = state.options.mode.unwrap_or_default().name();
    let hint =
        if is_running && state.is_built_in { "Steer it as it works" } else { "Send a follow-up" };
    Ok(html! {
        template data-mode=(mode) data-hint=(hint) data-workers=(workers.join(" ")) {}
        @for open in &asking { (question(app, open, open.session != state.session)) }
        @for prompt in &state.queued {
            p.queued { span.tag { "queued" } span { (text::one_line(prompt, QUEUED_CHARS)) } }
        }
        @if is_running {
            form #cancel {
                span.working.waiting[!asking.is_empty()] { @if asking.is_empty() { "Working" } @else { "Waiting for you" } }
                @if !workers.is_empty() { a href={ "/sessions/" (state.session) "/workers" } { (format::counted(workers.len(), "worker")) } }
                button { (icon("stop")) "Cancel" }
            }
        } @else {
            @if !state.queued.is_empty() { form #cancel { "Not sent" button { "Drop the queue" } } }
            @if state.can_continue() { form #carry-on { "It stopped before it had finished" button { (icon("play")) "Continue" } } }
        }
    })
}
