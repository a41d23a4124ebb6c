//! The composer: starting or forking a session, and under a launched one's replay, steering it.

mod choices;
mod dock;
mod question;

use annals_agents::{
    definitions::{Effort, SDE},
    has_sandbox,
};
use annals_api::{RequestApp, RequestedLibrary, Result, params::Params};
use annals_app::{
    App, format, runs,
    sessions::{self, Session},
    workers,
};
use annals_domain::{StepNumber, gate::Mode};
use axum::{Router, routing::get};
use maud::{Markup, html};
pub(crate) use question::question;
use serde::Deserialize;

use super::layout::{self, Section, empty_state, select};

pub(super) use choices::AgentChoices;
pub(super) use dock::dock;

pub(super) fn routes() -> Router {
    Router::new().route("/new", get(page)).route("/ui/sessions/{session}/dock", get(dock::piece))
}

#[derive(Deserialize)]
struct ComposerQuery {
    /// The session to fork, and the last step to take of it.
    fork: Option<String>,
    step: Option<u32>,
    team: Option<String>,
}

async fn page(
    app: RequestApp,
    requested: RequestedLibrary,
    Params(query): Params<ComposerQuery>,
) -> Result<Markup> {
    let position = app.status().position;
    let (mut choices, mut origin) = (AgentChoices::load(&app, &requested).await?, None);
    let mut chosen = query.team.map(|team| format!("{}{team}", choices::TEAM));
    let mut mode = None;
    if let Some(name) = &query.fork {
        let session = sessions::get(&app, name).await?;
        let earlier = runs::state(&app, session.id).await?;
        mode = earlier.as_ref().and_then(|state| state.options.mode);
        let own = earlier.filter(|state| state.is_built_in).map(|it| it.options);
        // A fork of a built-in agent's session keeps its model.
        choices.has_model |= own.is_some();
        chosen = Some(own.as_ref().and_then(|it| it.agent.clone()).unwrap_or(SDE.into()));
        let step = query.step.map_or(session.steps, |step| session.steps.min(step.max(1).into()));
        origin = Some((session, StepNumber(step)));
    }
    let title = if origin.is_some() { "Fork a session" } else { "Start an agent" };
    let content = match app.home.is_demo() {
        true => empty_state(
            "The demo starts no agents",
            html! { p { "Run " code { "annals" } " to work with your own sessions." } },
        ),
        false => composer(&app, title, &choices, chosen.as_deref(), origin.as_ref(), mode).await?,
    };
    Ok(layout::page(&app, Section::Compose, title, position, content))
}

async fn composer(
    app: &App,
    title: &str,
    choices: &AgentChoices,
    chosen: Option<&str>,
    origin: Option<&(Session, StepNumber)>,
    mode: Option<Mode>,
) -> Result<Markup> {
    let projects = layout::recent_folders(app).await?;
    let (orgs, here) = (workers::orgs(app).await?, std::env::current_dir().unwrap_or_default());
    let folder = origin
        .and_then(|(session, _)| session.folder.clone())
        .unwrap_or(here.display().to_string());
    let efforts = [&[("", "default")], &Effort::ALL.map(|it| (it.name(), it.name()))[..]].concat();
    Ok(html! {
        form #composer data-fork=[origin.map(|it| it.0.id)] data-step=[origin.map(|it| it.1)] data-chosen[chosen.is_some()] {
            h1 { (title) }
            @if let Some((session, step)) = origin {
                p.faint #origin {
                    "The agent starts out knowing " a href={ "/sessions/" (session.id) "?step=" (step) } { (format::title(session)) }
                    " up to step " (step) " of " (session.steps) ". A vendor's agent is given a brief of it. Files stay as they are now."
                }
            }
            textarea name="text" rows="6" required autofocus aria-label="Prompt" placeholder="What should it do?" {}
            div.fields {
                label.field { span { "Agent" } select name="agent" { (choices.agents(chosen)) (choices.teams(chosen)) } }
                label.field { span { "Mode" } (modes(mode)) }
                (layout::field("model", "Model", "the agent's default", None))
                @if !choices.accounts.is_empty() {
                    label.field { span { "Account" } select name="account" {
                        option value="" { "Default" }
                        @for (name, account) in &choices.accounts { option value=(name) data-provider=(account.provider) { (name) } }
                    } }
                }
                label.field { span { "Cost limit in dollars" } input name="max_cost_usd" type="text" inputmode="decimal" placeholder="none" autocomplete="off"; }
            }
            fieldset.fields #own {
                label.field { span { "Effort" } (select("effort", "Effort", &efforts, None)) }
                @if origin.is_none() {
                    label.field title="A lasting identity for this session and its workers. An org that exists goes on in its root session" {
                        span { "Org" } input name="org" type="text" list="org-names" placeholder="none" autocomplete="off" spellcheck="false";
                    }
                    datalist #org-names { @for org in &orgs { option value=(org.name) {} } }
                }
            }
            div.fields {
                label.field { span { "Folder" } input name="folder" type="text" required list="folders" value=(folder) autocomplete="off" spellcheck="false"; }
                datalist #folders { @for project in &projects { option value=(project) {} } }
                label.toggle title="On a branch of its own, so that your files stay as they are" { input name="worktree" type="checkbox"; "In a git worktree" }
            }
            p.problem #pre-approved hidden { "This agent can only run with its calls approved beforehand. They are recorded, but no policy or rule can stop one." }
            @if !choices.has_model {
                p.problem #no-model hidden { "The built-in agents have no model yet. Run " code { "annals keys add" } ", or name a local one above, as " code { "ollama/NAME" } "." }
            }
            @if !has_sandbox() { p.problem #no-sandbox hidden { "There is no sandbox on this machine: a command that can run code asks first, and can then do all that you can." } }
            p.problem.refusal role="alert" {}
            div.send { span.faint { "It keeps running if you close this tab." } button.primary { "Start" } }
            @if !choices.missing.is_empty() { details {
                summary.faint { "Agents that are not installed" }
                dl.installs { @for agent in choices.missing.iter().filter(|agent| !agent.install.is_empty()) { dt { (agent.title) } dd { code { (agent.install) } } } }
            } }
        }
    })
}

fn modes(chosen: Option<Mode>) -> Markup {
    let (is_chosen, chosen) = (chosen.is_some(), chosen.unwrap_or_default());
    html! {
        select name="mode" aria-label="Mode" data-chosen[is_chosen] {
            @for mode in Mode::ALL { option value=(mode.name()) selected[mode == chosen] { (mode.name()) } }
            // A person cannot choose it, but an agent can be in it.
            option value=(Mode::Review.name()) selected[chosen == Mode::Review] hidden { (Mode::Review.name()) }
        }
    }
}
