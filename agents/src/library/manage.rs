//! Creates, copies, moves, enables and disables skills. Only those in Annals' folders are ever
//! changed.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Library, package::SkillPackage};
use crate::{
    definitions::frontmatter,
    error::{Error, Result},
    skills::{
        BUILT_IN, Skill, SkillScope, SkillSwitches, Skills,
        folder::{self, failed},
        roots::{self, PROJECT_ROOT},
    },
};

const OWN_SCOPES: [SkillScope; 3] = [SkillScope::Project, SkillScope::User, SkillScope::Agent];

impl Library {
    /// The skill that `name` resolves to, or an error that says why there is none.
    pub fn skill(&self, name: &str) -> Result<Skill> {
        let skills = self.skills();
        skills.named(name).cloned().ok_or_else(|| missing(&skills, name))
    }

    /// Whether Annals may change `skill`.
    pub fn owns(&self, skill: &Skill) -> bool {
        let parent = skill.folder.as_deref().and_then(Path::parent);
        OWN_SCOPES.iter().any(|scope| self.root(*scope).is_ok_and(|root| Some(&*root) == parent))
    }

    /// The default scope for a new skill.
    pub fn usual_scope(&self) -> SkillScope {
        if self.has_project() { SkillScope::Project } else { SkillScope::User }
    }

    /// Creates a skill from a template, and returns its folder.
    pub fn create(&self, name: &str, description: &str, scope: SkillScope) -> Result<PathBuf> {
        let folder = self.place(name, scope, false)?;
        if let Some(other) = self.skills().named(name).filter(|other| other.scope < scope) {
            return Err(Error::Refused(format!(
                "the `{name}` in {} would hide it. Choose another name",
                other.source
            )));
        }
        let description = match annals_domain::text::one_line(description, 1024) {
            given if given.is_empty() => "What it does, and when to use it.".into(),
            given if given.contains([':', '#']) || !given.starts_with(char::is_alphabetic) => {
                Value::from(given).to_string()
            }
            given => given,
        };
        let text = format!(
            "---\nname: {name}\ndescription: {description}\n---\n\nThe steps to follow, in the imperative.\n"
        );
        SkillPackage::of_text(&text).unpack(&folder, None).map(|()| folder)
    }

    /// Copies `skill`, and returns the copy's folder. By default the copy takes priority over the
    /// original.
    pub fn import(
        &self,
        skill: &Skill,
        scope: Option<SkillScope>,
        replaces: bool,
    ) -> Result<PathBuf> {
        let usual =
            if skill.scope == SkillScope::Project { SkillScope::Project } else { SkillScope::User };
        let target = self.place(&skill.name, scope.unwrap_or(usual), replaces)?;
        let package = match &skill.folder {
            Some(folder) => SkillPackage::read(folder)?,
            None => SkillPackage::of_text(built_in_text(&skill.name)),
        };
        package.unpack(&target, None).map(|()| target)
    }

    /// Moves the whole folder of the skill `name`, and returns the new folder.
    pub fn relocate(&self, name: &str, scope: SkillScope) -> Result<PathBuf> {
        let folder = self.own_folder(name)?;
        if folder.parent() == Some(&self.root(scope)?) {
            return Ok(folder);
        }
        if folder.read_link().is_ok_and(|target| target.is_relative()) {
            return Err(Error::Refused(format!(
                "{} is a relative link, which would break in another folder. Copy the skill with `annals skills import`",
                folder.display()
            )));
        }
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let target = self.place(&name, scope, false)?;
        folder::relocate(&folder, &target).map_err(failed("move", &folder))?;
        Ok(target)
    }

    /// Deletes the skill `name`, even an invalid one, and returns the folder where it was.
    pub fn remove(&self, name: &str) -> Result<PathBuf> {
        let folder = self.own_folder(name)?;
        folder::remove(&folder).map_err(failed("remove", &folder)).map(|()| folder)
    }

