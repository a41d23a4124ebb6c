//! `annals rebuild`.

use std::time::Instant;

use annals_diagnostics::measured;
use annals_eventstore::Store;
use annals_projections::Projection;

use crate::{
    app::App,
    error::Result,
    term::{format::counted, style::PLAIN},
};

pub async fn run(app: &App, store: &Store, only: Option<Projection>) -> Result {
    let started = Instant::now();
    let projections = only.map_or_else(|| Projection::ALL.to_vec(), |one| vec![one]);
    let rebuilt = measured("rebuild", annals_projections::rebuild(store, &projections)).await;
    super::diagnostics::save_counts(app);
    rebuilt?;

    let (names, events) =
        (Vec::from_iter(projections.into_iter().map(Projection::name)), store.head().await?);
    let mut out = app.output();
    if app.options.json {
        return Ok(out.json(&serde_json::json!({ "projections": names, "events": events }))?);
    }
    let seconds = started.elapsed().as_secs_f64();
    out.line(
        PLAIN,
        format!(
            "Rebuilt {} from {} in {seconds:.1} s.",
            names.join(", "),
            counted(events, "event")
        ),
    )?;
    Ok(out.finish()?)
}
