//! Skills: folders of instructions that an agent loads when a task calls for them.

pub(crate) mod folder;
mod receipt;
pub(crate) mod roots;
pub(crate) mod rule_files;
mod skill;
mod switches;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    env,
    path::Path,
};

use annals_config::{Error, Paths};
use annals_domain::text;
use annals_sources::Environment;

pub use self::{
    receipt::InstallReceipt,
    skill::{Skill, SkillScope, SkillStatus, WARNING_TOKENS},
    switches::SkillSwitches,
};
use crate::definitions::{Definition, frontmatter};

/// The character limits for one description in the listing, and for all of them together.
const MAX_DESCRIPTION: usize = 1024;
const MAX_DESCRIPTIONS: usize = 64_000;

macro_rules! built_in {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("built-in/", $name, ".md")))),+] };
}
pub(crate) const BUILT_IN: [(&str, &str); 4] =
    built_in!("create-agent", "create-skill", "manage-agents", "manage-skills");

/// The skills of one agent in one project.
#[derive(Debug, Default)]
pub struct Skills {
    /// Sorted by name, and then by priority.
    all: Vec<Skill>,
    faults: Vec<Error>,
}

impl Skills {
    /// Reads every folder of skills. It blocks. What cannot be read is listed in [`Self::faults`].
    pub fn discover(
        paths: &Paths,
        environment: &Environment,
        project: &Path,
        agent: &Definition,
    ) -> Self {
        let (mut all, mut faults) = roots::scan(paths, environment, project, agent);
        let embedded = BUILT_IN.map(|(name, text)| Skill::parse(name, Path::new(name), text));
        all.extend(embedded.into_iter().flatten());
        all.sort_by_cached_key(|skill| skill.name.to_lowercase());

        // If a list of disabled skills cannot be read, treat every skill as disabled.
        let mut disabled = Some(BTreeSet::new());
        for switches in [None, Some(project)].map(|project| SkillSwitches::of(paths, project)) {
            match switches.disabled() {
                Ok(names) => disabled.iter_mut().for_each(|all| all.extend(names.clone())),
                Err(fault) => {
                    faults.push(fault);
                    disabled = None;
                }
            }
        }
        let (mut taken, mut programs) = (HashSet::new(), HashMap::new());
        for skill in &mut all {
            let name = skill.name.to_lowercase();
            let mut has_program = |name: &String| {
                *programs.entry(name.clone()).or_insert_with(|| is_installed(environment, name))
            };
            let is_set =
                |name: &String| environment.variables.get(name).is_some_and(|it| !it.is_empty());
            let variables = skill.env.iter().filter(|it| !is_set(it)).map(|it| format!("${it}"));
            skill.missing =
                skill.bins.iter().filter(|it| !has_program(it)).cloned().chain(variables).collect();
            skill.status = match () {
                () if !taken.insert(name.clone()) => SkillStatus::Shadowed,
                () if disabled.as_ref().is_none_or(|all| all.contains(&name)) => {
                    SkillStatus::Disabled
                }
                () if !skill.is_meant_for(agent) => SkillStatus::Excluded,
                () if !skill.missing.is_empty() => SkillStatus::Unavailable,
                () => SkillStatus::Ready,
            };
        }
        Self { all, faults }
    }

    /// The skills in the folder `path`, which may also be one skill's folder or its `SKILL.md`.
    pub fn at(path: &Path) -> crate::error::Result<Self> {
        let whole = std::path::absolute(path).unwrap_or(path.into());
        let is_main = frontmatter::is_called(path, roots::SKILL_FILE);
        let (all, faults) = roots::scan_folder(whole.parent().filter(|_| is_main).unwrap_or(path));
        if all.is_empty() && faults.is_empty() {
            let path = path.display();
            return Err(crate::error::Error::Refused(format!(
                "{path} has no SKILL.md. Give a skill's folder"
            )));
        }
        Ok(Self { all, faults })
    }

    /// Every skill that could be read, whatever its status, by name.
    pub fn all(&self) -> &[Skill] {
        &self.all
    }

    /// The errors for skills that could not be read.
    pub fn faults(&self) -> &[Error] {
        &self.faults
    }

    /// The errors for skills in a folder called `name`.
    pub fn faults_of(&self, name: &str) -> impl Iterator<Item = &Error> {
        self.faults.iter().filter(move |fault| match fault {
            Error::Invalid { path, .. } | Error::Io { path, .. } => {
                path.ancestors().take(2).any(|part| frontmatter::is_called(part, name))
            }
            Error::NoHome => false,
        })
    }

    /// Those that the model is told of, by name.
    pub fn visible(&self) -> impl Iterator<Item = &Skill> {
        self.all.iter().filter(|skill| skill.status == SkillStatus::Ready && !skill.is_manual)
    }

    /// The one called `name`, in any case, if it is ready. It may be [manual](Skill::is_manual).
    pub fn get(&self, name: &str) -> Option<&Skill> {
        self.named(name).filter(|skill| skill.status == SkillStatus::Ready)
    }

    /// The skill with the highest priority that is called `name`, whatever its status.
    pub fn named(&self, name: &str) -> Option<&Skill> {
        let name = name.trim().to_lowercase();
        self.all.iter().find(|skill| skill.name.to_lowercase() == name)
    }

    /// One line of name and description for each visible skill. Descriptions are shortened if there
    /// are many.
    pub fn listing(&self) -> String {
        let total: usize = self.visible().map(|skill| skill.description.chars().count()).sum();
        let share = match total > MAX_DESCRIPTIONS {
            true => (MAX_DESCRIPTIONS / self.visible().count()).clamp(80, MAX_DESCRIPTION),
            false => MAX_DESCRIPTION,
        };
        let line =
            |it: &Skill| format!("- {}: {}", it.name, text::one_line(&it.description, share));
        Vec::from_iter(self.visible().map(line)).join("\n")
    }

    /// The instructions of the skills that are always on.
    pub fn manifest(&self) -> String {
        let always = self.visible().filter(|skill| skill.is_always_on);
        let sections = always
            .filter_map(|it| Some(format!("# Skill: {}\n\n{}", it.name, it.instructions().ok()?)));
        Vec::from_iter(sections).join("\n\n")
    }
}

fn is_installed(environment: &Environment, program: &str) -> bool {
    let mut folders = environment.variables.get("PATH").into_iter().flat_map(env::split_paths);
    folders.any(|folder| crate::util::os::is_program(&folder.join(program)))
}
