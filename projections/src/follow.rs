//! Keeps the read models up with an import, from the events that it has just committed.

use std::collections::BTreeSet;

use annals_eventstore::{RecordedEvent, Result, Store};
use tokio::sync::mpsc;

use crate::{catch_up, ledger::SeenKeys, runner};

/// Recomputing has a fixed cost, however few the sessions are.
const RECOMPUTE_EVERY: usize = 20_000;

/// Folds each of `batches` without reading it back, and catches up once there are no more.
pub async fn follow(store: &Store, mut batches: mpsc::Receiver<Vec<RecordedEvent>>) -> Result<()> {
    let (mut seen, mut recomputed, mut waiting) = (SeenKeys::default(), Vec::new(), 0);
    while let Some(mut events) = batches.recv().await {
        let Some(head) = events.last().map(|last| last.position) else { continue };
        let growing = BTreeSet::from_iter(events.iter().map(|it| it.event.session));
        waiting += events.len();
        let mut db = store.client().await?;
        while runner::fold_batch(store, &mut db, head, &mut events, &mut seen).await? < head {}

        // A session that is not in this batch is probably complete. If it grows after all, it waits
        // for the end, so that no session is recomputed over and over.
        if waiting >= RECOMPUTE_EVERY {
            let skipped = Vec::from_iter(growing.iter().chain(&recomputed).copied());
            recomputed.extend(runner::recompute_some(store, &mut db, &skipped).await?.sessions);
            waiting = 0;
        }
    }
    catch_up(store).await?;
    if !recomputed.is_empty() {
        // Autovacuum may take a minute, and until then reports would look up every session in turn.
        let analyze = "analyze (skip_locked) sessions, usage_rollups";
        store.write(analyze, &[]).await?;
    }
    Ok(())
}
