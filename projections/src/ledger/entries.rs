//! Reads sessions back from the ledger, in their own order and without repeats.

use annals_domain::{Fact, Place, Position, SessionId, TenantId, Timestamp};
use annals_eventstore::{Result, row_struct, sql, sql::Transaction};
use tokio_postgres::Portal;

use super::{Standing, decode_fact};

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

impl Entry {
    /// What orders the entries of a session.
    pub fn order(&self) -> (Place, Position) {
        (self.place, self.position)
    }
}

/// The entries of some sessions, one session after another. A launched session's are not merged yet, so
/// whatever numbers steps reads [`ShownEntries`](crate::timeline::ShownEntries).
pub(crate) struct Entries(Portal);

impl Entries {
    pub async fn of(
        db: &Transaction<'_>,
        tenant: TenantId,
        sessions: &[SessionId],
    ) -> Result<Self> {
        // This avoids the `ledger` view: a full join is never planned as a look-up for each event.
        let query = select_entries(
            "(select position, at, clock, line, facts::text from log_events
                where tenant = $1 and session = wanted.session and position + 0 <= (
                    select position from checkpoints where tenant = $1 and projection = 'ledger')) e
            full join (select * from ledger_notes where tenant = $1 and session = wanted.session) n
            using (position)",
        );
        let statement = db.prepare_cached(&query).await?;
        Ok(Self(db.bind(&statement, &[&tenant, &sessions]).await?))
    }

    pub async fn next(&mut self, db: &Transaction<'_>) -> Result<Option<Vec<Entry>>> {
        let rows = sql::fetch(db, &self.0, ENTRIES_AT_ONCE).await?;
        (!rows.is_empty()).then(|| decode(&rows)).transpose()
    }

    /// The entries of `session` at the positions from `first` through `last`.
    pub async fn between(
        db: &Transaction<'_>,
        tenant: TenantId,
        session: SessionId,
        first: Position,
        last: Position,
    ) -> Result<Vec<Entry>> {
        // The offset keeps the planner off the index of sessions, which has no positions.
        let query = select_entries(
            "(select * from (select * from ledger where tenant = $1 and position between $3 and $4 offset 0) e
                where session = wanted.session) e",
        );
        decode(&sql::query(db, &query, &[&tenant, &[session].as_slice(), &first, &last]).await?)
    }
}

/// A query for the entries of the sessions `$2`, given the `events` of each with their notes.
fn select_entries(events: &str) -> String {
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
    format!(
        "select wanted.session, entries.* from unnest($2::uuid[]) wanted (session), lateral (
            select position, at, standing, stand_in, owner, {}, clock, line from (select * from {events}) l
            where coalesce(standing, 0) < {} order by clock, line, position) entries",
        ["label", "facts", "audited", "edit"].map(amended).join(", "),
        Standing::Repeat as i16,
    )
}

fn decode(rows: &sql::Rows) -> Result<Vec<Entry>> {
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
    Ok(entries.collect())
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
