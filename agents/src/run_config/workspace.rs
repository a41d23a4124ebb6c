//! Where a run works.

use std::path::{Path, PathBuf};

use annals_config::{Paths, Settings};
use annals_domain::RecordKey;
use annals_ingest::Exclusions;
use annals_workspace::{Repository, Worktree, Worktrees};
use uuid::Uuid;

use crate::{
    error::{Error, Result},
    journal::RunOptions,
    runtime::Host,
    util::slug,
};

const RESEARCH: &str = "research";

/// The top of the project that `folder` is in.
pub fn project_root(folder: &Path) -> PathBuf {
    Repository::around(folder).map_or_else(|| folder.into(), |repository| repository.root)
}

pub(crate) fn exclusions(host: &Host, settings: &Settings) -> Exclusions {
    let folders = settings.excluded_projects.iter().filter_map(|it| host.environment.expand(it));
    Exclusions::new(&Vec::from_iter(folders))
}

/// The lasting workspace of a deep-research agent.
pub(crate) fn research_folder(paths: &Paths, agent: &str) -> PathBuf {
    paths.home().join(RESEARCH).join(slug(agent))
}

/// Checks the chosen folders, and gives the one to start in.
pub(super) fn settle(
    host: &Host,
    settings: &Settings,
    choices: &mut RunOptions,
) -> Result<PathBuf> {
    let origin = existing(host, choices.folder.as_deref().unwrap_or(Path::new(".")))?;
    if exclusions(host, settings).cover(&origin.to_string_lossy()) {
        return Err(Error::Refused(format!(
            "{} is in import.excludedProjects, and a run is always recorded. Start the agent yourself, or change that setting",
            origin.display()
        )));
    }
    let extra = choices.extra_folders.iter().map(|folder| existing(host, folder));
    choices.extra_folders = extra.collect::<Result<_>>()?;
    choices.extra_folders.sort();
    choices.extra_folders.dedup();
    Ok(origin)
}

/// A research folder is its own project, even if the person keeps their home in git.
pub(super) fn project(host: &Host, origin: &Path) -> PathBuf {
    let research = host.paths.home().join(RESEARCH).canonicalize();
    if research.is_ok_and(|it| origin.starts_with(it)) {
        origin.into()
    } else {
        project_root(origin)
    }
}

pub(super) fn worktree(
    host: &Host,
    project: &Path,
    name: Option<String>,
) -> Result<(String, Worktree)> {
    let repository = Repository { root: project.into() };
    let main = repository.main();
    let mark = RecordKey::derive(&[&main.to_string_lossy()]).to_string();
    let own = format!("{}-{}", main.file_name().unwrap_or_default().to_string_lossy(), &mark[..8]);
    let name = name.unwrap_or_else(|| Uuid::new_v4().to_string()[..8].into());
    let opened =
        Worktrees::new(repository, host.paths.home().join("worktrees").join(own)).open(&name);
    Ok((name, opened.map_err(|error| Error::Refused(error.to_string()))?))
}

pub(super) fn existing(host: &Host, folder: &Path) -> Result<PathBuf> {
    let real = host.environment.expand(folder).and_then(|folder| folder.canonicalize().ok());
    real.filter(|real| real.is_dir() && real.to_str().is_some()).ok_or_else(|| {
        Error::Invalid(format!("{} is not a folder. Check the path", folder.display()))
    })
}
