//! Keeps the read models up with the log. Any number of processes may do so at once.

use std::collections::BTreeSet;

use annals_domain::{Fact, SessionId, TenantId};
use annals_eventstore::{
    Error, Recorded, Result, Store,
    sql::{self, Client, Transaction},
};

use crate::{audit, diagnostics, files, ledger, search, settle};

/// An event's row holds at most 32 kB, so this bounds the memory of a batch.
const EVENTS_AT_ONCE: i64 = 2000;

/// A read model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Projection {
    /// Which events count, and for which session. Those from the timeline on stand on it.
    Ledger,
    /// The search index.
    Search,
    /// What sessions did to files.
    Files,
    /// Where secrets are.
    Secrets,
    /// The order of each session's steps.
    Timeline,
    /// Tokens by session, model and quarter hour.
    Usage,
    /// The list of sessions.
    Sessions,
    /// Commands and uses of files.
    Audit,
    /// Outcomes and durations, and sessions worth a look.
    Diagnostics,
}

impl Projection {
    /// All of them.
    pub const ALL: [Self; 9] = [
        Self::Ledger,
        Self::Search,
        Self::Files,
        Self::Secrets,
        Self::Timeline,
        Self::Usage,
        Self::Sessions,
        Self::Audit,
        Self::Diagnostics,
    ];

    /// Its name in commands and checkpoints.
    pub fn name(self) -> &'static str {
        self.definition().0
    }

    /// Raising it has the projection rebuilt.
    fn version(self) -> i32 {
        self.definition().1
    }

    fn definition(self) -> (&'static str, i32, &'static [&'static str]) {
        match self {
            Self::Ledger => ("ledger", 3, &["ledger", "contested_keys"]),
            Self::Search => ("search", 1, &["search_ranges"]),
            Self::Files => ("files", files::VERSION, files::TABLES),
            Self::Secrets => ("secrets", 1, &["secret_sightings"]),
            Self::Audit => ("audit", 2, audit::Actions::TABLES),
            Self::Diagnostics => ("diagnostics", 1, diagnostics::Observer::TABLES),
            Self::Timeline => ("timeline", 1, &["timeline_pages"]),
            Self::Usage => ("usage", 1, &["usage_rollups"]),
            Self::Sessions => ("sessions", 1, &["sessions"]),
        }
    }
}

/// Brings every read model up to the events that the log held when this was called.
pub async fn catch_up(store: &Store) -> Result<()> {
    let mut db = store.client().await?;
    let state = "select c.projection, c.version, c.position = t.head from checkpoints c join tenants t using (tenant) where tenant = $1";
    let rows = sql::query(&db, state, &[&store.tenant()]).await?;
    let is_current = |projection: &Projection| {
        rows.iter().any(|row| {
            row.get::<_, &str>(0) == projection.name()
                && row.get::<_, i32>(1) == projection.version()
                && row.get(2)
        })
    };
    if Projection::ALL.iter().all(is_current) {
        return Ok(());
    }
    fold_to_head(store, &mut db).await?;
    while settle_batch(store.tenant(), &mut db).await? {}
    Ok(())
}

/// The events in the log, and by how many of them each read model is behind.
pub async fn lag(store: &Store) -> Result<(i64, [(Projection, i64); Projection::ALL.len()])> {
    let db = store.client().await?;
    let reached = "select projection, version, position from checkpoints where tenant = $1";
    let rows = sql::query(&db, reached, &[&store.tenant()]).await?;
    let head = store.head_in(&db).await?;
    let behind = Projection::ALL.map(|projection| {
        let current = (projection.name(), projection.version());
        let row = rows.iter().find(|row| (row.get(0), row.get(1)) == current);
        (projection, head - row.map_or(0, |row| row.get::<_, i64>(2)))
    });
    Ok((head, behind))
}

/// Does the part of [`catch_up`] that is not repeated when a session grows further, so that it
/// can overlap with an import.
pub async fn advance(store: &Store) -> Result<()> {
    fold_to_head(store, &mut store.client().await?).await
}

