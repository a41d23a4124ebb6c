//! The list of read models, with their versions and tables.

use crate::{
    audit::AuditFold, diagnostics::DiagnosticsFold, files, recompute::SessionFold, secrets,
    timeline::TimelineFold, usage::UsageFold,
};

/// A read model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Projection {
    /// Which events count, and for which session. The timeline and those after it are computed from
    /// this.
    Ledger,
    /// The search indexes.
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

    pub(crate) fn tables(self) -> Vec<&'static str> {
        let of_fold = match self {
            Self::Ledger => return vec!["ledger_notes", "contested_keys", "verdict_dependencies"],
            Self::Search => return vec!["search_ranges", "search_words"],
            Self::Files => return files::TABLES.into(),
            Self::Secrets => return secrets::TABLES.into(),
            Self::Sessions => return vec!["sessions"],
            Self::Timeline => TimelineFold::TABLES,
            Self::Usage => UsageFold::TABLES,
            Self::Audit => AuditFold::TABLES,
            Self::Diagnostics => DiagnosticsFold::TABLES,
        };
        of_fold.iter().map(|table| table.name).collect()
    }

    fn definition(self) -> (&'static str, i32) {
        match self {
            Self::Ledger => ("ledger", 9),
            Self::Search => ("search", 3),
            Self::Files => ("files", files::VERSION),
            Self::Secrets => ("secrets", 2),
            Self::Audit => ("audit", 5),
            Self::Diagnostics => ("diagnostics", 4),
            Self::Timeline => ("timeline", 2),
            Self::Usage => ("usage", 3),
            Self::Sessions => ("sessions", 4),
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
