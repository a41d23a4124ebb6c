//! Adds and removes schedules, and starts the runs that are due.

use std::mem;

use annals_domain::{Content, Event, Fact, RecordKey, SessionId, Timestamp, text};
use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use uuid::Uuid;

use super::{FollowUp, RunRegistry};
use crate::{
    error::{Error, Result},
    journal::RunOptions,
    payload::Payload,
    run_config,
    schedules::{Routine, Schedule, Scheduler, check_room},
    supervisor::Attendance,
};

/// A run that is later than this is skipped. If several were missed, only the last is started.
const MAX_LATENESS: TimeDelta = TimeDelta::hours(24);

const MAX_NAME_CHARS: usize = 60;

impl RunRegistry {
    /// Every schedule, the oldest first.
    pub async fn schedules(&self) -> Result<Vec<Schedule>> {
        Ok(self.0.schedules.read().await?.1)
    }

    /// Checks `routine` as if it were due now, and stores it.
    pub async fn schedule(&self, routine: Routine) -> Result<Schedule> {
        self.add_schedule(Uuid::new_v4(), None, routine).await
    }

    /// Removes the schedule that has this name, or whose id starts with it.
    pub async fn unschedule(&self, name: &str) -> Result<Schedule> {
        let (name, mut found) = (name.trim(), self.schedules().await?);
        found.retain(|it| {
            it.routine.name.eq_ignore_ascii_case(name)
                || name.len() >= 4 && it.id.to_string().starts_with(name)
        });
        match (found.pop(), found.is_empty()) {
            (Some(it), true) => self
                .0
                .schedules
                .append(self.schedule_event(
                    None,
                    Fact::ScheduleRemoved { schedule: it.id },
                    Content::default(),
                ))
                .await
                .map(|()| it),
            (Some(_), false) => {
                Err(Error::Invalid(format!("several schedules are called `{name}`. Give the id")))
            }
            (None, _) => Err(Error::Invalid(format!(
                "there is no schedule `{name}`. `annals schedule` lists them"
            ))),
        }
    }

    /// Starts every due run that no other process has started, and returns their sessions.
    pub fn run_due(&self) -> BoxFuture<'_, Result<Vec<SessionId>>> {
        Box::pin(async move {
            let mut started = Vec::new();
            loop {
                let (now, (expected_version, schedules)) =
                    (self.0.now(), self.0.schedules.read().await?);
                if let Some(ahead) = schedules.iter().find(|it| it.is_ahead_of(now)) {
                    let from_now = Fact::ScheduleClaimed { schedule: ahead.id, due: now };
                    self.0
                        .schedules
                        .append_at(
                            expected_version,
                            self.schedule_event(None, from_now, Content::default()),
                        )
                        .await?;
                    continue;
                }
                let Some(Schedule {
                    id: schedule, routine, next: Some(first), last_session, ..
                }) = schedules.into_iter().find(|it| it.next.is_some_and(|next| next <= now))
                else {
                    return Ok(started);
                };
                let bound = now - MAX_LATENESS;
                let after = |at: &Timestamp| {
                    routine.timing.after(*at).ok().flatten().filter(|due| *due <= now)
                };
                let due = std::iter::successors(
                    Some(first).filter(|first| *first > bound).or_else(|| after(&bound)),
                    after,
                )
                .last();
                let claim = self.schedule_event(
                    None,
                    Fact::ScheduleClaimed { schedule, due: due.unwrap_or(bound) },
                    Content::default(),
                );
                if !self.0.schedules.append_at(expected_version, claim).await? {
                    continue;
                }
                let (session, fault) = match due {
                    Some(_) => self.start_routine(routine, last_session).await.map_or_else(
                        |error| (None, error.to_string()),
                        |it| (Some(it), String::new()),
                    ),
                    None => (
                        None,
                        format!(
                            "it was due at {}, over a day before Annals next ran",
                            first.format("%F %H:%M UTC")
                        ),
                    ),
                };
                started.extend(session);
                self.0
                    .schedules
                    .append(self.schedule_event(
                        None,
                        Fact::ScheduleRan { schedule, session },
                        Content::text(fault),
                    ))
                    .await?;
            }
        })
    }

    async fn start_routine(
        &self,
        Routine { prompt, options, session, .. }: Routine,
        last: Option<SessionId>,
    ) -> Result<SessionId> {
        if let Some(session) = session {
            return match self
                .send(session, RunOptions::default(), prompt, Attendance::Attended, true)
                .await?
            {
                FollowUp::Started(watch) => watch.session().await,
                FollowUp::Queued => Ok(session),
            };
        }
        if let Some(last) = last {
            self.recover().await?;
            if self.state(last).await.is_ok_and(|state| state.outcome.is_none()) {
                return Err(Error::Refused("its previous run had not finished".into()));
            }
        }
        self.start(options, prompt, Attendance::Attended).await?.session().await
    }

    fn schedule_event(&self, session: Option<SessionId>, fact: Fact, content: Content) -> Event {
        let session = session.unwrap_or(SessionId(Uuid::nil()));
        Event::new(session, RecordKey(Uuid::new_v4()), self.0.now(), fact).with(content)
    }
}

impl Scheduler for RunRegistry {
    fn add_schedule(
        &self,
        id: Uuid,
        author: Option<SessionId>,
        mut routine: Routine,
    ) -> BoxFuture<'_, Result<Schedule>> {
        Box::pin(async move {
            run_config::check_prompt(&routine.prompt)?;
            let next = routine.timing.after(self.0.now()).map_err(Error::Invalid)?;
            next.ok_or_else(|| {
                Error::Invalid("that schedule would never be due. Give a time in the future".into())
            })?;
            match routine.session {
                Some(session) => _ = self.state(session).await?,
                None => {
                    (routine.options, routine.prompt) =
                        self.check_start(routine.options, routine.prompt).await?
                }
            }
            let (subject, text) = (mem::take(&mut routine.name), mem::take(&mut routine.prompt));
            let mut content = Content { subject, text, ..Content::default() };
            self.withhold_from(&mut content).await?;
            let is_named = !content.subject.trim().is_empty();
            let name = if is_named { &content.subject } else { &content.text };
            content.subject = text::one_line(name, MAX_NAME_CHARS);
            let content = routine.attach_to(content);
            (routine.name, routine.prompt) = (content.subject.clone(), content.text.clone());
            let set = self.schedule_event(
                author.or(routine.session),
                Fact::ScheduleSet { schedule: id },
                content,
            );
            loop {
                let (version, known) = self.0.schedules.read().await?;
                if let Some(same) = known.iter().find(|it| it.id == id) {
                    return Ok(same.clone());
                }
                check_room(&known, is_named.then_some(&routine.name))?;
                if self.0.schedules.append_at(version, set.clone()).await? {
                    return Ok(Schedule {
                        id,
                        routine,
                        next,
                        last_session: None,
                        last_fault: None,
                    });
                }
            }
        })
    }
}
