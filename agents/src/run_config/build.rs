//! Turns a request into a [`RunConfig`], refusing whatever cannot be run as asked.

use std::path::Path;

use annals_config::{Settings, agents::Keys};
use annals_domain::{gate::Mode, paths};
use annals_sources::live::Dialect;

use super::{
    agent::{self, AgentSelector},
    config::{Credentials, PreviousRun, RunConfig, RunInput, mode_instruction},
    continuation,
    cost::check_prices,
    run_gate,
    workspace::{self, Workspace},
};
use crate::{
    clis::{self, AgentKind, AgentSpec, EnvironmentChanges, Gating},
    error::{Error, Result},
    gate::{Limits, PermissionFiles, Rights},
    journal::{Placement, RunOptions, RunState},
    providers::keys::known_keys,
    runtime::Host,
    skills::SkillStatus,
};

const MAX_PROMPT_BYTES: usize = 4 << 20;

/// A request to start or continue a session.
#[derive(Default)]
pub(crate) struct RunRequest {
    pub options: RunOptions,
    pub prompt: String,
    pub earlier: Option<RunState>,
    /// Set if another agent starts it.
    pub placement: Option<Placement>,
}

pub(crate) fn check_prompt(prompt: &str) -> Result<()> {
    match prompt {
        _ if prompt.trim().is_empty() => Err(Error::Invalid("say what the agent is to do".into())),
        _ if prompt.len() > MAX_PROMPT_BYTES => Err(Error::Invalid(
            "the prompt is over 4 MB. Put it in a file, and ask the agent to read that".into(),
        )),
        _ if prompt.contains('\0') => {
            Err(Error::Invalid("the prompt is not text: it contains a NUL character".into()))
        }
        _ => Ok(()),
    }
}

