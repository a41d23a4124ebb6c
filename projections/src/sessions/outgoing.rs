//! What sharing needs to know of sessions: their cards, their use by day, and their own events.

use annals_domain::{Event, SessionId, StreamId};
use annals_eventstore::{Result, Store, sql};

use super::query::{Session, session};
use crate::Standing;

const EVENTS_AT_ONCE: usize = 2000;

/// The card of every session, with empty totals, the newest first.
pub async fn all_cards(store: &Store) -> Result<Vec<Session>> {
    let query = "select * from sessions where tenant = $1 order by updated_at desc, session desc";
    let rows = sql::query(&store.client().await?, query, &[&store.tenant()]).await?;
    Ok(rows.iter().map(session).collect())
}

/// How many commands that the default policy does not allow each of `sessions` ran on each day, by UTC.
pub async fn risky_commands_by_day(
    store: &Store,
    sessions: &[SessionId],
) -> Result<Vec<(SessionId, chrono::NaiveDate, i64)>> {
    let query = "select session, (at at time zone 'UTC')::date, count(*) from audit_commands
        where tenant = $1 and session = any($2) and risky group by 1, 2";
    let rows = sql::query(&store.client().await?, query, &[&store.tenant(), &sessions]).await?;
    Ok(rows.iter().map(|row| (row.get(0), row.get(1), row.get(2))).collect())
}

/// An event of a session's own.
#[derive(Clone, Debug)]
pub struct OwnEvent {
    /// Its stream.
    pub stream: StreamId,
    /// That stream's revision.
    pub revision: i32,
    /// Its version there.
    pub version: i64,
    /// The event, with long content whole. Erased content is marked as withheld.
    pub event: Event,
}

/// The events of `sessions` through position `through`, less all that they inherited, in the order
/// of the log; and how many records that leaves out.
pub async fn own_events(
    store: &Store,
    sessions: &[SessionId],
    through: i64,
) -> Result<(Vec<OwnEvent>, usize)> {
    // Without its verdict, an inherited event would pass for the session's own.
    let (tenant, mut client) = (store.tenant(), store.client().await?);
    let db = loop {
        let db = client.snapshot().await?;
        if crate::runner::is_settled(store, &db, through).await? {
            break db;
        }
        db.rollback().await?;
        crate::catch_up(store).await?;
    };
    let query = "select position, (select revision from streams s where s.tenant = $1 and s.stream = l.stream),
            bool_or(standing = $4) over (partition by session, key), standing = $4
        from ledger l where tenant = $1 and session = any($2) and position <= $3 order by position";
    let values: sql::Values = &[&tenant, &sessions, &through, &(Standing::Inherited as i16)];
    let (inherited, own): (Vec<_>, Vec<_>) =
        sql::query(&db, query, values).await?.into_iter().partition(|row| row.get(2));
    let mut events = Vec::new();
    for rows in own.chunks(EVENTS_AT_ONCE) {
        let positions = Vec::from_iter(rows.iter().map(|row| row.get(0)));
        for (mut recorded, row) in store.read_at(&db, &positions).await?.into_iter().zip(rows) {
            let content = &mut recorded.event.content;
            store.load_whole(&db, recorded.position, content).await?;
            content.withheld = recorded.erased;
            let (stream, version, event) = (recorded.stream, recorded.version, recorded.event);
            events.push(OwnEvent {
                stream,
                revision: row.get::<_, Option<i32>>(1).unwrap_or(1),
                version,
                event,
            });
        }
    }
    Ok((events, inherited.iter().filter(|row| row.get(3)).count()))
}
