//! Keeps the read models up with the log. Any number of processes may do so at once.

use annals_domain::{Fact, Position, SessionId, TenantId};
use annals_eventstore::{
    Error, RecordedEvent, Result, Store, replica, row_struct,
    sql::{self, Client, Transaction},
};

use crate::{
    batch::Batch,
    files,
    ledger::{self, SeenKeys},
    projection::{FOLDED, Projection, RECOMPUTED},
    recompute, search, secrets,
};

/// An event's row holds at most 32 kB, so this bounds the memory of the rows that are read.
const EVENTS_AT_ONCE: i64 = 2000;

row_struct! {
    /// How far a read model has come, and which version of it did so.
    struct Checkpoint {
        projection: String,
        version: i32,
        position: Position,
    }
}

/// The version and position of `projection`; both are 0 if it has no checkpoint.
fn progress(checkpoints: &[Checkpoint], projection: Projection) -> (i32, Position) {
    let found = checkpoints.iter().find(|it| it.projection == projection.name());
    found.map(|it| (it.version, it.position)).unwrap_or_default()
}

/// Brings every read model up to the events that the log held when this was called.
pub async fn catch_up(store: &Store) -> Result<()> {
    let mut db = store.client().await?;
    let at_head =
        "select projection, version, position from checkpoints join log_heads using (tenant)
        where tenant = $1 and position = head";
    let at_head = sql::query(&db, at_head, &[&store.tenant()]).await?.all()?;
    if Projection::ALL.into_iter().all(|it| progress(&at_head, it).0 == it.version()) {
        return Ok(());
    }
    fold_to_head(store, &mut db).await?;
    while !recompute_some(store, &mut db, &[]).await?.is_last {}
    Ok(())
}

/// Whether every event through `position` has its verdict.
pub(crate) async fn is_recomputed(
    store: &Store,
    db: &Transaction<'_>,
    position: Position,
) -> Result<bool> {
    let query = "select from checkpoints where tenant = $1 and projection = $2 and position >= $3";
    let position = position.min(store.head_in(db).await?);
    let values: sql::Values = &[&store.tenant(), &Projection::Timeline.name(), &position];
    Ok(position <= 0 || !sql::query(db, query, values).await?.is_empty())
}

/// The number of events in the log, and how many of them each read model is behind.
pub async fn lag(store: &Store) -> Result<(i64, [(Projection, i64); Projection::ALL.len()])> {
    let db = store.client().await?;
    let reached = "select projection, version, position from checkpoints where tenant = $1";
    let checkpoints = sql::query(&db, reached, &[&store.tenant()]).await?.all()?;
    let head = store.head_in(&db).await?;
    let behind = Projection::ALL.map(|projection| {
        let (version, position) = progress(&checkpoints, projection);
        (projection, head - if version == projection.version() { position } else { Position::ZERO })
    });
    Ok((head.0, behind))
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
    reset(&db, store.tenant(), projections).await?;
    db.commit().await?;
    // Vacuumed, so that the new rows reuse the space of the old.
    let tables: Vec<_> =
        with_dependants(projections).iter().flat_map(|projection| projection.tables()).collect();
    client.batch_execute(&format!("vacuum (truncate false) {}", tables.join(", "))).await?;
    drop(client);
    catch_up(store).await
}

/// Locks the tenant's checkpoints until the transaction ends, and resets outdated projections.
/// Returns the positions of the [`FOLDED`] ones.
async fn lock(db: &Transaction<'_>, tenant: TenantId) -> Result<[Position; FOLDED.len()]> {
    // Whatever a crash loses here is computed again. Every statement here has an index, which a
    // plan made while the tables were small would otherwise ignore.
    db.batch_execute("set local synchronous_commit = off; set local enable_seqscan = off").await?;
    let names = Projection::ALL.map(Projection::name);
    // One row stands for all, since locking a row writes to the write-ahead log.
    let take = "select from checkpoints where tenant = $1 and projection = $2 for update";
    let create =
        "insert into checkpoints select $1, unnest($2::text[]), 0, 0 on conflict do nothing";
    let read = "select projection, version, position from checkpoints where tenant = $1";
    loop {
        let is_locked = !sql::query(db, take, &[&tenant, &names[0]]).await?.is_empty();
        let checkpoints: Vec<Checkpoint> = sql::query(db, read, &[&tenant]).await?.all()?;
        if !is_locked
            || names.iter().any(|name| checkpoints.iter().all(|it| it.projection != *name))
        {
            sql::execute(db, create, &[&tenant, &names.as_slice()]).await?;
            continue;
        }
        let state = |projection| progress(&checkpoints, projection);
        if let Some(newer) = Projection::ALL.into_iter().find(|it| state(*it).0 > it.version()) {
            return Err(Error::Newer { found: state(newer).0, known: newer.version() });
        }
        match Projection::ALL.into_iter().find(|it| state(*it).0 < it.version()) {
            Some(outdated) => reset(db, tenant, &[outdated]).await?,
            None => return Ok(FOLDED.map(|projection| state(projection).1)),
        }
    }
}