    /// Enables or disables `name`. Without a scope, disabling is for the user and enabling is for
    /// the project too.
    pub fn switch(&self, name: &str, is_on: bool, scope: Option<SkillScope>) -> Result<()> {
        let name = self.skill(name)?.name;
        let in_project = match scope {
            Some(SkillScope::Project) => self.root(SkillScope::Project).map(|_| true)?,
            Some(SkillScope::Agent | SkillScope::BuiltIn) => {
                return Err(Error::Invalid(format!(
                    "for one agent, use `annals agents set {} skillsConfig.exclude={name}`",
                    self.agent.id
                )));
            }
            Some(SkillScope::User) => false,
            None => is_on && self.root(SkillScope::Project).is_ok(),
        };
        if in_project {
            SkillSwitches::of(&self.paths, Some(&self.project)).set(&self.paths, &name, is_on)?;
        }
        if scope != Some(SkillScope::Project) {
            SkillSwitches::of(&self.paths, None).set(&self.paths, &name, is_on)?;
        }
        Ok(())
    }

    /// The folder in which Annals keeps the skills of `scope`.
    pub(super) fn root(&self, scope: SkillScope) -> Result<PathBuf> {
        match scope {
            SkillScope::User => Ok(roots::user_root(&self.paths)),
            SkillScope::Agent => Ok(roots::agent_root(&self.paths, &self.agent)),
            SkillScope::Project if self.has_project() => {
                let root = self.project.join(PROJECT_ROOT);
                let existing = root.ancestors().find(|it| it.symlink_metadata().is_ok());
                frontmatter::confined(&self.project, existing.unwrap_or(&root))?;
                Ok(root)
            }
            SkillScope::Project => Err(Error::Refused(format!(
                "{} is not a project. Change to a project's folder, or choose the scope `user`",
                self.project.display()
            ))),
            SkillScope::BuiltIn => {
                Err(Error::Invalid("choose `project`, `user` or `agent`".into()))
            }
        }
    }

    /// The folder for a new skill.
    pub(super) fn place(&self, name: &str, scope: SkillScope, replaces: bool) -> Result<PathBuf> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let is_valid = name.len() <= 64 && name.starts_with(char::is_alphanumeric);
        if !is_valid || !name.chars().all(is_plain) || !roots::may_enter(name.as_ref()) {
            return Err(Error::Invalid(format!(
                "`{name}` is not a valid name for a skill. Use up to 64 letters, digits and hyphens"
            )));
        }
        let root = self.root(scope)?;
        match frontmatter::entries(&root).into_iter().find(|it| frontmatter::is_called(it, name)) {
            Some(taken) if !replaces => Err(Error::Refused(format!(
                "{} already exists. Choose another name, or remove that one first",
                taken.display()
            ))),
            taken => Ok(taken.unwrap_or(root.join(name))),
        }
    }

    /// The folders of all skills that Annals may change, by priority.
    pub(super) fn writable_folders(&self) -> Vec<PathBuf> {
        let roots = OWN_SCOPES.into_iter().filter_map(|scope| self.root(scope).ok());
        let is_skill = |folder: &PathBuf| {
            let is_main = |file: &PathBuf| frontmatter::is_called(file, roots::SKILL_FILE);
            roots::may_enter(folder) && frontmatter::entries(folder).iter().any(is_main)
        };
        roots.flat_map(|root| frontmatter::entries(&root)).filter(is_skill).collect()
    }

    /// The folder of the first skill called `name` that Annals may change.
    pub fn own_folder(&self, name: &str) -> Result<PathBuf> {
        match self.writable_folders().into_iter().find(|it| frontmatter::is_called(it, name.trim()))
        {
            Some(folder) => Ok(folder),
            None => Err(read_only_error(&self.skill(name)?)),
        }
    }
}

pub(super) fn read_only_error(Skill { name, source, folder, .. }: &Skill) -> Error {
    let whose = if folder.is_some() { format!("in {source}") } else { "built in".into() };
    Error::Refused(format!(
        "`{name}` is {whose}, so Annals only reads it. `annals skills import {name}` makes a copy, and `annals skills disable {name}` disables it"
    ))
}

pub(super) fn built_in_text(name: &str) -> &'static str {
    BUILT_IN.iter().find(|(own, _)| *own == name).map_or("", |(_, text)| text)
}

fn missing(skills: &Skills, name: &str) -> Error {
    let fault = skills.faults_of(name).next().map(ToString::to_string);
    Error::Unknown(fault.unwrap_or_else(|| {
        format!("no skill is called `{name}`. `annals skills list` shows the available skills")
    }))
}
