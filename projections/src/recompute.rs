//! Recomputes the timeline, usage, audit, diagnostics and card of sessions whose entries changed.

use annals_domain::{Position, SessionId, TenantId};
use annals_eventstore::{
    Result, Store,
    sql::{self, Transaction},
};

use crate::{
    audit, diagnostics,
    ledger::{self, Entries, Entry},
    projection::RECOMPUTED,
    sessions, timeline, usage,
};

const SESSIONS_AT_ONCE: i64 = 500;

/// A read model that is a fold over one session's entries, in the session's order.
pub(crate) trait SessionFold {
    /// The table that holds its rows.
    const TABLE: &str;

    fn entry(&mut self, entry: &Entry);
    /// The session has no more entries; the next entry is another's.
    fn end(&mut self, session: SessionId);
    /// Stores the rows that are ready, so that they do not pile up in memory.
    async fn write(&mut self, db: &Transaction<'_>, tenant: TenantId) -> Result<()>;
}

#[derive(Default)]
struct SessionFolds(
    timeline::TimelineFold,
    usage::UsageFold,
    sessions::CardFold,
    audit::AuditFold,
    diagnostics::DiagnosticsFold,
);

/// Some of the stale sessions, other than those `skipped`.
pub(crate) async fn stale(
    db: &Transaction<'_>,
    tenant: TenantId,
    skipped: &[SessionId],
) -> Result<Vec<SessionId>> {
    let stale = "select session from stale_sessions
        where tenant = $1 and session not in (select unnest($2::uuid[])) limit $3";
    sql::query(db, stale, &[&tenant, &skipped, &SESSIONS_AT_ONCE]).await?.column()
}

/// Recomputes `sessions` from the ledger, which holds the log through position `through`.
pub(crate) async fn recompute(
    store: &Store,
    db: &Transaction<'_>,
    sessions: Vec<SessionId>,
    through: Position,
) -> Result<()> {
    let tenant = store.tenant();
    // This may make other sessions stale, for a later round.
    ledger::judge_contested(store, db, &sessions, through).await?;
    for table in RECOMPUTED.iter().flat_map(|it| it.tables()).chain(&["stale_sessions"]) {
        let clear = format!("delete from {table} where tenant = $1 and session = any($2)");
        sql::execute(db, &clear, &[&tenant, &sessions]).await?;
    }

    let mut folds = SessionFolds::default();
    let mut entries = Entries::of(db, tenant, &sessions).await?;
    let mut current = None;
    while let Some(batch) = entries.next(db).await? {
        for entry in &batch {
            if let Some(previous) =
                current.replace(entry.session).filter(|previous| *previous != entry.session)
            {
                folds.end(previous);
            }
            folds.entry(entry);
        }
        folds.write(db, tenant).await?;
    }
    current.into_iter().for_each(|last| folds.end(last));
    folds.write(db, tenant).await?;
    sessions::share_projects(db, tenant, sessions).await
}

impl SessionFolds {
    fn entry(&mut self, entry: &Entry) {
        self.0.entry(entry);
        self.1.entry(entry);
        self.2.entry(entry);
        self.3.entry(entry);
        self.4.entry(entry);
    }

    fn end(&mut self, session: SessionId) {
        self.0.end(session);
        self.1.end(session);
        self.2.end(session);
        self.3.end(session);
        self.4.end(session);
    }

    async fn write(&mut self, db: &Transaction<'_>, tenant: TenantId) -> Result<()> {
        self.0.write(db, tenant).await?;
        self.1.write(db, tenant).await?;
        self.2.write(db, tenant).await?;
        self.3.write(db, tenant).await?;
        self.4.write(db, tenant).await
    }
}