/// `projections`, and those that must be reset with them.
fn with_dependants(projections: &[Projection]) -> Vec<Projection> {
    // An erasure is folded from the ledger's entries, so no other fold may be ahead of the ledger.
    let has_ledger = projections.contains(&Projection::Ledger);
    let is_reset = |it: &Projection| projections.contains(it) || has_ledger && FOLDED.contains(it);
    Projection::ALL.into_iter().filter(is_reset).collect()
}

async fn reset(db: &Transaction<'_>, tenant: TenantId, projections: &[Projection]) -> Result<()> {
    for projection in with_dependants(projections) {
        reset_one(db, tenant, projection).await?;
    }
    Ok(())
}

async fn reset_one(db: &Transaction<'_>, tenant: TenantId, projection: Projection) -> Result<()> {
    let (name, version) = (projection.name(), projection.version());
    let mut restarted = vec![name];
    // Recomputing is also what triggers the search for secrets in earlier events.
    if matches!(projection, Projection::Ledger | Projection::Secrets)
        || RECOMPUTED.contains(&projection)
    {
        let all_stale = "insert into stale_sessions select distinct tenant, session from log_events where tenant = $1
            on conflict (tenant, session) do update set since = 0";
        sql::execute(db, all_stale, &[&tenant]).await?;
        restarted.extend(RECOMPUTED.map(Projection::name));
    }
    for table in projection.tables() {
        db.execute(&format!("delete from {table} where tenant = $1"), &[&tenant]).await?;
    }
    let restart = "update checkpoints set position = 0, version = case projection when $2 then $3 else version end
        where tenant = $1 and projection = any($4)";
    sql::execute(db, restart, &[&tenant, &name, &version, &restarted]).await?;
    Ok(())
}

async fn move_checkpoints(
    db: &Transaction<'_>,
    tenant: TenantId,
    projections: &[Projection],
    position: Position,
) -> Result<()> {
    let names: Vec<_> = projections.iter().map(|projection| projection.name()).collect();
    let update = "update checkpoints set position = $3 where tenant = $1 and projection = any($2) and position < $3";
    sql::execute(db, update, &[&tenant, &names, &position]).await.map(drop)
}

/// Folds up to the head as it was at the start, or a busy writer could keep a reader here for ever.
async fn fold_to_head(store: &Store, client: &mut Client) -> Result<()> {
    let (head, mut seen) = (store.head_in(client).await?, SeenKeys::default());
    while fold_batch(store, client, head, &mut Vec::new(), &mut seen).await? < head {}
    Ok(())
}

/// Folds the next events up to `head`. They are read from the log, unless they can be taken
/// from those `in_memory`. Returns the position that every fold has reached.
pub(crate) async fn fold_batch(
    store: &Store,
    client: &mut Client,
    head: Position,
    in_memory: &mut Vec<RecordedEvent>,
    seen: &mut SeenKeys,
) -> Result<Position> {
    let (tenant, db) = (store.tenant(), client.transaction().await?);
    let reached = lock(&db, tenant).await?;
    let after = reached.into_iter().min().unwrap_or_default();
    in_memory.retain(|event| event.position > after);
    let are_next = in_memory.iter().map(|event| event.position.0).eq(after.0 + 1..=head.0);
    let mut through = if are_next { head } else { head.min(after + EVENTS_AT_ONCE) };
    if through > after {
        let waiting =
            if are_next { in_memory } else { &mut store.read(&db, after, through).await? };
        let batch = Batch::take(store, &db, waiting).await?;
        through = waiting.first().map_or(through, |left| left.position - 1);
        fold(store, &db, reached.map(|reached| batch.after(reached)), through, seen).await?;
        // Only erasures that are new to the ledger need a refold: a rebuild reads what is left
        // anyway.
        let new = batch.after(reached[0]);
        let erased = new.iter().filter(|recorded| erases(&recorded.event.fact));
        let mut changed = replica::sessions_cleaned_by(store, &db, &new).await?;
        changed.extend(erased.map(|recorded| recorded.event.session));
        if !changed.is_empty() {
            let reached = reached.map(|reached| reached.max(through));
            refold(store, &db, &Vec::from_iter(changed), reached).await?;
        }
        move_checkpoints(&db, tenant, &FOLDED, through).await?;
    }
    db.commit().await?;
    Ok(through)
}

