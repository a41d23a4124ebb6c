//! Adds what sub-agents used to the sessions that they worked for.

use std::collections::HashMap;

use annals_domain::{Relation, SessionId};
use annals_eventstore::{Result, Store, sql};

use super::{Dimension, Group, Report, Totals};

/// Each of `sessions` paired with each of its sub-agents, at any depth.
pub(crate) async fn sub_agents(
    store: &Store,
    sessions: &[SessionId],
) -> Result<Vec<(SessionId, SessionId)>> {
    let query = "with recursive under (top, session) as (
            select parent, session from sessions where tenant = $1 and parent = any($2) and relation = $3
            union
            select u.top, s.session from under u join sessions s on s.tenant = $1 and s.parent = u.session and s.relation = $3)
        select top, session from under where top <> session";
    let values: sql::Values = &[&store.tenant(), &sessions, &(Relation::SubAgent as i16)];
    store.query(query, values).await?.all()
}

impl Report {
    /// Fills in [`Group::with_sub_agents`], if one of the `dimensions` is the session.
    pub async fn add_sub_agents(&mut self, store: &Store, dimensions: &[Dimension]) -> Result<()> {
        let Some(column) = dimensions.iter().position(|it| *it == Dimension::Session) else {
            return Ok(());
        };
        let ids = Vec::from_iter(self.groups.iter().filter_map(|it| it.keys[column].parse().ok()));
        let mut above = HashMap::<String, Vec<String>>::new();
        for (top, session) in sub_agents(store, &ids).await? {
            above.entry(session.to_string()).or_default().push(top.to_string());
        }
        let mut sums = HashMap::<_, Totals>::new();
        for Group { keys, totals, .. } in &self.groups {
            for top in above.get(&keys[column]).into_iter().flatten() {
                let mut keys = keys.clone();
                keys[column].clone_from(top);
                sums.entry(keys).or_default().merge(totals);
            }
        }
        for group in &mut self.groups {
            group.with_sub_agents = sums.remove(&group.keys);
            group.with_sub_agents.iter_mut().for_each(|sum| sum.merge(&group.totals));
        }
        Ok(())
    }
}
