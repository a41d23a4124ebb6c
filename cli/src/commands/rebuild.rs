//! `annals rebuild`.

use std::time::Instant;

use annals_diagnostics::measured;
use annals_eventstore::Store;
use annals_projections::Projection;

use crate::{app::App, error::Result, term::format::counted};

pub async fn run(app: &App, store: &Store, only: Option<Projection>) -> Result {
    let started = Instant::now();
    let projections = only.map_or_else(|| Projection::ALL.to_vec(), |one| vec![one]);
    let rebuilt = measured("rebuild", annals_projections::rebuild(store, &projections)).await;
    super::diagnostics::save_counts(app);
    rebuilt?;

    let (names, events) =
        (Vec::from_iter(projections.into_iter().map(Projection::name)), store.head().await?);
    let (all, seconds) = (counted(events, "event"), started.elapsed().as_secs_f64());
    let said = format!("Rebuilt {} from {all} in {seconds:.1} s.", names.join(", "));
    app.say(&serde_json::json!({ "projections": names, "events": events }), said)
}
