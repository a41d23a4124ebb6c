//! Keeps the read models up with the log. Any number of processes may do so at once.

use annals_domain::{Fact, SessionId, TenantId};
use annals_eventstore::{
    Error, Recorded, Result, Store,
    sql::{self, Client, Transaction},
};

use crate::{
    files,
    ledger::{self, SeenKeys},
    projection::{FOLDED, Projection, SETTLED},
    search, secrets, settle,
};

/// An event's row holds at most 32 kB, so this bounds the memory of a batch.
const EVENTS_AT_ONCE: i64 = 2000;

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
    while !settle_some(store, &mut db, &[]).await?.is_empty() {}
    Ok(())
}

/// Whether every verdict on the events through `position` is in.
pub(crate) async fn is_settled(store: &Store, db: &Transaction<'_>, position: i64) -> Result<bool> {
    let query = "select from checkpoints where tenant = $1 and projection = $2 and position >= $3";
    let position = position.min(store.head_in(db).await?);
    let values: sql::Values = &[&store.tenant(), &Projection::Timeline.name(), &position];
    Ok(position <= 0 || !sql::query(db, query, values).await?.is_empty())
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
    reset(&db, store.tenant(), projections).await?;
    db.commit().await?;
    // So that the new rows take the place of the old.
    let tables: Vec<_> = with_dependants(projections)
        .iter()
        .flat_map(|projection| projection.tables())
        .copied()
        .collect();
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
    loop {
        let rows = sql::query(db, read, &[&tenant, &names.as_slice()]).await?;
        let state = |projection: Projection| {
            let row = rows.iter().find(|row| row.get::<_, &str>(0) == projection.name());
            row.map_or((0, 0), |row| (row.get::<_, i32>(1), row.get::<_, i64>(2)))
        };
        if let Some(newer) = Projection::ALL.into_iter().find(|it| state(*it).0 > it.version()) {
            return Err(Error::Newer { found: state(newer).0, known: newer.version() });
        }
        match Projection::ALL.into_iter().find(|it| state(*it).0 < it.version()) {
            Some(outdated) => reset(db, tenant, &[outdated]).await?,
            None => return Ok(FOLDED.map(|projection| state(projection).1)),
        }
    }
}

/// `projections`, and those that cannot stay as they are without them.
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
    // Settling is what has the secrets looked for in earlier events.
    if matches!(projection, Projection::Ledger | Projection::Secrets)
        || SETTLED.contains(&projection)
    {
        let all_stale = "insert into stale_sessions select distinct tenant, session from events where tenant = $1 on conflict do nothing";
        sql::execute(db, all_stale, &[&tenant]).await?;
        restarted.extend(SETTLED.map(Projection::name));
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
    position: i64,
) -> Result<()> {
    let names: Vec<_> = projections.iter().map(|projection| projection.name()).collect();
    let update = "update checkpoints set position = $3 where tenant = $1 and projection = any($2) and position < $3";
    sql::execute(db, update, &[&tenant, &names, &position]).await.map(drop)
}

/// Stops at the head as it was at the start, or a busy writer could keep a reader here for ever.
async fn fold_to_head(store: &Store, client: &mut Client) -> Result<()> {
    let (head, mut seen) = (store.head_in(client).await?, SeenKeys::default());
    while fold_batch(store, client, head, &[], &mut seen).await? < head {}
    Ok(())
}

/// Folds the next events up to `head`, decoded once for all, and read from the log unless they are
/// the events `at_hand`. Returns the position that every fold has reached.
pub(crate) async fn fold_batch(
    store: &Store,
    client: &mut Client,
    head: i64,
    at_hand: &[Recorded],
    seen: &mut SeenKeys,
) -> Result<i64> {
    let (tenant, db) = (store.tenant(), client.transaction().await?);
    let reached = lock(&db, tenant).await?;
    let after = reached.into_iter().min().unwrap_or_default();
    let at_hand = &at_hand[at_hand.partition_point(|event| event.position <= after)..];
    let are_next = at_hand.iter().map(|event| event.position).eq(after + 1..=head);
    let through = if are_next { head } else { head.min(after + EVENTS_AT_ONCE) };
    if through > after {
        let read = if are_next { Vec::new() } else { store.read(&db, after, through).await? };
        let events = if are_next { at_hand } else { &read };
        let beyond = |reached| &events[events.partition_point(|it| it.position <= reached)..];
        fold(store, &db, reached.map(beyond), through, seen).await?;
        // The ledger has yet to hear of these only if they are new; a rebuild reads what is left.
        let erased = beyond(reached[0]).iter().filter(|recorded| erases(&recorded.event.fact));
        let mut changed = store.sessions_cleaned_by(&db, beyond(reached[0])).await?;
        changed.extend(erased.map(|recorded| recorded.event.session));
        for session in changed {
            refold(store, &db, session, reached.map(|reached| reached.max(through))).await?;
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
    [ledger, search, files, secrets]: [&[Recorded]; FOLDED.len()],
    ledger_at: i64,
    seen: &mut SeenKeys,
) -> Result<()> {
    ledger::fold(store, db, ledger, ledger_at, seen).await?;
    search::fold(store, db, search).await?;
    files::fold(store, db, files).await?;
    secrets::fold(store, db, secrets, ledger_at).await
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
    let (tenant, [ledger_at, ..]) = (store.tenant(), reached);
    let positions = ledger::clear(db, tenant, session, ledger_at).await?;
    for table in FOLDED[1..].iter().flat_map(|projection| projection.tables()) {
        let clear = format!("delete from {table} where tenant = $1 and session = $2");
        db.execute(&clear, &[&tenant, &session]).await?;
    }
    for positions in positions.chunks(EVENTS_AT_ONCE as usize) {
        let events = store.read_at(db, positions).await?;
        let folded = |reached| &events[..events.partition_point(|it| it.position <= reached)];
        fold(store, db, reached.map(folded), ledger_at, &mut SeenKeys::unknown()).await?;
    }
    Ok(())
}

/// Recomputes some stale sessions other than those `passed_over`, and returns them.
pub(crate) async fn settle_some(
    store: &Store,
    client: &mut Client,
    passed_over: &[SessionId],
) -> Result<Vec<SessionId>> {
    let (tenant, db) = (store.tenant(), client.transaction().await?);
    let [ledger_at, search_at, _, secrets_at] = lock(&db, tenant).await?;
    // Not in the middle of an import, which would go through the index again and again.
    if passed_over.is_empty() && search_at >= secrets_at {
        secrets::search_earlier_events(store, &db).await?;
    }
    let sessions = settle::stale(&db, tenant, passed_over).await?;
    if !sessions.is_empty() {
        settle::settle(store, &db, sessions.clone(), ledger_at).await?;
    } else if passed_over.is_empty() {
        move_checkpoints(&db, tenant, &SETTLED, ledger_at).await?;
    }
    db.commit().await?;
    Ok(sessions)
}
