//! [`Event`], the unit of the log, and its place in a session.

use chrono::{DateTime, Utc};

use crate::{Content, Fact, RecordKey, SessionId};

/// An instant. The log keeps microseconds.
pub type Timestamp = DateTime<Utc>;

/// Something that happened in a session.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// The session it happened in.
    pub session: SessionId,
    /// Events that share a key describe the same record, which is counted once.
    pub key: RecordKey,
    /// When it happened.
    pub at: Timestamp,
    /// Its place in the order of its session.
    pub place: Place,
    /// What happened. Permanent.
    pub fact: Fact,
    /// What a person, model or tool wrote. Erasable.
    pub content: Content,
}

/// Orders the events of a session.
///
/// Vendors' timestamps tie, go missing and run backwards, so within a source only the line
/// decides. The clock never runs backwards, and interleaves sources that feed one session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The latest time that the source had shown by then.
    pub clock: Timestamp,
    /// The line of the source, from 1; 0 for a source without lines.
    pub line: i64,
}

impl Place {
    /// The line of every event that a run recorded live, which tells those apart from imported
    /// events.
    pub const LIVE_LINE: i64 = -1;

    /// The place for a change made `now` that must sort after `last`, even if `last` was dated by a
    /// clock that was ahead. Changes that two machines make after it sort by their own times.
    pub fn after(last: Option<Self>, now: Timestamp) -> Self {
        match last {
            Some(Self { clock, line }) if clock.timestamp_micros() >= now.timestamp_micros() => {
                Self { clock, line: now.timestamp_micros().max(line.saturating_add(1)) }
            }
            _ => Self { clock: now, line: 0 },
        }
    }
}

impl Event {
    /// An event without content, from a source without lines.
    pub fn new(session: SessionId, key: RecordKey, at: Timestamp, fact: Fact) -> Self {
        let place = Place { clock: at, line: 0 };
        Self { session, key, at, place, fact, content: Content::default() }
    }

    /// The same event, carrying `content`.
    #[must_use]
    pub fn with(self, mut content: Content) -> Self {
        // Events are compared as text, so the order of JSON keys must be fixed.
        content.input.sort_all_objects();
        Self { content, ..self }
    }
}
