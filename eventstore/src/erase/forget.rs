//! Erases sessions, and the copies of their records that other sessions hold.

use std::collections::{BTreeMap, BTreeSet};

use annals_domain::{
    DeviceId, Event, Fact, RecordKey, SessionId, StreamId, StreamRun, StreamSpan, TenantId,
    Timestamp,
};

use super::{announce, drop_content, tombstones::Buried, vendors_files};
use crate::{ImportLock, Result, Store, commit, sql::Transaction};

/// What to forget. Whose a shared record is, only the read models know.
#[derive(Clone, Debug, Default)]
pub struct Forgetting {
    /// The sessions.
    pub sessions: Vec<SessionId>,
    /// Records that they merely inherited. Their copies go; the owner's stay.
    pub inherited: Vec<RecordKey>,
    /// Other sessions' records that repeat their words, such as a fork's title.
    pub echoes: Vec<RecordKey>,
}

/// What [`Store::forget`] erased.
#[derive(Clone, Debug, Default)]
pub struct Forgotten {
    /// How many events lost their content, copies included.
    pub events: u64,
    /// The other sessions that held copies.
    pub holders: Vec<SessionId>,
    /// The vendors' own files that hold the same, which are left alone.
    pub files: Vec<String>,
}

/// The events that still have something to lose, in the order of their streams.
const DOOMED: &str = r#"with keys as (
        (select key from events where tenant = $1 and session = any($2) except select unnest($3::uuid[]))
        union select unnest($4::uuid[])),
    doomed as (
        select position, replaced_by from events
        where tenant = $1 and (session = any($2) or key in (select key from keys)
            -- The machine that recorded an event does not point it at its cleaned copy.
            or case when facts::text like '{"kind":"secrets_removed"%' then (facts ->> 'record')::uuid end
                in (select key from keys))),
    -- Two logs can each have redacted an event, and their stand-ins share a key.
    stand_ins as (select key from events where tenant = $1 and position in (select replaced_by from doomed))
    select position, session, stream, version from events
    where tenant = $1 and (content is not null or replaced_by is not null)
        and (position in (select position from doomed) or key in (select key from stand_ins))
        and facts::text not like '{"kind":"content_erased"%'
    order by session, stream, version"#;

impl Store {
    /// Drops the content, blobs and originals of some sessions, appends events that say so, and
    /// keeps them from being recorded again. Doing it twice changes nothing.
    pub async fn forget(
        &self,
        lock: &ImportLock,
        what: &Forgetting,
        now: Timestamp,
    ) -> Result<Forgotten> {
        let (tenant, device) = (self.tenant(), lock.device());
        let Forgetting { sessions, inherited, echoes } = what;
        let mut client = self.client().await?;
        let db = client.transaction().await?;
        lock.confirm().await?;
        commit::lock(&db, tenant).await?;

        let rows = db.query(DOOMED, &[&tenant, sessions, inherited, echoes]).await?;
        let mut erased = BTreeMap::<SessionId, Vec<(StreamId, i64)>>::new();
        for row in &rows {
            erased.entry(row.get(1)).or_default().push((row.get(2), row.get(3)));
        }
        let streams = BTreeSet::from_iter(erased.values().flatten().map(|(stream, _)| *stream));
        let holders = erased.keys().filter(|holder| !sessions.contains(holder)).copied().collect();
        // There may be none: another log's erasure has taken the content, and left the tombstones to us.
        let notices =
            Vec::from_iter(erased.into_iter().map(|(session, erased)| {
                notice(session, sessions.contains(&session), erased, now)
            }));
        let position = announce(&db, tenant, device, &notices).await?;
        drop_content(&db, tenant, &Vec::from_iter(rows.iter().map(|row| row.get(0)))).await?;
        bury(&db, tenant, what, position).await?;

        let streams = Vec::from_iter(streams);
        let files = vendors_files(&db, tenant, device, &streams).await?;
        if !notices.is_empty() {
            drop_sources(&db, tenant, sessions, &streams).await?;
        }
        db.commit().await?;
        Ok(Forgotten { events: rows.len() as u64, holders, files })
    }

    /// Forgets one session that inherited nothing, and returns the number of events erased.
    pub async fn erase_session(
        &self,
        session: SessionId,
        device: DeviceId,
        now: Timestamp,
    ) -> Result<u64> {
        let what = Forgetting { sessions: vec![session], ..Forgetting::default() };
        Ok(self.forget(&self.await_import_lock(device).await?, &what, now).await?.events)
    }
}

/// The event that accounts for `erased`, which is sorted: all of a session, or its copies.
pub(crate) fn notice(
    session: SessionId,
    is_whole: bool,
    erased: Vec<(StreamId, i64)>,
    now: Timestamp,
) -> Event {
    let fact = if is_whole {
        let lasts = erased.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last);
        Fact::ContentErased {
            spans: lasts.map(|&(stream, through)| StreamSpan { stream, through }).collect(),
        }
    } else {
        let runs = erased.chunk_by(|a, b| (a.0, a.1 + 1) == *b);
        let run = |run: &[(StreamId, i64)]| StreamRun {
            stream: run[0].0,
            first: run[0].1,
            last: run[run.len() - 1].1,
        };
        Fact::CopiesErased { runs: runs.map(run).collect() }
    };
    let key = RecordKey::derive(&["erasure", &session.to_string(), &now.to_rfc3339()]);
    Event::new(session, key, now, fact)
}

async fn bury(db: &Transaction<'_>, tenant: TenantId, what: &Forgetting, at: i64) -> Result<()> {
    let insert = format!(
        "insert into tombstones (tenant, kind, id, position)
        select $1, {session}, unnest($2::uuid[]), $4::bigint
        union all select $1, {record}, key, $4 from (
            select key from events where tenant = $1 and session = any($2)
            except select unnest($3::uuid[])) own
        on conflict do nothing",
        session = Buried::Session as i16,
        record = Buried::Record as i16,
    );
    db.execute(&insert, &[&tenant, &what.sessions, &what.inherited, &at]).await?;
    let echoes =
        "insert into tombstones select $1, $2, unnest($3::uuid[]), $4 on conflict do nothing";
    db.execute(echoes, &[&tenant, &(Buried::Record as i16), &what.echoes, &at]).await?;
    Ok(())
}

/// A file that held anything erased loses its whole original: records that became no event, such
/// as a queued prompt, repeat the same words.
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
