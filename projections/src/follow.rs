//! Keeps the read models up with an import, from the events that it has just committed.

use std::collections::BTreeSet;

use annals_eventstore::{Recorded, Result, Store};
use tokio::sync::mpsc;

use crate::{catch_up, ledger::SeenKeys, runner};

/// Settling has a cost of its own, however few the sessions.
const SETTLE_EVERY: usize = 20_000;

/// Folds each of `batches` without reading it back, and catches up once there are no more.
pub async fn follow(store: &Store, mut batches: mpsc::Receiver<Vec<Recorded>>) -> Result<()> {
    let (mut seen, mut settled, mut waiting) = (SeenKeys::default(), Vec::new(), 0);
    while let Some(events) = batches.recv().await {
        let Some(head) = events.last().map(|last| last.position) else { continue };
        let mut db = store.client().await?;
        while runner::fold_batch(store, &mut db, head, &events, &mut seen).await? < head {}

        // A session that is not in this batch is most likely complete. If it grows after all it
        // waits for the end, so that none is settled over and over.
        waiting += events.len();
        if waiting >= SETTLE_EVERY {
            let growing = BTreeSet::from_iter(events.iter().map(|it| it.event.session));
            let passed_over = Vec::from_iter(growing.iter().chain(&settled).copied());
            drop(events);
            settled.extend(runner::settle_some(store, &mut db, &passed_over).await?);
            waiting = 0;
        }
    }
    catch_up(store).await?;
    if !settled.is_empty() {
        // Autovacuum may take a minute, and until then reports would look up every session in turn.
        let analyze = "analyze (skip_locked) sessions, usage_rollups";
        store.write(analyze, &[]).await?;
    }
    Ok(())
}
