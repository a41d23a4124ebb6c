//! The agents that an agent may start as workers, and how they are described to it.

use std::fs;

use annals_domain::text;

use crate::{
    clis::cli_agents,
    definitions::{Definition, EXPLORE, GENERAL, Isolation, WorkerKind},
    gate::{AgentRole, Rights, Tool},
    journal::RunOptions,
    run_config::{RunConfig, research_folder},
    runtime::Host,
};

const MAX_DESCRIPTION_CHARS: usize = 200;

/// An agent that can be started as a worker.
pub(crate) struct WorkerCandidate {
    pub name: String,
    /// The description by which the delegating agent chooses.
    pub description: String,
    pub(super) options: RunOptions,
    pub(super) is_cli: bool,
    pub(super) has_own_folder: bool,
}

impl WorkerCandidate {
    /// Creates a research agent's folder. A project's folder must already exist.
    pub(super) fn make_folder(&self) -> Result<(), String> {
        match &self.options.folder {
            Some(folder) if self.has_own_folder && !self.name.starts_with("project:") => {
                fs::create_dir_all(folder).map_err(|cause| cause.to_string())
            }
            _ => Ok(()),
        }
    }
}

/// The agents that the agent of `config` may start.
pub(crate) fn worker_candidates(host: &Host, config: &RunConfig) -> Vec<WorkerCandidate> {
    let Some(built_in) = &config.built_in else { return Vec::new() };
    let own = built_in.definition.sub_agents.iter().map(|it| (it.agent_id.as_str(), it.isolation));
    let mut found = Vec::<WorkerCandidate>::new();
    for (id, isolation) in own.chain([EXPLORE, GENERAL].map(|id| (id, Isolation::None))) {
        let projects = config.settings.engine.projects.keys().map(|name| format!("project:{name}"));
        let all = built_in.catalogue.all().map(|it| it.id.clone()).chain(projects);
        for name in if id == "*" { all.collect() } else { vec![id.to_owned()] } {
            let is_barred = built_in
                .catalogue
                .get(&name)
                .is_some_and(|it| it.delegation_config.delegatable == Some(false));
            let new = candidate(host, config, &name)
                .filter(|new| !is_barred && found.iter().all(|it| it.name != new.name));
            found.extend(new.map(|it| WorkerCandidate {
                options: RunOptions { worktree: isolation == Isolation::Worktree, ..it.options },
                ..it
            }));
        }
    }
    found
}

pub(super) fn candidate(host: &Host, config: &RunConfig, name: &str) -> Option<WorkerCandidate> {
    let here = RunOptions {
        folder: Some(config.workspace.folder.clone()),
        extra_folders: config.options.extra_folders.clone(),
        ..RunOptions::default()
    };
    if let Some(project) = name.strip_prefix("project:") {
        // An agent that is confined to its workspace cannot start work in another project.
        let worker = config
            .settings
            .engine
            .projects
            .get(project)
            .filter(|_| !config.limits.workspace_only)?;
        let agent =
            candidate(host, config, Some(&worker.agent).filter(|it| !it.starts_with("project:"))?)?;
        let description = format!(
            "{} Works in {} as {}.",
            worker.description,
            worker.folder.display(),
            agent.name
        );
        let options = RunOptions {
            folder: Some(worker.folder.clone()),
            extra_folders: Vec::new(),
            ..agent.options
        };
        return Some(WorkerCandidate {
            name: name.into(),
            description,
            options,
            has_own_folder: true,
            ..agent
        });
    }
    if let Some(cli) = cli_agents(&config.settings)
        .ok()?
        .into_iter()
        .find(|cli| cli.name.eq_ignore_ascii_case(name))
    {
        let (options, description) = (
            RunOptions { agent: Some(cli.name.clone()), ..here },
            format!("{}, with its own tools.", cli.title),
        );
        return Some(WorkerCandidate {
            name: cli.name,
            description,
            options,
            is_cli: true,
            has_own_folder: false,
        });
    }
    let built_in = config.built_in.as_ref()?;
    let definition = built_in.catalogue.get(name)?;
    let mut options = RunOptions {
        agent: Some(definition.id.clone()),
        mode: Some(definition.execution_mode),
        ..here
    };
    let own_model = definition.selected_model_id.as_deref();
    if definition.selected_account_id.is_none()
        && own_model.is_none_or(|it| built_in.model.shares_account_with(it))
    {
        (options.account, options.base_url) =
            (built_in.account.clone(), config.options.base_url.clone());
        options.model = built_in.model_name.clone().filter(|_| own_model.is_none());
        options.effort = config.options.effort.filter(|_| definition.effort.is_none());
    }
    let researches = definition.kind == WorkerKind::DeepResearch;
    if researches {
        options.folder = Some(research_folder(&host.paths, &definition.id));
    }
    Some(WorkerCandidate {
        name: definition.id.clone(),
        description: describe(definition),
        options,
        is_cli: false,
        has_own_folder: researches,
    })
}

fn describe(definition: &Definition) -> String {
    let (rights, role) =
        (Rights::from(definition), AgentRole { is_worker: true, ..AgentRole::default() });
    let tools = Tool::ALL.iter().filter(|it| {
        it.exists(definition.execution_mode, role, &rights)
            && !matches!(it, Tool::TaskComplete | Tool::EscalateQuestion)
    });
    let kind = if definition.kind == WorkerKind::DeepResearch {
        "; deep research, in a persistent folder of its own"
    } else {
        ""
    };
    let tools = Vec::from_iter(tools.map(|tool| tool.name())).join(", ");
    format!(
        "{} (tools: {tools}{kind})",
        text::one_line(&definition.description, MAX_DESCRIPTION_CHARS)
    )
}
