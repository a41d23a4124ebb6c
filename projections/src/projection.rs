//! The list of read models, with their versions and tables.

use crate::{audit, diagnostics, files, secrets};

/// A read model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Projection {
    /// Which events count, and for which session. The timeline and those after it are computed from
    /// this.
    Ledger,
    /// The search index.
    Search,
    /// What sessions did to files.
    Files,
    /// Where secrets are.
    Secrets,
    /// The order of each session's steps.
    Timeline,
    /// Tokens by session, model and quarter hour.
    Usage,
    /// The list of sessions.
    Sessions,
    /// Commands and uses of files.
    Audit,
    /// Outcomes and durations, and sessions worth a look.
    Diagnostics,
}

impl Projection {
    /// All of them.
    pub const ALL: [Self; 9] = [
        Self::Ledger,
        Self::Search,
        Self::Files,
        Self::Secrets,
        Self::Timeline,
        Self::Usage,
        Self::Sessions,
        Self::Audit,
        Self::Diagnostics,
    ];

    /// Its name in commands and checkpoints.
    pub fn name(self) -> &'static str {
        self.definition().0
    }

    /// Raising this rebuilds the projection.
    pub(crate) fn version(self) -> i32 {
        self.definition().1
    }

    pub(crate) fn tables(self) -> &'static [&'static str] {
        self.definition().2
    }

    fn definition(self) -> (&'static str, i32, &'static [&'static str]) {
        match self {
            Self::Ledger => ("ledger", 7, &["ledger_notes", "contested_keys"]),
            Self::Search => ("search", 2, &["search_ranges"]),
            Self::Files => ("files", files::VERSION, files::TABLES),
            Self::Secrets => ("secrets", 2, secrets::TABLES),
            Self::Audit => ("audit", 4, audit::AuditFold::TABLES),
            Self::Diagnostics => ("diagnostics", 3, diagnostics::DiagnosticsFold::TABLES),
            Self::Timeline => ("timeline", 1, &["timeline_pages"]),
            Self::Usage => ("usage", 2, &["usage_rollups"]),
            Self::Sessions => ("sessions", 2, &["sessions"]),
        }
    }
}

/// The read models that fold events directly.
pub(crate) const FOLDED: [Projection; 4] =
    [Projection::Ledger, Projection::Search, Projection::Files, Projection::Secrets];
/// The read models that are computed from the ledger. Their checkpoints move when no session is
/// stale.
pub(crate) const RECOMPUTED: [Projection; 5] = [
    Projection::Timeline,
    Projection::Usage,
    Projection::Sessions,
    Projection::Audit,
    Projection::Diagnostics,
];
