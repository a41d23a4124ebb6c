//! Copying events from one log to another as they are, hashes and all.
//!
//! Events go in the order of the sender's log, so an erasure or a superseding never arrives before
//! what it is about. Cleaned copies go ahead, so that no event arrives with nothing to read.

mod accept;
mod batch;
mod cleaning;
mod erasures;
mod send;
mod stand_ins;

pub use accept::{Accepted, Refusal};
use annals_domain::{DeviceId, StreamId};
pub use batch::{Batch, BatchError, Checked};
pub use cleaning::Cleaner;
pub use erasures::Owed;
use serde::{Deserialize, Serialize};
pub(crate) use stand_ins::stand_in_key;

use crate::Stream;

/// A place in a log. The link shows whether it is still the same log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// 0 is the start.
    pub position: i64,
    /// The link of the event there, in hex.
    pub link: String,
}

/// A stream through one of its events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamHead {
    /// The stream.
    pub stream: StreamId,
    /// Its writer.
    pub device: DeviceId,
    /// The event's version.
    pub version: i64,
    /// Its link, in hex.
    pub link: String,
}

impl StreamHead {
    /// Whether the stream is a device's [cleaned copies](Cleaner).
    pub fn is_of_cleaned_copies(&self) -> bool {
        self.stream == Stream::of_cleaned_copies(self.device).id()
    }
}

/// What a stretch of a log holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Window {
    /// Where it ends.
    pub end: Mark,
    /// The last event in it of each stream. Empty at the end of the log.
    pub heads: Vec<StreamHead>,
}

/// The events of a [`Window`] that another log lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wanted {
    /// The position after which the window starts.
    pub after: i64,
    /// The position at which it ends.
    pub through: i64,
    /// The streams, each with the last version that the other log has.
    pub streams: Vec<(StreamId, i64)>,
}
