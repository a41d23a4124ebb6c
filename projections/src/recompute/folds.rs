//! All the folds over one session, driven together.

use super::{SessionRows, Table};
use crate::{
    audit::AuditFold,
    diagnostics::DiagnosticsFold,
    ledger::{Entry, ImportedTurns},
    sessions::Card,
    timeline::TimelineFold,
    usage::UsageFold,
};

/// A read model that is a fold over one session's entries, in the session's order.
///
/// It is cloned for every change to the session, so it should hand over what it no longer needs.
pub(crate) trait SessionFold: Clone + Default {
    /// The tables that hold its rows.
    const TABLES: &[Table];

    fn apply(&mut self, entry: &Entry);
    /// Hands over the parts that no later entry can change.
    fn take_settled(&mut self, rows: &mut SessionRows);
    /// Hands over all other parts, as they are if the session ends here.
    fn finish(self, rows: &mut SessionRows);
}

#[derive(Clone, Default)]
pub(super) struct Folds {
    imported: ImportedTurns,
    card: Card,
    timeline: TimelineFold,
    usage: UsageFold,
    audit: AuditFold,
    diagnostics: DiagnosticsFold,
}

impl Folds {
    pub fn tables() -> impl Iterator<Item = &'static Table> {
        [TimelineFold::TABLES, UsageFold::TABLES, AuditFold::TABLES, DiagnosticsFold::TABLES]
            .into_iter()
            .flatten()
    }

    pub fn apply(&mut self, mut entry: Entry) {
        self.imported.mark(&mut entry);
        self.card.apply(&entry);
        self.timeline.apply(&entry);
        self.usage.apply(&entry);
        self.audit.apply(&entry);
        self.diagnostics.apply(&entry);
    }

    pub fn take_settled(&mut self, rows: &mut SessionRows) {
        self.timeline.take_settled(rows);
        self.usage.take_settled(rows);
        self.audit.take_settled(rows);
        self.diagnostics.take_settled(rows);
    }

    pub fn finish(mut self, rows: &mut SessionRows) -> Card {
        self.take_settled(rows);
        self.timeline.finish(rows);
        self.usage.finish(rows);
        self.audit.finish(rows);
        self.diagnostics.finish(rows);
        self.card
    }
}
