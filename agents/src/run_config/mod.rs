//! Everything about a run that is settled, and checked, before anything is started.

mod agent;
mod continuation;
mod cost;
mod limits;
mod workspace;

use std::path::{Path, PathBuf};

use annals_config::{
    Settings,
    agents::{AgentSettings, Keys},
};
use annals_domain::{Event, RecordKey, SessionId, Tokens, gate::Mode};
use annals_sources::live::Dialect;
use annals_workspace::{Repository, Worktree};

use self::agent::AgentSelector;
pub(crate) use self::{
    agent::BuiltInAgent,
    cost::unpriced,
    workspace::{exclusions, research_folder},
};
pub use self::{agent::has_model, workspace::project_root};
use crate::{
    clis::{self, AgentKind, AgentSpec, EnvironmentChanges, Gating},
    error::{Error, Result},
    gate::{Limits, PermissionFiles, Rights},
    journal::{Placement, RunOptions, RunState},
    providers::keys::known_keys,
    runtime::Host,
};

const MAX_PROMPT_BYTES: usize = 4 << 20;

pub(crate) struct RunConfig {
    pub agent: AgentSpec,
    /// Set if Annals' own engine is to run it.
    pub defined: Option<BuiltInAgent>,
    /// With the agent, the folder and the mode filled in.
    pub choices: RunOptions,
    pub settings: AgentSettings,
    pub is_offline: bool,
    /// Empty if the built-in agent is only to carry on.
    pub prompt: String,
    /// The letters of which a CLI's prompt is made.
    pub letters: Vec<RecordKey>,
    pub mode: Mode,
    /// What the model is told of the mode.
    pub instruction: Option<&'static str>,
    pub seat: Placement,
    pub limits: Limits,
    /// Where the agent works, which may be in a worktree.
    pub folder: PathBuf,
    pub branch: Option<String>,
    /// The top of the tree of files that it works on.
    pub workspace: PathBuf,
    /// The top of the project whose rules apply.
    pub project: PathBuf,
    pub worktree: Option<(String, Worktree)>,
    /// Where its commits go. It is settled now, since a command could point `.git` anywhere.
    pub git_folder: Option<PathBuf>,
    pub variables: EnvironmentChanges,
    pub keys: Vec<String>,
    pub warnings: Vec<String>,
    /// The session, and the vendor's id for it, if this continues one.
    pub session: Option<SessionId>,
    pub resume: Option<String>,
    /// Whether Annals died during the run before.
    pub follows_crash: bool,
    /// The session that this is a fork of, and the steps that it starts with.
    pub fork: Option<(SessionId, Vec<Event>)>,
    pub spent: Tokens,
}

/// What a run is planned from.
#[derive(Default)]
pub(crate) struct RunRequest {
    pub choices: RunOptions,
    pub prompt: String,
    pub earlier: Option<RunState>,
    /// Set if another agent starts it.
    pub seat: Option<Placement>,
}

pub(crate) fn check_prompt(prompt: &str) -> Result<()> {
    match prompt {
        _ if prompt.trim().is_empty() => Err(Error::Invalid("say what the agent is to do".into())),
        _ if prompt.len() > MAX_PROMPT_BYTES => Err(Error::Invalid(
            "the prompt is over 4 MB. Put it in a file, and ask the agent to read that".into(),
        )),
        _ if prompt.contains('\0') => {
            Err(Error::Invalid("the prompt is not text: it has a NUL".into()))
        }
        _ => Ok(()),
    }
}

