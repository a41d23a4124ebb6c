//! The file in which the status line leaves limits, for a process with a database to record.

use std::{fs::File, io, thread, time::Duration};

use annals_config::{Paths, state_file};
use annals_domain::{Event, Fact, RecordKey, SessionId, SourceId, Timestamp, limits::LimitReading};
use annals_eventstore::Stream;
use serde::{Deserialize, Serialize};

use crate::{App, HomeKind, Result};

const MAX_SESSIONS: usize = 32;
const MAX_WINDOWS: usize = 16;
/// The lock is held for well under a millisecond, unless its holder is suspended.
const LOCK_ATTEMPTS: u32 = 100;
const LOCK_RETRY_AFTER: Duration = Duration::from_millis(1);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inbox {
    /// One for each window.
    latest: Vec<Sighting>,
    /// What each session gave last, the most recent change first. An idle session goes on giving the
    /// figures of its last response.
    sessions: Vec<(Option<SessionId>, Vec<LimitReading>)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Sighting {
    reading: LimitReading,
    at: Timestamp,
    is_recorded: bool,
}

impl Inbox {
    /// Leaves what is new in the `readings` that `session` gave. A failure loses only those.
    pub fn leave(
        paths: &Paths,
        session: Option<SessionId>,
        readings: &[LimitReading],
        now: Timestamp,
    ) -> Self {
        let readings = &readings[..readings.len().min(MAX_WINDOWS)];
        if readings.is_empty() {
            return Self::default();
        }
        let mut inbox = Self::read(paths);
        if inbox.take(session, readings, now) {
            let _ = Self::edit(paths, |inbox| _ = inbox.take(session, readings, now));
        }
        inbox
    }

    /// What to show for a session's `own` reading: the newest that any session gave, unless that is
    /// another account's. There is nothing to show after the reset.
    pub fn freshest<'a>(
        &'a self,
        own: &'a LimitReading,
        now: Timestamp,
    ) -> Option<&'a LimitReading> {
        let has_reset = own.ends_at(now) <= now;
        let latest = self.latest.iter().find(|it| {
            let is_related = has_reset || it.reading.is_same_period(own);
            is_related && it.reading.is_same_window(own) && it.reading.ends_at(it.at) > now
        });
        latest.map(|it| &it.reading).or((!has_reset).then_some(own))
    }

    /// Says whether that changed anything.
    fn take(
        &mut self,
        session: Option<SessionId>,
        readings: &[LimitReading],
        now: Timestamp,
    ) -> bool {
        let known = self.sessions.iter().position(|(id, _)| *id == session);
        if known.is_some_and(|index| self.sessions[index].1 == readings) {
            return false;
        }
        let before = known.map(|index| self.sessions.remove(index).1).unwrap_or_default();
        for reading in readings.iter().filter(|it| it.ends_at(now) > now) {
            // Only a new response changes a session's figure. It may then be lower, after an early
            // reset or a change of plan.
            let is_fresh = session.is_some()
                && before.iter().any(|it| it.is_same_window(reading) && !reading.repeats(it));
            let is_news = |Sighting { reading: last, .. }: &Sighting| {
                reading.is_ahead_of(last) || is_fresh && !reading.repeats(last)
            };
            if self.latest.iter().find(|it| it.reading.is_same_window(reading)).is_none_or(is_news)
            {
                self.latest.retain(|it| !it.reading.is_same_window(reading));
                let sighting = Sighting { reading: reading.clone(), at: now, is_recorded: false };
                self.latest.insert(0, sighting);
            }
        }
        self.latest.truncate(MAX_WINDOWS);
        self.sessions.insert(0, (session, readings.into()));
        self.sessions.truncate(MAX_SESSIONS);
        true
    }

    fn read(paths: &Paths) -> Self {
        state_file::read(&paths.limits_file()).unwrap_or_default()
    }

    /// Edits the file in turn with other processes, but never waits long for one.
    fn edit(paths: &Paths, change: impl FnOnce(&mut Self)) -> Result {
        paths.create()?;
        let path = paths.limits_file().with_extension("lock");
        let failed = |cause| annals_config::Error::io("lock", &path, cause);
        let lock = File::create(&path).map_err(failed)?;
        let try_lock = |_| lock.try_lock().map_err(|_| thread::sleep(LOCK_RETRY_AFTER)).is_ok();
        if !(0..LOCK_ATTEMPTS).any(try_lock) {
            return Err(failed(io::ErrorKind::TimedOut.into()).into());
        }
        let mut inbox = Self::read(paths);
        change(&mut inbox);
        Ok(state_file::write(&paths.limits_file(), &inbox)?)
    }
}

