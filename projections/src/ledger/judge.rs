//! Fetches the claims on contested keys, and stores the verdicts that changed.

use std::collections::HashMap;

use annals_domain::{Fact, Place, RecordKey, SessionId, TenantId};
use annals_eventstore::{
    Result, Store,
    sql::{self, Transaction},
};
use tokio_postgres::Row;

use super::{
    cleaned::match_cleaned,
    decode_fact, mark_stale, note,
    verdict::{self, Claim, Lineage, Verdict},
};

const KEYS_AT_ONCE: i32 = 5000;
const CONTENTS_AT_ONCE: usize = 1000;

/// Decides every contested key of `sessions`, marking as stale each session whose entries change.
pub(crate) async fn judge_contested(
    store: &Store,
    db: &Transaction<'_>,
    sessions: &[SessionId],
    through: i64,
) -> Result<()> {
    let tenant = store.tenant();
    let contested =
        "select distinct key from contested_keys where tenant = $1 and session = any($2)";
    let portal = db.bind(&db.prepare_cached(contested).await?, &[&tenant, &sessions]).await?;
    let mut lineages = HashMap::new();
    loop {
        let keys: Vec<RecordKey> =
            db.query_portal(&portal, KEYS_AT_ONCE).await?.iter().map(|row| row.get(0)).collect();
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
    through: i64,
    lineages: &mut HashMap<SessionId, Lineage>,
) -> Result<()> {
    let tenant = store.tenant();
    let claims =
        "select l.key, l.session, l.position, l.stream, l.clock, l.line, l.facts, l.fingerprint,
            s.revision, l.standing, l.stand_in, l.owner, s.device
        from unnest($2::uuid[]) wanted (key),
        lateral (
            select * from ledger where tenant = $1 and key = wanted.key and position + 0 <= $3
            order by position + 0) l
        left join lateral (select * from streams where tenant = $1 and stream = l.stream limit 1) s on true";
    let rows = sql::query(db, claims, &[&tenant, &keys, &through]).await?;
    let fresh = missing_fingerprints(store, db, &rows).await?;
    let (key_of, session_of) =
        (|row: &Row| row.get::<_, RecordKey>(0), |row: &Row| row.get::<_, SessionId>(1));
    let groups = rows.chunk_by(|a, b| key_of(a) == key_of(b));
    let is_shared =
        |group: &[Row]| group.iter().any(|row| session_of(row) != session_of(&group[0]));
    let sharing = groups.clone().filter(|group| is_shared(group)).flatten().map(session_of);
    load_lineages(db, tenant, sharing.collect(), through, lineages).await?;

    let (mut changes, mut changed_sessions, mut closed) = (Vec::new(), Vec::new(), Vec::new());
    for group in groups {
        let claims = group.iter().map(|row| claim(row, &fresh)).collect::<Result<Vec<_>>>()?;
        // The fingerprints that are stored stay those of the content.
        let mut matched = claims.clone();
        match_cleaned(store, db, &mut matched).await?;
        for ((row, claim), verdict) in
            group.iter().zip(&claims).zip(verdict::decide(&matched, lineages))
        {
            let standing = row.get::<_, i16>(9).into();
            let is_new = verdict != Verdict { standing, stand_in: row.get(10), owner: row.get(11) };
            changed_sessions.extend(is_new.then_some(claim.session));
            if is_new || fresh.contains_key(&claim.position) {
                let Verdict { standing, stand_in, owner } = verdict;
                let Claim { session, position, fingerprint, .. } = *claim;
                changes.push((session, position, fingerprint, standing as i16, stand_in, owner));
            }
        }
        // Within one session only a new claim can change the verdict, and that reopens the key.
        if !is_shared(group) {
            closed.push((session_of(&group[0]), key_of(&group[0])));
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
    // Rows are looked up one by one: a join would be planned on statistics that an import outruns.
    let (sessions, keys): (Vec<_>, Vec<_>) = closed.into_iter().unzip();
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
    claims: &[Row],
) -> Result<HashMap<i64, i64>> {
    let lacking = claims.iter().filter(|row| row.get::<_, Option<i64>>(7).is_none());
    let mut fingerprints = HashMap::new();
    for positions in Vec::from_iter(lacking.map(|row| row.get(2))).chunks(CONTENTS_AT_ONCE) {
        let events = store.read_at(db, positions).await?.into_iter();
        fingerprints.extend(events.map(|it| (it.position, note::fingerprint(&it.event.content))));
    }
    Ok(fingerprints)
}

fn claim(row: &Row, fresh: &HashMap<i64, i64>) -> Result<Claim> {
    let position = row.get(2);
    Ok(Claim {
        session: row.get(1),
        position,
        stream: row.get(3),
        place: Place { clock: row.get(4), line: row.get(5) },
        fact: decode_fact(row.get(6))?,
        fingerprint: fresh.get(&position).copied().or(row.get(7)).unwrap_or_default(),
        revision: row.get::<_, Option<i32>>(8).unwrap_or_default(),
        device: row.get(12),
        lacks_secrets: false,
    })
}

async fn load_lineages(
    db: &Transaction<'_>,
    tenant: TenantId,
    mut sessions: Vec<SessionId>,
    through: i64,
    lineages: &mut HashMap<SessionId, Lineage>,
) -> Result<()> {
    sessions.sort_unstable();
    sessions.dedup();
    sessions.retain(|session| !lineages.contains_key(session));
    // Events without a line are ours, such as a star, and say nothing of when the session ended.
    let query = "select wanted.session, l.* from unnest($2::uuid[]) wanted (session), lateral (
        select max(clock) filter (where line > 0), array_agg(facts) filter (where kind = 'session_linked')
        from ledger where tenant = $1 and session = wanted.session and position + 0 <= $3) l";
    for row in sql::query(db, query, &[&tenant, &sessions, &through]).await? {
        let mut lineage =
            Lineage { parents: Vec::new(), ended: row.get::<_, Option<_>>(1).unwrap_or_default() };
        for link in row.get::<_, Option<Vec<&str>>>(2).unwrap_or_default() {
            if let Fact::SessionLinked { parent, .. } = decode_fact(link)? {
                lineage.parents.push(parent);
            }
        }
        lineages.insert(row.get(0), lineage);
    }
    Ok(())
}