impl RunConfig {
    /// Blocks, since it asks git.
    pub fn new(
        host: &Host,
        RunRequest { choices, prompt, earlier, seat }: RunRequest,
    ) -> Result<Self> {
        let (earlier, mut prompt) =
            (earlier.as_ref(), annals_domain::text::without_bom(&prompt).trim());
        let may_carry_on = seat.is_some() || earlier.is_some_and(RunState::can_continue);
        if !(prompt.is_empty() && may_carry_on) {
            check_prompt(prompt)?;
        }
        let settings = Settings::load(&host.paths)?;
        let (chosen, is_started_by_person) = (choices.clone(), seat.is_none());
        let mut choices = match earlier {
            Some(earlier) => choices.after(earlier.choices.clone()),
            None => choices,
        };
        let mut seat = seat.or(earlier.map(|earlier| earlier.seat.clone())).unwrap_or_default();
        seat.began.get_or_insert_with(chrono::Utc::now);
        let origin = workspace::settle(host, &settings, &mut choices)?;
        let project = workspace::project(host, &origin);
        if earlier.is_none() && seat.root.is_none() {
            seat.roster = agent::team(host, &mut choices)?;
        }
        let accounts = Keys(&host.paths).load()?;
        let wish = AgentSelector {
            host,
            settings: &settings,
            accounts: &accounts,
            project: &project,
            defined_in: seat.defined_in.as_ref().unwrap_or(&project),
        };
        if let Some(earlier) = earlier.filter(|_| is_started_by_person) {
            continuation::check(&wish, &chosen, earlier)?;
        }
        let (mut agent, defined) = wish.choose(&choices, &mut prompt)?;
        agent.gating = agent.gating_in(&host.environment);
        if is_started_by_person {
            check_extra_folders(&agent, &chosen)?;
        }
        if earlier.is_none_or(|earlier| earlier.choices.model != choices.model) {
            check_model(&agent, &choices)?;
        }
        check(&agent, &choices, &seat)?;
        let variables = match defined {
            Some(_) => EnvironmentChanges::new(),
            None => clis::variables(&agent, &choices, &accounts, &host.environment)?,
        };
        annals_config::load_policy(&host.paths)?;
        let warnings = warnings(host, &project)?;
        let resume = earlier.and_then(|earlier| earlier.vendor_id.clone());
        let can_resume = !matches!(&agent.kind, AgentKind::Custom(it) if agent.dialect != Dialect::Acp && it.resume.is_empty());
        if resume.is_some() && !can_resume {
            return Err(Error::Refused(format!(
                "{} cannot take a session up again: give it `resume` arguments in agents.custom",
                agent.title
            )));
        }

        let name = earlier.and_then(|earlier| earlier.worktree.clone()).or(seat.worktree_name());
        let worktree =
            choices.worktree.then(|| workspace::worktree(host, &project, name)).transpose()?;
        let workspace = worktree.as_ref().map_or(&project, |(_, tree)| &tree.root).clone();
        let folder = workspace.join(origin.strip_prefix(&project).unwrap_or(Path::new("")));
        let folder = folder.canonicalize().unwrap_or_else(|_| workspace.clone());

        let definition = defined.as_ref().map(|defined| &defined.definition);
        let mode = choices.mode.or(definition.map(|it| it.execution_mode)).unwrap_or_default();
        let last_mode = earlier.and_then(|earlier| earlier.choices.mode).unwrap_or_default();
        let rights = definition.map(Rights::from).unwrap_or_default().within(&seat.ceiling);
        let repository = Repository::around(&workspace);
        let mut plan = Self {
            choices: RunOptions {
                agent: Some(agent.name.clone()),
                folder: Some(origin),
                mode: Some(mode),
                ..choices
            },
            // With no conversation to take up, a CLI begins another, and so another session.
            session: earlier.filter(|_| resume.is_some() || defined.is_some()).map(|it| it.session),
            agent,
            defined,
            settings: settings.agents,
            is_offline: settings.offline_mode,
            prompt: prompt.into(),
            letters: Vec::new(),
            mode,
            instruction: (mode != Mode::Build || last_mode != mode).then(|| mode_instruction(mode)),
            seat,
            limits: Limits::default(),
            branch: repository.as_ref().and_then(Repository::branch),
            git_folder: repository.as_ref().and_then(Repository::shared_folder),
            folder,
            workspace,
            project,
            worktree,
            variables,
            keys: known_keys(&accounts, &host.environment),
            warnings,
            resume,
            follows_crash: earlier.is_some_and(RunState::has_crashed),
            fork: None,
            spent: Tokens::default(),
        };
        plan.limits = plan.bounds(host, rights);
        plan.check_enforceable()?;
        if plan.cost_limit().is_some() {
            plan.check_prices(host)?;
            if plan.defined.is_none() && plan.seat.root.is_none() {
                plan.warnings.push(format!(
                    "{} reports its cost only when its turn is over, so agents.maxCost cannot stop it. --timeout can.",
                    plan.agent.title
                ));
            }
        }
        Ok(plan)
    }

