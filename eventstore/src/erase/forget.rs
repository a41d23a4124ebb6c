//! Erases sessions, and the copies of their records that other sessions hold.

use std::collections::{BTreeMap, BTreeSet};

use annals_domain::{
    DeviceId, Event, Fact, Position, RecordKey, SessionId, StreamId, StreamRun, StreamSpan,
    StreamVersion, TenantId, Timestamp,
};

use super::{append_notices, drop_content, tombstones::TombstoneKind, vendor_files};
use crate::{
    Result, Store, commit, import,
    import::ImportLock,
    sql::{self, Transaction},
};

/// What to forget. The read models work this out, since only they know who owns a shared record.
#[derive(Clone, Debug, Default)]
pub struct ForgetScope {
    /// The sessions.
    pub sessions: Vec<SessionId>,
    /// Records that the sessions only inherited. Their copies are erased, and the owner's are kept.
    pub inherited: Vec<RecordKey>,
    /// Other sessions' records that repeat the sessions' text, such as a fork's title.
    pub echoes: Vec<RecordKey>,
}

/// What [`forget`] erased.
#[derive(Clone, Debug, Default)]
pub struct ForgetOutcome {
    /// How many events lost their content, copies included.
    pub events: u64,
    /// The other sessions that held copies.
    pub holders: Vec<SessionId>,
    /// The vendors' own files that hold the same text. They are not changed.
    pub files: Vec<String>,
}

/// The events that still have content to erase, in the order of their streams.
const EVENTS_TO_ERASE: &str = r#"with own as materialized (
        select position, key from unnest($2::uuid[]) wanted, lateral (
            select position, key from events where tenant = $1 and session = wanted offset 0) e),
    keys as materialized (
        (select key from own except select unnest($3::uuid[])) union select unnest($4::uuid[])),
    doomed as materialized (
        select position from own
        union select position from keys, lateral (
            select position from events where tenant = $1 and key = keys.key offset 0) e
        -- The machine that recorded an event does not point it at its cleaned copy.
        union select position from events
        where tenant = $1
            and case when facts::text like '{"kind":"secrets_removed"%' then (facts ->> 'record')::uuid end
                in (select key from keys)),
    -- Two logs can each have redacted an event, and their stand-ins share a key.
    stand_ins as (
        select twin.position from doomed,
        lateral (select replaced_by from events where tenant = $1 and position = doomed.position limit 1) e,
        lateral (select key from events where tenant = $1 and position = e.replaced_by limit 1) stand_in,
        lateral (select position from events where tenant = $1 and key = stand_in.key offset 0) twin)
    select e.* from (select position from doomed union select position from stand_ins) wanted, lateral (
        select position, session, stream, version from events
        where tenant = $1 and position = wanted.position and (content is not null or replaced_by is not null)
            and facts::text not like '{"kind":"content_erased"%' limit 1) e
    order by session, stream, version"#;

/// Drops the content, blobs and originals of some sessions, appends events that say so, and
/// keeps them from being recorded again. Doing it twice changes nothing.
pub async fn forget(
    store: &Store,
    lock: &ImportLock,
    scope: &ForgetScope,
    now: Timestamp,
) -> Result<ForgetOutcome> {
    let (tenant, device) = (store.tenant(), lock.device());
    let ForgetScope { sessions, inherited, echoes } = scope;
    let mut client = store.client().await?;
    let db = client.transaction().await?;
    lock.confirm().await?;
    commit::lock(&db, tenant).await?;

    let rows =
        sql::query_uncached(&db, EVENTS_TO_ERASE, &[&tenant, sessions, inherited, echoes]).await?;
    let (mut erased, mut positions) = (BTreeMap::<SessionId, Vec<_>>::new(), Vec::new());
    for (position, session, stream, version) in rows.all()? {
        positions.push(position);
        erased.entry(session).or_default().push((stream, version));
    }
    let streams = BTreeSet::from_iter(erased.values().flatten().map(|(stream, _)| *stream));
    let holders = erased.keys().filter(|holder| !sessions.contains(holder)).copied().collect();
    // There are none if another log's erasure already took the content, and only the tombstones are
    // missing.
    let notices = Vec::from_iter(
        erased
            .into_iter()
            .map(|(session, erased)| notice(session, sessions.contains(&session), erased, now)),
    );
    let position = append_notices(&db, tenant, device, &notices).await?;
    drop_content(&db, tenant, &positions).await?;
    add_tombstones(&db, tenant, scope, position).await?;

    let streams = Vec::from_iter(streams);
    let files = vendor_files(&db, tenant, device, &streams).await?;
    if !notices.is_empty() {
        drop_sources(&db, tenant, sessions, &streams).await?;
    }
    db.commit().await?;
    Ok(ForgetOutcome { events: rows.len() as u64, holders, files })
}

