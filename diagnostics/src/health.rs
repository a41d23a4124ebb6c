//! How Annals itself is doing. None of this is sent: a snapshot has only buckets of it.

use std::cmp::Reverse;

use annals_config::{Paths, Settings};
use annals_eventstore::Store;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    Machine, Monitor, Outbox, Result, Serving, Status, folder::Folder, operations::unsaved,
    processes, state::State,
};

/// How Annals is doing.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Health {
    /// The events in the log.
    pub events: i64,
    /// The size of the database, read models included.
    pub store_bytes: i64,
    /// How far behind the log each read model is.
    pub projections: Vec<Lag>,
    /// What every Annals with this home has done: its own work, and then requests by frequency.
    pub operations: Vec<OperationHealth>,
    /// `annals serve`, if it is running.
    pub serving: Option<Serving>,
    /// The machine.
    pub machine: Machine,
    /// How the sending of snapshots stands.
    pub snapshots: Status,
    /// The settings that cannot be used.
    pub faults: Vec<String>,
}

/// How far behind the log a read model is.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Lag {
    /// Its name.
    pub name: &'static str,
    /// The events that it has yet to take in.
    pub behind: i64,
}

/// How one operation has gone.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct OperationHealth {
    /// A word such as `import`, or a method and a route.
    pub name: String,
    /// How often it succeeded.
    pub succeeded: u64,
    /// How often it failed. A request fails with any status from 400 up.
    pub failed: u64,
    /// The median time, within 9%.
    pub median_ms: f64,
    /// The 95th percentile, likewise.
    pub p95_ms: f64,
    /// The longest.
    pub max_ms: f64,
}

/// Looks, which takes a fifth of a second. Without a `monitor`, the process that serves is another.
pub async fn health(paths: &Paths, store: &Store, monitor: Option<&Monitor>) -> Result<Health> {
    let (events, behind) = annals_projections::lag(store).await?;
    let backend = annals_projections::diagnostics::local_backend(store).await?;
    let (mut operations, saved) = {
        let folder = Folder::open(paths)?;
        (State::load(&folder)?.operations, Serving::saved(&folder)?)
    };
    operations.merge(&unsaved());
    let mut operations = Vec::from_iter(operations.0.into_iter().map(|(name, timing)| {
        let [median_ms, p95_ms, max_ms] =
            [0.5, 0.95, 1.0].map(|share| (timing.percentile(share) * 100.0).round() / 100.0);
        OperationHealth {
            name,
            succeeded: timing.succeeded,
            failed: timing.failed,
            median_ms,
            p95_ms,
            max_ms,
        }
    }));
    operations
        .sort_by_key(|it| (it.name.contains(' '), Reverse(it.succeeded.saturating_add(it.failed))));

    let serving = monitor.map(Monitor::serving).or(saved);
    let looked = tokio::task::spawn_blocking(move || processes::look(serving, backend));
    let (machine, serving) = looked.await.unwrap_or_default();
    Ok(Health {
        events,
        store_bytes: store.size().await?,
        projections: behind.map(|(it, behind)| Lag { name: it.name(), behind }).into(),
        operations,
        serving,
        machine,
        snapshots: Outbox::new(paths, store).status()?,
        faults: Settings::load(paths)?.faults.into_iter().map(|fault| fault.message).collect(),
    })
}
