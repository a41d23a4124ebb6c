//! Chooses the agent that runs, and its models.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use annals_config::{
    Settings,
    agents::{Account, AgentSettings},
};
use annals_sources::Environment;

use crate::{
    clis::{AgentSpec, cli_agents},
    definitions::{AgentTeam, Definition, DefinitionCatalogue, SDE, Teams},
    error::{Error, Result},
    journal::RunOptions,
    providers::{self, Model, ModelSelection},
    runtime::Host,
    skills::Skills,
};

/// A definition with everything that the engine needs to run it.
pub(crate) struct BuiltInAgent {
    pub definition: Definition,
    pub catalogue: DefinitionCatalogue,
    pub skills: Arc<Skills>,
    pub model: Arc<Model>,
    pub fallbacks: Vec<Arc<Model>>,
    /// The model for summaries, prefetching and memories.
    pub helper_model: Arc<Model>,
    /// The model's name as it was given, which workers inherit.
    pub model_name: Option<String>,
    pub account: Option<String>,
}

pub(super) struct AgentSelector<'a> {
    pub host: &'a Host,
    pub settings: &'a Settings,
    pub accounts: &'a BTreeMap<String, Account>,
    pub project: &'a Path,
    /// The project whose definitions count.
    pub defined_in: &'a Path,
}

/// Whether the built-in agent has a model, which makes it the default agent.
pub fn has_model(
    settings: &AgentSettings,
    accounts: &BTreeMap<String, Account>,
    environment: &Environment,
    options: &RunOptions,
) -> bool {
    settings.engine.model.is_some()
        || providers::is_any_configured(accounts, environment)
        || options.base_url.is_some()
        || options.model.as_deref().is_some_and(providers::names_provider)
}

/// Loads the chosen team, and makes its coordinator the agent.
pub(super) fn load_team(host: &Host, options: &mut RunOptions) -> Result<Option<AgentTeam>> {
    if options.org.is_some() && options.team.is_none() {
        options.agent.get_or_insert("builtin:os".into());
    }
    let Some(name) = &options.team else { return Ok(None) };
    let teams = Teams::load(&host.paths, host.environment.home.as_deref());
    let team = teams.find(name).map_err(Error::Invalid)?.clone();
    if let Some(coordinator) = team.members.first() {
        options.agent = Some(coordinator.agent.clone());
        options.model = options.model.take().or(coordinator.model.clone());
        options.account = options.account.take().or(coordinator.account.clone());
    }
    Ok(Some(team))
}

impl AgentSelector<'_> {
    /// The id of the defined agent that `name` stands for, as `os` does for `builtin:os`.
    pub fn definition_id(&self, name: &str) -> Option<String> {
        let (Host { paths, environment, .. }, settings) = (self.host, &self.settings.agents);
        let catalogue = DefinitionCatalogue::load(
            paths,
            environment.home.as_deref(),
            settings,
            Some(self.defined_in),
        );
        catalogue.get(name.trim()).map(|definition| definition.id.clone())
    }

    /// Chooses the agent. A `prompt` that starts with `@NAME` goes to that agent, and the mention
    /// is removed.
    pub fn choose(
        &self,
        options: &RunOptions,
        prompt: &mut &str,
    ) -> Result<(AgentSpec, Option<BuiltInAgent>)> {
        let (Host { paths, environment, .. }, settings) = (self.host, &self.settings.agents);
        let mut clis = cli_agents(settings)?;
        let load = |project| {
            DefinitionCatalogue::load(paths, environment.home.as_deref(), settings, project)
        };
        let catalogue = load(Some(self.defined_in));
        let cli = |name: &str| crate::clis::find_cli(&clis, name).cloned();
        let mut name = options.agent.as_deref();
        if let Some((addressee, rest)) =
            prompt.strip_prefix('@').and_then(|it| it.split_once(char::is_whitespace))
            && name.is_none()
            && (cli(addressee).is_some() || catalogue.get(addressee).is_some())
        {
            (name, *prompt) = (Some(addressee), rest.trim_start());
        }
        let usual = has_model(settings, self.accounts, environment, options).then_some(SDE);
        let Some(name) = name.or(settings.default.as_deref()).or(usual).map(str::trim) else {
            clis.retain(|agent| agent.locate(environment).is_some());
            return Ok((sole_installed(clis)?, None));
        };
        if let Some(agent) = cli(name) {
            return Ok((agent, None));
        }
        let Some(definition) = catalogue.get(name).cloned() else {
            let names = clis
                .iter()
                .map(|it| it.name.as_str())
                .chain(catalogue.all().map(|it| it.id.as_str()));
            let faults = String::from_iter(
                catalogue.faults().iter().map(|it| format!("\nNot loaded: {it}")),
            );
            let names = Vec::from_iter(names).join(", ");
            return Err(Error::Invalid(format!(
                "there is no agent `{name}`. Use one of: {names}{faults}"
            )));
        };
        if let Some(fault) = catalogue.refusal(&definition.id) {
            return Err(Error::Refused(format!(
                "{} cannot run, because one of its restrictions could not be read. {fault}",
                definition.id
            )));
        }
        let catalogue = if definition.load_workspace_resources { catalogue } else { load(None) };
        Ok((
            AgentSpec::built_in(&definition),
            Some(self.configure(definition, catalogue, options)?),
        ))
    }

    fn configure(
        &self,
        definition: Definition,
        catalogue: DefinitionCatalogue,
        options: &RunOptions,
    ) -> Result<BuiltInAgent> {
        let named =
            [&options.model, &definition.selected_model_id, &self.settings.agents.engine.model];
        let model_name = named.into_iter().find_map(Clone::clone);
        let account = options.account.clone().or(definition.selected_account_id.clone());
        let selection = ModelSelection {
            model: model_name.as_deref(),
            account: account.as_deref(),
            base_url: options.base_url.as_deref(),
            accounts: self.accounts,
            environment: &self.host.environment,
            is_offline: self.settings.offline_mode,
            context_window: definition.context_window.or(self
                .settings
                .agents
                .engine
                .context_window),
        };
        let model = Arc::new(selection.choose()?);
        let beside = |name: &String| selection.choose_beside(&model, name).map(Arc::new);
        let fallbacks =
            definition.reliability.fallback_models.iter().map(beside).collect::<Result<_>>()?;
        let helper = ModelSelection { context_window: None, ..selection };
        let helper_model = match &definition.session_model.compaction.model {
            Some(name) => Arc::new(helper.choose_beside(&model, name)?),
            None => model.clone(),
        };
        let skills =
            Skills::discover(&self.host.paths, &self.host.environment, self.project, &definition)
                .into();
        Ok(BuiltInAgent {
            definition,
            catalogue,
            skills,
            model,
            fallbacks,
            helper_model,
            model_name,
            account,
        })
    }
}

fn sole_installed(mut installed: Vec<AgentSpec>) -> Result<AgentSpec> {
    match installed.len() {
        1 => Ok(installed.remove(0)),
        0 => Err(Error::Refused(format!(
            "no agent is installed, and {}. `annals agents list` says how to install one",
            providers::NO_MODEL_MESSAGE
        ))),
        _ => Err(Error::Invalid(format!(
            "several agents are installed: {}. Choose one with --agent, or set agents.default",
            Vec::from_iter(installed.iter().map(|it| it.name.as_str())).join(", ")
        ))),
    }
}
