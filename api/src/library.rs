//! Definitions and skills, as the JSON API and the command line report them.

use std::{collections::HashMap, path::PathBuf};

use annals_agents::{
    Library,
    definitions::{Definition, DefinitionEntry, DefinitionLayer, DefinitionOrigin},
    skills::{InstallReceipt, Skill},
};
use annals_projections::agents::SkillUse;
use serde::Serialize;

/// How much each skill has been used, by its name in lower case.
pub type Uses = HashMap<String, SkillUse>;

/// An agent's definition.
#[derive(Serialize)]
pub struct Defined {
    /// With all that it inherits.
    #[serde(flatten)]
    definition: Definition,
    origin: DefinitionOrigin,
    file: Option<PathBuf>,
    /// What it says itself.
    written: DefinitionLayer,
}

impl From<DefinitionEntry> for Defined {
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
pub fn standing(skill: &Skill) -> String {
    use annals_agents::skills::SkillStatus::{Ready, Unavailable};
    match skill.status {
        Unavailable => format!("needs {}", skill.missing.join(", ")),
        Ready if skill.is_manual => "manual".into(),
        Ready if skill.is_always_on => "always on".into(),
        status => status.name().into(),
    }
}
