//! Copying events from one log to another unchanged, with their hashes.
//!
//! Events go in the order of the sender's log, so an event that erases or supersedes others never
//! arrives before them. Cleaned copies go first, so that no event arrives with nothing to read.

mod accept;
mod batch;
mod cleaning;
mod erasures;
mod send;
mod stand_ins;

pub use accept::{AcceptError, AcceptedBatch, accept};
use annals_domain::{DeviceId, Position, StreamId, StreamVersion};
pub use batch::{Batch, BatchError, VerifiedBatch};
pub use cleaning::{SecretCleaner, sessions_cleaned_by};
pub use erasures::{PendingErasures, finish_pending_erasures, pending_erasures};
pub use send::{heads_within, read_batch, window, window_up_to};
use serde::{Deserialize, Serialize};
pub(crate) use stand_ins::{EventName, stand_in_key};

use crate::Stream;

/// A position in a log, with the link that shows whether it is still the same log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SyncCursor {
    /// 0 is the start.
    pub position: Position,
    /// The link of the event there, in hex.
    pub link: String,
}

/// A stream up to one of its events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamHead {
    /// The stream.
    pub stream: StreamId,
    /// Its writer.
    pub device: DeviceId,
    /// The event's version.
    pub version: StreamVersion,
    /// Its link, in hex.
    pub link: String,
}

impl StreamHead {
    /// Whether the stream holds a device's [cleaned copies](SecretCleaner).
    pub fn is_of_cleaned_copies(&self) -> bool {
        self.stream == Stream::of_cleaned_copies(self.device).id()
    }
}

/// The streams that have events in one range of a log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Window {
    /// Where it ends.
    pub end: SyncCursor,
    /// The last event of each stream in the range. Empty at the end of the log.
    pub heads: Vec<StreamHead>,
}

/// The events of a [`Window`] that another log lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchRequest {
    /// The position after which the window starts.
    pub after: Position,
    /// The position at which it ends.
    pub through: Position,
    /// The streams, each with the last version that the other log has.
    pub streams: Vec<(StreamId, StreamVersion)>,
}