/// Throws `projections` away and computes them again from the log.
pub async fn rebuild(store: &Store, projections: &[Projection]) -> Result<()> {
    let mut client = store.client().await?;
    let db = client.transaction().await?;
    lock(&db, store.tenant()).await?;
    for &projection in projections {
        reset(&db, store.tenant(), projection).await?;
    }
    db.commit().await?;
    // So that the new rows take the place of the old.
    let tables: Vec<_> =
        projections.iter().flat_map(|projection| projection.definition().2).copied().collect();
    client.batch_execute(&format!("vacuum (truncate false) {}", tables.join(", "))).await?;
    drop(client);
    catch_up(store).await
}

/// Takes the tenant's checkpoints until the transaction ends, resetting outdated projections.
/// Returns the positions of those that fold events.
async fn lock(db: &Transaction<'_>, tenant: TenantId) -> Result<[i64; FOLDED.len()]> {
    // Whatever a crash loses here is computed again. And every statement here has an index to
    // use, which a plan made while the tables were small would ignore as they grow.
    db.batch_execute("set local synchronous_commit = off; set local enable_seqscan = off").await?;
    let names = Projection::ALL.map(Projection::name);
    let create =
        "insert into checkpoints select $1, unnest($2::text[]), 0, 0 on conflict do nothing";
    let read = "select projection, version, position from checkpoints
        where tenant = $1 and projection = any($2) order by projection for update";
    sql::execute(db, create, &[&tenant, &names.as_slice()]).await?;
    let rows = sql::query(db, read, &[&tenant, &names.as_slice()]).await?;

    let mut positions = [0; Projection::ALL.len()];
    for (projection, position) in Projection::ALL.into_iter().zip(&mut positions) {
        let row = rows.iter().find(|row| row.get::<_, &str>(0) == projection.name());
        match row.map_or((0, 0), |row| (row.get(1), row.get(2))) {
            (found, _) if found > projection.version() => {
                return Err(Error::Newer { found, known: projection.version() });
            }
            (found, _) if found < projection.version() => reset(db, tenant, projection).await?,
            (_, reached) => *position = reached,
        }
    }
    Ok(FOLDED.map(|projection| positions[projection as usize]))
}

async fn reset(db: &Transaction<'_>, tenant: TenantId, projection: Projection) -> Result<()> {
    let (name, version, tables) = projection.definition();
    let mut restarted = vec![name];
    if projection == Projection::Ledger || SETTLED.contains(&projection) {
        let all_stale = "insert into stale_sessions select distinct tenant, session from ledger where tenant = $1 on conflict do nothing";
        sql::execute(db, all_stale, &[&tenant]).await?;
        restarted.extend(SETTLED.map(Projection::name));
    }
    for table in tables {
        db.execute(&format!("delete from {table} where tenant = $1"), &[&tenant]).await?;
    }
    let restart = "update checkpoints set position = 0, version = case projection when $2 then $3 else version end
        where tenant = $1 and projection = any($4)";
    sql::execute(db, restart, &[&tenant, &name, &version, &restarted]).await?;
    Ok(())
}

/// Those that fold events.
const FOLDED: [Projection; 4] =
    [Projection::Ledger, Projection::Search, Projection::Files, Projection::Secrets];
/// Those computed from the ledger. Their checkpoints move when no session is stale.
const SETTLED: [Projection; 5] = [
    Projection::Timeline,
    Projection::Usage,
    Projection::Sessions,
    Projection::Audit,
    Projection::Diagnostics,
];

async fn move_checkpoints(
    db: &Transaction<'_>,
    tenant: TenantId,
    projections: &[Projection],
    position: i64,
) -> Result<()> {
    let names: Vec<_> = projections.iter().map(|projection| projection.name()).collect();
    let update = "update checkpoints set position = $3 where tenant = $1 and projection = any($2) and position < $3";
    sql::execute(db, update, &[&tenant, &names, &position]).await.map(drop)
}

