//! Which session each sub-agent worked for.

use std::collections::{BTreeSet, HashMap};

use annals_domain::{Relation, SessionId};
use annals_eventstore::{Result, Store, sql};

/// The parent of every sub-agent whose parent is on record.
pub(super) struct Families(HashMap<SessionId, SessionId>);

impl Families {
    pub async fn load(store: &Store) -> Result<Self> {
        let query = "select s.session, s.parent from sessions s
            where s.tenant = $1 and s.relation = $2
                and (select true from sessions p where p.tenant = $1 and p.session = s.parent)";
        let values: sql::Values = &[&store.tenant(), &(Relation::SubAgent as i16)];
        Ok(Self(HashMap::from_iter(store.query(query, values).await?.all()?)))
    }

    /// The session that a person started, and for which `session` worked.
    pub fn top(&self, mut session: SessionId) -> SessionId {
        let mut visited = BTreeSet::new();
        while let Some(parent) = self.0.get(&session) {
            // Damaged history can make sessions each other's parents.
            if !visited.insert(session) {
                return visited.first().copied().unwrap_or(session);
            }
            session = *parent;
        }
        session
    }

    /// `tops` and their sub-agents at any depth.
    pub fn members(&self, tops: &BTreeSet<SessionId>) -> Vec<SessionId> {
        let under = self.0.keys().filter(|it| !tops.contains(it) && tops.contains(&self.top(**it)));
        tops.iter().chain(under).copied().collect()
    }
}
