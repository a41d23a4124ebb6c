//! Reads sessions back from the ledger, in their own order and without repeats.

use annals_domain::{Fact, Place, Position, SessionId, TenantId, Timestamp};
use annals_eventstore::{Result, row_struct, sql, sql::Transaction};
use tokio_postgres::Portal;

use super::{Standing, decode_fact};
use crate::timeline::LiveHistoryMerge;

const ENTRIES_AT_ONCE: i32 = 10_000;

/// One record of a session.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub session: SessionId,
    pub position: Position,
    pub at: Timestamp,
    pub place: Place,
    pub standing: Standing,
    pub stand_in: Option<Position>,
    pub owner: Option<SessionId>,
    /// As amended.
    pub fact: Fact,
    /// A title, path, branch or error; empty for other kinds, and once erased.
    pub label: String,
    /// The stored form of [`AuditedCall`](crate::audit::AuditedCall), or the result of a test run.
    pub audited: Option<String>,
    /// The [`edit_digest`](crate::diagnostics::edit_digest) of a change to a file.
    pub edit: Option<i64>,
}

row_struct! {
    struct EntryRow<'a> {
        session: SessionId,
        position: Position,
        at: Timestamp,
        clock: Timestamp,
        line: i64,
        standing: Option<i16>,
        stand_in: Option<Position>,
        owner: Option<SessionId>,
        label: Option<String>,
        facts: &'a str,
        audited: Option<String>,
        edit: Option<i64>,
    }
}

pub(crate) struct Entries {
    portal: Portal,
    imported: ImportedTurns,
    merge: LiveHistoryMerge,
}

/// Marks the messages of imported turns as inherited. No verdict can, since they share no key with
/// their originals. Holds the session whose current turn is imported.
#[derive(Default)]
struct ImportedTurns(Option<SessionId>);

impl ImportedTurns {
    fn mark(&mut self, mut entry: Entry) -> Entry {
        let is_copy = match entry.fact {
            Fact::TurnImported => {
                self.0 = Some(entry.session);
                false
            }
            Fact::PromptSubmitted | Fact::AssistantSpoke => self.0 == Some(entry.session),
            Fact::TurnEnded { .. } => self.0.take() == Some(entry.session),
            _ => false,
        };
        if is_copy {
            entry.standing = Standing::Inherited;
        }
        entry
    }
}

impl Entries {
    pub async fn of(
        db: &Transaction<'_>,
        tenant: TenantId,
        sessions: &[SessionId],
    ) -> Result<Self> {
        let amended = |column: &str| {
            // A side file completes an output, and may hold the summary of its tests.
            let or_side_file = if column == "audited" { ", 'output_spilled'" } else { "" };
            format!(
                "case when stand_in is null then {column} else coalesce((
                    select s.{column} from ledger s
                    where s.tenant = $1 and s.position = l.stand_in and s.kind in (split_part(l.facts, '\"', 4){or_side_file})), {column})
                end as {column}"
            )
        };
        // This avoids the `ledger` view: a full join is never planned as a look-up for each event.
        let query = format!(
            "select wanted.session, entries.* from unnest($2::uuid[]) wanted (session), lateral (
                select position, at, standing, stand_in, owner, {}, clock, line from (
                    (select position, at, clock, line, facts::text from log_events
                        where tenant = $1 and session = wanted.session and position + 0 <= (
                            select position from checkpoints where tenant = $1 and projection = 'ledger')) e
                    full join (select * from ledger_notes where tenant = $1 and session = wanted.session) n
                    using (position)) l
                where coalesce(standing, 0) < $3::smallint order by clock, line, position) entries",
            ["label", "facts", "audited", "edit"].map(amended).join(", "),
        );
        let statement = db.prepare_cached(&query).await?;
        let portal = db.bind(&statement, &[&tenant, &sessions, &(Standing::Repeat as i16)]).await?;
        let merge = LiveHistoryMerge::of(db, tenant, sessions).await?;
        Ok(Self { portal, imported: ImportedTurns::default(), merge })
    }

    pub async fn next(&mut self, db: &Transaction<'_>) -> Result<Option<Vec<Entry>>> {
        let rows = sql::fetch(db, &self.portal, ENTRIES_AT_ONCE).await?;
        let entries = rows.all::<EntryRow>()?.into_iter().map(|row| Entry {
            session: row.session,
            position: row.position,
            at: row.at,
            place: Place { clock: row.clock, line: row.line },
            standing: row.standing.map_or(Standing::Own, Into::into),
            stand_in: row.stand_in,
            owner: row.owner,
            label: row.label.unwrap_or_default(),
            fact: decode_fact(row.facts),
            audited: row.audited,
            edit: row.edit,
        });
        let entries = entries.map(|entry| self.imported.mark(entry));
        Ok(self.merge.pass((!rows.is_empty()).then(|| entries.collect())))
    }
}

#[cfg(test)]
impl Entry {
    /// An own entry, `minute` minutes into 1970.
    pub fn example(minute: i64, fact: Fact, label: &str) -> Self {
        Self {
            session: SessionId(uuid::Uuid::nil()),
            position: Position(minute),
            at: Timestamp::default() + chrono::TimeDelta::minutes(minute),
            place: Place::default(),
            standing: Standing::Own,
            stand_in: None,
            owner: None,
            fact,
            label: label.into(),
            audited: None,
            edit: None,
        }
    }
}
