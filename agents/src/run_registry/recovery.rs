//! Closes runs whose supervisor died.

use annals_domain::SessionId;
use annals_projections::sessions;
use futures_util::future::BoxFuture;

use super::RunRegistry;
use crate::{
    error::{Error, Result},
    journal::{self, RunState},
    launch,
    runtime::Host,
    supervisor::Recorder,
};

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
                launch::import_history(
                    self.host(),
                    &card.map(|card| card.agent).unwrap_or_default(),
                    state.started_at,
                )
                .await?;
            }
            Ok(state)
        })
    }
}
