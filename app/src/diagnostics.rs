//! Where agents waste time and money, how Annals itself is doing, and the snapshots of that.

use annals_diagnostics::{Health, Outbox};
use annals_projections::diagnostics;
use chrono::Utc;

use crate::{App, Filters, Home, Result, context::Freshness};

pub use annals_projections::diagnostics::{
    Change, Figures, Finding, Named, Report, SessionCounts, ToolCalls, ToolRow,
};

/// Outcomes, durations and errors by tool, model and agent, and the sessions that stand out.
pub async fn report(app: &App, filters: &Filters) -> Result<Report> {
    let (filter, zone) = (filters.resolve(app, Freshness::Recent).await?, filters.zone(app)?);
    Ok(diagnostics::report(&app.log, &filter, app.prices()?, zone, Utc::now()).await?)
}

/// How Annals is doing. The read models are not caught up first, which would hide their lag.
pub async fn health(app: &App) -> Result<Health> {
    Ok(annals_diagnostics::health(&app.home.paths, &app.log, app.monitor.as_ref()).await?)
}

/// What previews and sends snapshots.
pub async fn outbox(app: &App) -> Result<Outbox> {
    Ok(Outbox::new(&app.home.paths, app.store(Freshness::Recent).await?))
}

/// Keeps the counts of this process's operations. Nothing that it did depends on that.
pub(crate) fn save_counts(home: &Home) {
    if let Err(error) = annals_diagnostics::save_counts(&home.paths) {
        tracing::warn!(%error, "cannot keep the counts of operations");
    }
}