/// Stops at the head as it was at the start, or a busy writer could keep a reader here for ever.
async fn fold_to_head(store: &Store, client: &mut Client) -> Result<()> {
    let head = store.head_in(client).await?;
    while fold_batch(store, client, head).await? < head {}
    Ok(())
}

/// Folds the next events, decoded once for all. Returns the position that every fold has reached.
async fn fold_batch(store: &Store, client: &mut Client, head: i64) -> Result<i64> {
    let (tenant, db) = (store.tenant(), client.transaction().await?);
    let reached = lock(&db, tenant).await?;
    let after = reached.into_iter().min().unwrap_or_default();
    let through = head.min(after + EVENTS_AT_ONCE);
    if through > after {
        let events = store.read(&db, after, through).await?;
        for (projection, reached) in FOLDED.into_iter().zip(reached) {
            let beyond = &events[events.partition_point(|event| event.position <= reached)..];
            fold(store, &db, projection, beyond).await?;
        }
        // The ledger has yet to hear of these only if they are new; a rebuild reads what is left.
        let news = events.iter().filter(|recorded| recorded.position > reached[0]);
        let erased = news.filter(|recorded| erases(&recorded.event.fact));
        for session in BTreeSet::from_iter(erased.map(|recorded| recorded.event.session)) {
            refold(store, &db, session, reached.map(|reached| reached.max(through))).await?;
        }
        move_checkpoints(&db, tenant, &FOLDED, through).await?;
    }
    db.commit().await?;
    Ok(through)
}

async fn fold(
    store: &Store,
    db: &Transaction<'_>,
    projection: Projection,
    events: &[Recorded],
) -> Result<()> {
    match projection {
        Projection::Ledger => ledger::fold(store, db, events).await,
        Projection::Search => search::fold(store, db, events).await,
        Projection::Files => files::fold(store, db, events).await,
        Projection::Secrets => audit::fold_secrets(store, db, events).await,
        Projection::Timeline
        | Projection::Usage
        | Projection::Sessions
        | Projection::Audit
        | Projection::Diagnostics => Ok(()),
    }
}

fn erases(fact: &Fact) -> bool {
    matches!(
        fact,
        Fact::ContentErased { .. } | Fact::CopiesErased { .. } | Fact::ContentRedacted { .. }
    )
}

/// Makes a session's rows what they would be had its erased content never been folded.
async fn refold(
    store: &Store,
    db: &Transaction<'_>,
    session: SessionId,
    reached: [i64; FOLDED.len()],
) -> Result<()> {
    let tenant = store.tenant();
    let held = "select position from ledger where tenant = $1 and session = $2 order by position";
    let rows = sql::query(db, held, &[&tenant, &session]).await?;
    for table in FOLDED.iter().flat_map(|projection| projection.definition().2) {
        let clear = format!("delete from {table} where tenant = $1 and session = $2");
        db.execute(&clear, &[&tenant, &session]).await?;
    }
    for rows in rows.chunks(EVENTS_AT_ONCE as usize) {
        let events = store.read_at(db, &Vec::from_iter(rows.iter().map(|row| row.get(0)))).await?;
        for (projection, reached) in FOLDED.into_iter().zip(reached) {
            let folded = &events[..events.partition_point(|event| event.position <= reached)];
            fold(store, db, projection, folded).await?;
        }
    }
    Ok(())
}

/// Recomputes some stale sessions. Says whether there were any.
async fn settle_batch(tenant: TenantId, client: &mut Client) -> Result<bool> {
    let db = client.transaction().await?;
    let [ledger_at, ..] = lock(&db, tenant).await?;
    let any = settle::some_stale_sessions(&db, tenant).await?;
    if !any {
        move_checkpoints(&db, tenant, &SETTLED, ledger_at).await?;
    }
    db.commit().await?;
    Ok(any)
}