    /// Only the gate holds an agent to a read-only mode or to its parent's rights.
    fn check_enforceable(&self) -> Result<()> {
        let is_restricted = self.mode != Mode::Build || self.limits.rights != Rights::default();
        if self.agent.gating != Gating::PreApproved || !is_restricted {
            return Ok(());
        }
        let consequence = match self.seat.root {
            Some(_) => "it would have more rights than its parent",
            None => "it cannot be kept from changing files. Use build mode, or another agent",
        };
        Err(Error::Refused(format!(
            "nothing can stop a call of {}, so {consequence}",
            self.agent.title
        )))
    }

    pub fn is_sandboxed(&self) -> bool {
        self.settings.engine.sandbox && crate::sandbox::has_sandbox()
    }

    /// What the CLI is sent.
    pub fn message(&self) -> String {
        match self.instruction {
            Some(instruction) => format!("{}\n\n{instruction}", self.prompt),
            None => self.prompt.clone(),
        }
    }
}

fn check(agent: &AgentSpec, choices: &RunOptions, seat: &Placement) -> Result<()> {
    let title = &agent.title;
    let is_no_name =
        |it: &String| it.starts_with('-') || it.len() > 200 || it.contains(char::is_control);
    let leads = seat.root.is_none() && (choices.team.is_some() || choices.org.is_some());
    let fault = match agent.kind {
        _ if choices.model.as_ref().is_some_and(is_no_name) => {
            "that is not the name of a model".into()
        }
        _ if choices.org.as_ref().is_some_and(|it| it.trim().is_empty()) => {
            "give the org a name".into()
        }
        AgentKind::Defined => return Ok(()),
        _ if leads => format!(
            "{title} can be a member, but cannot lead. Choose an agent of Annals' own, such as builtin:os"
        ),
        _ if choices.effort.is_some() || choices.max_cost_cents.is_some() => {
            format!(
                "only Annals' own agents take an effort or a cost limit, and {title} is a vendor's"
            )
        }
        _ => return Ok(()),
    };
    Err(Error::Invalid(fault))
}

fn check_model(agent: &AgentSpec, choices: &RunOptions) -> Result<()> {
    let takes_none = matches!(agent.kind, AgentKind::Custom(_)) && agent.dialect != Dialect::Acp;
    if takes_none && choices.model.is_some() {
        return Err(Error::Invalid(format!(
            "{} cannot be told of a model. Leave it out, and put it in its command in agents.custom",
            agent.title
        )));
    }
    Ok(())
}

fn check_extra_folders(agent: &AgentSpec, chosen: &RunOptions) -> Result<()> {
    if agent.add_folder.is_none()
        && agent.kind != AgentKind::Defined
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

/// What a model is told on entering it.
pub(crate) fn mode_instruction(mode: Mode) -> &'static str {
    match mode {
        Mode::Build => "You are in build mode: you may change files again.",
        Mode::Ask => "You are in ask mode: answer from what you can read. Change no files.",
        Mode::Plan => {
            "You are in plan mode: investigate, then reply with a plan in steps. Change no files."
        }
        Mode::Review => {
            "You are in review mode: judge the work, and run its checks. Change no files."
        }
        Mode::Debug => {
            "You are in debug mode: find the cause, show the evidence and propose a fix. Change no files."
        }
    }
}
