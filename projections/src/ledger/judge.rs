//! Fetches the claims on contested keys, and stores the verdicts that changed.

use std::collections::{BTreeMap, HashMap, HashSet};

use annals_domain::{
    DeviceId, Fact, Place, Position, RecordKey, Relation, SessionId, StreamId, TenantId, Timestamp,
};
use annals_eventstore::{
    Result, Store, row_struct,
    sql::{self, Transaction},
};

use super::{
    UNKNOWN,
    cleaned::match_cleaned,
    decode_fact, mark_stale, note,
    owner::{Dependency, Lineage},
    verdict::{self, Claim, Decision, Verdict},
};

const CLAIMS_AT_ONCE: i32 = 10_000;
const CONTENTS_AT_ONCE: usize = 1000;

row_struct! {
    /// An event that has a contested key, with the verdict that is stored for it.
    struct ClaimRow {
        key: RecordKey,
        session: SessionId,
        position: Position,
        stream: StreamId,
        clock: Timestamp,
        line: i64,
        facts: String,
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
    let take = "with taken as (delete from contested_keys where tenant = $1 and session = any($2) returning key)
        select distinct key from taken";
    let keys: Vec<RecordKey> = sql::query(db, take, &[&tenant, &sessions]).await?.column()?;
    if keys.is_empty() {
        return Ok(());
    }
    let claims =
        "select l.key, l.session, l.position, l.stream, l.clock, l.line, l.facts, l.fingerprint,
            s.revision, l.standing, l.stand_in, l.owner, s.device
        from unnest($2::uuid[]) wanted (key),
        lateral (
            select * from ledger where tenant = $1 and key = wanted.key and position + 0 <= $3
            order by standing = $4, position + 0) l
        left join lateral (select * from log_streams where tenant = $1 and stream = l.stream limit 1) s on true";
    let values: sql::Values = &[&tenant, &keys, &through, &UNKNOWN];
    let portal = db.bind(&db.prepare_cached(claims).await?, values).await?;
    let sessions = HashSet::from_iter(sessions.iter().copied());
    let mut judge = Judge { store, db, through, sessions, lineages: HashMap::new() };
    let mut rows = Vec::<ClaimRow>::new();
    loop {
        let fetched = sql::fetch(db, &portal, CLAIMS_AT_ONCE).await?;
        rows.extend(fetched.all::<ClaimRow>()?);
        if fetched.len() < CLAIMS_AT_ONCE as usize {
            return judge.decide(&rows).await;
        }
        // The last key may have more claims.
        let last = rows.chunk_by(|a, b| a.key == b.key).next_back().map_or(0, <[_]>::len);
        let unfinished = rows.split_off(rows.len() - last);
        judge.decide(&std::mem::replace(&mut rows, unfinished)).await?;
    }
}

struct Judge<'a> {
    store: &'a Store,
    db: &'a Transaction<'a>,
    through: Position,
    /// The sessions whose contested keys were taken.
    sessions: HashSet<SessionId>,
    lineages: HashMap<SessionId, Lineage>,
}

