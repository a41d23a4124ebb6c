//! Telling another log what this one holds, and reading out what that one lacks.

use std::collections::HashMap;

use annals_domain::StreamId;
use tokio_postgres::Row;

use super::{
    Batch, Mark, StreamHead, Wanted, Window,
    batch::{Copied, Run, USUAL_BYTES, names_blobs},
    stand_ins::with_stand_ins,
};
use crate::{
    Error, Result, Store, Stream,
    chain::{self, Hash},
    read::{self, Stored},
    sql::{self, GenericClient, Transaction},
};

const WINDOW_EVENTS: i64 = 5000;
const EVENTS_AT_ONCE: i64 = 500;

impl Store {
    /// The next stretch of the log. `None` if `after` is no place in it: the log was replaced.
    pub async fn window(&self, after: &Mark) -> Result<Option<Window>> {
        self.window_up_to(after, i64::MAX).await
    }

    /// The same, but it ends at position `limit` at the latest.
    pub async fn window_up_to(&self, after: &Mark, limit: i64) -> Result<Option<Window>> {
        let (tenant, mut client) = (self.tenant(), self.client().await?);
        let db = client.snapshot().await?;
        if self.mark(&db, after.position).await? != *after {
            return Ok(None);
        }
        let limit = limit.clamp(after.position, after.position + WINDOW_EVENTS);
        let through = self.head_in(&db).await?.min(limit);
        let query = "select e.stream, (select device from streams where tenant = $1 and stream = e.stream), e.version, e.link
            from (select distinct on (stream) stream, version, link from (
                select * from events where tenant = $1 and position > $2 and position <= $3 offset 0) stretch
                order by stream, version desc) e";
        let rows = sql::query(&db, query, &[&tenant, &after.position, &through]).await?;
        let heads = rows.iter().map(head).collect::<Result<_>>()?;
        Ok(Some(Window { end: self.mark(&db, through).await?, heads }))
    }

    /// For each of `heads` whose stream is here, its last event that is no later.
    pub async fn heads_within(&self, heads: &[StreamHead]) -> Result<Vec<StreamHead>> {
        let (streams, versions): (Vec<_>, Vec<_>) =
            heads.iter().map(|head| (head.stream, head.version)).unzip();
        self.heads_within_in(&self.client().await?, &streams, &versions).await
    }

