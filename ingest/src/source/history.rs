//! The stored revisions of one source, and which of them a file may continue.

use std::cmp::Reverse;

use annals_domain::{DeviceId, SourceId};
use annals_eventstore::{
    Stream,
    import::{Cursor, Revision, SeenFile},
};

use super::pass::ReadPass;
use crate::report::SourceNotes;

/// Unrelated files can share a name. One that continues none of these is read as a new revision.
const REVISIONS_TRIED: usize = 8;

/// The revisions of a source that are in the log.
pub(crate) struct SourceHistory {
    pub source: SourceId,
    pub revisions: Vec<Revision>,
}

impl SourceHistory {
    pub fn next_stream(&self, device: DeviceId) -> Stream {
        let latest = self.revisions.iter().map(|revision| revision.stream.revision).max();
        Stream { device, source: self.source, revision: latest.unwrap_or(0) + 1 }
    }

    pub(super) fn record(&mut self, pass: ReadPass) {
        if let Some(revision) = pass.into_revision() {
            self.revisions.retain(|known| known.stream != revision.stream);
            self.revisions.push(revision);
        }
    }

    /// The revisions that a file may continue, the likeliest first.
    pub fn candidates(
        &self,
        seen: &SeenFile,
        exclusions_digest: &str,
    ) -> Vec<(&Revision, &Cursor)> {
        let mut candidates = Vec::from_iter(self.revisions.iter().filter_map(|revision| {
            let cursor = revision.cursor.as_ref().filter(|cursor| !cursor.erased)?;
            // Sessions that were skipped under other exclusions may have to be imported now.
            let is_whole = SourceNotes::parse(&cursor.notes)
                .excluded_by
                .is_none_or(|by| by == exclusions_digest);
            is_whole.then_some((revision, cursor))
        }));
        candidates.sort_by_key(|(revision, cursor)| {
            (Some(cursor.origin) != seen.origin, Reverse(revision.stream.revision))
        });
        candidates.truncate(REVISIONS_TRIED);
        candidates
    }
}

/// Whether this file, and not another copy of it, moved the cursor to its current position.
pub(super) fn was_moved_by(cursor: &Cursor, seen: &SeenFile) -> bool {
    Some(cursor.origin) == seen.origin && cursor.consumed == seen.consumed
}