/// Appends what the status line has left since the last time, and says whether there was any.
pub(crate) async fn record(app: &App) -> Result<bool> {
    if app.home.kind != HomeKind::Personal {
        return Ok(false);
    }
    let mut new = Inbox::read(&app.home.paths).latest;
    new.retain(|it| !it.is_recorded);
    if new.is_empty() {
        return Ok(false);
    }
    let source = SourceId::derive("annals", "limits");
    let stream = Stream { device: app.device, source, revision: 1 };
    app.log.append_to_end(stream, new.iter().rev().map(Sighting::event).collect()).await?;
    // If this fails they are appended again, under the same keys, and so count once.
    let marked = Inbox::edit(&app.home.paths, |inbox| {
        inbox.latest.iter_mut().for_each(|it| it.is_recorded |= new.contains(it));
    });
    if let Err(error) = marked {
        tracing::warn!(%error, "cannot note that limits were recorded");
    }
    Ok(true)
}

impl Sighting {
    fn event(&self) -> Event {
        let LimitReading { agent, scope, window_minutes, .. } = &self.reading;
        let fact = Fact::LimitReported(self.reading.clone());
        let (scope, minutes) = (scope.as_deref().unwrap_or_default(), window_minutes.to_string());
        let key = RecordKey::derive(&[fact.kind(), agent, scope, &minutes, &self.at.to_rfc3339()]);
        // It belongs to no session. Read models fold a session whole, so each day has its own id.
        let day = SessionId::derive("annals", "limits", Some(&self.at.date_naive().to_string()));
        Event::new(day, key, self.at, fact)
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    fn minute(minutes: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + TimeDelta::minutes(minutes)
    }

    fn reading(used_percent: f64, resets: i64) -> LimitReading {
        let (agent, resets_at) = ("claude-code".into(), Some(minute(resets)));
        LimitReading { agent, scope: None, window_minutes: 300, used_percent, resets_at }
    }

    #[test]
    fn an_idle_session_never_takes_a_figure_back() {
        let mut inbox = Inbox::default();
        for (now, session, (used, resets), is_written, (latest, since)) in [
            (1, "busy", (40.0, 300), true, (40.0, 1)),
            (2, "busy", (40.0, 300), false, (40.0, 1)),
            (3, "idle", (10.0, 300), true, (40.0, 1)),
            (4, "idle", (10.0, 300), false, (40.0, 1)),
            (5, "other", (41.0, 300), true, (41.0, 5)),
            (6, "busy", (41.0, 300), true, (41.0, 5)),
            // A larger plan.
            (7, "busy", (8.0, 300), true, (8.0, 7)),
            (8, "other", (41.0, 300), false, (8.0, 7)),
            (310, "late", (90.0, 300), true, (8.0, 7)),
            (311, "new", (1.0, 600), true, (1.0, 311)),
        ] {
            let session = Some(SessionId::derive("claude-code", session, None));
            assert_eq!(inbox.take(session, &[reading(used, resets)], minute(now)), is_written);
            let [Sighting { reading, at, .. }] = &inbox.latest[..] else { panic!("one window") };
            assert_eq!((reading.used_percent, *at), (latest, minute(since)), "at {now}");
        }
        let shown = |own, now| inbox.freshest(&own, minute(now)).map(|it| it.used_percent);
        assert_eq!(shown(reading(10.0, 300), 320), Some(1.0));
        assert_eq!(shown(reading(70.0, 400), 320), Some(70.0));
        assert_eq!(shown(reading(10.0, 300), 600), None);
    }
}