    pub(super) async fn heads_within_in(
        &self,
        db: &impl GenericClient,
        streams: &[StreamId],
        versions: &[i64],
    ) -> Result<Vec<StreamHead>> {
        let query = "select e.* from unnest($2::uuid[], $3::bigint[]) wanted (stream, version), lateral (
            select stream, (select device from streams where tenant = $1 and stream = wanted.stream), version, link
            from events where tenant = $1 and stream = wanted.stream and version <= wanted.version
                and version / 32 <= wanted.version / 32
            order by version / 32 desc, version desc limit 1) e";
        let rows = sql::query(db, query, &[&self.tenant(), &streams, &versions]).await?;
        rows.iter().map(head).collect()
    }

    /// As many of the `wanted` events as make a batch. One that has a stand-in goes without its
    /// content, salt and blobs.
    pub async fn batch(&self, wanted: &Wanted) -> Result<Batch> {
        let (tenant, mut client) = (self.tenant(), self.client().await?);
        let db = client.snapshot().await?;
        let head = self.head_in(&db).await?;
        let mut reached = wanted.after.clamp(0, head);
        let through = wanted.through.clamp(reached, head.min(reached + WINDOW_EVENTS));
        let held = HashMap::<StreamId, i64>::from_iter(wanted.streams.iter().copied());
        let (mut batch, mut runs, mut size) = (Batch::default(), HashMap::new(), 0);
        let (mut streams, mut afters) = (Vec::new(), Vec::new());
        let mut to_links = Vec::<Hash>::new();

        while reached < through && size < USUAL_BYTES {
            let last = through.min(reached + EVENTS_AT_ONCE);
            let rows = read::rows_between(&db, tenant, reached, last).await?;
            reached = last;
            let names = rows.iter().map(Stored::from).map(|it| (it.stream, it.version));
            let withheld = with_stand_ins(&db, tenant, &Vec::from_iter(names)).await?;
            for row in &rows {
                let mut stored = Stored::from(row);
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
                let (copied, bytes) = self.copy(&db, run, &stored).await?;
                batch.events.push(copied);
                size += bytes;
            }
        }
        batch.runs = self.runs(&db, &streams, &afters).await?;
        batch.runs.iter_mut().zip(to_links).for_each(|(run, link)| run.to_link = link);
        (batch.end, batch.has_more) = (self.mark(&db, reached).await?, reached < head);
        Ok(batch)
    }

    /// The event, and roughly its size.
    async fn copy(
        &self,
        db: &Transaction<'_>,
        run: usize,
        stored: &Stored<'_>,
    ) -> Result<(Copied, usize)> {
        let chain::Permanent { session, key, at, place, schema, facts, digest } = stored.permanent;
        let mut blobs = Vec::new();
        let mut size = size_of::<Copied>() + facts.len() + stored.content.map_or(0, <[u8]>::len);
        if stored.content.is_some_and(names_blobs) {
            let query = "select name, bytes from blobs where tenant = $1 and position = $2";
            for row in sql::query(db, query, &[&self.tenant(), &stored.position]).await? {
                let bytes: Vec<u8> = row.get(1);
                size += bytes.len();
                blobs.push((row.get(0), bytes.into()));
            }
        }
        let salt = stored.salt.map(whole).transpose()?;
        let content = salt.zip(stored.content.map(|json| json.to_vec().into()));
        let (clock, line, facts, digest) =
            (place.clock, place.line, facts.to_vec().into(), whole(digest)?);
        Ok((
            Copied { run, session, key, at, clock, line, schema, facts, digest, content, blobs },
            size,
        ))
    }

    async fn runs(
        &self,
        db: &Transaction<'_>,
        streams: &[StreamId],
        afters: &[i64],
    ) -> Result<Vec<Run>> {
        let query = "select s.device, s.source, s.revision, wanted.version,
                (select link from events where tenant = $1 and stream = wanted.stream and version = wanted.version
                    and version / 32 = wanted.version / 32)
            from unnest($2::uuid[], $3::bigint[]) with ordinality wanted (stream, version, number),
                lateral (select * from streams where tenant = $1 and stream = wanted.stream limit 1) s
            order by number";
        let rows = sql::query(db, query, &[&self.tenant(), &streams, &afters]).await?;
        let runs = rows.iter().map(|row| {
            let stream = Stream { device: row.get(0), source: row.get(1), revision: row.get(2) };
            let link = row.get::<_, Option<&[u8]>>(4).map(whole).transpose()?;
            Ok(Run::new(stream, row.get(3), link.unwrap_or_else(|| chain::genesis(stream.id()))))
        });
        runs.collect()
    }

    /// The start, if there is no such position.
    async fn mark(&self, db: &Transaction<'_>, position: i64) -> Result<Mark> {
        let query = "select link from events where tenant = $1 and position = $2";
        let rows = sql::query(db, query, &[&self.tenant(), &position]).await?;
        let mark = |row: &Row| Mark { position, link: hex::encode(row.get::<_, &[u8]>(0)) };
        Ok(rows.first().map(mark).unwrap_or_default())
    }
}

fn head(row: &Row) -> Result<StreamHead> {
    let stream = row.get(0);
    let device =
        row.get::<_, Option<_>>(1).ok_or_else(|| Error::Damaged(format!("stream {stream}")))?;
    Ok(StreamHead {
        stream,
        device,
        version: row.get(2),
        link: hex::encode(row.get::<_, &[u8]>(3)),
    })
}

fn whole<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| Error::Damaged("a hash in the log".into()))
}
