//! The folders in which a run works.

use std::path::{Path, PathBuf};

use annals_config::{Paths, Settings};
use annals_domain::RecordKey;
use annals_ingest::ExcludedProjects;
use annals_workspace::{Repository, Worktree, Worktrees};
use uuid::Uuid;

use crate::{
    error::{Error, Result},
    journal::RunOptions,
    runtime::Host,
    util::slug,
};

const RESEARCH: &str = "research";

/// The folders in which a run works.
pub(crate) struct Workspace {
    /// The top of the tree that it works on: the project, or a worktree of it.
    pub root: PathBuf,
    /// Its working folder, within `root`.
    pub folder: PathBuf,
    /// The top of the project whose rules apply.
    pub project: PathBuf,
    pub branch: Option<String>,
    /// Its own worktree, with that worktree's name.
    pub worktree: Option<(String, Worktree)>,
    /// Where its commits go. This is fixed at the start, since a command could point `.git` anywhere.
    pub git_folder: Option<PathBuf>,
}

impl Workspace {
    /// For a run started in `origin`, which is within `project`.
    pub(super) fn new(
        project: PathBuf,
        origin: &Path,
        worktree: Option<(String, Worktree)>,
    ) -> Self {
        let root = worktree.as_ref().map_or(&project, |(_, tree)| &tree.root).clone();
        let folder = root.join(origin.strip_prefix(&project).unwrap_or(Path::new("")));
        let repository = Repository::around(&root);
        Self {
            folder: folder.canonicalize().unwrap_or_else(|_| root.clone()),
            branch: repository.as_ref().and_then(Repository::branch),
            git_folder: repository.as_ref().and_then(Repository::shared_folder),
            root,
            project,
            worktree,
        }
    }
}

/// The top of the project that `folder` is in.
pub fn project_root(folder: &Path) -> PathBuf {
    Repository::around(folder).map_or_else(|| folder.into(), |repository| repository.root)
}

pub(crate) fn exclusions(
    environment: &annals_sources::Environment,
    settings: &Settings,
) -> ExcludedProjects {
    let folders = settings.excluded_projects.iter().filter_map(|it| environment.expand(it));
    ExcludedProjects::new(&Vec::from_iter(folders))
}

/// The persistent workspace of a deep-research agent.
pub(crate) fn research_folder(paths: &Paths, agent: &str) -> PathBuf {
    paths.home().join(RESEARCH).join(slug(agent))
}

/// Checks the chosen folders, and returns the one to start in.
pub(super) fn check_folders(
    host: &Host,
    settings: &Settings,
    options: &mut RunOptions,
) -> Result<PathBuf> {
    let origin = existing(host, options.folder.as_deref().unwrap_or(Path::new(".")))?;
    if exclusions(&host.environment, settings).cover(&origin.to_string_lossy()) {
        return Err(Error::Refused(format!(
            "{} is in import.excludedProjects, and a run is always recorded. Start the agent yourself, or change that setting",
            origin.display()
        )));
    }
    let extra = options.extra_folders.iter().map(|folder| existing(host, folder));
    options.extra_folders = extra.collect::<Result<_>>()?;
    options.extra_folders.sort();
    options.extra_folders.dedup();
    Ok(origin)
}

/// A research folder is its own project, even if the user keeps their home in git.
pub(super) fn project_of(host: &Host, origin: &Path) -> PathBuf {
    let research = host.paths.home().join(RESEARCH).canonicalize();
    if research.is_ok_and(|it| origin.starts_with(it)) {
        origin.into()
    } else {
        project_root(origin)
    }
}

pub(super) fn open_worktree(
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
