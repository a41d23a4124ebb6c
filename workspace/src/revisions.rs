//! Branches, revisions and the commits between them.

use annals_domain::Timestamp;

use crate::{Commit, Repository, git, repository::time};

/// What a default branch is called, if no remote says.
pub const USUAL_BASES: [&str; 4] = ["main", "master", "trunk", "develop"];

/// A repository's local and remote branches, the latest first.
#[derive(Clone, Debug)]
pub struct Branches {
    /// The name of the one into which work is merged.
    pub default: Option<String>,
    /// Each one's whole name, and its last commit.
    tips: Vec<(String, String)>,
}

impl Branches {
    /// The last commits of the branch `name`, here and on the remotes, the latest first.
    pub fn tips(&self, name: &str) -> Vec<String> {
        self.select(|it| it.strip_prefix("refs/heads/").or(remote_branch(it)) == Some(name))
    }

    /// The same, on the remotes alone.
    pub fn pushed(&self, name: &str) -> Vec<String> {
        self.select(|it| remote_branch(it) == Some(name))
    }

    /// The last commits of the default branch.
    pub fn default_tips(&self) -> Vec<String> {
        self.default.as_ref().map(|name| self.tips(name)).unwrap_or_default()
    }

    /// Whether `name` is a branch, such as `fix` or `origin/fix`.
    pub fn has(&self, name: &str) -> bool {
        !self.select(|it| it.splitn(3, '/').nth(2) == Some(name)).is_empty()
    }

    fn select(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        self.tips.iter().filter(|(name, _)| is_wanted(name)).map(|(_, tip)| tip.clone()).collect()
    }
}

fn remote_branch(reference: &str) -> Option<&str> {
    Some(reference.strip_prefix("refs/remotes/")?.split_once('/')?.1)
}

impl Repository {
    /// Its branches.
    pub fn branches(&self) -> Branches {
        let format = "--format=%(refname) %(objectname) %(symref)";
        let list = ["for-each-ref", "--sort=-committerdate", format, "refs/heads", "refs/remotes"];
        let mut branches = Branches { default: None, tips: Vec::new() };
        for line in git::run(&self.root, &list).unwrap_or_default().lines() {
            match Vec::from_iter(line.split(' '))[..] {
                [name, tip, ""] => branches.tips.push((name.into(), tip.into())),
                ["refs/remotes/origin/HEAD", _, target] => {
                    branches.default = remote_branch(target).map(Into::into);
                }
                _ => {}
            }
        }
        let usual = USUAL_BASES.into_iter().find(|name| !branches.tips(name).is_empty());
        branches.default = branches.default.or(usual.map(Into::into)).or_else(|| self.branch());
        branches
    }

    /// The commit that `revision` names. It is never taken for an option.
    pub fn commit(&self, revision: &str) -> Option<Commit> {
        let peeled = format!("{revision}^{{commit}}");
        let hash = git::run(&self.root, &["rev-parse", "--verify", "--end-of-options", &peeled])?;
        self.log(&["--no-walk", hash.trim_end()]).pop()
    }

    /// The last commit that `head` shares with any of `others`. All are hashes.
    pub fn merge_base(&self, head: &str, others: &[String]) -> Option<Commit> {
        let arguments = ["merge-base", head].into_iter().chain(others.iter().map(String::as_str));
        self.commit(git::run(&self.root, &Vec::from_iter(arguments))?.trim_end())
    }

    /// The commits that lead to `head` and to none of `others`, oldest first. All are hashes.
    pub fn commits_between(&self, others: &[String], head: &str) -> Vec<Commit> {
        self.history(&[head, "--not"], others)
    }

    /// The commits that lead to any of `tips` and were made after `since`, oldest first.
    pub fn commits_behind(&self, tips: &[String], since: Timestamp) -> Vec<Commit> {
        if tips.is_empty() { Vec::new() } else { self.history(&[&after(since)], tips) }
    }

    /// The same for every branch and worktree. Stashes and notes are left out.
    pub fn branch_commits(&self, since: Timestamp) -> Vec<Commit> {
        self.history(
            &[&after(since), "--exclude=refs/stash", "--exclude=refs/notes/*", "--all"],
            &[],
        )
    }

    /// The commits that lead to any of `tips` and whose message contains `text`, oldest first.
    pub fn commits_mentioning(&self, tips: &[String], text: &str) -> Vec<Commit> {
        self.history(&["--fixed-strings", &format!("--grep={text}")], tips)
    }

    /// The commits on any branch that were made or rewritten after `since`.
    pub fn commits_since(&self, since: Timestamp) -> Vec<Commit> {
        self.log(&["--all", &after(since)])
    }

    fn history(&self, options: &[&str], hashes: &[String]) -> Vec<Commit> {
        let hashes = Vec::from_iter(hashes.iter().map(String::as_str));
        self.log(&[&["--date-order", "--reverse"], options, &hashes].concat())
    }

    fn log(&self, arguments: &[&str]) -> Vec<Commit> {
        let format = "--format=%H%x00%P%x00%an%x00%at%x00%ct%x00%s";
        let log = git::run(&self.root, &[&["log", format], arguments, &["--"]].concat());
        let commit = |line: &str| {
            let mut fields = line.split('\0');
            Some(Commit {
                hash: fields.next()?.into(),
                parents: fields.next()?.split_whitespace().map(Into::into).collect(),
                author: fields.next()?.into(),
                authored_at: time(fields.next()?),
                committed_at: time(fields.next()?),
                subject: fields.next()?.into(),
            })
        };
        log.unwrap_or_default().lines().filter_map(commit).collect()
    }

    /// Attaches each note to its commit under `reference`, unless that commit has a note there.
    /// Returns how many were attached.
    pub fn add_notes(&self, reference: &str, notes: &[(String, String)]) -> Result<usize, String> {
        let listing = git::try_run(&self.root, &["notes", "--ref", reference, "list"])?;
        let noted = Vec::from_iter(listing.lines().filter_map(|line| line.split(' ').nth(1)));
        let mut added = 0;
        for (commit, note) in notes.iter().filter(|(commit, _)| !noted.contains(&commit.as_str())) {
            // Without `--force`, git refuses to replace a note that appeared in the meantime.
            let add = ["notes", "--ref", reference, "add", "--file", "-", commit];
            git::pipe(&self.root, &add, note, |_| {})?;
            added += 1;
        }
        Ok(added)
    }
}

fn after(since: Timestamp) -> String {
    format!("--since={}", since.format("%F %T +0000"))
}
