//! The history that a launched CLI writes, and what that says of the run's cost.

use std::time::Duration;

use annals_config::Settings;
use annals_domain::{SessionId, Timestamp, pricing::PriceTable};
use annals_eventstore::import;
use annals_ingest::Discovery;
use annals_projections::{
    sessions::{self, LookupError},
    usage::{Totals, model_of},
};
use chrono::TimeDelta;
use futures_util::future::BoxFuture;

use crate::{
    error::Result,
    run_config::{self, limit_reached, unpriced},
    runtime::Host,
};

/// Some file systems round modification times to this.
const COARSEST_FILE_TIME: TimeDelta = TimeDelta::seconds(2);
const COUNT_COST_EVERY: Duration = Duration::from_secs(1);

/// Imports what `agent` has written `since`, and catches the read models up.
pub(crate) fn import_history<'a>(
    host: &'a Host,
    agent: &'a str,
    since: Timestamp,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let Host { store, device, paths, environment, .. } = host;
        let mut locations = annals_sources::vendors::locations(environment);
        locations.retain(|location| location.vendor.name == agent);
        let found = tokio::task::spawn_blocking(move || Discovery::in_locations(&locations));
        let mut discovery = found.await.unwrap_or_default();
        discovery.files.retain(|file| file.modified >= since - COARSEST_FILE_TIME);
        if !discovery.files.is_empty() {
            let lock = import::lock(store, *device).await?;
            let exclusions = run_config::exclusions(environment, &Settings::load(paths)?);
            annals_ingest::import(store, &lock, discovery, &exclusions, |_| {}).await?;
        }
        Ok(annals_projections::catch_up(store).await?)
    })
}

/// A run's cost limit. A CLI prints its tokens only at the end, but writes them down as it goes.
pub(super) struct CostLimit {
    host: Host,
    agent: String,
    cents: u64,
    prices: PriceTable,
    started_at: Timestamp,
    /// What the session had used before this run.
    earlier: Totals,
}

impl CostLimit {
    /// For a run that is about to start, in `session` if that exists already.
    pub async fn new(
        host: &Host,
        agent: String,
        cents: u64,
        session: Option<SessionId>,
    ) -> Result<Self> {
        let (host, prices) = (host.clone(), annals_config::load_prices(&host.paths)?);
        let (started_at, earlier) = (chrono::Utc::now(), Totals::default());
        let mut limit = Self { host, agent, cents, prices, started_at, earlier };
        if let Some(session) = session {
            limit.earlier = limit.used(session).await?;
        }
        Ok(limit)
    }

    /// Waits until the run must stop, and returns the reason.
    pub async fn reached(self, session: SessionId) -> String {
        loop {
            tokio::time::sleep(COUNT_COST_EVERY).await;
            let used = match self.used(session).await {
                Ok(used) => used,
                Err(error) => return format!("Stopped, since its cost cannot be counted: {error}"),
            };
            if let Some(model) =
                used.unpriced_models.difference(&self.earlier.unpriced_models).next()
            {
                return format!("Stopped: {}", unpriced(&self.host, model_of(model)));
            }
            let [now, before] = [&used, &self.earlier].map(|it| it.cost_usd().unwrap_or_default());
            if let Some(reason) = limit_reached(self.cents, now - before) {
                return reason;
            }
        }
    }

    async fn used(&self, session: SessionId) -> Result<Totals> {
        import_history(&self.host, &self.agent, self.started_at).await?;
        match sessions::get(&self.host.store, session, &self.prices).await {
            Ok(session) => Ok(session.whole().clone()),
            Err(LookupError::Store(error)) => Err(error.into()),
            Err(_) => Ok(Totals::default()),
        }
    }
}