impl RunConfig {
    /// Blocks, since it runs git.
    pub fn new(
        host: &Host,
        RunRequest { options, prompt, earlier, placement }: RunRequest,
    ) -> Result<Self> {
        let (earlier, mut prompt) =
            (earlier.as_ref(), annals_domain::text::without_bom(&prompt).trim());
        if let Some(unreadable) = earlier.and_then(|earlier| earlier.unreadable) {
            return Err(unreadable.into());
        }
        let may_continue = placement.is_some() || earlier.is_some_and(RunState::can_continue);
        if !(prompt.is_empty() && may_continue) {
            check_prompt(prompt)?;
        }
        let settings = Settings::load(&host.paths)?;
        let (chosen, is_started_by_person) = (options.clone(), placement.is_none());
        let mut options = match earlier {
            Some(earlier) => options.after(earlier.options.clone()),
            None => options,
        };
        let mut placement =
            placement.or(earlier.map(|earlier| earlier.placement.clone())).unwrap_or_default();
        placement.began.get_or_insert_with(chrono::Utc::now);
        let origin = workspace::check_folders(host, &settings, &mut options)?;
        let project = workspace::project_of(host, &origin);
        if earlier.is_none() && placement.root.is_none() {
            placement.team = agent::load_team(host, &mut options)?;
        }
        let accounts = Keys(&host.paths).load()?;
        let selector = AgentSelector {
            host,
            settings: &settings,
            accounts: &accounts,
            project: &project,
            defined_in: placement.defined_in.as_ref().unwrap_or(&project),
        };
        if let Some(earlier) = earlier.filter(|_| is_started_by_person) {
            continuation::check(&selector, &chosen, earlier)?;
        }
        let (mut agent, built_in) = selector.choose(&options, &mut prompt)?;
        agent.gating = agent.gating_in(&host.environment);
        if is_started_by_person {
            check_extra_folders(&agent, &chosen)?;
        }
        if earlier.is_none_or(|earlier| earlier.options.model != options.model) {
            check_model(&agent, &options)?;
        }
        check_options(&agent, &options, &placement)?;
        let variables = match built_in {
            Some(_) => EnvironmentChanges::new(),
            None => clis::variables(&agent, &options, &accounts, &host.environment)?,
        };
        annals_config::load_policy(&host.paths)?;
        let warnings = warnings(host, &project)?;
        let vendor_id = earlier.and_then(|earlier| earlier.vendor_id.clone());
        let can_resume = !matches!(&agent.kind, AgentKind::Custom(it) if agent.dialect != Dialect::Acp && it.resume.is_empty());
        if vendor_id.is_some() && !can_resume {
            return Err(Error::Refused(format!(
                "{} cannot resume a session. Give it `resume` arguments in agents.custom",
                agent.title
            )));
        }

        let name =
            earlier.and_then(|earlier| earlier.worktree.clone()).or(placement.worktree_name());
        let worktree =
            options.worktree.then(|| workspace::open_worktree(host, &project, name)).transpose()?;
        let workspace = Workspace::new(project, &origin, worktree);
        let definition = built_in.as_ref().map(|built_in| &built_in.definition);
        let mode = options.mode.or(definition.map(|it| it.execution_mode)).unwrap_or_default();
        let last_mode = earlier.and_then(|earlier| earlier.options.mode).unwrap_or_default();
        let rights = definition.map(Rights::from).unwrap_or_default().within(&placement.ceiling);
        let input = RunInput {
            prompt: prompt.into(),
            mode_instruction: (mode != Mode::Build || last_mode != mode)
                .then(|| mode_instruction(mode)),
            warnings,
            ..RunInput::default()
        };
        let previous = PreviousRun {
            // A CLI with no conversation to resume starts a new one, and so a new session.
            session: earlier
                .filter(|_| vendor_id.is_some() || built_in.is_some())
                .map(|it| it.session),
            vendor_id,
            has_crashed: earlier.is_some_and(RunState::has_crashed),
            ..PreviousRun::default()
        };
        let mut config = Self {
            options: RunOptions {
                agent: Some(agent.name.clone()),
                folder: Some(origin),
                mode: Some(mode),
                ..options
            },
            credentials: Credentials { variables, keys: known_keys(&accounts, &host.environment) },
            settings: settings.agents,
            is_offline: settings.offline_mode,
            limits: Limits::default(),
            agent,
            built_in,
            mode,
            placement,
            workspace,
            input,
            previous,
        };
        config.limits = limits_of(&config, host, rights);
        check_enforceable(&config)?;
        if config.cost_limit().is_some() {
            check_prices(&config, host)?;
            if config.agent.kind == AgentKind::Copilot && config.placement.root.is_none() {
                config.input.warnings.push(format!(
                    "{} records its input tokens only when its turn is over, so the cost limit can be passed by that much. --timeout bounds it.",
                    config.agent.title
                ));
            }
        }
        Ok(config)
    }
}

fn check_options(agent: &AgentSpec, options: &RunOptions, placement: &Placement) -> Result<()> {
    let title = &agent.title;
    let is_no_name =
        |it: &String| it.starts_with('-') || it.len() > 200 || it.contains(char::is_control);
    let leads = placement.root.is_none() && (options.team.is_some() || options.org.is_some());
    let fault = match agent.kind {
        _ if options.model.as_ref().is_some_and(is_no_name) => {
            "that is not a valid model name".into()
        }
        _ if options.org.as_ref().is_some_and(|it| it.trim().is_empty()) => {
            "give the org a name".into()
        }
        AgentKind::BuiltIn => return Ok(()),
        _ if leads => format!(
            "{title} can be a member, but cannot lead. Choose a built-in agent, such as builtin:os"
        ),
        _ if options.effort.is_some() => {
            format!("only the built-in agent accepts an effort, and {title} is a vendor's CLI")
        }
        _ => return Ok(()),
    };
    Err(Error::Invalid(fault))
}