/// Gives each of [`FOLDED`] its events. The ledger then holds the log through `ledger_at`.
async fn fold(
    store: &Store,
    db: &Transaction<'_>,
    [ledger, search, files, secrets]: [Batch; FOLDED.len()],
    ledger_at: Position,
    seen: &mut SeenKeys,
) -> Result<()> {
    let tenant = store.tenant();
    // Going through the text takes about as long as all the rest, and needs no database.
    let filters = search.spawn(search::filters);
    let words = search.spawn(search::word_rows);
    let scanner = secrets::Scanner::load(db, tenant).await?;
    let scan = secrets.spawn(|batch| scanner.scan(batch));
    ledger::fold(store, db, &ledger, ledger_at, seen).await?;
    files::fold(store, db, &files).await?;
    filters.await?.write(db, tenant).await?;
    scan.await?.write(db, tenant, ledger_at).await?;
    words.await?.write(db, tenant).await
}

fn erases(fact: &Fact) -> bool {
    matches!(
        fact,
        Fact::ContentErased { .. } | Fact::CopiesErased { .. } | Fact::ContentRedacted { .. }
    )
}

/// Makes the rows of `sessions` what they would be had their erased content never been folded.
async fn refold(
    store: &Store,
    db: &Transaction<'_>,
    sessions: &[SessionId],
    reached: [Position; FOLDED.len()],
) -> Result<()> {
    let (tenant, [ledger_at, ..]) = (store.tenant(), reached);
    let positions = ledger::clear(db, tenant, sessions, ledger_at).await?;
    for table in FOLDED[1..].iter().flat_map(|projection| projection.tables()) {
        let clear = format!("delete from {table} where tenant = $1 and session = any($2)");
        db.execute(&clear, &[&tenant, &sessions]).await?;
    }
    for positions in positions.chunks(EVENTS_AT_ONCE as usize) {
        let mut waiting = store.read_at(db, positions).await?;
        while !waiting.is_empty() {
            let batch = Batch::take(store, db, &mut waiting).await?;
            let folded = reached.map(|reached| batch.through(reached));
            fold(store, db, folded, ledger_at, &mut SeenKeys::unknown()).await?;
        }
    }
    Ok(())
}

/// What one call of [`recompute_some`] did.
pub(crate) struct Recomputed {
    pub sessions: Vec<SessionId>,
    /// Whether no session is stale now.
    pub is_last: bool,
}

/// Recomputes some stale sessions other than those `skipped`.
pub(crate) async fn recompute_some(
    store: &Store,
    client: &mut Client,
    skipped: &[SessionId],
) -> Result<Recomputed> {
    let (tenant, db) = (store.tenant(), client.transaction().await?);
    let [ledger_at, search_at, _, secrets_at] = lock(&db, tenant).await?;
    // Skipped during an import, which would otherwise search the index again and again.
    if skipped.is_empty() && search_at >= secrets_at {
        secrets::search_earlier_events(store, &db).await?;
    }
    let sessions = recompute::stale(&db, tenant, skipped).await?;
    if !sessions.is_empty() {
        recompute::recompute(store, &db, &sessions, ledger_at).await?;
    }
    let is_last = skipped.is_empty() && recompute::stale(&db, tenant, &[]).await?.is_empty();
    if is_last {
        move_checkpoints(&db, tenant, &RECOMPUTED, ledger_at).await?;
    }
    db.commit().await?;
    Ok(Recomputed { sessions, is_last })
}
