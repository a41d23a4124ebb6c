//! The file on this machine, and what git knows of it. Everything here blocks.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use annals_domain::files::{path, same_lines};
use annals_workspace::{Commit, CommittedFile, Repository, is_personal_root, locate, read_text};

use crate::files::FileError;

/// How many deleted files are compared with one that git does not know, to see if it was renamed.
const RENAME_CANDIDATES: usize = 20;

/// Where a session worked, and the project that this is part of.
#[derive(Clone)]
pub struct Project {
    pub root: String,
    pub repository: String,
}

#[derive(Clone)]
pub(super) struct Checkout {
    pub path: String,
    pub text: String,
    /// The top of its worktree; outside git, its project or else its folder.
    pub root: String,
    /// Its path from there, and those that git says it had.
    pub names: BTreeSet<String>,
    name: String,
    repository: Option<Repository>,
    /// The repository's worktrees, by git's account.
    worktrees: Vec<String>,
    projects: Vec<Project>,
}

pub(super) struct GitBlame {
    /// The paths that the file has had.
    pub names: BTreeSet<String>,
    pub commits: Vec<Commit>,
    /// For each line, its index in `commits`.
    pub line_commits: Vec<Option<usize>>,
}

impl GitBlame {
    pub fn commit_of(&self, line: usize) -> Option<&Commit> {
        self.commits.get((*self.line_commits.get(line)?)?)
    }
}

/// Whether a recorded path is, or may be, this file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PathMatch {
    Same,
    /// It is gone, so only its contents can tell.
    Possible,
}

fn normalized(path: &Path) -> String {
    path::resolve("", &path.to_string_lossy())
}

impl Checkout {
    pub fn open(given: &Path, projects: Vec<Project>, known_only: bool) -> Result<Self, FileError> {
        let unreadable = |error| FileError::Unreadable(given.display().to_string(), error);
        let located = locate(given);
        let project = located.as_ref().ok().and_then(|file| project_of(file, &projects));
        if known_only && project.is_none() {
            return Err(FileError::Outside(given.display().to_string()));
        }
        let file = located.map_err(|error| unreadable(error.into()))?;
        let text = read_text(&file).map_err(unreadable)?;

        let folder = file.parent().unwrap_or(&file);
        let repository = Repository::around(folder).filter(|it| file.starts_with(&it.root));
        if let Some(why) = repository.is_none().then(|| Repository::distrust(folder)).flatten() {
            return Err(FileError::Distrusted(why));
        }
        let root = repository.as_ref().map(|it| &*it.root).or(project.as_deref()).unwrap_or(folder);
        let name = normalized(file.strip_prefix(root).unwrap_or(&file));
        let worktrees =
            repository.as_ref().map_or_else(|| vec![root.into()], Repository::worktrees);
        Ok(Self {
            path: normalized(&file),
            root: normalized(root),
            names: [name.clone()].into(),
            name,
            worktrees: worktrees.iter().map(|folder| normalized(folder)).collect(),
            projects,
            text,
            repository,
        })
    }

    /// Stands for any file in the commits of `repository`, once it is given `names` and `text`.
    pub fn top_of(repository: Repository, projects: Vec<Project>) -> Self {
        Self {
            path: String::new(),
            text: String::new(),
            root: normalized(&repository.root),
            names: BTreeSet::new(),
            name: String::new(),
            worktrees: repository.worktrees().iter().map(|folder| normalized(folder)).collect(),
            repository: Some(repository),
            projects,
        }
    }

    pub fn ask_git(&self) -> GitBlame {
        let Self { name, text, repository, .. } = self;
        let blamed = repository
            .as_ref()
            .and_then(|it| it.blame(name).or_else(|| blame_renamed(it, name, text)));
        let CommittedFile { lines, commits, names } = blamed.unwrap_or_default();
        let committed: Vec<_> = lines.iter().map(|(text, _)| text.as_str()).collect();
        let same = same_lines(&committed, &Vec::from_iter(text.lines()));
        let line_commits = same.into_iter().map(|index| Some(lines[index?].1)).collect();
        GitBlame { names, commits, line_commits }
    }

    /// How `recorded`, a path that ends in one of this file's names, is related to it.
    pub fn path_match(&self, recorded: &str) -> Option<PathMatch> {
        let real = |folder: &str| locate(folder).ok().map(|real| normalized(&real));
        let is_ours =
            |folder: &str| self.worktrees.contains(&real(folder).unwrap_or(folder.into()));
        let mut path_match = None;
        for top in self.names.iter().filter_map(|name| path::above(recorded, name)) {
            let top = if top.is_empty() { "/" } else { top };
            let mut owners =
                self.projects.iter().filter(|it| it.root == top).map(|it| &it.repository);
            match real(top) {
                _ if is_ours(top) => return Some(PathMatch::Same),
                Some(_) => {}
                None if owners.clone().any(|repository| is_ours(repository)) => {
                    return Some(PathMatch::Same);
                }
                None if owners.any(|repository| real(repository).is_some()) => {}
                None => path_match = Some(PathMatch::Possible),
            }
        }
        path_match
    }
}

/// The recorded project that `file` is in. Git's own files are no part of one.
pub fn project_of(file: &Path, projects: &[Project]) -> Option<PathBuf> {
    let folders: BTreeSet<_> = projects.iter().flat_map(|it| [&it.root, &it.repository]).collect();
    let folders =
        folders.into_iter().filter(|it| path::is_absolute(it)).filter_map(|it| locate(it).ok());
    let is_gits = file.components().any(|part| part.as_os_str().eq_ignore_ascii_case(".git"));
    folders.filter(|folder| !is_gits && file.starts_with(folder) && !is_personal_root(folder)).max()
}

/// Git's blame of the committed file that has gone, and is mostly the same as `text`.
fn blame_renamed(repository: &Repository, name: &str, text: &str) -> Option<CommittedFile> {
    let mut missing = repository.missing_files();
    let extension = |path: &str| path.rsplit_once('.').map(|(_, extension)| extension.to_owned());
    missing.sort_by_key(|old| {
        (path::name(old) != path::name(name), extension(old) != extension(name))
    });
    let lines: Vec<_> = text.lines().collect();
    let likeness = missing.iter().take(RENAME_CANDIDATES).filter_map(|old| {
        let committed = repository.committed_text(old)?;
        let old_lines: Vec<_> = committed.lines().collect();
        let shared = same_lines(&old_lines, &lines).into_iter().flatten();
        let (shared, all) =
            (shared.map(|index| old_lines[index].len() + 1).sum::<usize>(), committed.len());
        (shared * 2 > all).then_some((shared, old))
    });
    repository.blame(likeness.max()?.1)
}