fn check_model(agent: &AgentSpec, options: &RunOptions) -> Result<()> {
    let takes_none = matches!(agent.kind, AgentKind::Custom(_)) && agent.dialect != Dialect::Acp;
    if takes_none && options.model.is_some() {
        return Err(Error::Invalid(format!(
            "{} does not accept a model option. Leave it out, and put the model in its command in agents.custom",
            agent.title
        )));
    }
    Ok(())
}

fn check_extra_folders(agent: &AgentSpec, chosen: &RunOptions) -> Result<()> {
    if agent.add_folder.is_none()
        && agent.kind != AgentKind::BuiltIn
        && !chosen.extra_folders.is_empty()
    {
        return Err(Error::Invalid(format!(
            "{} takes no extra folders. Leave them out, or start it in a folder that holds them all",
            agent.title
        )));
    }
    Ok(())
}

fn warnings(host: &Host, project: &Path) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if !(PermissionFiles { paths: &host.paths, root: project }).load()?.untrusted.is_empty() {
        warnings.push(
            "This project has rules that you have not trusted, which allow nothing yet. `annals agents trust` shows them.".into(),
        );
    }
    Ok(warnings)
}

/// Refuses restrictions for a CLI that bypasses the gate, since nothing else could enforce them.
fn check_enforceable(config: &RunConfig) -> Result<()> {
    let is_restricted = config.mode != Mode::Build || config.limits.rights != Rights::default();
    if config.agent.gating != Gating::PreApproved || !is_restricted {
        return Ok(());
    }
    let consequence = match config.placement.root {
        Some(_) => "it would have more rights than its parent",
        None => "it cannot be kept from changing files. Use build mode, or another agent",
    };
    Err(Error::Refused(format!(
        "Annals cannot stop the calls of {}, so {consequence}",
        config.agent.title
    )))
}

/// The folders and rights that bound the agent of `config`.
fn limits_of(config: &RunConfig, host: &Host, mut rights: Rights) -> Limits {
    let from = |folder: &Path, path: &Path| {
        run_gate::locate(&host.environment, folder, &path.to_string_lossy())
    };
    // A relative path is forbidden both in the project and in its worktree.
    let own = rights.forbidden.iter().flat_map(|it| {
        [&config.workspace.project, &config.workspace.root].map(|at| from(at, it.as_ref()))
    });
    let own = Vec::from_iter(own);
    rights.forbidden.extend(own.clone());
    let general =
        config.settings.forbidden_paths.iter().map(|it| from(&config.workspace.folder, it));
    let mut forbidden = Vec::from_iter(general.chain(own));
    let skills = config.built_in.iter().flat_map(|built_in| built_in.skills.all());
    let ready = skills.filter(|skill| skill.status == SkillStatus::Ready);
    let mut readable = Vec::from_iter(
        ready.filter_map(|it| Some(it.folder.as_ref()?.canonicalize().ok()?.to_str()?.to_owned())),
    );
    // Skills can be read from Annals' home, but from no other forbidden folder.
    readable.retain(|folder| !forbidden.iter().any(|it| paths::is_within(folder, it)));
    forbidden.push(from(&config.workspace.folder, host.paths.home()));
    readable.retain(|folder| !forbidden.iter().any(|it| paths::is_within(it, folder)));
    let workspace = config.options.extra_folders.iter().chain([&config.workspace.root]);
    let home = from(&config.workspace.folder, Path::new("~"));
    let scratch = match config.built_in.is_some() && config.is_sandboxed() {
        // The sandbox decides where a command may write.
        true => vec!["/".into()],
        false => {
            let temporary =
                TEMPORARY_FOLDERS.iter().map(|it| from(&config.workspace.folder, it.as_ref()));
            temporary.filter(|folder| !paths::is_within(&home, folder)).collect()
        }
    };
    Limits {
        scratch,
        workspace: workspace.map(|it| from(&config.workspace.folder, it)).collect(),
        workspace_only: config.settings.workspace_only || rights.workspace_only,
        forbidden,
        readable,
        rights,
        lacks_sandbox: config.built_in.is_some() && !config.is_sandboxed(),
    }
}

const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/var/folders"];
