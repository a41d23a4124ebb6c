//! Follow-ups, answers and cancelling, from any process.

use std::time::Duration;

use annals_config::agents::Keys;
use annals_domain::{Content, Fact, RecordKey, SessionId};
use futures_util::future::BoxFuture;

use super::{FollowUp, RunRegistry, supervision::Supervision};
use crate::{
    error::{Error, Result},
    journal::{self, Answer, Journal, QuestionKind, RunOptions},
    payload::Payload,
    providers::keys,
    run_config::{self, RunRequest},
    runtime::Host,
    supervisor::{Attendance, key_marks},
};

const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(50);
/// The lock of a supervisor that died is released a moment later.
const TRIES_WHILE_RUNNING: u32 = 20;

impl RunRegistry {
    /// Sends a follow-up. If the session is running, it is queued if `may_queue` is set and refused
    /// otherwise. With an empty prompt, an interrupted built-in agent continues.
    pub fn send(
        &self,
        session: SessionId,
        options: RunOptions,
        prompt: String,
        attendance: Attendance,
        may_queue: bool,
    ) -> BoxFuture<'_, Result<FollowUp>> {
        Box::pin(async move {
            let Host { store, device, .. } = self.host();
            let (journal, (supervision, watch)) =
                (Journal::new(*device, session), Supervision::new(self, attendance));
            let mut tries = 0;
            let (state, is_ours) = loop {
                let state = self.state(session).await?;
                let is_ours = self.0.locks.take(session).await?;
                tries += u32::from(state.outcome.is_none());
                // After a run has ended, its supervisor keeps the lock while it reads the history file.
                if is_ours || may_queue || tries > TRIES_WHILE_RUNNING {
                    break (state, is_ours);
                }
                tokio::time::sleep(LOCK_RETRY_INTERVAL).await;
            };
            if is_ours {
                let planned = async {
                    let state = self.close_abandoned(session).await?;
                    let handled_requests =
                        state.handled_requests(store.version(journal.requests).await?);
                    let request =
                        RunRequest { options, prompt, earlier: Some(state), placement: None };
                    Ok::<_, Error>((supervision.configure(request).await?, handled_requests))
                };
                return match planned.await {
                    Ok((config, handled_requests)) => {
                        supervision.spawn(config, handled_requests, Some(session));
                        Ok(FollowUp::Started(watch))
                    }
                    Err(error) => {
                        self.0.locks.release(session).await;
                        Err(error)
                    }
                };
            }
            if !may_queue {
                return Err(Error::Busy);
            }
            // Check it now, since the process that takes it from the queue cannot tell the sender.
            run_config::check_prompt(&prompt)?;
            let message = options.attach_to(Content::text(&prompt));
            supervision
                .configure(RunRequest { options, prompt, earlier: Some(state), placement: None })
                .await?;
            self.request(session, Fact::MessageQueued, message).await?;
            // The supervisor may have checked the queue for the last time just before this was
            // added.
            match supervision.take_queued(session).await? {
                Some((config, handled_requests)) => {
                    supervision.spawn(config, handled_requests, Some(session));
                    Ok(FollowUp::Started(watch))
                }
                None => Ok(FollowUp::Queued),
            }
        })
    }

    /// Answers the open question, which must be `question` if that is given.
    pub fn answer(
        &self,
        session: SessionId,
        question: Option<RecordKey>,
        answer: Answer,
    ) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let open = self
                .state(session)
                .await?
                .question
                .filter(|open| question.is_none_or(|id| id == open.id));
            let open = open.ok_or(Error::NoSuchQuestion)?;
            let (allowed, content) = answer.for_question(&open.details)?;
            if let (Answer::Reply(secret), QuestionKind::Secret) = (answer, open.details.wants) {
                if !self.0.locks.holds(session).await {
                    return Err(Error::Invalid(
                        "a secret is never stored, so it cannot be passed to another process. Type it where the run was started".into(),
                    ));
                }
                self.0.vault.keep(&self.host().store, session, open.id, secret).await?;
            }
            self.request(session, Fact::PermissionAnswered { question: open.id, allowed }, content)
                .await
        })
    }

    /// Asks the session's run to stop, and drops what is queued behind it.
    pub async fn cancel(&self, session: SessionId) -> Result<()> {
        self.stop(session, "").await
    }

    /// The same, except that with a `reason` the run fails.
    pub async fn stop(&self, session: SessionId, reason: &str) -> Result<()> {
        let state = journal::state(&self.host().store, self.host().device, session).await?;
        if state
            .ok_or(Error::ReadOnly)
            .map(|state| state.outcome.is_some() && state.queued.is_empty())?
        {
            return Err(Error::Refused("the session is not running".into()));
        }
        self.request(session, Fact::CancelRequested, Content::text(reason)).await
    }

    async fn request(&self, session: SessionId, fact: Fact, mut content: Content) -> Result<()> {
        self.withhold_from(&mut content).await?;
        Journal::new(self.host().device, session)
            .request(&self.host().store, fact, content)
            .await?;
        self.0.requested.notify_waiters();
        Ok(())
    }

    /// Masks keys and secrets in what the user wrote.
    pub(crate) async fn withhold_from(&self, content: &mut Content) -> Result<()> {
        if !content.text.is_empty() {
            let Host { store, paths, environment, .. } = self.host();
            let mut marks = key_marks(&keys::known_keys(&Keys(paths).load()?, environment));
            annals_eventstore::import::add_withheld(store, &mut marks).await?;
            marks.scrub_content(content);
        }
        Ok(())
    }
}
