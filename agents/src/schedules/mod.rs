//! Routines that start sessions, and follow-ups within one.
//!
//! They are one stream. A process claims a due time by appending to it at the version that it read,
//! so of several that try, one succeeds.

mod timing;

use std::{collections::HashMap, mem};

use annals_domain::{Content, Event, Fact, RecordKey, SessionId, Timestamp, text};
use annals_eventstore::{Append, Error as StoreError, Stream, StreamReader};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::timing::ScheduleTiming;
use crate::{
    error::{Error, Result},
    journal::{self, RunOptions},
    run_config,
    run_registry::{FollowUp, RunRegistry},
    supervisor::Attendance,
};

/// A run that is later than this is left out. Of several that were missed, only the last is made.
const MAX_LATENESS: TimeDelta = TimeDelta::hours(24);
/// A clock that is put back by less than this repeats no run. One put back further was wrong.
const MAX_CLOCK_CORRECTION: TimeDelta = TimeDelta::hours(1);
const MAX_SCHEDULES: usize = 200;
const MAX_NAME_CHARS: usize = 60;

/// What is to be run, and when.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Routine {
    /// What people call it.
    #[serde(default)]
    pub name: String,
    /// What the agent is sent.
    #[serde(default)]
    pub prompt: String,
    /// When.
    pub timing: ScheduleTiming,
    /// How a new session is started.
    pub choices: RunOptions,
    /// The session that it goes to, if it starts none.
    pub session: Option<SessionId>,
}

/// A routine, and what has come of it.
#[derive(Clone, Debug, Serialize)]
pub struct Schedule {
    /// What it is named by.
    pub id: Uuid,
    /// What it is.
    #[serde(flatten)]
    pub routine: Routine,
    /// When it is next due; `None` if never again.
    pub next: Option<Timestamp>,
    /// The session that it last started or continued.
    pub last_session: Option<SessionId>,
    /// Why it did not, when last it was due.
    pub last_fault: Option<String>,
}

impl Schedule {
    /// Whether it would pass over due times, because it was set or last ran while the clock was ahead.
    fn is_ahead_of(&self, now: Timestamp) -> bool {
        let soonest = self.routine.timing.after(now + MAX_CLOCK_CORRECTION).ok().flatten();
        self.next.zip(soonest).is_some_and(|(next, soonest)| next > soonest)
    }
}

impl RunRegistry {
    /// Every schedule, the oldest first.
    pub async fn schedules(&self) -> Result<Vec<Schedule>> {
        Ok(self.read_schedules().await?.1)
    }

    /// Checks `routine` as if it were due now, and stores it.
    pub async fn schedule(&self, routine: Routine) -> Result<Schedule> {
        self.schedule_as(Uuid::new_v4(), None, routine).await
    }

    /// Storing one id again changes nothing. It is erased with the session that is its `author`.
    pub(crate) async fn schedule_as(
        &self,
        id: Uuid,
        author: Option<SessionId>,
        mut routine: Routine,
    ) -> Result<Schedule> {
        run_config::check_prompt(&routine.prompt)?;
        let next = routine.timing.after(self.0.now()).map_err(Error::Invalid)?;
        next.ok_or_else(|| Error::Invalid("that time never comes. Give one in the future".into()))?;
        match routine.session {
            Some(session) => _ = self.state(session).await?,
            None => {
                (routine.choices, routine.prompt) =
                    self.check_start(routine.choices, routine.prompt).await?
            }
        }
        let (subject, text) = (mem::take(&mut routine.name), mem::take(&mut routine.prompt));
        let mut content = Content { subject, text, ..Content::default() };
        self.withhold_from(&mut content).await?;
        let is_named = !content.subject.trim().is_empty();
        let name = if is_named { &content.subject } else { &content.text };
        content.subject = text::one_line(name, MAX_NAME_CHARS);
        content.input = serde_json::to_value(&routine).unwrap_or_default();
        (routine.name, routine.prompt) = (content.subject.clone(), content.text.clone());
        let set =
            self.event(author.or(routine.session), Fact::ScheduleSet { schedule: id }, content);
        loop {
            let (version, known) = self.read_schedules().await?;
            if let Some(same) = known.iter().find(|it| it.id == id) {
                return Ok(same.clone());
            }
            check_room(&known, is_named.then_some(&routine.name))?;
            if self.append_at(version, set.clone()).await? {
                return Ok(Schedule { id, routine, next, last_session: None, last_fault: None });
            }
        }
    }

