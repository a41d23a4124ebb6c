//! Reads the entries of sessions as their timelines show them.

use std::{collections::HashSet, mem};

use annals_domain::{SessionId, TenantId};
use annals_eventstore::{Result, sql::Transaction};

use super::{launched, merge};
use crate::ledger::{Entries, Entry, ImportedTurns};

pub(crate) struct ShownEntries {
    entries: Entries,
    imported: ImportedTurns,
    launched: HashSet<SessionId>,
    /// Those of a launched session, which can be merged only when all are there.
    held: Vec<Entry>,
}

impl ShownEntries {
    pub async fn of(
        db: &Transaction<'_>,
        tenant: TenantId,
        sessions: &[SessionId],
    ) -> Result<Self> {
        Ok(Self {
            entries: Entries::of(db, tenant, sessions).await?,
            imported: ImportedTurns::default(),
            launched: launched(db, tenant, sessions).await?,
            held: Vec::new(),
        })
    }

    pub async fn next(&mut self, db: &Transaction<'_>) -> Result<Option<Vec<Entry>>> {
        let mut shown = match self.entries.next(db).await? {
            Some(batch) => self.hold_launched(batch),
            None if self.held.is_empty() => return Ok(None),
            None => merge(mem::take(&mut self.held)),
        };
        shown.iter_mut().for_each(|entry| self.imported.mark(entry));
        Ok(Some(shown))
    }

    fn hold_launched(&mut self, batch: Vec<Entry>) -> Vec<Entry> {
        let mut ready = Vec::new();
        for entry in batch {
            if self.held.last().is_some_and(|held| held.session != entry.session) {
                ready.extend(merge(mem::take(&mut self.held)));
            }
            let is_launched = self.launched.contains(&entry.session);
            if is_launched { &mut self.held } else { &mut ready }.push(entry);
        }
        ready
    }
}
