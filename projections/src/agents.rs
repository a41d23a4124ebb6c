//! Queries about launched agents: the skills they used, their orgs, and which started which.

use std::collections::HashMap;

use annals_domain::{Fact, Relation, SessionId, Timestamp, pricing::PriceTable};
use annals_eventstore::{Result, Store, sql};
use serde::Serialize;
use uuid::Uuid;

pub use crate::files::family;
use crate::{
    Standing,
    ledger::decode_fact,
    sessions::{self, Session},
    timeline::{PAGE_STEPS, StepRef},
};

/// How much a skill has been used, by any agent.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct SkillUse {
    /// How often it was loaded.
    pub loads: i64,
    /// In how many sessions.
    pub sessions: i64,
    /// When last.
    pub last: Option<Timestamp>,
}

/// The use of each skill, by its name in lower case.
pub async fn skill_uses(store: &Store) -> Result<HashMap<String, SkillUse>> {
    let query = "select lower(label), count(*), count(distinct session), max(at) from landmarks
        where tenant = $1 and kind = 'skill_loaded' and standing = $2 and label is not null group by 1";
    let values: sql::Values = &[&store.tenant(), &(Standing::Own as i16)];
    let rows = store.query(query, values).await?.all()?.into_iter();
    Ok(rows
        .map(|(name, loads, sessions, last)| (name, SkillUse { loads, sessions, last }))
        .collect())
}

/// A lasting group of sessions whose agents work together.
#[derive(Clone, Debug, Serialize)]
pub struct AgentOrg {
    /// Its id.
    pub id: Uuid,
    /// Its name.
    pub name: String,
    /// The session that made it.
    pub root: SessionId,
    /// When.
    pub created_at: Timestamp,
    /// The other sessions that belong to it, as they joined.
    pub members: Vec<SessionId>,
}

/// Every org, the newest first.
pub async fn orgs(store: &Store) -> Result<Vec<AgentOrg>> {
    // Roots come first, since the clock may have been put back before a member joined.
    let query = "select session, facts, coalesce(label, '(forgotten)'), at from landmarks
        where tenant = $1 and kind = 'org_joined'
        order by facts::json->>'root' is distinct from 'true', at, position";
    let mut orgs = Vec::<AgentOrg>::new();
    for (session, facts, name, created_at) in store.query(query, &[&store.tenant()]).await?.all()? {
        let Fact::OrgJoined { org: id, root } = decode_fact(facts) else { continue };
        match orgs.iter_mut().rfind(|org| org.id == id) {
            Some(org) => org.members.push(session),
            None if root => {
                orgs.push(AgentOrg { id, name, root: session, created_at, members: Vec::new() })
            }
            None => {}
        }
    }
    orgs.reverse();
    Ok(orgs)
}

/// The sessions in which the person was asked something `since`.
pub async fn asking_since(store: &Store, since: Timestamp) -> Result<Vec<SessionId>> {
    let query = "select distinct session from landmarks where tenant = $1 and kind = 'question_asked' and at >= $2";
    store.query(query, &[&store.tenant(), &since]).await?.column()
}

/// `root` and all its sub-agents with their totals, each after its parent and with its depth.
pub async fn tree(
    store: &Store,
    root: SessionId,
    prices: &PriceTable,
) -> Result<Vec<(usize, Session)>> {
    let cards = sessions::cards(store, &family(store, root).await?).await?;
    let mut rest = sessions::with_totals(store, cards, prices).await?;
    rest.sort_by_key(|it| std::cmp::Reverse((it.started_at, it.id)));
    let mut due = Vec::from_iter(rest.extract_if(.., |it| it.id == root).map(|it| (0, it)));
    let mut tree = Vec::new();
    while let Some((depth, session)) = due.pop() {
        let is_child = |it: &mut Session| it.parent.is_some_and(|(parent, _)| parent == session.id);
        due.extend(rest.extract_if(.., is_child).map(|child| (depth + 1, child)));
        tree.push((depth, session));
    }
    Ok(tree)
}

