//! What one machine may share with one organisation, and how changes made elsewhere lower it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Access, Choice, Choices};
use crate::{Relation, SessionId, Tag, paths};

/// Everything that decides what one machine shares with one organisation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// What was chosen on this machine, lowered by later choices made elsewhere.
    pub choices: Choices,
    /// What the user shares across all machines. It only lowers access, so a server cannot make a
    /// machine share more.
    pub ceiling: Choices,
    /// The allowed workspaces, with links resolved.
    pub workspaces: Vec<String>,
    /// By workspace, what has been withdrawn since it was allowed.
    pub exceptions: BTreeMap<String, Exceptions>,
}

/// What an allowed workspace no longer admits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exceptions {
    /// Workspaces inside it that were removed.
    pub folders: BTreeSet<String>,
    /// Projects and sessions.
    pub tags: BTreeSet<Tag>,
}

impl Policy {
    /// The access to `session`, if it is in an allowed workspace.
    pub fn access_to(&self, session: SessionId) -> Access {
        self.choices.access_to(session).min(self.ceiling.access_to(session))
    }

    /// The choices that are in effect on this machine.
    pub fn in_force(&self) -> Choices {
        let mut choices = self.choices.clone();
        choices.lower_to(&self.ceiling);
        choices
    }

    /// Applies a choice that was made on this machine.
    pub fn choose(&mut self, choice: Choice) {
        self.follow(choice);
        self.choices.apply(choice);
    }

    /// Applies a choice that was made elsewhere. It can lower what this machine shares, and no
    /// later choice made elsewhere raises that again.
    pub fn follow(&mut self, choice: Choice) {
        self.ceiling.apply(choice);
        self.choices.lower_to(&self.ceiling);
    }

    /// Allows all of `folder`, including what was withdrawn from it.
    pub fn allow(&mut self, folder: &str) {
        self.exceptions.remove(folder);
        if !self.workspaces.iter().any(|known| known == folder) {
            self.workspaces.push(folder.into());
        }
    }

    /// Removes a workspace. An enclosing workspace no longer admits its sessions, but one inside it
    /// still does.
    pub fn disallow(&mut self, folder: &str) {
        self.workspaces.retain(|known| known != folder);
        self.exceptions.remove(folder);
        for outer in self.workspaces.iter().filter(|outer| contains(outer, folder)) {
            self.exceptions.entry(outer.clone()).or_default().folders.insert(folder.into());
        }
    }

    /// Stops sharing the workspaces, projects and sessions that have one of `tags`. `tag_of` gives a
    /// workspace's. Returns the workspaces that were removed.
    pub fn withdraw(&mut self, tags: &BTreeSet<Tag>, tag_of: impl Fn(&str) -> Tag) -> Vec<String> {
        let mut removed = self.workspaces.clone();
        removed.retain(|folder| tags.contains(&tag_of(folder)));
        removed.iter().for_each(|folder| self.disallow(folder));
        for folder in &self.workspaces {
            self.exceptions.entry(folder.clone()).or_default().tags.extend(tags);
        }
        removed
    }

    /// Whether `candidate` began in an allowed workspace, whatever was withdrawn from that.
    pub fn covers(&self, candidate: &ShareCandidate) -> bool {
        self.workspaces.iter().any(|folder| candidate.began_in(folder))
    }

    /// The innermost workspace that admits `candidate`.
    pub fn workspace_of(&self, candidate: &ShareCandidate) -> Option<&str> {
        let is_excepted = |Exceptions { folders, tags }: &Exceptions| {
            folders.iter().any(|folder| candidate.began_in(folder))
                || candidate.tags.iter().any(|tag| tags.contains(tag))
        };
        let admitting = self.workspaces.iter().filter(|folder| {
            candidate.began_in(folder) && !self.exceptions.get(*folder).is_some_and(is_excepted)
        });
        admitting.map(String::as_str).max_by_key(|folder| folder.len())
    }
}

impl ShareCandidate {
    fn began_in(&self, folder: &str) -> bool {
        self.folder.iter().chain(&self.repository).any(|place| contains(folder, place))
    }
}

fn contains(folder: &str, path: &str) -> bool {
    paths::is_absolute(folder) && paths::is_within(&paths::resolve("", path), folder)
}

/// A recorded session.
#[derive(Clone, Debug)]
pub struct ShareCandidate {
    /// Its id.
    pub session: SessionId,
    /// The session that it came out of, and how.
    pub parent: Option<(SessionId, Relation)>,
    /// The folder in which it began, with links resolved.
    pub folder: Option<String>,
    /// The repository, with links resolved, if that folder is in a linked worktree of one.
    pub repository: Option<String>,
    /// The tags by which it or its project may have been withdrawn.
    pub tags: Vec<Tag>,
    /// Whether it was forgotten.
    pub forgotten: bool,
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn id(name: impl ToString) -> SessionId {
        SessionId::derive("a", &name.to_string(), None)
    }

    fn tag_of(folder: &str) -> Tag {
        Tag(id(folder.rsplit('/').next().unwrap()).0)
    }

    #[test]
    fn a_machine_shares_the_least_that_was_chosen_since_it_last_chose() {
        for seed in 0..2000 {
            let rng = &mut Rng::with_seed(seed);
            let choice = |rng: &mut Rng| match rng.u8(..3) {
                0 => Choice::Access(Access::ALL[rng.usize(..3)]),
                1 => Choice::Titles(rng.bool()),
                _ => Choice::Override(id(rng.u8(..2)), Access::ALL.get(rng.usize(..4)).copied()),
            };
            let mut policy = Policy::default();
            (0..4).for_each(|_| policy.choose(choice(rng)));
            let mut least = [0, 1, 2].map(|number| policy.access_to(id(number)));
            let mut titles = policy.in_force().titles;
            for _ in 0..6 {
                policy.follow(choice(rng));
                titles &= policy.ceiling.titles;
                assert_eq!(policy.in_force().titles, titles, "seed {seed}");
                for (number, least) in least.iter_mut().enumerate() {
                    *least = policy.ceiling.access_to(id(number)).min(*least);
                    assert_eq!(policy.access_to(id(number)), *least, "seed {seed}");
                }
            }
        }
    }

    #[test]
    fn what_was_withdrawn_stays_out_of_a_wider_workspace_until_it_is_allowed_again() {
        let admitting = |policy: &Policy| {
            ["/w/shop", "/w/bank", "/w/clients/acme"].map(|folder| {
                let candidate = ShareCandidate {
                    session: id(folder),
                    parent: None,
                    folder: Some(folder.into()),
                    repository: None,
                    tags: vec![tag_of(folder)],
                    forgotten: false,
                };
                policy.workspace_of(&candidate).unwrap_or_default().to_owned()
            })
        };
        let mut policy = Policy::default();
        policy.allow("/w");
        policy.allow("/w/clients");
        assert_eq!(admitting(&policy), ["/w", "/w", "/w/clients"]);
        let removed = policy.withdraw(&["shop", "clients"].map(tag_of).into(), tag_of);
        assert_eq!(removed, ["/w/clients"]);
        assert_eq!(admitting(&policy), ["", "/w", ""]);
        policy.allow("/w/shop");
        assert_eq!(admitting(&policy), ["/w/shop", "/w", ""]);
        policy.allow("/w");
        assert_eq!(admitting(&policy), ["/w/shop", "/w", "/w"]);
        policy.disallow("/w");
        assert_eq!(admitting(&policy), ["/w/shop", "", ""]);
    }
}