/// Forgets one session that inherited nothing, and returns the number of events erased.
pub async fn forget_session(
    store: &Store,
    session: SessionId,
    device: DeviceId,
    now: Timestamp,
) -> Result<u64> {
    let scope = ForgetScope { sessions: vec![session], ..ForgetScope::default() };
    Ok(forget(store, &import::lock(store, device).await?, &scope, now).await?.events)
}

/// The event that records the erasure of `erased`, which is sorted: a whole session, or its copies.
pub(crate) fn notice(
    session: SessionId,
    is_whole: bool,
    erased: Vec<(StreamId, StreamVersion)>,
    now: Timestamp,
) -> Event {
    let fact = if is_whole {
        let lasts = erased.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last);
        Fact::ContentErased {
            spans: lasts.map(|&(stream, through)| StreamSpan { stream, through }).collect(),
        }
    } else {
        let runs = erased.chunk_by(|a, b| (a.0, a.1 + 1) == *b);
        let run = |run: &[(StreamId, StreamVersion)]| StreamRun {
            stream: run[0].0,
            first: run[0].1,
            last: run[run.len() - 1].1,
        };
        Fact::CopiesErased { runs: runs.map(run).collect() }
    };
    let key = RecordKey::derive(&["erasure", &session.to_string(), &now.to_rfc3339()]);
    Event::new(session, key, now, fact)
}

async fn add_tombstones(
    db: &Transaction<'_>,
    tenant: TenantId,
    scope: &ForgetScope,
    at: Position,
) -> Result<()> {
    let insert = format!(
        "insert into tombstones (tenant, kind, id, position)
        select $1, {session}, unnest($2::uuid[]), $4::bigint
        union all select $1, {record}, key, $4 from (
            select key from events where tenant = $1 and session = any($2)
            except select unnest($3::uuid[])) own
        on conflict do nothing",
        session = TombstoneKind::Session as i16,
        record = TombstoneKind::Record as i16,
    );
    db.execute(&insert, &[&tenant, &scope.sessions, &scope.inherited, &at]).await?;
    let echoes =
        "insert into tombstones select $1, $2, unnest($3::uuid[]), $4 on conflict do nothing";
    db.execute(echoes, &[&tenant, &(TombstoneKind::Record as i16), &scope.echoes, &at]).await?;
    Ok(())
}

/// Drops the whole original of each file that held anything erased, because records that became no
/// event, such as a queued prompt, repeat the same text.
pub(crate) async fn drop_sources(
    db: &Transaction<'_>,
    tenant: TenantId,
    sessions: &[SessionId],
    streams: &[StreamId],
) -> Result<()> {
    let statement = "with ended as (
            update cursors set erased = true, state = '', digest = '', notes = '',
                name = case when session = any($2) then '' else name end
            where tenant = $1 and (session = any($2) or stream = any($3) or origin = any($3))
            returning origin, session),
        dropped as (delete from originals where tenant = $1 and origin in (select origin from ended))
        update files set path = '', problem = null
        where tenant = $1 and origin in (
            select origin from ended where session = any($2) and not exists (
                select from events where tenant = $1 and stream = ended.origin and content is not null))";
    db.execute(statement, &[&tenant, &sessions, &streams]).await?;
    Ok(())
}
