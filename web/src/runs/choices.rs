//! The agents and teams that the pages offer to start.

use std::{collections::BTreeMap, path::PathBuf};

use annals_agents::{
    AgentSpec, Gating, RunOptions,
    definitions::{BASE, Definition, SDE, Teams},
    has_model,
};
use annals_api::{RequestedLibrary, Result};
use annals_app::{App, environment, workers};
use annals_config::{
    Settings,
    agents::{Account, Keys},
};
use maud::{Markup, html};

/// Starts the value of an option that is a team.
pub(super) const TEAM: &str = "team:";

pub(crate) struct AgentChoices {
    /// The project whose definitions these are.
    pub project: PathBuf,
    pub defined: Vec<Definition>,
    pub teams: Teams,
    pub installed: Vec<AgentSpec>,
    pub missing: Vec<AgentSpec>,
    pub accounts: BTreeMap<String, Account>,
    pub has_model: bool,
    /// The one that runs when none is named.
    pub usual: String,
}

impl AgentChoices {
    pub async fn load(app: &App, requested: &RequestedLibrary) -> Result<Self> {
        let (paths, environment) = (&app.home.paths, &environment());
        let (settings, accounts) = (Settings::load(paths)?.agents, Keys(paths).load()?);
        let (installed, missing): (Vec<_>, _) = annals_agents::cli_agents(&settings)?
            .into_iter()
            .partition(|agent| agent.locate(environment).is_some());
        let has_model = has_model(&settings, &accounts, environment, &RunOptions::default());
        let wanted = settings.default.clone();
        let listed = requested.with(move |library| {
            let defined = library.catalogue.all().filter(|it| it.id != BASE).cloned().collect();
            let wanted =
                wanted.map(|name| library.catalogue.get(&name).map_or(name, |it| it.id.clone()));
            Ok((library.project.clone(), defined, wanted))
        });
        let (project, defined, wanted) = listed.await?;
        let first =
            installed.first().filter(|_| !has_model).map(|agent: &AgentSpec| agent.name.clone());
        let (usual, teams) = (wanted.or(first).unwrap_or(SDE.into()), workers::teams(&app.home));
        Ok(Self { project, defined, teams, installed, missing, accounts, has_model, usual })
    }

    /// The options of a list of agents, with `chosen` or else the usual one selected.
    pub fn agents(&self, chosen: Option<&str>) -> Markup {
        let chosen = chosen.unwrap_or(&self.usual);
        html! {
            optgroup label="Built-in agents" { @for it in &self.defined {
                option value=(it.id) selected[it.id == chosen] title=(it.description) data-own data-mode=(it.execution_mode.name()) data-has-model[it.selected_model_id.is_some()] { (it.name) }
            } }
            @if !self.installed.is_empty() { optgroup label="Vendors' programs" { @for it in &self.installed {
                option value=(it.name) selected[it.name == chosen] data-providers=(it.providers().join(" ")) data-pre-approved[it.gating == Gating::PreApproved] { (it.title) }
            } } }
        }
    }

    /// Further options, for the teams.
    pub fn teams(&self, chosen: Option<&str>) -> Markup {
        html! {
            @if !self.teams.teams.is_empty() { optgroup label="Teams" { @for it in &self.teams.teams {
                @let value = format!("{TEAM}{}", it.id);
                option value=(value) selected[chosen == Some(&value)] title=(it.description) data-own { (it.name) }
            } } }
        }
    }
}
