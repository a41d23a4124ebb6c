//! What a process that stays up does of its own accord.

use annals_config::Settings;
use chrono::TimeDelta;

use super::RunRegistry;
use crate::{
    error::Result,
    journal::{QuestionKind, RunOptions},
    presence,
    supervisor::Attendance,
};

/// An older question is left for the person to take up.
const STALE_AFTER: TimeDelta = TimeDelta::days(1);

impl RunRegistry {
    /// Takes up the runs that were waiting at a question or a plan when Annals stopped, if presence
    /// puts a limit on that wait. Says how many there were.
    pub async fn revive(&self) -> Result<usize> {
        let (host, now, mut revived) = (self.host(), self.0.now(), 0);
        let presence = presence::presence_status(&host.store, host.device).await?.at(now).presence;
        let patience = Settings::load(&host.paths)?.agents.engine.patience(presence);
        if patience.question_seconds == 0 && patience.plan_seconds == 0 {
            return Ok(0);
        }
        for session in
            annals_projections::agents::asking_since(&host.store, now - STALE_AFTER).await?
        {
            let Ok(state) = self.state(session).await else { continue };
            let limit = match state.left_wanting.filter(|_| state.was_abandoned) {
                Some(QuestionKind::Reply) => patience.question_seconds,
                Some(QuestionKind::Approval) => patience.plan_seconds,
                _ => 0,
            };
            if limit > 0 {
                match self
                    .send(
                        session,
                        RunOptions::default(),
                        String::new(),
                        Attendance::Attended,
                        false,
                    )
                    .await
                {
                    Ok(_) => revived += 1,
                    Err(error) => {
                        tracing::info!(%error, %session, "a waiting run could not be taken up")
                    }
                }
            }
        }
        Ok(revived)
    }
}
