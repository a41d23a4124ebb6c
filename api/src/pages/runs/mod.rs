//! The composer: starting a session, and under a launched one's replay, steering it.

mod dock;

use annals_agents::{Gating, Runs};
use annals_config::{Settings, agents::Keys};
use annals_domain::gate::Mode;
use annals_projections::sessions::{self, Facet, Selection};
use axum::{Extension, Router, routing::get};
pub(super) use dock::dock;
use maud::{Markup, html};

use super::layout::{self, Section, empty_state, select};
use crate::{Shared, error::Result};

const FOLDERS_OFFERED: usize = 30;

pub(super) fn routes() -> Router {
    Router::new().route("/new", get(page)).route("/ui/sessions/{session}/dock", get(dock::piece))
}

async fn page(server: Shared, runs: Extension<Runs>) -> Result<Markup> {
    let position = server.live.borrow().position;
    let settings = Settings::load(&server.paths)?.agents;
    let (installed, missing): (Vec<_>, Vec<_>) = annals_agents::agents(&settings)?
        .into_iter()
        .partition(|agent| agent.locate(&runs.host().environment).is_some());
    let accounts = Keys(&server.paths).load()?;
    let projects = sessions::facet(&server.store, &Selection::default(), Facet::Project).await?;
    let projects =
        projects.into_iter().map(|(project, _)| project).filter(|it| it.starts_with('/'));
    let here = std::env::current_dir().unwrap_or_default();
    let ways_to_install = html! {
        dl.installs { @for agent in missing.iter().filter(|agent| !agent.install.is_empty()) { dt { (agent.title) } dd { code { (agent.install) } } } }
    };

    let content = html! {
        @if server.is_demo {
            (empty_state("The demo starts no agents", html! { p { "Run " code { "annals" } " to work with your own sessions." } }))
        } @else if installed.is_empty() {
            (empty_state("No agent is installed", html! { p { "Annals starts the vendors' own programs. Install one, and reload this page." } (ways_to_install) }))
        } @else {
            form #composer {
                h1 { "Start an agent" }
                textarea name="text" rows="6" required autofocus aria-label="Prompt" placeholder="What should it do?" {}
                div.fields {
                    label.field { span { "Agent" } select name="agent" {
                        @for agent in &installed {
                            option value=(agent.name) selected[settings.default.as_ref() == Some(&agent.name)] data-providers=(agent.providers().join(" "))
                                data-pre-approved[agent.gating == Gating::PreApproved] { (agent.title) }
                        }
                    } }
                    label.field { span { "Mode" } (modes(Mode::Build)) }
                    (layout::field("model", "Model", "the agent's default", None))
                    @if !accounts.is_empty() {
                        label.field { span { "Account" } select name="account" {
                            option value="" { "Default" }
                            @for (name, account) in &accounts { option value=(name) data-provider=(account.provider) { (name) } }
                        } }
                    }
                }
                div.fields {
                    label.field { span { "Folder" } input name="folder" type="text" required list="folders" value=(here.display()) autocomplete="off" spellcheck="false"; }
                    datalist #folders { @for project in projects.take(FOLDERS_OFFERED) { option value=(project) {} } }
                    label.toggle title="On a branch of its own, so that your files stay as they are" { input name="worktree" type="checkbox"; "In a git worktree" }
                }
                p.problem #pre-approved hidden { "This agent can only run with its calls approved beforehand. They are recorded, but no policy or rule can stop one." }
                p.problem.refusal role="alert" {}
                div.send { span.faint { "It keeps running if you close this tab." } button.primary { "Start" } }
                @if !missing.is_empty() { details { summary.faint { "Agents that are not installed" } (ways_to_install) } }
            }
        }
    };
    Ok(layout::page(&server, Section::Compose, "Start an agent", position, content))
}

fn modes(chosen: Mode) -> Markup {
    select("mode", "Mode", &Mode::ALL.map(|mode| (mode.name(), mode.name())), Some(chosen.name()))
}
