//! Agents' definitions and skills, which are files on this machine, and how much each is used.

use std::{collections::HashMap, path::PathBuf};

use annals_agents::{
    Library, McpSetup,
    definitions::{Definition, DefinitionEntry, DefinitionLayer, DefinitionOrigin},
    skills::{InstallReceipt, Skill},
};
use annals_projections::agents::SkillUse;
use serde::Serialize;

use crate::{App, Home, Result, context::Freshness, environment};

/// The MCP servers in `mcp.json`, as a run in `folder` would start them.
pub fn mcp_setup(home: &Home, folder: PathBuf) -> Result<McpSetup> {
    Ok(McpSetup::new(home.paths.clone(), &home.settings, environment(), folder)?)
}

/// Refuses a `value` for the setting `key` that is a slip in an agent's name. A name that is like no
/// other is accepted, since its agent may be defined later, or in another project.
pub fn check_setting(home: &Home, key: &str, value: &serde_json::Value) -> Result {
    let Some(typed) = value.as_str().filter(|_| key == "agents.default") else { return Ok(()) };
    let known = agent_names(home);
    let aliases = annals_sources::vendors::ALL.iter().flat_map(|it| it.aliases.iter().copied());
    let names = known.iter().flat_map(|name| [name, name.rsplit(':').next().unwrap_or(name)]);
    let names = Vec::from_iter(names.chain(aliases));
    match annals_config::spelling::nearest(typed, names.iter().copied()) {
        Some(near) if !names.iter().any(|name| name.eq_ignore_ascii_case(typed)) => Err(
            crate::Error::invalid(format!("no agent is named `{typed}`. Did you mean `{near}`?")),
        ),
        _ => Ok(()),
    }
}

/// How much each skill has been used, by its name in lower case.
pub type Uses = HashMap<String, SkillUse>;

/// The definitions and skills of the project around `folder`, as `agent` sees them. It blocks.
pub fn open(home: &Home, folder: &std::path::Path, agent: Option<&str>) -> Result<Library> {
    Ok(Library::open(&home.paths, environment(), folder, agent)?)
}

/// The names of all the agents that could be started here. Faulty settings are reported elsewhere.
pub(crate) fn agent_names(home: &Home) -> Vec<String> {
    let programs = annals_agents::cli_agents(&home.settings.agents).unwrap_or_default();
    let library = open(home, ".".as_ref(), None).ok();
    let defined = library.iter().flat_map(|it| it.catalogue.all());
    let defined = defined.map(|it| annals_domain::agent::recorded_as(&it.id));
    programs.into_iter().map(|agent| agent.name).chain(defined).collect()
}

/// How much each skill has been used, by any agent.
pub async fn skill_uses(app: &App) -> Result<Uses> {
    Ok(annals_projections::agents::skill_uses(app.store(Freshness::Recent).await?).await?)
}

/// How many sessions each definition has started, by its id.
pub async fn launches(app: &App) -> Result<HashMap<String, i64>> {
    Ok(annals_projections::agents::launches(app.store(Freshness::Recorded).await?).await?)
}

/// An agent's definition.
#[derive(Serialize)]
pub struct DefinitionReport {
    /// With all that it inherits.
    #[serde(flatten)]
    definition: Definition,
    origin: DefinitionOrigin,
    file: Option<PathBuf>,
    /// What it says itself.
    written: DefinitionLayer,
}

impl From<DefinitionEntry> for DefinitionReport {
    fn from(DefinitionEntry { definition, origin, file, layer }: DefinitionEntry) -> Self {
        Self { definition, origin, file, written: layer }
    }
}

/// A skill in a list.
#[derive(Serialize)]
pub struct ListedSkill {
    /// The skill.
    #[serde(flatten)]
    pub skill: Skill,
    /// What the record says of it, unless that could not be read.
    pub uses: Option<SkillUse>,
}

impl ListedSkill {
    /// The record knows a skill only by its name, so one that is shadowed is credited nothing.
    pub fn new(skill: Skill, uses: Option<&Uses>) -> Self {
        let is_shadowed = skill.status == annals_agents::skills::SkillStatus::Shadowed;
        let own = |all: &Uses| all.get(&skill.name.to_lowercase()).copied();
        let uses = uses.map(|all| own(all).filter(|_| !is_shadowed).unwrap_or_default());
        Self { skill, uses }
    }
}

/// All about one skill.
#[derive(Serialize)]
pub struct SkillDetail {
    /// What a list says of it.
    #[serde(flatten)]
    pub listed: ListedSkill,
    /// Its `SKILL.md`.
    #[serde(flatten)]
    pub text: annals_agents::library::SkillFile,
    /// Its bundled files.
    pub files: Vec<String>,
    /// Whether Annals changes it.
    pub editable: bool,
    /// Where it was installed from.
    pub installed: Option<InstallReceipt>,
    /// Whether it has been changed since.
    pub modified: bool,
}

impl SkillDetail {
    /// Reads the skill called `name`. It blocks.
    pub fn read(library: &Library, name: &str, uses: Option<&Uses>) -> annals_agents::Result<Self> {
        let mut skill = library.skill(name)?;
        let receipt = skill.receipt().unwrap_or_else(|fault| {
            skill.warnings.push(fault.to_string());
            None
        });
        let files = skill.bundled_files().unwrap_or_default();
        Ok(Self {
            text: skill.text(None)?,
            files: files.iter().map(|file| file.display().to_string()).collect(),
            editable: library.owns(&skill),
            modified: receipt.as_ref().is_some_and(|(_, is_changed)| *is_changed),
            installed: receipt.map(|(receipt, _)| receipt),
            listed: ListedSkill::new(skill, uses),
        })
    }
}

/// A skill's status in a few words.
pub fn skill_status(skill: &Skill) -> String {
    use annals_agents::skills::SkillStatus::{Ready, Unavailable};
    match skill.status {
        Unavailable => format!("needs {}", skill.missing.join(", ")),
        Ready if skill.is_manual => "manual".into(),
        Ready if skill.is_always_on => "always on".into(),
        status => status.name().into(),
    }
}
