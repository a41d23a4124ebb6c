//! Tells another log what this one holds, and reads the events that the other lacks.

use std::collections::HashMap;

use annals_domain::{DeviceId, Position, StreamId, StreamVersion};

use super::{
    Batch, BatchRequest, StreamHead, SyncCursor, Window,
    batch::{StreamSegment, USUAL_BYTES, WireEvent, names_blobs},
    stand_ins::with_stand_ins,
};
use crate::{
    Error, Result, Store, Stream,
    chain::{self, Hash},
    read::{self, EventRow},
    sql::{self, GenericClient, Rows, Transaction},
};

const WINDOW_EVENTS: i64 = 5000;
const EVENTS_AT_ONCE: i64 = 500;

/// The next range of the log. `None` if `after` is not in this log, which means that it was
/// replaced.
pub async fn window(store: &Store, after: &SyncCursor) -> Result<Option<Window>> {
    window_up_to(store, after, Position::MAX).await
}

/// Like [`window`], but ends at position `limit` at the latest.
pub async fn window_up_to(
    store: &Store,
    after: &SyncCursor,
    limit: Position,
) -> Result<Option<Window>> {
    let (tenant, mut client) = (store.tenant(), store.client().await?);
    let db = client.snapshot().await?;
    if cursor_at(store, &db, after.position).await? != *after {
        return Ok(None);
    }
    let limit = limit.clamp(after.position, after.position + WINDOW_EVENTS);
    let through = store.head_in(&db).await?.min(limit);
    let query = "select e.stream, (select device from streams where tenant = $1 and stream = e.stream), e.version, e.link
        from (select distinct on (stream) stream, version, link from (
            select * from events where tenant = $1 and position > $2 and position <= $3 offset 0) stretch
            order by stream, version desc) e";
    let rows = sql::query(&db, query, &[&tenant, &after.position, &through]).await?;
    let heads = stream_heads(&rows)?;
    Ok(Some(Window { end: cursor_at(store, &db, through).await?, heads }))
}

/// For each of `heads` whose stream is in this log, the last event here at or before that version.
pub async fn heads_within(store: &Store, heads: &[StreamHead]) -> Result<Vec<StreamHead>> {
    let (streams, versions): (Vec<_>, Vec<_>) =
        heads.iter().map(|head| (head.stream, head.version)).unzip();
    heads_within_in(store, &store.client().await?, &streams, &versions).await
}

pub(super) async fn heads_within_in(
    store: &Store,
    db: &impl GenericClient,
    streams: &[StreamId],
    versions: &[StreamVersion],
) -> Result<Vec<StreamHead>> {
    let query = "select e.* from unnest($2::uuid[], $3::bigint[]) wanted (stream, version), lateral (
        select stream, (select device from streams where tenant = $1 and stream = wanted.stream), version, link
        from events where tenant = $1 and stream = wanted.stream and version <= wanted.version
            and version / 32 <= wanted.version / 32
        order by version / 32 desc, version desc limit 1) e";
    let rows = sql::query(db, query, &[&store.tenant(), &streams, &versions]).await?;
    stream_heads(&rows)
}

/// As many of the requested events as fit in a batch. An event that has a stand-in is sent without
/// its content, salt and blobs.
pub async fn read_batch(store: &Store, request: &BatchRequest) -> Result<Batch> {
    let (tenant, mut client) = (store.tenant(), store.client().await?);
    let db = client.snapshot().await?;
    let head = store.head_in(&db).await?;
    let mut reached = request.after.clamp(Position::ZERO, head);
    let through = request.through.clamp(reached, head.min(reached + WINDOW_EVENTS));
    let held = HashMap::<StreamId, StreamVersion>::from_iter(request.streams.iter().copied());
    let (mut batch, mut runs, mut size) = (Batch::default(), HashMap::new(), 0);
    let (mut streams, mut afters) = (Vec::new(), Vec::new());
    let mut to_links = Vec::<Hash>::new();

    while reached < through && size < USUAL_BYTES {
        let last = through.min(reached + EVENTS_AT_ONCE);
        let rows = read::rows_between(&db, tenant, reached, last).await?;
        reached = last;
        let rows = rows.all::<EventRow>()?;
        let names = rows.iter().map(|it| (it.stream, it.version));
        let withheld = with_stand_ins(&db, tenant, &Vec::from_iter(names)).await?;
        for mut stored in rows {
            if size >= USUAL_BYTES {
                reached = stored.position - 1;
                break;
            }
            if held.get(&stored.stream).is_none_or(|held| stored.version <= *held) {
                continue;
            }
            let run = *runs.entry(stored.stream).or_insert_with(|| {
                streams.push(stored.stream);
                afters.push(stored.version - 1);
                to_links.push(Hash::default());
                streams.len() - 1
            });
            to_links[run] = whole(stored.link)?;
            if withheld.contains(&(stored.stream, stored.version)) {
                (stored.salt, stored.content) = (None, None);
            }
            let (copied, bytes) = to_wire(store, &db, run, &stored).await?;
            batch.events.push(copied);
            size += bytes;
        }
    }
    batch.runs = segments(store, &db, &streams, &afters).await?;
    batch.runs.iter_mut().zip(to_links).for_each(|(run, link)| run.to_link = link);
    (batch.end, batch.has_more) = (cursor_at(store, &db, reached).await?, reached < head);
    Ok(batch)
}

