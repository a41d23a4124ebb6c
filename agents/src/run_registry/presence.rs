//! Sets the user's presence, and resumes interrupted runs whose questions can then expire.

use annals_config::Settings;
use annals_domain::{Event, Fact, RecordKey, SessionId, Timestamp, agent::Presence};
use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use uuid::Uuid;

use super::RunRegistry;
use crate::{
    error::{Error, Result},
    journal::{self, QuestionKind, RunOptions},
    presence::{self, PresenceStatus},
    supervisor::Attendance,
};

/// An older question is left for the user to resume.
const STALE_AFTER: TimeDelta = TimeDelta::days(1);

impl RunRegistry {
    /// Sets the user's presence from now on. At `until` they are online again.
    pub async fn set_presence(
        &self,
        presence: Presence,
        until: Option<Timestamp>,
    ) -> Result<PresenceStatus> {
        let (host, since) = (self.host(), self.0.now());
        if until.is_some_and(|until| until <= since || presence == Presence::Online) {
            return Err(Error::Invalid(
                "a return time must be in the future, and only goes with away or invisible".into(),
            ));
        }
        let event = Event::new(
            SessionId(Uuid::nil()),
            RecordKey(Uuid::new_v4()),
            since,
            Fact::PresenceSet { presence, until },
        );
        journal::append(&host.store, presence::stream(host.device), event).await?;
        Ok(PresenceStatus { presence, since, until })
    }

    /// Resumes the runs that were waiting on a question or a plan when Annals stopped, if the
    /// user's presence limits that wait. Returns how many there were.
    pub fn revive(&self) -> BoxFuture<'_, Result<usize>> {
        Box::pin(async move {
            let (host, now, mut revived) = (self.host(), self.0.now(), 0);
            let presence =
                presence::presence_status(&host.store, host.device).await?.at(now).presence;
            let limits = Settings::load(&host.paths)?.agents.engine.patience(presence);
            if limits.question_seconds == 0 && limits.plan_seconds == 0 {
                return Ok(0);
            }
            for session in
                annals_projections::agents::asking_since(&host.store, now - STALE_AFTER).await?
            {
                let Ok(state) = self.state(session).await else { continue };
                let limit = match state.abandoned_question.filter(|_| state.was_abandoned) {
                    Some(QuestionKind::Reply) => limits.question_seconds,
                    Some(QuestionKind::Approval) => limits.plan_seconds,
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
                            tracing::info!(%error, %session, "a waiting run could not be resumed")
                        }
                    }
                }
            }
            Ok(revived)
        })
    }
}
