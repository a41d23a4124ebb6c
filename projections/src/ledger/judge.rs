//! Fetches the claims on contested keys, and stores the verdicts that changed.

use std::collections::HashMap;

use annals_domain::{
    DeviceId, Fact, Place, Position, RecordKey, SessionId, StreamId, TenantId, Timestamp,
};
use annals_eventstore::{
    Result, Store, row_struct,
    sql::{self, Transaction},
};

use super::{
    UNKNOWN,
    cleaned::match_cleaned,
    decode_fact, mark_stale, note,
    verdict::{self, Claim, Lineage, Verdict},
};

const KEYS_AT_ONCE: i32 = 5000;
const CONTENTS_AT_ONCE: usize = 1000;

row_struct! {
    /// An event that has a contested key, with the verdict that is stored for it.
    struct ClaimRow<'a> {
        key: RecordKey,
        session: SessionId,
        position: Position,
        stream: StreamId,
        clock: Timestamp,
        line: i64,
        facts: &'a str,
        fingerprint: Option<i64>,
        revision: Option<i32>,
        device: Option<DeviceId>,
        standing: i16,
        stand_in: Option<Position>,
        owner: Option<SessionId>,
    }
}

/// Decides every contested key of `sessions`, marking as stale each session whose entries change.
pub(crate) async fn judge_contested(
    store: &Store,
    db: &Transaction<'_>,
    sessions: &[SessionId],
    through: Position,
) -> Result<()> {
    let tenant = store.tenant();
    let contested =
        "select distinct key from contested_keys where tenant = $1 and session = any($2)";
    let portal = db.bind(&db.prepare_cached(contested).await?, &[&tenant, &sessions]).await?;
    let mut lineages = HashMap::new();
    loop {
        let keys: Vec<RecordKey> = sql::fetch(db, &portal, KEYS_AT_ONCE).await?.column()?;
        if keys.is_empty() {
            return Ok(());
        }
        judge(store, db, &keys, through, &mut lineages).await?;
    }
}

async fn judge(
    store: &Store,
    db: &Transaction<'_>,
    keys: &[RecordKey],
    through: Position,
    lineages: &mut HashMap<SessionId, Lineage>,
) -> Result<()> {
    let tenant = store.tenant();
    let claims =
        "select l.key, l.session, l.position, l.stream, l.clock, l.line, l.facts, l.fingerprint,
            s.revision, l.standing, l.stand_in, l.owner, s.device
        from unnest($2::uuid[]) wanted (key),
        lateral (
            select * from ledger where tenant = $1 and key = wanted.key and position + 0 <= $3
            order by standing = $4, position + 0) l
        left join lateral (select * from log_streams where tenant = $1 and stream = l.stream limit 1) s on true";
    let rows = sql::query(db, claims, &[&tenant, &keys, &through, &UNKNOWN]).await?;
    let rows = rows.all::<ClaimRow>()?;
    let fresh = missing_fingerprints(store, db, &rows).await?;
    let groups = rows.chunk_by(|a, b| a.key == b.key);
    let is_shared = |group: &[ClaimRow]| group.iter().any(|row| row.session != group[0].session);
    let sharing = groups.clone().filter(|group| is_shared(group)).flatten().map(|row| row.session);
    load_lineages(db, tenant, sharing.collect(), through, lineages).await?;

    let (mut changes, mut changed_sessions) = (Vec::new(), Vec::new());
    // Unknown events are judged apart, so that none amends or displaces an event that is shown. They
    // still get an owner, or forgetting a fork would erase its parent's.
    for group in
        rows.chunk_by(|a, b| a.key == b.key && (a.standing == UNKNOWN) == (b.standing == UNKNOWN))
    {
        let claims = Vec::from_iter(group.iter().map(|row| claim(row, &fresh)));
        // The fingerprints that are stored stay those of the content.
        let mut matched = claims.clone();
        match_cleaned(store, db, &mut matched).await?;
        for ((row, claim), verdict) in
            group.iter().zip(&claims).zip(verdict::decide(&matched, lineages))
        {
            let Verdict { standing, stand_in, owner } = verdict;
            let standing = if row.standing == UNKNOWN { UNKNOWN } else { standing as i16 };
            let is_new = (standing, stand_in, owner) != (row.standing, row.stand_in, row.owner);
            changed_sessions.extend(is_new.then_some(claim.session));
            if is_new || fresh.contains_key(&claim.position) {
                let Claim { session, position, fingerprint, .. } = *claim;
                changes.push((session, position, fingerprint, standing, stand_in, owner));
            }
        }
    }

    let (sessions, positions, fingerprints, standings, stand_ins, owners): (
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
    ) = changes.into_iter().collect();
    let upsert = "insert into ledger_notes (tenant, session, position, fingerprint, standing, stand_in, owner)
        select $1, * from unnest($2::uuid[], $3::bigint[], $4::bigint[], $5::smallint[], $6::bigint[], $7::uuid[])
        on conflict (tenant, session, position) do update set (fingerprint, standing, stand_in, owner)
            = (excluded.fingerprint, excluded.standing, excluded.stand_in, excluded.owner)";
    let values: sql::Values =
        &[&tenant, &sessions, &positions, &fingerprints, &standings, &stand_ins, &owners];
    sql::execute(db, upsert, values).await?;
    // Within one session only a new claim can change the verdict, and that reopens the key.
    let closed = groups.filter(|group| !is_shared(group));
    let (sessions, keys): (Vec<_>, Vec<_>) = closed.map(|it| (it[0].session, it[0].key)).unzip();
    // Rows are looked up one by one, because a join would be planned on statistics from before the
    // import.
    let close = "delete from contested_keys where ctid = any(array(
        select (select ctid from contested_keys where tenant = $1 and session = c.session and key = c.key)
        from unnest($2::uuid[], $3::uuid[]) c (session, key)))";
    sql::execute(db, close, &[&tenant, &sessions, &keys]).await?;
    mark_stale(db, tenant, changed_sessions).await
}

