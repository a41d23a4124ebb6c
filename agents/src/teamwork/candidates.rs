//! The agents that another may start, and what it is told of them.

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

/// An agent that another may start.
pub(crate) struct WorkerCandidate {
    pub name: String,
    /// What work is routed by.
    pub description: String,
    pub(super) choices: RunOptions,
    pub(super) is_cli: bool,
    pub(super) has_own_folder: bool,
}

impl WorkerCandidate {
    /// Makes a researcher's folder. A project's is the person's to make.
    pub(super) fn make_folder(&self) -> Result<(), String> {
        match &self.choices.folder {
            Some(folder) if self.has_own_folder && !self.name.starts_with("project:") => {
                fs::create_dir_all(folder).map_err(|cause| cause.to_string())
            }
            _ => Ok(()),
        }
    }
}

/// Those that the agent of `plan` may start.
pub(crate) fn worker_candidates(host: &Host, plan: &RunConfig) -> Vec<WorkerCandidate> {
    let Some(defined) = &plan.defined else { return Vec::new() };
    let own = defined.definition.sub_agents.iter().map(|it| (it.agent_id.as_str(), it.isolation));
    let mut found = Vec::<WorkerCandidate>::new();
    for (id, isolation) in own.chain([EXPLORE, GENERAL].map(|id| (id, Isolation::None))) {
        let projects = plan.settings.engine.projects.keys().map(|name| format!("project:{name}"));
        let all = defined.catalogue.all().map(|it| it.id.clone()).chain(projects);
        for name in if id == "*" { all.collect() } else { vec![id.to_owned()] } {
            let is_barred = defined
                .catalogue
                .get(&name)
                .is_some_and(|it| it.delegation_config.delegatable == Some(false));
            let new = candidate(host, plan, &name)
                .filter(|new| !is_barred && found.iter().all(|it| it.name != new.name));
            found.extend(new.map(|it| WorkerCandidate {
                choices: RunOptions { worktree: isolation == Isolation::Worktree, ..it.choices },
                ..it
            }));
        }
    }
    found
}

pub(super) fn candidate(host: &Host, plan: &RunConfig, name: &str) -> Option<WorkerCandidate> {
    let here = RunOptions {
        folder: Some(plan.folder.clone()),
        extra_folders: plan.choices.extra_folders.clone(),
        ..RunOptions::default()
    };
    if let Some(project) = name.strip_prefix("project:") {
        // Another project is beyond the workspace of an agent that is held to its own.
        let worker =
            plan.settings.engine.projects.get(project).filter(|_| !plan.limits.workspace_only)?;
        let agent =
            candidate(host, plan, Some(&worker.agent).filter(|it| !it.starts_with("project:"))?)?;
        let description = format!(
            "{} Works in {} as {}.",
            worker.description,
            worker.folder.display(),
            agent.name
        );
        let choices = RunOptions {
            folder: Some(worker.folder.clone()),
            extra_folders: Vec::new(),
            ..agent.choices
        };
        return Some(WorkerCandidate {
            name: name.into(),
            description,
            choices,
            has_own_folder: true,
            ..agent
        });
    }
    if let Some(cli) =
        cli_agents(&plan.settings).ok()?.into_iter().find(|cli| cli.name.eq_ignore_ascii_case(name))
    {
        let (choices, description) = (
            RunOptions { agent: Some(cli.name.clone()), ..here },
            format!("{}, with its own tools.", cli.title),
        );
        return Some(WorkerCandidate {
            name: cli.name,
            description,
            choices,
            is_cli: true,
            has_own_folder: false,
        });
    }
    let defined = plan.defined.as_ref()?;
    let definition = defined.catalogue.get(name)?;
    let mut choices = RunOptions {
        agent: Some(definition.id.clone()),
        mode: Some(definition.execution_mode),
        ..here
    };
    let own_model = definition.selected_model_id.as_deref();
    if definition.selected_account_id.is_none()
        && own_model.is_none_or(|it| defined.model.shares_account_with(it))
    {
        (choices.account, choices.base_url) =
            (defined.account.clone(), plan.choices.base_url.clone());
        choices.model = defined.model_name.clone().filter(|_| own_model.is_none());
        choices.effort = plan.choices.effort.filter(|_| definition.effort.is_none());
    }
    let researches = definition.kind == WorkerKind::DeepResearch;
    if researches {
        choices.folder = Some(research_folder(&host.paths, &definition.id));
    }
    Some(WorkerCandidate {
        name: definition.id.clone(),
        description: describe(definition),
        choices,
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
        "; deep research, in a lasting folder of its own"
    } else {
        ""
    };
    let tools = Vec::from_iter(tools.map(|tool| tool.name())).join(", ");
    format!(
        "{} (tools: {tools}{kind})",
        text::one_line(&definition.description, MAX_DESCRIPTION_CHARS)
    )
}
