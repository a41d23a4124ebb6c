//! The one function that decides which sessions a machine may share with an organisation.

use std::collections::{HashMap, HashSet};

use super::{Access, Policy, ShareCandidate};
use crate::{Relation, SessionId};

/// A session that may be shared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedSession {
    /// The session, followed by those of its sub-agents that may be shared with it.
    pub parts: Vec<SessionId>,
    /// How much of it may be shared. Never [`Access::Off`].
    pub access: Access,
    /// Whether its title may be shared.
    pub with_title: bool,
    /// The allowed workspace that admits it.
    pub workspace: String,
}

impl SharedSession {
    /// The session.
    pub fn session(&self) -> SessionId {
        self.parts[0]
    }
}

/// The `candidates` that `policy` allows to be shared, in their order.
pub fn plan(policy: &Policy, candidates: &[ShareCandidate]) -> Vec<SharedSession> {
    let mut sub_agents = HashMap::<SessionId, Vec<&ShareCandidate>>::new();
    let mut tops = Vec::new();
    for candidate in candidates.iter().filter(|candidate| !candidate.forgotten) {
        match candidate.parent {
            Some((parent, Relation::SubAgent)) => {
                sub_agents.entry(parent).or_default().push(candidate)
            }
            _ if policy.access_to(candidate.session) > Access::Off => {
                tops.extend(policy.workspace_of(candidate).map(|workspace| (candidate, workspace)));
            }
            _ => {}
        }
    }
    let released = HashSet::<_>::from_iter(tops.iter().map(|(top, _)| top.session));
    let parents = HashMap::<_, _>::from_iter(
        tops.iter().filter_map(|(top, _)| Some((top.session, top.parent?.0))),
    );
    let releases = tops.iter().map(|&(top, workspace)| {
        let (mut parts, mut done) = (vec![top.session], 0);
        while let Some(parent) = parts.get(done).copied() {
            // One that names no folder works in its parent's.
            let children = sub_agents.remove(&parent).unwrap_or_default().into_iter();
            let allowed = children
                .filter(|child| child.folder.is_none() || policy.workspace_of(child).is_some());
            parts.extend(allowed.map(|child| child.session));
            done += 1;
        }
        // A fork may have the title or the first prompt of any session that it came from.
        let ancestors = std::iter::successors(parents.get(&top.session), |it| parents.get(it));
        let with_title = policy.choices.titles
            && policy.ceiling.titles
            && ancestors.take(parents.len()).all(|ancestor| released.contains(ancestor));
        SharedSession {
            parts,
            access: policy.access_to(top.session),
            with_title,
            workspace: workspace.into(),
        }
    });
    releases.collect()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::team::Choices;

    const FOLDERS: [&str; 7] =
        ["/w/shop", "/w/shop/src", "/w/shop-private", "/w/shop/../bank", "/w/bank", "/w", "shop"];

    fn id(number: usize) -> SessionId {
        SessionId::derive("a", &number.to_string(), None)
    }

    fn working_in(number: usize, folder: &str) -> ShareCandidate {
        let folder = Some(folder.into());
        ShareCandidate {
            session: id(number),
            parent: None,
            folder,
            repository: None,
            tags: Vec::new(),
            forgotten: false,
        }
    }

    fn choices(rng: &mut Rng) -> Choices {
        let access = |rng: &mut Rng| Access::ALL[rng.usize(..3)];
        let overrides = (0..rng.usize(..4)).map(|_| (id(rng.usize(..12)), access(rng))).collect();
        Choices { access: access(rng), titles: rng.bool(), overrides }
    }

    fn candidate(number: usize, rng: &mut Rng) -> ShareCandidate {
        let folder =
            |rng: &mut Rng, odds| (rng.u8(..10) < odds).then(|| FOLDERS[rng.usize(..7)].into());
        let relation = [Relation::SubAgent, Relation::Fork][rng.usize(..2)];
        ShareCandidate {
            session: id(number),
            parent: rng.bool().then(|| (id(rng.usize(..13)), relation)),
            folder: folder(rng, 9),
            repository: folder(rng, 1),
            tags: Vec::new(),
            forgotten: rng.u8(..8) == 0,
        }
    }

    #[test]
    fn nothing_outside_the_policy_is_ever_planned() {
        let mut planned = 0;
        for seed in 0..3000 {
            let rng = &mut Rng::with_seed(seed);
            let (workspace, inside) = [
                ("/w/shop", &FOLDERS[..2]),
                ("/w/bank/", &FOLDERS[3..5]),
                ("/w/sho", &[]),
                ("", &[]),
            ][rng.usize(..4)];
            let policy = Policy {
                choices: choices(rng),
                ceiling: choices(rng),
                workspaces: vec![workspace.into()],
                ..Policy::default()
            };
            let candidates = Vec::from_iter((0..12).map(|number| candidate(number, rng)));
            let known = |session| candidates.iter().find(|it| it.session == session).unwrap();
            let is_inside = |it: &ShareCandidate| {
                it.folder.iter().chain(&it.repository).any(|place| inside.contains(&&**place))
            };

            let releases = plan(&policy, &candidates);
            let all = Vec::from_iter(releases.iter().flat_map(|release| &release.parts));
            assert_eq!(HashSet::<_>::from_iter(&all).len(), all.len(), "seed {seed}");
            for release in &releases {
                let top = known(release.session());
                let is_sub_agent = matches!(top.parent, Some((_, Relation::SubAgent)));
                assert!(is_inside(top) && !top.forgotten && !is_sub_agent, "seed {seed}");
                for choices in [&policy.choices, &policy.ceiling] {
                    let chosen = choices.overrides.get(&top.session).unwrap_or(&choices.access);
                    assert!(
                        release.access > Access::Off && release.access <= *chosen,
                        "seed {seed}"
                    );
                    assert!(choices.titles || !release.with_title, "seed {seed}");
                }
                assert!(
                    !release.with_title
                        || top.parent.is_none_or(|(parent, _)| all.contains(&&parent))
                );
                for part in release.parts[1..].iter().map(|part| known(*part)) {
                    assert!(
                        !part.forgotten && (is_inside(part) || part.folder.is_none()),
                        "seed {seed}"
                    );
                    assert!(release.parts.contains(&part.parent.unwrap().0), "seed {seed}");
                }
            }
            planned += all.len();
        }
        assert!(planned > 1000, "only {planned} sessions were ever planned");
    }

    #[test]
    fn nothing_leaves_by_default_and_an_override_needs_a_workspace_too() {
        let candidates = [working_in(0, "/w/shop"), working_in(1, "/w/shop-private")];
        let mut policy = Policy { workspaces: vec!["/w/shop".into()], ..Policy::default() };
        assert_eq!(plan(&policy, &candidates), []);

        policy.choices.overrides = [0, 1].map(|number| (id(number), Access::FullReplay)).into();
        assert_eq!(plan(&policy, &candidates), [], "another machine has lowered it");
        policy.ceiling = policy.choices.clone();
        let release = SharedSession {
            parts: vec![id(0)],
            access: Access::FullReplay,
            with_title: true,
            workspace: "/w/shop".into(),
        };
        assert_eq!(plan(&policy, &candidates), [release]);
    }
}
