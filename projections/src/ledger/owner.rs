//! Which of the sessions that hold a record produced it.

use std::collections::{HashMap, HashSet};

use annals_domain::{SessionId, Timestamp};

/// What is known of a session that shares keys with another, or whose sub-agent does.
#[derive(Clone, Debug, Default)]
pub(super) struct Lineage {
    pub parents: Vec<SessionId>,
    /// The parent that it is a sub-agent of.
    pub delegator: Option<SessionId>,
    pub ended: Timestamp,
}

/// The keys of `holder` must be judged again if `session` names a parent, or goes on `until` then.
pub(super) struct Dependency {
    pub session: SessionId,
    pub holder: SessionId,
    pub until: Timestamp,
}

/// The fields are in the order in which they decide, and the least wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// Whether it descends from another holder, and when it wrote the record down.
    evidence: (bool, Timestamp),
    /// The end and id of the session that stands for it. A copy usually runs longer.
    leader: (Timestamp, SessionId),
    own: (Timestamp, SessionId),
}

/// The owner among the holders, which are given with the time at which each `written` the record.
///
/// A fork copies the sub-agents that its parent's file holds, and the copies look exactly alike. So
/// between sub-agents of different sessions, those sessions decide.
pub(super) fn decide(
    written: &HashMap<SessionId, Timestamp>,
    lineages: &HashMap<SessionId, Lineage>,
) -> (Option<SessionId>, Vec<Dependency>) {
    let unknown = Lineage::default();
    let lineage = |session: SessionId| lineages.get(&session).unwrap_or(&unknown);
    let delegators: HashSet<_> = written.keys().filter_map(|it| lineage(*it).delegator).collect();
    let mut ranked = Vec::from_iter(written.iter().map(|(&session, &at)| {
        let delegator = lineage(session).delegator.filter(|_| delegators.len() > 1);
        let descends = lineage(session).parents.iter().any(|it| written.contains_key(it))
            || delegator
                .is_some_and(|it| lineage(it).parents.iter().any(|it| delegators.contains(it)));
        let [leader, own] =
            [delegator.unwrap_or(session), session].map(|it| (lineage(it).ended, it));
        Rank { evidence: (descends, at), leader, own }
    }));
    ranked.sort_unstable();
    let Some((first, others)) = ranked.split_first() else { return (None, Vec::new()) };

    let (holder, mut dependencies) = (first.own.1, Vec::new());
    for rival in others.iter().take_while(|it| it.evidence == first.evidence) {
        let is_sibling = rival.leader == first.leader;
        let (session, until) =
            if is_sibling { (holder, rival.own.0) } else { (first.leader.1, rival.leader.0) };
        dependencies.push(Dependency { session, holder, until });
    }
    for Rank { leader: (_, session), own: (_, holder), .. } in &ranked {
        let (session, holder, until) = (*session, *holder, Timestamp::MAX_UTC);
        dependencies.extend((session != holder).then_some(Dependency { session, holder, until }));
    }
    (Some(holder), dependencies)
}
