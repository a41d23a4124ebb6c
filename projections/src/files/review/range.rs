//! The commits that a revision, a range or a branch stands for. Everything here blocks.

use std::slice;

use annals_domain::text;
use annals_workspace::{Branches, Commit, Repository};

use super::{ReviewError, pull_requests::merged_number};

/// Commits to review.
pub(super) struct CommitRange {
    pub repository: Repository,
    pub title: String,
    /// What the last commit is compared with. A repository's first commit has nothing.
    pub base: Option<Commit>,
    /// Oldest first. There is at least one.
    pub commits: Vec<Commit>,
    pub notes: Vec<String>,
}

impl CommitRange {
    /// From the parent of the first of `commits` to the last.
    pub fn of(repository: &Repository, title: String, commits: Vec<Commit>) -> Option<Self> {
        let base = commits.first()?.parents.first().and_then(|parent| repository.commit(parent));
        Some(Self { repository: repository.clone(), title, base, commits, notes: Vec::new() })
    }

    /// One commit; if it is a merge, with all that it brought in.
    fn single(repository: &Repository, commit: Commit) -> Self {
        let title = format!("Commit {}", text::clip(&commit.hash, 7));
        let base = commit.parents.first().and_then(|parent| repository.commit(parent));
        let commits = match &commit.parents[..] {
            [_, _, ..] => repository.commits_between(&commit.parents[..1], &commit.hash),
            _ => vec![commit],
        };
        Self { repository: repository.clone(), title, base, commits, notes: Vec::new() }
    }

    /// What `head` has and `others` lack, if anything.
    pub fn between(
        repository: &Repository,
        title: String,
        others: &[String],
        head: &str,
    ) -> Option<Self> {
        let base = Some(repository.merge_base(head, others)?);
        let commits = Some(repository.commits_between(others, head)).filter(|it| !it.is_empty())?;
        Some(Self { repository: repository.clone(), title, base, commits, notes: Vec::new() })
    }

    /// The branch `name`, which ends at `head`, against the default one.
    fn branch(repository: &Repository, branches: &Branches, name: &str, head: Commit) -> Self {
        let base = branches.default.as_deref().unwrap_or("HEAD");
        let (range, why_not) = if name == base {
            let title = format!("Unpushed commits on {name}");
            (
                Self::between(repository, title, &branches.pushed(name), &head.hash),
                format!("{name} is the base branch, and is not ahead of a remote"),
            )
        } else {
            let (title, tips) = (format!("{name} against {base}"), branches.default_tips());
            let before_merge = || {
                let later = repository.commits_between(slice::from_ref(&head.hash), tips.first()?);
                let merge = later.iter().find(|it| it.parents.get(1) == Some(&head.hash))?;
                let title = format!("{name}, merged into {base}");
                Self::between(repository, title, &merge.parents[..1], &head.hash)
            };
            (
                Self::between(repository, title, &tips, &head.hash).or_else(before_merge),
                format!("{name} has no commit that {base} lacks"),
            )
        };
        range.unwrap_or_else(|| Self {
            notes: vec![format!("{why_not}, so this is its last commit. For more, give a range.")],
            ..Self::single(repository, head)
        })
    }

    /// The branch that is checked out, against the default one.
    pub fn current(repository: &Repository) -> Result<Self, ReviewError> {
        let head = repository.commit("HEAD").ok_or_else(|| {
            ReviewError::Unknown("this branch has no commits yet. Commit, or see a session's changes with `annals diff`".into())
        })?;
        let name = repository.branch().unwrap_or_else(|| "HEAD".into());
        let mut range = Self::branch(repository, &repository.branches(), &name, head);
        range.notes.extend(match repository.uncommitted().len() {
            0 => None,
            1 => Some("Uncommitted changes to 1 file are left out.".into()),
            count => Some(format!("Uncommitted changes to {count} files are left out.")),
        });
        Ok(range)
    }

    /// A range, a branch against the default one, or a commit.
    pub fn named(repository: &Repository, name: &str) -> Result<Self, ReviewError> {
        let find = |revision: &str| {
            repository.commit(if revision.is_empty() { "HEAD" } else { revision }).ok_or_else(|| {
                ReviewError::Unknown(format!(
                    "this repository has no branch or commit `{revision}`. Give a commit, a branch, a range such as main..HEAD, or a pull request"
                ))
            })
        };
        if let Some((from, to)) = name.split_once("...").or(name.split_once("..")) {
            let (from, to) = (find(from)?, find(to)?);
            return Self::between(repository, name.into(), &[from.hash], &to.hash).ok_or_else(|| {
                ReviewError::Unknown(format!("`{name}` has no commits, or its ends share no history. Put the older end first"))
            });
        }
        let (commit, branches) = (find(name)?, repository.branches());
        Ok(match branches.has(name) {
            true => Self::branch(repository, &branches, name, commit),
            false => Self::single(repository, commit),
        })
    }

    /// The commit of the default branch that says that it merged this pull request.
    pub fn merged(repository: &Repository, branches: &Branches, number: u64) -> Option<Self> {
        let commits =
            repository.commits_mentioning(&branches.default_tips(), &format!("#{number}"));
        let commit = commits.into_iter().rfind(|it| merged_number(&it.subject) == Some(number))?;
        Some(Self::single(repository, commit))
    }
}