/// The event in its wire form, and roughly its size.
async fn to_wire(
    store: &Store,
    db: &Transaction<'_>,
    run: usize,
    stored: &EventRow<'_>,
) -> Result<(WireEvent, usize)> {
    let chain::HashedFields { session, key, at, place, schema, facts, digest } =
        stored.hashed_fields();
    let mut blobs = Vec::new();
    let mut size = size_of::<WireEvent>() + facts.len() + stored.content.map_or(0, <[u8]>::len);
    if stored.content.is_some_and(names_blobs) {
        let query = "select name, bytes from blobs where tenant = $1 and position = $2";
        let rows = sql::query(db, query, &[&store.tenant(), &stored.position]).await?;
        for (name, bytes) in rows.all::<(String, Vec<u8>)>()? {
            size += bytes.len();
            blobs.push((name, bytes.into()));
        }
    }
    let salt = stored.salt.map(whole).transpose()?;
    let content = salt.zip(stored.content.map(|json| json.to_vec().into()));
    let (clock, line, facts, digest) =
        (place.clock, place.line, facts.to_vec().into(), whole(digest)?);
    Ok((
        WireEvent { run, session, key, at, clock, line, schema, facts, digest, content, blobs },
        size,
    ))
}

async fn segments(
    store: &Store,
    db: &Transaction<'_>,
    streams: &[StreamId],
    afters: &[StreamVersion],
) -> Result<Vec<StreamSegment>> {
    let query = "select s.device, s.source, s.revision, wanted.version,
            (select link from events where tenant = $1 and stream = wanted.stream and version = wanted.version
                and version / 32 = wanted.version / 32)
        from unnest($2::uuid[], $3::bigint[]) with ordinality wanted (stream, version, number),
            lateral (select * from streams where tenant = $1 and stream = wanted.stream limit 1) s
        order by number";
    let rows = sql::query(db, query, &[&store.tenant(), &streams, &afters]).await?;
    let rows = rows.all::<(_, _, _, _, Option<&[u8]>)>()?;
    let runs = rows.into_iter().map(|(device, source, revision, after, link)| {
        let (stream, link) = (Stream { device, source, revision }, link.map(whole).transpose()?);
        Ok(StreamSegment::new(stream, after, link.unwrap_or_else(|| chain::genesis(stream.id()))))
    });
    runs.collect()
}

/// The cursor at `position`, or at the start if there is no such position.
async fn cursor_at(store: &Store, db: &Transaction<'_>, position: Position) -> Result<SyncCursor> {
    let query = "select link from events where tenant = $1 and position = $2";
    let rows = sql::query(db, query, &[&store.tenant(), &position]).await?;
    let cursor = |link: &[u8]| SyncCursor { position, link: hex::encode(link) };
    Ok(rows.first_value()?.map(cursor).unwrap_or_default())
}

fn stream_heads(rows: &Rows) -> Result<Vec<StreamHead>> {
    let head = |(stream, device, version, link): (_, Option<DeviceId>, _, &[u8])| {
        let device = device.ok_or_else(|| Error::Damaged(format!("stream {stream}")))?;
        Ok(StreamHead { stream, device, version, link: hex::encode(link) })
    };
    rows.all()?.into_iter().map(head).collect()
}

fn whole<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| Error::Damaged("a hash in the log".into()))
}
