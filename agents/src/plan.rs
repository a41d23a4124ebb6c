//! Everything about a run that is settled, and checked, before anything is started.

use std::path::{Path, PathBuf};

use annals_config::{
    Settings,
    agents::{AgentSettings, Keys, Project},
};
use annals_domain::{SessionId, Tokens, gate::Mode};
use annals_ingest::Exclusions;
use annals_sources::live::Dialect;
use annals_workspace::{Repository, Worktree, Worktrees};
use uuid::Uuid;

use crate::{
    Agent, Choices, Error, Host, Result, State,
    providers::{self, Variables},
    registry::Kind,
};

const MAX_PROMPT_BYTES: usize = 4 << 20;
/// Linux allows an argument 128 kB.
const MAX_ARGUMENT_BYTES: usize = 120_000;

pub(crate) struct Plan {
    pub agent: Agent,
    /// With the agent, the folder and the mode filled in.
    pub choices: Choices,
    pub settings: AgentSettings,
    pub prompt: String,
    pub mode: Mode,
    /// What the model is told of the mode.
    pub instruction: Option<&'static str>,
    /// Where the agent works, which may be in a worktree.
    pub folder: PathBuf,
    pub branch: Option<String>,
    /// The top of the tree of files that it works on.
    pub workspace: PathBuf,
    /// The top of the project whose rules apply.
    pub project: PathBuf,
    pub worktree: Option<(String, Worktree)>,
    pub variables: Variables,
    pub keys: Vec<String>,
    pub warnings: Vec<String>,
    /// The session, and the vendor's id for it, if this continues one.
    pub session: Option<SessionId>,
    pub resume: Option<String>,
    pub spent: Tokens,
}

/// The top of the project that `folder` is in.
pub fn project_root(folder: &Path) -> PathBuf {
    Repository::around(folder).map_or_else(|| folder.into(), |repository| repository.root)
}