impl Judge<'_> {
    /// Decides the keys of `rows`, which has all their claims.
    async fn decide(&mut self, rows: &[ClaimRow]) -> Result<()> {
        let Self { store, db, through, .. } = *self;
        let fresh = missing_fingerprints(store, db, rows).await?;
        let is_shared =
            |group: &&[ClaimRow]| group.iter().any(|row| row.session != group[0].session);
        let shared =
            Vec::from_iter(rows.chunk_by(|a, b| a.key == b.key).filter(is_shared).flatten());
        let sharing = shared.iter().map(|row| row.session).collect();
        load_lineages(db, store.tenant(), sharing, through, &mut self.lineages).await?;
        let delegators = self.lineages.values().filter_map(|it| it.delegator).collect();
        load_lineages(db, store.tenant(), delegators, through, &mut self.lineages).await?;

        let (mut notes, mut changed, mut depends) = (Vec::new(), Vec::new(), BTreeMap::new());
        // Unknown events are judged apart, so that none amends or displaces an event that is shown.
        // They still get an owner, or forgetting a fork would erase its parent's.
        for group in rows
            .chunk_by(|a, b| a.key == b.key && (a.standing == UNKNOWN) == (b.standing == UNKNOWN))
        {
            let mut claims = Vec::from_iter(group.iter().map(|row| claim(row, &fresh)));
            // The fingerprints that are stored stay those of the content.
            let fingerprints = Vec::from_iter(claims.iter().map(|claim| claim.fingerprint));
            match_cleaned(store, db, &mut claims).await?;
            let Decision { verdicts, dependencies } = verdict::decide(&claims, &self.lineages);
            for Dependency { session, holder, until } in dependencies {
                depends
                    .entry((session, holder))
                    .and_modify(|it| *it = until.min(*it))
                    .or_insert(until);
            }
            for ((row, fingerprint), verdict) in group.iter().zip(fingerprints).zip(verdicts) {
                let Verdict { standing, stand_in, owner } = verdict;
                let standing = if row.standing == UNKNOWN { UNKNOWN } else { standing as i16 };
                let is_new = (standing, stand_in, owner) != (row.standing, row.stand_in, row.owner);
                changed.extend(is_new.then_some((row.session, row.position)));
                if is_new || row.fingerprint.is_none() {
                    notes.push((row.session, row.position, fingerprint, standing, stand_in, owner));
                }
            }
        }
        self.store_notes(notes).await?;
        self.store_dependencies(depends).await?;
        self.close_for_others(&shared).await?;
        mark_stale(db, store.tenant(), changed).await
    }

    async fn store_notes(&self, notes: Vec<Note>) -> Result<()> {
        let (sessions, positions, fingerprints, standings, stand_ins, owners): (
            Vec<_>,
            Vec<_>,
            Vec<_>,
            Vec<_>,
            Vec<_>,
            Vec<_>,
        ) = notes.into_iter().collect();
        let upsert = "insert into ledger_notes (tenant, session, position, fingerprint, standing, stand_in, owner)
            select $1, * from unnest($2::uuid[], $3::bigint[], $4::bigint[], $5::smallint[], $6::bigint[], $7::uuid[])
            on conflict (tenant, session, position) do update set (fingerprint, standing, stand_in, owner)
                = (excluded.fingerprint, excluded.standing, excluded.stand_in, excluded.owner)";
        let tenant = self.store.tenant();
        let values: sql::Values =
            &[&tenant, &sessions, &positions, &fingerprints, &standings, &stand_ins, &owners];
        sql::execute(self.db, upsert, values).await.map(drop)
    }

    async fn store_dependencies(
        &self,
        all: BTreeMap<(SessionId, SessionId), Timestamp>,
    ) -> Result<()> {
        if all.is_empty() {
            return Ok(());
        }
        let ((sessions, holders), ends): ((Vec<_>, Vec<_>), Vec<_>) = all.into_iter().unzip();
        let upsert = "insert into verdict_dependencies as d
            select $1, * from unnest($2::uuid[], $3::uuid[], $4::timestamptz[])
            on conflict (tenant, session, holder) do update set until = excluded.until where excluded.until < d.until";
        sql::execute(self.db, upsert, &[&self.store.tenant(), &sessions, &holders, &ends])
            .await
            .map(drop)
    }

    /// Spares the other sessions that wait for these keys from having them judged again.
    async fn close_for_others(&self, shared: &[&ClaimRow]) -> Result<()> {
        let others = shared.iter().filter(|row| !self.sessions.contains(&row.session));
        let (sessions, keys): (Vec<_>, Vec<_>) = others.map(|row| (row.session, row.key)).unzip();
        if keys.is_empty() {
            return Ok(());
        }
        // Rows are looked up one by one, because a join would be planned on statistics from before
        // the import.
        let close = "delete from contested_keys where ctid = any(array(
            select (select ctid from contested_keys where tenant = $1 and session = c.session and key = c.key)
            from unnest($2::uuid[], $3::uuid[]) c (session, key)))";
        sql::execute(self.db, close, &[&self.store.tenant(), &sessions, &keys]).await.map(drop)
    }
}

/// A session, a position, and the event's fingerprint, standing, stand-in and owner.
type Note = (SessionId, Position, i64, i16, Option<Position>, Option<SessionId>);

/// By position, the fingerprints of those `claims` that are judged for the first time.
async fn missing_fingerprints(
    store: &Store,
    db: &Transaction<'_>,
    claims: &[ClaimRow],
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
        fact: decode_fact(&row.facts),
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
    if sessions.is_empty() {
        return Ok(());
    }
    // Events without a line are ours, such as a star, and say nothing of when the session ended.
    let query = "select wanted.session, l.* from unnest($2::uuid[]) wanted (session), lateral (
        select max(clock) filter (where line > 0), array_agg(facts) filter (where kind = 'session_linked')
        from ledger where tenant = $1 and session = wanted.session and position + 0 <= $3 and standing <> $4) l";
    let rows = sql::query(db, query, &[&tenant, &sessions, &through, &UNKNOWN]).await?;
    for (session, ended, links) in rows.all::<(_, Option<_>, Option<Vec<&str>>)>()? {
        let mut lineage = Lineage { ended: ended.unwrap_or_default(), ..Lineage::default() };
        for link in links.into_iter().flatten() {
            if let Fact::SessionLinked { parent, relation } = decode_fact(link) {
                lineage.parents.push(parent);
                lineage.delegator =
                    lineage.delegator.max((relation == Relation::SubAgent).then_some(parent));
            }
        }
        lineages.insert(session, lineage);
    }
    Ok(())
}
