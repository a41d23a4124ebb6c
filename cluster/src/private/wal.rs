//! Notices when a burst of writing has left much write-ahead log on disk.

use std::ffi::OsString;

use super::layout::ServerLayout;

/// A checkpoint leaves two.
const SEGMENTS_WORTH_REMOVING: usize = 4;
const SEGMENT_NAME_LENGTH: usize = 24;

/// PostgreSQL would keep the log until its next checkpoint, up to a quarter of an hour away.
#[derive(Default)]
pub(super) struct WalWatch {
    newest: Option<OsString>,
    is_reported: bool,
}

impl WalWatch {
    /// True once for each burst, when no segment has been added since the last call.
    pub fn has_settled_large(&mut self, layout: &ServerLayout) -> bool {
        let files = layout.data().join("pg_wal").read_dir().into_iter().flatten().flatten();
        let names = files.map(|file| file.file_name());
        let segments = Vec::from_iter(names.filter(|name| name.len() == SEGMENT_NAME_LENGTH));
        let newest = segments.iter().max().cloned();
        if newest != self.newest {
            *self = Self { newest, is_reported: false };
            return false;
        }
        segments.len() >= SEGMENTS_WORTH_REMOVING && !std::mem::replace(&mut self.is_reported, true)
    }
}
