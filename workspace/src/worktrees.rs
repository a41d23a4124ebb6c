//! The temporary worktrees in which agents run, each on a branch of its own.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

use crate::{Repository, git};

const MAX_WORKTREES: usize = 8;
const STALE_AFTER: Duration = Duration::from_secs(14 * 24 * 60 * 60);
/// Longer than a guard lets the commands of a dead run live.
const GIT_LOCK_STALE_AFTER: Duration = Duration::from_secs(5);

/// The worktrees that Annals made of one repository.
pub struct Worktrees {
    repository: Repository,
    folder: PathBuf,
}

/// A worktree that is in use. It is not pruned until this value is dropped.
pub struct Worktree {
    /// Its top folder.
    pub root: PathBuf,
    /// Its branch.
    pub branch: String,
    _in_use: File,
}

/// Why a worktree could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum WorktreeError {
    /// There is nothing to branch from.
    #[error("a worktree needs a git repository with a commit, and {} is not in one", .0.display())]
    NoRepository(PathBuf),
    /// There is no room for another.
    #[error(
        "this repository's {MAX_WORKTREES} worktrees in {} are all in use or hold uncommitted work. Commit that work, or drop one with `git worktree remove --force`",
        .0.display()
    )]
    Full(PathBuf),
    /// Git or the file system refused.
    #[error("cannot make a worktree: {0}")]
    Refused(String),
}

impl From<io::Error> for WorktreeError {
    fn from(cause: io::Error) -> Self {
        Self::Refused(cause.to_string())
    }
}

impl Worktrees {
    /// Manages the worktrees of `repository` in `folder`, which must hold nothing else.
    pub fn new(repository: Repository, folder: PathBuf) -> Self {
        Self { repository, folder }
    }

    /// Opens or creates the worktree called `name`. A new one starts from the repository's current
    /// commit, and a pruned one is recreated from its branch.
    pub fn open(&self, name: &str) -> Result<Worktree, WorktreeError> {
        let git = |arguments: &[&str]| git::try_run(&self.repository.root, arguments);
        git(&["rev-parse", "--verify", "HEAD"])
            .map_err(|_| WorktreeError::NoRepository(self.repository.root.clone()))?;
        fs::create_dir_all(&self.folder)?;
        // The lock stops two launches from both taking the last free slot.
        let turn = File::create(self.folder.join("lock"))?;
        turn.lock()?;

        let (root, branch) = (self.folder.canonicalize()?.join(name), branch_of(name));
        let is_new = !root.exists();
        if is_new {
            self.prune()?;
            let path = root.to_string_lossy();
            // Forced, since git still lists a worktree whose folder was deleted by hand.
            let add = |rest: &[&str]| {
                git(&[&["worktree", "add", "--quiet", "--force", "--no-checkout"], rest].concat())
            };
            let added = match git(&["rev-parse", "--verify", &format!("refs/heads/{branch}")]) {
                Ok(_) => add(&[&path, &branch]),
                Err(_) => add(&["-b", &branch, &path]),
            };
            // Run inside the worktree, where other settings may apply than in the repository.
            let check_out = ["reset", "--hard", "--quiet", "--no-recurse-submodules"];
            let added =
                added.and_then(|_| git::run_with_user_filters(Path::new(&*path), &check_out));
            if let Err(complaint) = added {
                // A half-made worktree would later look like one whose files were deleted.
                let _ = fs::remove_dir_all(&root);
                return Err(WorktreeError::Refused(complaint));
            }
        }
        let in_use = File::create(root.with_extension("lock"))?;
        if !is_new && in_use.try_lock().is_ok() {
            self.clear_git_locks(name);
        }
        in_use.lock_shared()?;
        in_use.set_modified(SystemTime::now())?;
        Ok(Worktree { root, branch, _in_use: in_use })
    }

    /// A git that was killed along with the worktree's last run leaves locks, which would block every
    /// commit. One that is still ending is given time to remove its own.
    fn clear_git_locks(&self, name: &str) {
        // Asked of the repository, since a run can point its worktree's `.git` anywhere.
        let asked = ["rev-parse", "--path-format=absolute", "--git-common-dir"];
        let Some(folder) = git::run(&self.repository.root, &asked) else { return };
        for locked in [
            format!("worktrees/{name}/index"),
            format!("worktrees/{name}/HEAD"),
            format!("refs/heads/{}", branch_of(name)),
        ] {
            let lock = Path::new(folder.trim_end_matches('\n')).join(locked + ".lock");
            let age = || fs::symlink_metadata(&lock).ok()?.modified().ok()?.elapsed().ok();
            while age().is_some_and(|age| age < GIT_LOCK_STALE_AFTER) {
                thread::sleep(Duration::from_millis(20));
            }
            let _ = fs::remove_file(&lock);
        }
    }

    /// Removes stale worktrees, and then the least recently used ones until there is room for
    /// another.
    fn prune(&self) -> Result<(), WorktreeError> {
        let last_used = |root: &Path| {
            let marked = fs::metadata(root.with_extension("lock")).and_then(|lock| lock.modified());
            marked.unwrap_or(SystemTime::UNIX_EPOCH)
        };
        let listed = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
        let mut roots = Vec::from_iter(listed.filter(|path| path.is_dir()));
        roots.sort_by_cached_key(|root| last_used(root));
        let mut left = roots.len();
        for root in roots {
            let is_stale = last_used(&root).elapsed().is_ok_and(|age| age > STALE_AFTER);
            left -=
                usize::from((is_stale || left >= MAX_WORKTREES) && self.remove(&root).is_some());
        }
        if left < MAX_WORKTREES { Ok(()) } else { Err(WorktreeError::Full(self.folder.clone())) }
    }

    fn remove(&self, root: &Path) -> Option<()> {
        let lock = root.with_extension("lock");
        File::options().append(true).create(true).open(&lock).ok()?.try_lock().ok()?;
        // Commits made on no branch would be lost with the worktree.
        git::run(root, &["symbolic-ref", "--quiet", "HEAD"])?;
        let changes =
            ["status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none"];
        // A submodule has settings of its own, and git would not remove its worktree anyway.
        git::run(root, &["ls-files", "--stage"])
            .filter(|files| !files.lines().any(|it| it.starts_with("160000")))?;
        git::run_with_user_filters(root, &changes).ok().filter(String::is_empty)?;
        // Of the files that git ignores, a `.env` and its like cannot be built again.
        let ignored =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let holds_secrets = |name: &str| annals_domain::paths::holds_secrets(&format!("/{name}"));
        git::run(root, &ignored).filter(|files| !files.split('\0').any(holds_secrets))?;
        // Forced, or git would look for changes again, with the filters.
        git::run(&self.repository.root, &["worktree", "remove", "--force", root.to_str()?])?;
        // Git keeps a branch whose commits are not merged.
        git::run(&self.repository.root, &["branch", "-d", &branch_of(root.file_name()?.to_str()?)]);
        let _ = fs::remove_file(lock);
        Some(())
    }
}

fn branch_of(name: &str) -> String {
    format!("annals/{name}")
}
