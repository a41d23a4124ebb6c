//! Brings up to date the timeline, usage, audit, diagnostics and card of sessions whose entries changed.
//!
//! Each is a fold over one session's entries, in the session's order. A fold that this process still
//! has is resumed, and any other starts from the session's first entry. Either way only the rows that
//! differ are written.

mod folds;
mod kept;
mod open_session;
mod rows;

use std::collections::{HashMap, HashSet};

use annals_domain::{Position, SessionId, TenantId};
use annals_eventstore::{
    Result, Store,
    sql::{self, Transaction},
};

pub(crate) use self::{
    folds::SessionFold,
    rows::{SessionRows, Table},
};
use self::{open_session::OpenSession, rows::RowWriter};
use crate::{
    ledger::{self, Entries},
    secrets,
    sessions::CardWriter,
    timeline,
};

const SESSIONS_AT_ONCE: i64 = 500;

/// Some of the stale sessions. During an import, those `skipped` are left out, and so are those that
/// share records with others, whose verdicts each further copy could change again.
pub(crate) async fn stale(
    db: &Transaction<'_>,
    tenant: TenantId,
    skipped: &[SessionId],
) -> Result<Vec<SessionId>> {
    let stale = "select session from stale_sessions s
        where tenant = $1 and (cardinality($2::uuid[]) = 0 or session not in (select unnest($2)) and (
            select true from contested_keys c where (c.tenant, c.session) = ($1, s.session) and is_shared limit 1) is null)
        limit $3";
    sql::query(db, stale, &[&tenant, &skipped, &SESSIONS_AT_ONCE]).await?.column()
}

/// Recomputes `sessions` from the ledger, which holds the log through position `through`.
pub(crate) async fn recompute(
    store: &Store,
    db: &Transaction<'_>,
    sessions: &[SessionId],
    through: Position,
) -> Result<()> {
    let tenant = store.tenant();
    // This may make other sessions stale, for a later round.
    ledger::judge_contested(store, db, sessions, through).await?;
    let take = "delete from stale_sessions where tenant = $1 and session = any($2) returning session, since";
    let changed = sql::query(db, take, &[&tenant, &sessions]).await?.all()?;

    let mut round = Round {
        db,
        tenant,
        launched: timeline::launched(db, tenant, sessions).await?,
        cards: CardWriter::replacing(db, tenant, sessions).await?,
        rows: RowWriter::new(db, tenant, secrets::known_in(db, tenant).await?).await?,
    };
    let mut not_resumed = Vec::new();
    for (session, since) in changed {
        match round.resume(session, since, through).await? {
            Some(open) => round.finish(open),
            None => not_resumed.push(session),
        }
    }
    if !not_resumed.is_empty() {
        round.fold_whole(&not_resumed).await?;
    }
    round.rows.write(db).await?;
    round.cards.write(db).await
}

/// The sessions that one transaction recomputes.
struct Round<'a> {
    db: &'a Transaction<'a>,
    tenant: TenantId,
    launched: HashSet<SessionId>,
    cards: CardWriter,
    rows: RowWriter,
}

impl Round<'_> {
    /// The kept fold of `session` with its entries from position `since` on read again, if that gives
    /// what a fold from the start would.
    async fn resume(
        &self,
        session: SessionId,
        since: Position,
        through: Position,
    ) -> Result<Option<OpenSession>> {
        let kept = self.cards.previous_fold(session).and_then(kept::take);
        let Some(mut open) = kept.filter(|open| open.is_settled_before(since)) else {
            return Ok(None);
        };
        let entries = Entries::between(self.db, self.tenant, session, since, through).await?;
        open.is_launched = self.launched.contains(&session);
        Ok(open.replace_from(since, entries).then_some(open))
    }

    async fn fold_whole(&mut self, sessions: &[SessionId]) -> Result<()> {
        let mut stored = self.rows.stored_parts(self.db, sessions).await?;
        let mut waiting = HashMap::<_, _>::from_iter(sessions.iter().map(|id| {
            let stored = stored.remove(id).unwrap_or_default();
            (*id, OpenSession::new(*id, self.launched.contains(id), stored))
        }));
        let mut entries = Entries::of(self.db, self.tenant, sessions).await?;
        let mut current = None::<OpenSession>;
        while let Some(batch) = entries.next(self.db).await? {
            for entry in batch {
                if let Some(previous) = current.take_if(|open| open.id != entry.session) {
                    self.finish(previous);
                }
                if current.is_none() {
                    current = waiting.remove(&entry.session);
                }
                if let Some(open) = &mut current {
                    open.push(entry);
                }
            }
            // Until all of a launched session is read, it is not known whether it must be merged.
            if let Some(open) = current.as_mut().filter(|open| !open.is_launched) {
                open.settle(&mut self.rows);
            }
            self.rows.write(self.db).await?;
        }
        // Those still waiting have no entries left, and lose their rows.
        current.into_iter().chain(waiting.into_values()).for_each(|open| self.finish(open));
        Ok(())
    }

    fn finish(&mut self, mut open: OpenSession) {
        open.settle(&mut self.rows);
        let card = open.finish(&mut self.rows);
        kept::keep(self.cards.add(open.id, card), open);
    }
}
