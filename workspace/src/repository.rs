//! A repository, its worktrees and its commits.

use std::{
    fs,
    path::{Path, PathBuf},
};

use annals_domain::Timestamp;

use crate::git;

/// One worktree of a git repository.
#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the worktree.
    pub root: PathBuf,
}

/// A commit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Commit {
    /// Its whole hash.
    pub hash: String,
    /// The hashes of its parents. A blame leaves them out.
    pub parents: Vec<String>,
    /// Its author's name.
    pub author: String,
    /// When it was first made. Amending and rebasing keep this time.
    pub authored_at: Timestamp,
    /// When it was last amended or rebased.
    pub committed_at: Timestamp,
    /// The first line of its message.
    pub subject: String,
}

/// Whether `folder` is the top of a worktree. An empty `.git` does not count: Codex's sandbox leaves
/// those behind, and one in `/tmp` would make a single project of all below it.
pub fn is_checkout(folder: &Path) -> bool {
    folder.join(".git").is_file() || folder.join(".git/HEAD").exists()
}

impl Repository {
    /// Finds the worktree that contains `folder`.
    pub fn around(folder: &Path) -> Option<Self> {
        // Checking for `.git` is much cheaper than running git.
        folder.canonicalize().ok()?.ancestors().find(|it| is_checkout(it))?;
        let root = git::run(folder, &["rev-parse", "--show-toplevel"])?;
        Some(Self { root: Path::new(root.strip_suffix('\n')?).canonicalize().ok()? })
    }

    /// Why git will not open the repository around `folder`, if that is because another user owns it.
    pub fn distrust(folder: &Path) -> Option<String> {
        let folder = folder.canonicalize().ok()?;
        let root = folder.ancestors().find(|it| is_checkout(it))?;
        // Its words are translated, but the setting's name is not.
        let complaint = git::try_run(root, &["rev-parse", "--show-toplevel"]).err()?;
        complaint.contains("safe.directory").then(|| {
            format!(
                "git will not open {}, since another user owns it. If you trust it, add it with `git config --global --add safe.directory FOLDER`",
                root.display()
            )
        })
    }

    /// All its worktrees, those that were deleted without telling git included.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        let listing =
            git::run(&self.root, &["worktree", "list", "--porcelain"]).unwrap_or_default();
        let listed = listing.lines().filter_map(|line| line.strip_prefix("worktree "));
        listed.map(PathBuf::from).chain([self.root.clone()]).collect()
    }

    /// The main worktree, of which this may be a linked one.
    pub fn main(&self) -> PathBuf {
        self.worktrees().swap_remove(0)
    }

    /// The `.git` folder that a linked worktree shares, provided that it links back to the
    /// worktree.
    pub fn shared_folder(&self) -> Option<PathBuf> {
        let named = |file: PathBuf, prefix: &str| {
            let text = fs::read_to_string(&file).ok()?;
            file.parent()?.join(text.strip_prefix(prefix)?.trim_end()).canonicalize().ok()
        };
        let own = named(self.root.join(".git"), "gitdir: ")?;
        let is_mutual = named(own.join("gitdir"), "")? == self.root.join(".git");
        Some(own.parent()?.parent()?.to_owned())
            .filter(|_| is_mutual && !own.starts_with(&self.root))
    }

    /// The files that differ from the last commit, new ones included.
    pub fn uncommitted(&self) -> Vec<PathBuf> {
        let status = [
            "--no-optional-locks",
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules",
        ];
        let listing = git::run_with_user_filters(&self.root, &status).unwrap_or_default();
        listing.split('\0').filter_map(|line| Some(self.root.join(line.get(3..)?))).collect()
    }

    /// The branch that is checked out, if one is.
    pub fn branch(&self) -> Option<String> {
        let name = git::run(&self.root, &["symbolic-ref", "--quiet", "--short", "HEAD"])?;
        Some(name.trim_end().into())
    }
}

pub(crate) fn time(seconds: &str) -> Timestamp {
    seconds
        .parse()
        .ok()
        .and_then(|seconds| Timestamp::from_timestamp(seconds, 0))
        .unwrap_or_default()
}

/// The address of the remote `origin` of the repository that `folder` is in.
pub fn origin(folder: &Path) -> Option<String> {
    Some(git::run(folder, &["config", "--local", "--get", "remote.origin.url"])?.trim().into())
}