    /// Removes the schedule that has this name, or whose id starts so.
    pub async fn unschedule(&self, name: &str) -> Result<Schedule> {
        let (name, mut found) = (name.trim(), self.schedules().await?);
        found.retain(|it| {
            it.routine.name.eq_ignore_ascii_case(name)
                || name.len() >= 4 && it.id.to_string().starts_with(name)
        });
        match (found.pop(), found.is_empty()) {
            (Some(it), true) => self
                .note_schedule(Fact::ScheduleRemoved { schedule: it.id }, Content::default())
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

    /// Starts all that is due and that no other process has started, and gives their sessions.
    pub async fn run_due(&self) -> Result<Vec<SessionId>> {
        let mut started = Vec::new();
        loop {
            let (now, (expected_version, schedules)) = (self.0.now(), self.read_schedules().await?);
            if let Some(ahead) = schedules.iter().find(|it| it.is_ahead_of(now)) {
                let from_now = Fact::ScheduleClaimed { schedule: ahead.id, due: now };
                self.append_at(expected_version, self.event(None, from_now, Content::default()))
                    .await?;
                continue;
            }
            let Some(Schedule { id: schedule, routine, next: Some(first), last_session, .. }) =
                schedules.into_iter().find(|it| it.next.is_some_and(|next| next <= now))
            else {
                return Ok(started);
            };
            let bound = now - MAX_LATENESS;
            let after =
                |at: &Timestamp| routine.timing.after(*at).ok().flatten().filter(|due| *due <= now);
            let due = std::iter::successors(
                Some(first).filter(|first| *first > bound).or_else(|| after(&bound)),
                after,
            )
            .last();
            let claim = self.event(
                None,
                Fact::ScheduleClaimed { schedule, due: due.unwrap_or(bound) },
                Content::default(),
            );
            if !self.append_at(expected_version, claim).await? {
                continue;
            }
            let (session, fault) = match due {
                Some(_) => self
                    .fire(routine, last_session)
                    .await
                    .map_or_else(|error| (None, error.to_string()), |it| (Some(it), String::new())),
                None => (
                    None,
                    format!(
                        "it was due at {}, over a day before Annals next ran",
                        first.format("%F %H:%M UTC")
                    ),
                ),
            };
            started.extend(session);
            self.note_schedule(Fact::ScheduleRan { schedule, session }, Content::text(fault))
                .await?;
        }
    }

    async fn fire(
        &self,
        Routine { prompt, choices, session, .. }: Routine,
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
                return Err(Error::Refused("its last run was still going".into()));
            }
        }
        self.start(choices, prompt, Attendance::Attended).await?.session().await
    }

    async fn read_schedules(&self) -> Result<(i64, Vec<Schedule>)> {
        let (store, stream) = (&self.host().store, self.schedule_stream());
        let (version, erasures) = (store.version(stream).await?, store.last_erasure().await?);
        if let (as_of, schedules) = &*self.0.schedules.lock()
            && *as_of == Some((version, erasures))
        {
            return Ok((version, schedules.clone()));
        }
        // Only the latest event of each kind matters to a schedule, and a failure apart from a success.
        let mut latest = HashMap::new();
        for (position, fact) in StreamReader::new(store, stream).history_facts().await? {
            let (schedule, session) = match fact {
                Fact::ScheduleRan { schedule, session } => (schedule, session),
                Fact::ScheduleSet { schedule }
                | Fact::ScheduleRemoved { schedule }
                | Fact::ScheduleClaimed { schedule, .. } => (schedule, None),
                _ => continue,
            };
            latest.insert((schedule, fact.kind(), session.is_some()), position);
        }
        let mut schedules = Vec::new();
        // These may be newer than `version`, and then whatever is appended at it is refused.
        for recorded in store.read_whole(&Vec::from_iter(latest.into_values())).await? {
            apply(&mut schedules, recorded.event);
        }
        schedules.retain(|it| it.next.is_some() || it.last_fault.is_some());
        *self.0.schedules.lock() = (Some((version, erasures)), schedules.clone());
        Ok((version, schedules))
    }

    /// Says whether the stream was still at `expected_version`, and so took `event`.
    async fn append_at(&self, expected_version: i64, event: Event) -> Result<bool> {
        let (id, stream) = (Uuid::new_v4(), self.schedule_stream());
        match self
            .host()
            .store
            .append(&Append { id, stream, expected_version, events: vec![event] })
            .await
        {
            Ok(_) => Ok(true),
            Err(StoreError::Conflict { .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    async fn note_schedule(&self, fact: Fact, content: Content) -> Result<()> {
        Ok(journal::append(
            &self.host().store,
            self.schedule_stream(),
            self.event(None, fact, content),
        )
        .await?)
    }

    fn event(&self, session: Option<SessionId>, fact: Fact, content: Content) -> Event {
        Event::new(
            session.unwrap_or(SessionId(Uuid::nil())),
            RecordKey(Uuid::new_v4()),
            self.0.now(),
            fact,
        )
        .with(content)
    }

    fn schedule_stream(&self) -> Stream {
        journal::stream(self.host().device, "schedules", "")
    }
}

/// Only a `name` that was chosen must be free: two follow-ups may well start with the same words.
fn check_room(known: &[Schedule], name: Option<&String>) -> Result<()> {
    let is_taken =
        |name: &String| known.iter().any(|it| it.routine.name.eq_ignore_ascii_case(name));
    Err(Error::Refused(match name {
        Some(name) if is_taken(name) => {
            format!("there is a schedule `{name}` already. Remove it first, or choose another name")
        }
        _ if known.len() >= MAX_SCHEDULES => format!(
            "there are {MAX_SCHEDULES} schedules, the most. Remove one with `annals schedule remove`"
        ),
        _ => return Ok(()),
    }))
}

fn apply(schedules: &mut Vec<Schedule>, Event { fact, content, at, .. }: Event) {
    let next = |routine: &Routine, at| routine.timing.after(at).ok().flatten();
    match fact {
        // A follow-up that was erased with its session no longer reads.
        Fact::ScheduleSet { schedule: id } => {
            schedules.extend(Routine::deserialize(&content.input).ok().map(|routine| {
                let routine = Routine { name: content.subject, prompt: content.text, ..routine };
                Schedule {
                    id,
                    next: next(&routine, at),
                    routine,
                    last_session: None,
                    last_fault: None,
                }
            }))
        }
        Fact::ScheduleRemoved { schedule } => schedules.retain(|it| it.id != schedule),
        Fact::ScheduleClaimed { schedule, due } => {
            for it in schedules.iter_mut().filter(|it| it.id == schedule) {
                it.next = next(&it.routine, due);
            }
        }
        Fact::ScheduleRan { schedule, session } => {
            for it in schedules.iter_mut().filter(|it| it.id == schedule) {
                (it.last_session, it.last_fault) =
                    (session.or(it.last_session), session.is_none().then(|| content.text.clone()));
            }
        }
        _ => {}
    }
}
