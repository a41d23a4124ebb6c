//! Finds the keys that need a verdict. Each waits under one session, and is judged with it.

use std::collections::BTreeMap;

use annals_domain::{Fact, Position, RecordKey, SessionId, TenantId, Timestamp};
use annals_eventstore::{
    RecordedEvent, Result,
    sql::{self, Transaction},
};

/// Contests those of `keys` that have at least `claims` claims through position `through`.
pub(super) async fn contest(
    db: &Transaction<'_>,
    tenant: TenantId,
    mut keys: Vec<(SessionId, RecordKey)>,
    claims: i64,
    through: Position,
) -> Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    keys.sort_unstable();
    keys.dedup();
    let (sessions, keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
    // Only two claims are looked at, since every fork in a long chain has one.
    let insert = "insert into contested_keys
        select $1, * from unnest($2::uuid[], $3::uuid[]) wanted (session, key), lateral (
            select bool_or(session <> wanted.session) from (
                select session from ledger where tenant = $1 and key = wanted.key and position + 0 <= $5 limit 2) first
            having count(*) >= $4) held
        on conflict do nothing";
    sql::execute(db, insert, &[&tenant, &sessions, &keys, &claims, &through]).await.map(drop)
}

/// Contests again the judged keys whose owner `events` may change: a session that names a parent loses
/// to it, and one that goes on may no longer be the one that ended first.
pub(super) async fn reopen_for(
    db: &Transaction<'_>,
    tenant: TenantId,
    events: &[RecordedEvent],
) -> Result<()> {
    let mut ends = BTreeMap::new();
    for RecordedEvent { event, .. } in events {
        let is_link = matches!(event.fact, Fact::SessionLinked { .. });
        let clock = if is_link { Timestamp::MAX_UTC } else { event.place.clock };
        ends.entry(event.session).and_modify(|end| *end = clock.max(*end)).or_insert(clock);
    }
    reopen_up_to(db, tenant, ends).await
}

/// Contests again every judged key whose owner depends on any of `sessions`.
pub(super) async fn reopen(
    db: &Transaction<'_>,
    tenant: TenantId,
    sessions: Vec<SessionId>,
) -> Result<()> {
    reopen_up_to(db, tenant, sessions.into_iter().map(|it| (it, Timestamp::MAX_UTC)).collect())
        .await
}

/// Takes each session with its new end. The last possible time stands for any other change.
async fn reopen_up_to(
    db: &Transaction<'_>,
    tenant: TenantId,
    ends: BTreeMap<SessionId, Timestamp>,
) -> Result<()> {
    if ends.is_empty() {
        return Ok(());
    }
    let changed = ends.iter().filter(|(_, end)| **end == Timestamp::MAX_UTC);
    let mut sessions = Vec::from_iter(changed.map(|(session, _)| *session));
    let (grown, ends): (Vec<_>, Vec<_>) = ends.into_iter().unzip();
    let due = "delete from verdict_dependencies
        where tenant = $1 and session = any($2) and until <= ($3::timestamptz[])[array_position($2, session)]
        returning holder";
    sessions.extend(sql::query(db, due, &[&tenant, &grown, &ends]).await?.column::<SessionId>()?);
    if sessions.is_empty() {
        return Ok(());
    }
    let insert = "insert into contested_keys
        select $1, n.session, (select key from log_events where tenant = $1 and position = n.position)
        from (select distinct unnest($2::uuid[])) wanted (id), lateral (
            select * from ledger_notes where tenant = $1 and session = id and fingerprint is not null offset 0) n
        on conflict do nothing";
    sql::execute(db, insert, &[&tenant, &sessions]).await.map(drop)
}
