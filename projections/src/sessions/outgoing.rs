//! What sharing needs to know of sessions: their cards, their use by day, and their own events.

use annals_domain::{Event, Position, SessionId, StreamId, StreamVersion};
use annals_eventstore::{RecordedEvent, Result, Store, sql};

use super::query::Session;
use crate::Standing;

const EVENTS_AT_ONCE: usize = 2000;

/// The card of every session, with empty totals, the newest first.
pub async fn all_cards(store: &Store) -> Result<Vec<Session>> {
    let query = "select * from sessions where tenant = $1 order by updated_at desc, session desc";
    store.query(query, &[&store.tenant()]).await?.all()
}

/// How many commands that the default policy does not allow each of `sessions` ran on each day, by UTC.
pub async fn risky_commands_by_day(
    store: &Store,
    sessions: &[SessionId],
) -> Result<Vec<(SessionId, chrono::NaiveDate, i64)>> {
    let query = "select session, (at at time zone 'UTC')::date, count(*) from audit_commands
        where tenant = $1 and session = any($2) and risky group by 1, 2";
    store.query(query, &[&store.tenant(), &sessions]).await?.all()
}

/// An event of a session's own.
#[derive(Clone, Debug)]
pub struct OwnEvent {
    /// Its stream.
    pub stream: StreamId,
    /// That stream's revision.
    pub revision: i32,
    /// Its version there.
    pub version: StreamVersion,
    /// The event, with long content whole. Erased content is marked as withheld.
    pub event: Event,
}

/// The events of `sessions` through position `through` that they did not inherit, in the order of
/// the log, and how many inherited records were left out.
pub async fn own_events(
    store: &Store,
    sessions: &[SessionId],
    through: Position,
) -> Result<(Vec<OwnEvent>, usize)> {
    // Waits for the verdicts, without which an inherited event would look like the session's own.
    let (tenant, mut client) = (store.tenant(), store.client().await?);
    let db = loop {
        let db = client.snapshot().await?;
        if crate::runner::is_recomputed(store, &db, through).await? {
            break db;
        }
        db.rollback().await?;
        crate::catch_up(store).await?;
    };
    let query = "select position, (select revision from log_streams s where s.tenant = $1 and s.stream = l.stream),
            bool_or(standing = $4) over (partition by session, key), standing = $4
        from ledger l where tenant = $1 and session = any($2) and position <= $3 order by position";
    let values: sql::Values = &[&tenant, &sessions, &through, &(Standing::Inherited as i16)];
    let (mut own, mut inherited) = (Vec::new(), 0);
    let rows = sql::query(&db, query, values).await?;
    for (position, revision, has_inherited_key, is_inherited) in
        rows.all::<(Position, Option<i32>, bool, bool)>()?
    {
        own.extend((!has_inherited_key).then_some((position, revision.unwrap_or(1))));
        inherited += usize::from(is_inherited);
    }
    let mut events = Vec::new();
    for chunk in own.chunks(EVENTS_AT_ONCE) {
        let (positions, revisions): (Vec<_>, Vec<_>) = chunk.iter().copied().unzip();
        for (recorded, revision) in
            store.read_whole_in(&db, &positions).await?.into_iter().zip(revisions)
        {
            let RecordedEvent { stream, version, erased, mut event, .. } = recorded;
            event.content.withheld = erased;
            events.push(OwnEvent { stream, revision, version, event });
        }
    }
    Ok((events, inherited))
}