pub(crate) fn exclusions(host: &Host, settings: &Settings) -> Exclusions {
    let folders = settings.excluded_projects.iter().filter_map(|it| host.environment.expand(it));
    Exclusions::new(&Vec::from_iter(folders))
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

impl Plan {
    /// Blocks, since it asks git.
    pub fn new(host: &Host, given: Choices, prompt: &str, earlier: Option<&State>) -> Result<Self> {
        let prompt = prompt.trim_start_matches('\u{feff}').trim();
        check_prompt(prompt)?;
        let settings = Settings::load(&host.paths)?;
        let mut choices = match earlier {
            Some(earlier) => given.after(earlier.choices.clone()),
            None => given,
        };
        let agent = choose(host, &settings.agents, choices.agent.as_deref())?;
        if matches!(agent.kind, Kind::Cursor | Kind::Kimi) && prompt.len() > MAX_ARGUMENT_BYTES {
            return Err(Error::Invalid(format!(
                "{} takes a prompt of at most 120 kB. Put it in a file, and ask it to read that",
                agent.title
            )));
        }
        if choices.model.as_ref().is_some_and(|it| {
            it.starts_with('-') || it.len() > 200 || it.contains(char::is_control)
        }) {
            return Err(Error::Invalid("that is not the name of a model".into()));
        }
        let origin = existing(host, choices.folder.as_deref().unwrap_or(Path::new(".")))?;
        if exclusions(host, &settings).cover(&origin.to_string_lossy()) {
            return Err(Error::Refused(format!(
                "{} is in import.excludedProjects, and a run is always recorded. Start the agent yourself, or change that setting",
                origin.display()
            )));
        }
        let extra = choices.extra_folders.iter().map(|folder| existing(host, folder));
        choices.extra_folders = extra.collect::<Result<_>>()?;
        choices.extra_folders.sort();
        choices.extra_folders.dedup();
        let accounts = Keys(&host.paths).load()?;
        let variables = providers::variables(&agent, &choices, &accounts, &host.environment)?;
        let project = project_root(&origin);
        annals_config::load_policy(&host.paths)?;
        let warnings = warnings(host, &agent, &choices, &project)?;

        let name = earlier.and_then(|earlier| earlier.worktree.clone());
        let worktree = choices.worktree.then(|| worktree(host, &project, name)).transpose()?;
        let workspace = worktree.as_ref().map_or(&project, |(_, tree)| &tree.root).clone();
        let folder = workspace.join(origin.strip_prefix(&project).unwrap_or(Path::new("")));
        let folder = folder.canonicalize().unwrap_or_else(|_| workspace.clone());

        let mode = choices.mode.unwrap_or_default();
        let last_mode = earlier.and_then(|earlier| earlier.choices.mode).unwrap_or_default();
        let can_resume = !matches!(&agent.kind, Kind::Custom(it) if agent.dialect != Dialect::Acp && it.resume.is_empty());
        let resume = earlier.and_then(|earlier| earlier.vendor_id.clone());
        if resume.is_some() && !can_resume {
            return Err(Error::Refused(format!(
                "{} cannot take a session up again: give it `resume` arguments in agents.custom",
                agent.title
            )));
        }
        Ok(Self {
            choices: Choices {
                agent: Some(agent.name.clone()),
                folder: Some(origin),
                mode: Some(mode),
                ..choices
            },
            agent,
            settings: settings.agents,
            prompt: prompt.into(),
            mode,
            instruction: (mode != Mode::Build || last_mode != mode).then(|| mode.instruction()),
            branch: Repository::around(&folder).and_then(|repository| repository.branch()),
            folder,
            workspace,
            project,
            worktree,
            variables,
            keys: providers::known_keys(&accounts, &host.environment),
            warnings,
            // With no conversation to take up, the CLI begins another, and so another session.
            session: earlier.filter(|_| resume.is_some()).map(|earlier| earlier.session),
            resume,
            spent: Tokens::default(),
        })
    }

    /// What the CLI is sent.
    pub fn message(&self) -> String {
        match self.instruction {
            Some(instruction) => format!("{}\n\n{instruction}", self.prompt),
            None => self.prompt.clone(),
        }
    }
}

fn choose(host: &Host, settings: &AgentSettings, name: Option<&str>) -> Result<Agent> {
    let mut agents = crate::agents(settings)?;
    let names =
        |agents: &[Agent]| Vec::from_iter(agents.iter().map(|it| it.name.as_str())).join(", ");
    if let Some(name) = name.or(settings.default.as_deref()).map(str::trim) {
        let by_name = agents.iter().find(|agent| name.eq_ignore_ascii_case(&agent.name));
        let found =
            by_name.or(agents.iter().find(|agent| name.eq_ignore_ascii_case(&agent.program)));
        return found.cloned().ok_or_else(|| {
            Error::Invalid(format!("there is no agent `{name}`. Use one of: {}", names(&agents)))
        });
    }
    agents.retain(|agent| agent.locate(&host.environment).is_some());
    match agents.len() {
        1 => Ok(agents.remove(0)),
        0 => Err(Error::Refused(
            "no agent is installed. `annals agents list` says how to install one".into(),
        )),
        _ => Err(Error::Invalid(format!(
            "several agents are installed: {}. Choose one with --agent, or set agents.default",
            names(&agents)
        ))),
    }
}

fn existing(host: &Host, folder: &Path) -> Result<PathBuf> {
    let real = host.environment.expand(folder).and_then(|folder| folder.canonicalize().ok());
    real.filter(|real| real.is_dir() && real.to_str().is_some()).ok_or_else(|| {
        Error::Invalid(format!("{} is not a folder. Check the path", folder.display()))
    })
}

fn warnings(host: &Host, agent: &Agent, choices: &Choices, project: &Path) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if !choices.extra_folders.is_empty() && agent.add_folder.is_none() {
        warnings
            .push(format!("{} takes no extra folders, so it was not told of them.", agent.title));
    }
    if choices.model.is_some()
        && matches!(agent.kind, Kind::Custom(_))
        && agent.dialect != Dialect::Acp
    {
        warnings
            .push(format!("{} was not told of the model: put that in its command.", agent.title));
    }
    if !(Project { paths: &host.paths, root: project }).load()?.untrusted.is_empty() {
        warnings.push(
            "This project has rules that you have not trusted, which allow nothing yet. `annals agents trust` shows them.".into(),
        );
    }
    Ok(warnings)
}

fn worktree(host: &Host, project: &Path, name: Option<String>) -> Result<(String, Worktree)> {
    let repository = Repository { root: project.into() };
    let main = repository.main();
    let mark = annals_domain::RecordKey::derive(&[&main.to_string_lossy()]).to_string();
    let own = format!("{}-{}", main.file_name().unwrap_or_default().to_string_lossy(), &mark[..8]);
    let name = name.unwrap_or_else(|| Uuid::new_v4().to_string()[..8].into());
    let opened =
        Worktrees::new(repository, host.paths.home().join("worktrees").join(own)).open(&name);
    Ok((name, opened.map_err(|error| Error::Refused(error.to_string()))?))
}
