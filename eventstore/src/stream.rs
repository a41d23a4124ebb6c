//! What identifies a stream.

use annals_domain::{DeviceId, SourceId, StreamId};

/// One revision of one source, as one device recorded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    /// The only writer.
    pub device: DeviceId,
    /// Where the events come from.
    pub source: SourceId,
    /// From 1.
    pub revision: i32,
}

impl Stream {
    /// Where a device records what its person does: stars, renames, erasures.
    pub fn of_device(device: DeviceId) -> Self {
        Self { device, source: SourceId::derive("annals", "device"), revision: 1 }
    }

    /// Where a device keeps the copies without secrets that it makes for sync.
    pub fn of_cleaned_copies(device: DeviceId) -> Self {
        Self { device, source: SourceId::derive("annals", "cleaned copies"), revision: 1 }
    }

    /// Its id.
    pub fn id(&self) -> StreamId {
        StreamId::derive(self.device, self.source, self.revision)
    }
}
