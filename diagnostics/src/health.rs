//! The health of Annals itself. None of this is sent: snapshots hold only coarse buckets.

use std::cmp::Reverse;

use annals_config::{Paths, Settings};
use annals_eventstore::Store;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    Machine, Monitor, Outbox, Result, ServeProcess, Status, folder::LockedFolder,
    operations::unsaved, processes, state::SavedState,
};

/// The health of Annals.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Health {
    /// The events in the log.
    pub events: i64,
    /// The size of the database, read models included.
    pub store_bytes: i64,
    /// How far behind the log each read model is.
    pub projections: Vec<ProjectionLag>,
    /// The operations of every process that used this home: Annals' work first, then requests by
    /// frequency.
    pub operations: Vec<OperationHealth>,
    /// `annals serve`, if it is running.
    pub serving: Option<ServeProcess>,
    /// The machine.
    pub machine: Machine,
    /// The state of sending snapshots.
    pub snapshots: Status,
    /// The settings that cannot be used.
    pub faults: Vec<String>,
}

/// How far behind the log a read model is.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Lag)]
pub struct ProjectionLag {
    /// Its name.
    pub name: &'static str,
    /// The number of events that it has not processed yet.
    pub behind: i64,
}

/// The counts and timings of one operation.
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
    /// The 95th percentile, within 9%.
    pub p95_ms: f64,
    /// The longest time.
    pub max_ms: f64,
}

/// Measures the current health, which takes a fifth of a second. Pass the `monitor` if this process
/// is `annals serve`.
pub async fn health(paths: &Paths, store: &Store, monitor: Option<&Monitor>) -> Result<Health> {
    let (events, behind) = annals_projections::lag(store).await?;
    let backend = annals_projections::diagnostics::local_backend(store).await?;
    let (mut operations, saved) = {
        let folder = LockedFolder::open(paths)?;
        (SavedState::load(&folder)?.operations, ServeProcess::saved(&folder)?)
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
    let looked = tokio::task::spawn_blocking(move || processes::measure(serving, backend));
    let (machine, serving) = looked.await.unwrap_or_default();
    Ok(Health {
        events,
        store_bytes: store.size().await?,
        projections: behind.map(|(it, behind)| ProjectionLag { name: it.name(), behind }).into(),
        operations,
        serving,
        machine,
        snapshots: Outbox::new(paths, store).status()?,
        faults: Settings::load(paths)?.faults.into_iter().map(|fault| fault.message).collect(),
    })
}
