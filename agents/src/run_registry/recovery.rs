//! Closes runs whose supervisor died, and imports the history that a CLI wrote.

use annals_config::Settings;
use annals_domain::{SessionId, Timestamp};
use annals_eventstore::import;
use annals_ingest::Discovery;
use annals_projections::sessions;
use chrono::TimeDelta;
use futures_util::future::BoxFuture;

use super::RunRegistry;
use crate::{
    error::{Error, Result},
    journal::{self, RunState},
    run_config,
    runtime::Host,
    supervisor::Recorder,
};

/// Some file systems round modification times to this.
const COARSEST_FILE_TIME: TimeDelta = TimeDelta::seconds(2);

impl RunRegistry {
    /// Records the end of this machine's runs whose supervisors died, and says how many there were.
    pub fn recover(&self) -> BoxFuture<'_, Result<usize>> {
        Box::pin(async move {
            let (Host { store, device, .. }, mut recovered) = (self.host(), 0);
            annals_projections::catch_up(store).await?;
            for session in annals_projections::agents::unfinished_runs(store).await? {
                let state = journal::state(store, *device, session).await?;
                if state.is_some_and(|state| state.outcome.is_none())
                    && self.0.locks.take(session).await?
                {
                    let closed = self.close_abandoned(session).await;
                    self.0.locks.release(session).await;
                    recovered += closed.map(|_| 1)?;
                }
            }
            Ok(recovered)
        })
    }

    /// Closes the session's last run if it is still open, and returns its state. The caller holds
    /// the lock, so such a run has no supervisor.
    pub(crate) fn close_abandoned(&self, session: SessionId) -> BoxFuture<'_, Result<RunState>> {
        Box::pin(async move {
            let state = journal::state(&self.host().store, self.host().device, session).await?;
            let state = state.ok_or(Error::ReadOnly)?;
            if state.outcome.is_none() {
                let mut recorder = Recorder::new(self.0.clone(), &[], None);
                recorder.open(session).await?;
                recorder.abandon();
                recorder.commit().await?;
                let card = sessions::cards(&self.host().store, &[session]).await?.pop();
                self.import_history(
                    &card.map(|card| card.agent).unwrap_or_default(),
                    state.started_at,
                )
                .await?;
            }
            Ok(state)
        })
    }

    /// Imports what `agent` has written `since`, and catches the read models up.
    pub(super) fn import_history<'a>(
        &'a self,
        agent: &'a str,
        since: Timestamp,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let host @ Host { store, device, paths, environment, .. } = self.host();
            let mut locations = annals_sources::vendors::locations(environment);
            locations.retain(|location| location.vendor.name == agent);
            let found = tokio::task::spawn_blocking(move || Discovery::in_locations(&locations));
            let mut discovery = found.await.unwrap_or_default();
            discovery.files.retain(|file| file.modified >= since - COARSEST_FILE_TIME);
            if !discovery.files.is_empty() {
                let (lock, exclusions) = (
                    import::lock(store, *device).await?,
                    run_config::exclusions(host, &Settings::load(paths)?),
                );
                annals_ingest::import(store, &lock, discovery, &exclusions, |_| {}).await?;
            }
            Ok(annals_projections::catch_up(store).await?)
        })
    }
}
