//! The ledger: the log's events, with notes that say whether and where each counts.
//!
//! Most keys occur once and need no verdict. A key that occurs again, in another line, file, fork,
//! revision or machine, is contested, and [`verdict`] decides from all its claims at once.
//!
//! The `ledger` view also shows events that are not folded yet, so whatever writes notes or
//! recomputes a session stops at a position. It says `position + 0`, which keeps the planner off
//! that index.

mod cleaned;
mod contest;
mod entries;
mod fold;
mod imported;
mod judge;
mod keys;
mod note;
mod owner;
mod verdict;

pub(crate) use entries::{Entries, Entry};
pub(crate) use fold::{clear, fold, mask_label};
pub(crate) use imported::ImportedTurns;
pub(crate) use judge::judge_contested;
pub(crate) use keys::SeenKeys;

use std::collections::BTreeMap;

use annals_domain::{Fact, Position, SessionId, TenantId};
use annals_eventstore::{
    Result,
    sql::{self, Transaction},
};

/// Whether an event counts for the session that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The session produced it. Only these are counted.
    Own = 0,
    /// A copy of what another session produced.
    Inherited = 1,
    /// What a record became when the vendor edited its file.
    Revised = 2,
    /// A plain repeat, which is not shown.
    Repeat = 3,
}

impl From<i16> for Standing {
    fn from(stored: i16) -> Self {
        match stored {
            0 => Self::Own,
            1 => Self::Inherited,
            2 => Self::Revised,
            _ => Self::Repeat,
        }
    }
}

/// The standing of an event of a superseded stream, which the `ledger` view leaves out.
const SUPERSEDED: i16 = 4;

/// The standing of a [`Fact::Unknown`], which is never shown or counted.
const UNKNOWN: i16 = 5;

const _: () = assert!(Fact::SCHEMA == 1, "the ledger shows facts as stored, and must now upcast");

pub(crate) fn decode_fact(json: &str) -> Fact {
    Fact::decode(Fact::SCHEMA, json.as_bytes())
}

/// Notes that the entries of these sessions are new or changed from these positions on.
pub(crate) async fn mark_stale(
    db: &Transaction<'_>,
    tenant: TenantId,
    changes: impl IntoIterator<Item = (SessionId, Position)>,
) -> Result<()> {
    let mut lowest = BTreeMap::new();
    for (session, position) in changes {
        lowest.entry(session).and_modify(|it| *it = position.min(*it)).or_insert(position);
    }
    if lowest.is_empty() {
        return Ok(());
    }
    let (sessions, positions): (Vec<_>, Vec<_>) = lowest.into_iter().unzip();
    let insert = "insert into stale_sessions as s select $1, * from unnest($2::uuid[], $3::bigint[])
        on conflict (tenant, session) do update set since = excluded.since where excluded.since < s.since";
    sql::execute(db, insert, &[&tenant, &sessions, &positions]).await.map(drop)
}
