//! Manages the definitions and skills that a user has in one project.

mod editor;
mod install;
mod manage;
mod package;
mod source;

use std::path::{Path, PathBuf};

use annals_config::{ChangeError, Paths, Settings};
use annals_sources::Environment;
use serde_json::Value;

pub use self::{editor::SkillFile, install::InstalledSkill, source::SkillSource};
use crate::{
    clis::cli_agents,
    definitions::{Definition, DefinitionCatalogue, DefinitionEntry, SDE},
    error::{Error, Result},
    run_config::project_root,
    skills::Skills,
};

/// The definitions and skills of one project. All its methods block.
pub struct Library {
    /// Where the user's definitions and skills are kept.
    pub paths: Paths,
    /// The project, whose skills take priority.
    pub project: PathBuf,
    /// The definitions, as they were when this was opened.
    pub catalogue: DefinitionCatalogue,
    /// The agent from whose point of view skills are listed.
    pub agent: Definition,
    pub(crate) environment: Environment,
    pub(crate) settings: Settings,
}

impl Library {
    /// Opens the library of the project that contains `folder`, as `agent` (by default SDE) sees
    /// it.
    pub fn open(
        paths: &Paths,
        environment: Environment,
        folder: &Path,
        agent: Option<&str>,
    ) -> Result<Self> {
        let real = environment.expand(folder).and_then(|it| it.canonicalize().ok());
        let Some(real) = real.filter(|it| it.is_dir()) else {
            let folder = folder.display();
            return Err(Error::Invalid(format!(
                "{folder} is not a folder. Name a project's folder"
            )));
        };
        let (project, settings) = (project_root(&real), Settings::load(paths)?);
        let home = environment.home.as_deref();
        let workspace = Some(project.as_path()).filter(|it| !is_home(&environment, it));
        let catalogue = DefinitionCatalogue::load(paths, home, &settings.agents, workspace);
        let agent = catalogue.require(agent.unwrap_or(SDE))?.definition.clone();
        Ok(Self { paths: paths.clone(), project, catalogue, agent, environment, settings })
    }

    /// Whether [`Self::project`] can have skills of its own, which a home folder cannot.
    pub fn has_project(&self) -> bool {
        !is_home(&self.environment, &self.project)
    }

    /// The skills as they are now.
    pub fn skills(&self) -> Skills {
        Skills::discover(&self.paths, &self.environment, &self.project, &self.agent)
    }

    /// `path` relative to the project, or else starting with `~`.
    pub fn shorten(&self, path: &Path) -> String {
        let inner = path.strip_prefix(&self.project).ok().filter(|_| self.has_project());
        let home = self.environment.home.as_ref();
        let from_home = || Some(Path::new("~").join(path.strip_prefix(home?).ok()?));
        inner.map(Path::to_owned).or_else(from_home).unwrap_or(path.into()).display().to_string()
    }

    /// The definition called `name`, or else why there is none.
    pub fn definition(&self, name: &str) -> Result<&DefinitionEntry> {
        self.catalogue.require(name).map_err(|why| Error::Unknown(why.to_string()))
    }

    /// Adds a custom agent.
    pub fn define(&self, id: &str, parent: &str, fields: &[(&str, Value)]) -> Result<()> {
        if self.is_program(id)? {
            let problem = format!("`{id}` names a vendor's program. Choose another name");
            return Err(Error::Refused(problem));
        }
        Ok(self.catalogue.create(&self.paths, id, parent, fields)?)
    }

    /// Opens the same library again, to see changed definitions.
    pub fn reopen(&self) -> Result<Self> {
        Self::open(&self.paths, self.environment.clone(), &self.project, None)
    }

    fn is_program(&self, name: &str) -> Result<bool> {
        Ok(cli_agents(&self.settings.agents)?.iter().any(|program| program.name == name))
    }
}

fn is_home(environment: &Environment, folder: &Path) -> bool {
    let home = environment.home.as_ref().and_then(|home| home.canonicalize().ok());
    folder.parent().is_none() || home.is_some_and(|home| home == folder)
}

impl From<ChangeError> for Error {
    fn from(error: ChangeError) -> Self {
        match error {
            ChangeError::Refused(message) => Self::Refused(message),
            ChangeError::File(error) => error.into(),
        }
    }
}
