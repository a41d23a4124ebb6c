//! The stream that holds a device's schedules.

use std::collections::HashMap;

use annals_domain::{DeviceId, Event, Fact, Position, StreamVersion};
use annals_eventstore::{Append, Error as StoreError, Store, Stream, StreamReader, erase};
use uuid::Uuid;

use super::routine::{Routine, Schedule};
use crate::{
    error::{Error, Result},
    journal,
    payload::Payload,
    util::UnpoisonedMutex,
};

const MAX_SCHEDULES: usize = 200;

/// The version of a stream, and the position of the last erasure.
type LogVersion = (StreamVersion, Position);

/// The schedules of one device.
pub(crate) struct ScheduleLog {
    store: Store,
    stream: Stream,
    cache: UnpoisonedMutex<(Option<LogVersion>, Vec<Schedule>)>,
}

impl ScheduleLog {
    pub fn new(store: Store, device: DeviceId) -> Self {
        Self {
            store,
            stream: journal::named_stream(device, "schedules", ""),
            cache: UnpoisonedMutex::default(),
        }
    }

    /// The version of the stream, and the schedules that are still due or last failed.
    pub async fn read(&self) -> Result<(StreamVersion, Vec<Schedule>)> {
        let (store, stream) = (&self.store, self.stream);
        let (version, erasures) =
            (store.version(stream).await?, erase::last_position(store).await?);
        if let (Some(as_of), schedules) = &*self.cache.lock()
            && *as_of == (version, erasures)
        {
            return Ok((version, schedules.clone()));
        }
        // Only a schedule's latest event of each kind matters, counting failures and successes
        // separately.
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
        // These may be newer than `version`. An append at that version then fails, so it does no
        // harm.
        for recorded in store.read_whole(&Vec::from_iter(latest.into_values())).await? {
            apply(&mut schedules, recorded.event);
        }
        schedules.retain(|it| it.next.is_some() || it.last_fault.is_some());
        *self.cache.lock() = (Some((version, erasures)), schedules.clone());
        Ok((version, schedules))
    }

    /// Appends `event` if the stream is still at `expected_version`, and says whether it was.
    pub async fn append_at(&self, expected_version: StreamVersion, event: Event) -> Result<bool> {
        let (id, stream) = (Uuid::new_v4(), self.stream);
        match self.store.append(&Append { id, stream, expected_version, events: vec![event] }).await
        {
            Ok(_) => Ok(true),
            Err(StoreError::Conflict { .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn append(&self, event: Event) -> Result<()> {
        Ok(journal::append(&self.store, self.stream, event).await?)
    }
}

/// Refuses a duplicate `name` or too many schedules. Generated names are not checked, since
/// follow-ups can start alike.
pub(crate) fn check_room(known: &[Schedule], name: Option<&String>) -> Result<()> {
    let is_taken =
        |name: &String| known.iter().any(|it| it.routine.name.eq_ignore_ascii_case(name));
    Err(Error::Refused(match name {
        Some(name) if is_taken(name) => {
            format!("there is a schedule `{name}` already. Remove it first, or choose another name")
        }
        _ if known.len() >= MAX_SCHEDULES => format!(
            "the limit of {MAX_SCHEDULES} schedules has been reached. Remove one with `annals schedule remove`"
        ),
        _ => return Ok(()),
    }))
}

fn apply(schedules: &mut Vec<Schedule>, Event { fact, content, at, .. }: Event) {
    let next = |routine: &Routine, at| routine.timing.after(at).ok().flatten();
    match fact {
        // A follow-up that was erased with its session has no payload, and is dropped.
        Fact::ScheduleSet { schedule: id } => {
            schedules.extend(Routine::decode_or_skip(&content).map(|routine| {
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
