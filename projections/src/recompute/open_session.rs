//! A session's fold, stopped a little before its end so that it can be resumed.

use annals_domain::{Place, Position, SessionId};

use super::{
    folds::Folds,
    rows::{RowWriter, StoredParts},
};
use crate::{ledger::Entry, sessions::Card, timeline};

/// Vendors amend their last few records, and write some slightly out of order.
const RECENT_ENTRIES: usize = 64;

pub(super) struct OpenSession {
    pub id: SessionId,
    pub is_launched: bool,
    /// The fold of all entries before the recent ones.
    settled: Folds,
    /// The order of the last of those.
    last_settled: Option<(Place, Position)>,
    /// The highest of their positions.
    settled_through: Position,
    recent: Vec<Entry>,
    has_work_from_file: bool,
    /// The parts in the database that are not settled.
    stored: StoredParts,
}

impl OpenSession {
    pub fn new(id: SessionId, is_launched: bool, stored: StoredParts) -> Self {
        Self {
            id,
            is_launched,
            settled: Folds::default(),
            last_settled: None,
            settled_through: Position::ZERO,
            recent: Vec::new(),
            has_work_from_file: false,
            stored,
        }
    }

    /// How many entries it holds in memory.
    pub fn held_entries(&self) -> usize {
        self.recent.len()
    }

    pub fn push(&mut self, entry: Entry) {
        self.has_work_from_file |= timeline::is_work_from_file(&entry);
        self.recent.push(entry);
    }

    pub fn is_settled_before(&self, position: Position) -> bool {
        self.settled_through < position
    }

    /// Replaces the entries from position `since` on. Returns false if that would change the settled
    /// part, which leaves the session unusable.
    pub fn replace_from(&mut self, since: Position, entries: Vec<Entry>) -> bool {
        self.recent.retain(|entry| entry.position < since);
        entries.into_iter().for_each(|entry| self.push(entry));
        self.recent.sort_by_key(Entry::order);
        self.last_settled.is_none_or(|last| {
            !self.needs_merging() && self.recent.iter().all(|entry| last < entry.order())
        })
    }

    /// The merge of a run with its CLI's file can reorder all of it, so nothing of it is ever settled.
    fn needs_merging(&self) -> bool {
        self.is_launched && self.has_work_from_file
    }

    /// Folds all but the recent entries for good, and writes the parts that are then complete.
    pub fn settle(&mut self, writer: &mut RowWriter) {
        if self.needs_merging() {
            return;
        }
        for entry in self.recent.drain(..self.recent.len().saturating_sub(RECENT_ENTRIES)) {
            self.last_settled = Some(entry.order());
            self.settled_through = self.settled_through.max(entry.position);
            self.settled.apply(entry);
        }
        self.recent.shrink_to(2 * RECENT_ENTRIES);
        let mut rows = writer.rows_of(self.id);
        self.settled.take_settled(&mut rows);
        rows.write_changed(&mut self.stored);
    }

    /// Writes the other parts as they are now, and returns the card.
    pub fn finish(&mut self, writer: &mut RowWriter) -> Card {
        let (mut folds, recent) = (self.settled.clone(), self.recent.clone());
        let recent = if self.needs_merging() { timeline::merge(recent) } else { recent };
        recent.into_iter().for_each(|entry| folds.apply(entry));
        let mut rows = writer.rows_of(self.id);
        let card = folds.finish(&mut rows);
        rows.replace(&mut self.stored);
        card
    }
}