/// By position, the fingerprints of those `claims` that are judged for the first time.
async fn missing_fingerprints(
    store: &Store,
    db: &Transaction<'_>,
    claims: &[ClaimRow<'_>],
) -> Result<HashMap<Position, i64>> {
    let lacking = claims.iter().filter(|row| row.fingerprint.is_none());
    let mut fingerprints = HashMap::new();
    for positions in Vec::from_iter(lacking.map(|row| row.position)).chunks(CONTENTS_AT_ONCE) {
        let events = store.read_at(db, positions).await?.into_iter();
        fingerprints.extend(events.map(|it| (it.position, note::fingerprint(&it.event.content))));
    }
    Ok(fingerprints)
}

fn claim(row: &ClaimRow, fresh: &HashMap<Position, i64>) -> Claim {
    Claim {
        session: row.session,
        position: row.position,
        stream: row.stream,
        place: Place { clock: row.clock, line: row.line },
        fact: decode_fact(row.facts),
        fingerprint: fresh.get(&row.position).copied().or(row.fingerprint).unwrap_or_default(),
        revision: row.revision.unwrap_or_default(),
        device: row.device,
        lacks_secrets: false,
    }
}

async fn load_lineages(
    db: &Transaction<'_>,
    tenant: TenantId,
    mut sessions: Vec<SessionId>,
    through: Position,
    lineages: &mut HashMap<SessionId, Lineage>,
) -> Result<()> {
    sessions.sort_unstable();
    sessions.dedup();
    sessions.retain(|session| !lineages.contains_key(session));
    // Events without a line are ours, such as a star, and say nothing of when the session ended.
    let query = "select wanted.session, l.* from unnest($2::uuid[]) wanted (session), lateral (
        select max(clock) filter (where line > 0), array_agg(facts) filter (where kind = 'session_linked')
        from ledger where tenant = $1 and session = wanted.session and position + 0 <= $3 and standing <> $4) l";
    let rows = sql::query(db, query, &[&tenant, &sessions, &through, &UNKNOWN]).await?;
    for (session, ended, links) in rows.all::<(_, Option<_>, Option<Vec<&str>>)>()? {
        let parents = links.into_iter().flatten().filter_map(|link| match decode_fact(link) {
            Fact::SessionLinked { parent, .. } => Some(parent),
            _ => None,
        });
        lineages.insert(
            session,
            Lineage { parents: parents.collect(), ended: ended.unwrap_or_default() },
        );
    }
    Ok(())
}