/// A step of one of several sessions, or a message sent to one. A message has step 0.
#[derive(Clone, Copy, Debug)]
pub struct ActivityItem {
    /// The session.
    pub session: SessionId,
    /// Where it is.
    pub place: StepRef,
}

/// One page of the sessions' own events of these `kinds`, the latest first.
pub async fn activity(
    store: &Store,
    sessions: &[SessionId],
    kinds: &[&str],
    skipped: i64,
    limit: i64,
) -> Result<Vec<ActivityItem>> {
    let query = "with steps as (
            select s.position, s.stand_in, p.page * $7::bigint + s.number step
            from timeline_pages p, unnest(p.positions, p.stand_ins) with ordinality s (position, stand_in, number)
            where p.tenant = $1 and p.session = any($2))
        select l.session, coalesce(s.step, 0), l.position, coalesce(s.stand_in, l.position)
        from ledger l left join steps s using (position)
        where l.tenant = $1 and l.session = any($2) and l.kind = any($3) and l.standing = $4
            and (s.step is not null or l.kind = 'message_queued')
        order by l.at desc, l.position desc offset $5 limit $6";
    let standing = Standing::Own;
    let values: sql::Values =
        &[&store.tenant(), &sessions, &kinds, &(standing as i16), &skipped, &limit, &PAGE_STEPS];
    let rows = store.query(query, values).await?.all()?.into_iter();
    let items = rows.map(|(session, step, position, content_position)| ActivityItem {
        session,
        place: StepRef { step, position, content_position, standing },
    });
    Ok(items.collect())
}

/// How the questions of `session` were answered, and its changes of mode, in order.
pub async fn question_outcomes(store: &Store, session: SessionId) -> Result<Vec<Fact>> {
    let query = "select facts from landmarks where tenant = $1 and session = $2
        and kind in ('question_settled', 'mode_changed') order by position";
    let rows = store.query(query, &[&store.tenant(), &session]).await?;
    Ok(rows.column()?.into_iter().map(decode_fact).collect())
}

/// In how many sessions each agent that Annals launched has run, by its name.
pub async fn launches(store: &Store) -> Result<HashMap<String, i64>> {
    let query = "select facts::json->>'agent', count(distinct session) from landmarks
        where tenant = $1 and kind = 'run_started' group by 1";
    Ok(HashMap::from_iter(store.query(query, &[&store.tenant()]).await?.all()?))
}

/// The sessions that have a run with no end, on any device.
pub async fn unfinished_runs(store: &Store) -> Result<Vec<SessionId>> {
    let query = "select session from ledger_notes
        where tenant = $1 and landmark in ('run_started', 'run_ended')
        group by session having count(*) filter (where landmark = 'run_started') * 2 > count(*)";
    store.query(query, &[&store.tenant()]).await?.column()
}

/// Whether `session` has a sub-agent.
pub async fn has_workers(store: &Store, session: SessionId) -> Result<bool> {
    let query = "select from sessions where tenant = $1 and parent = $2 and relation = $3 limit 1";
    let values: sql::Values = &[&store.tenant(), &session, &(Relation::SubAgent as i16)];
    Ok(!store.query(query, values).await?.is_empty())
}

/// The org that `session` belongs to, by its id and its name.
pub async fn org_of(store: &Store, session: SessionId) -> Result<Option<(Uuid, String)>> {
    let query = "select facts, label from landmarks
        where tenant = $1 and session = $2 and kind = 'org_joined' and label is not null limit 1";
    let rows = store.query(query, &[&store.tenant(), &session]).await?;
    let Some((facts, name)) = rows.first()? else { return Ok(None) };
    let Fact::OrgJoined { org, .. } = decode_fact(facts) else { return Ok(None) };
    Ok(Some((org, name)))
}
