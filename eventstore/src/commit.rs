//! How events enter the log: under its lock, with every check made beforehand.

use std::collections::HashMap;

use annals_domain::{StreamId, TenantId};
use uuid::Uuid;

use crate::{
    Appended, Error, Result, Sealed, Stream,
    chain::{self, Hash},
    sql::{self, CopyIn, JsonBytes, Transaction},
    subscribe::CHANNEL,
};

#[derive(Debug)]
pub(crate) struct Write {
    pub id: Option<Uuid>,
    pub stream: Stream,
    pub expected_version: i64,
    pub events: Vec<Sealed>,
    /// The last erasure that the events were cleaned of, unless the import lock keeps more out.
    pub cleaned_through: Option<i64>,
}

impl Write {
    pub fn new(stream: Stream, expected_version: i64, events: Vec<Sealed>) -> Self {
        Self { id: None, stream, expected_version, events, cleaned_through: None }
    }
}

/// A tenant's log, while it is locked.
pub(crate) struct Locked {
    pub head: i64,
    pub last_erasure: i64,
}

pub(crate) enum Outcome {
    Appended(Appended),
    /// The id has been used before, for the `count` events up to `position`.
    Repeated {
        position: i64,
        count: i64,
    },
    Conflict(Error),
    /// The events may hold what was erased at this position.
    Uncleaned(i64),
}

impl Outcome {
    pub fn accepted(self) -> Result<()> {
        match self {
            Self::Conflict(conflict) => Err(conflict),
            Self::Uncleaned(_) => Err(Error::Unavailable("an erasure is under way".into())),
            Self::Appended(_) | Self::Repeated { .. } => Ok(()),
        }
    }
}

struct Head {
    stream: Stream,
    version: i64,
    link: Vec<u8>,
    changed: bool,
}

/// An event with its place in the log and in its stream's chain.
struct Placed<'a> {
    position: i64,
    stream: StreamId,
    version: i64,
    link: Hash,
    event: &'a Sealed,
}

/// Locks the tenant's log until the transaction ends.
pub(crate) async fn lock(db: &Transaction<'_>, tenant: TenantId) -> Result<Locked> {
    let query = "select head, last_erasure from tenants where tenant = $1 for update";
    let rows = sql::query(db, query, &[&tenant]).await?;
    let row = rows.first().ok_or_else(|| Error::Damaged(format!("tenant {tenant}")))?;
    Ok(Locked { head: row.get(0), last_erasure: row.get(1) })
}

/// Writes those of `writes` that can be written, and says what became of each.
pub(crate) async fn write(
    db: &Transaction<'_>,
    tenant: TenantId,
    writes: &[Write],
) -> Result<Vec<Outcome>> {
    let Locked { head: mut position, last_erasure } = lock(db, tenant).await?;
    let mut heads = heads(db, tenant, writes).await?;
    let mut used_ids = used_ids(db, tenant, writes).await?;
    let (mut placed, mut new_ids, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());

    for write in writes {
        // The id is checked first: a retry's expected version is out of date by its own success.
        if let Some(&(position, count)) = write.id.and_then(|id| used_ids.get(&id)) {
            outcomes.push(Outcome::Repeated { position, count });
            continue;
        }
        if write.cleaned_through.is_some_and(|cleaned| cleaned < last_erasure) {
            outcomes.push(Outcome::Uncleaned(last_erasure));
            continue;
        }
        let stream = write.stream.id();
        let new = || Head {
            stream: write.stream,
            version: 0,
            link: chain::genesis(stream).into(),
            changed: true,
        };
        let actual = heads.get(&stream).map_or(0, |head| head.version);
        if actual != write.expected_version {
            outcomes.push(Outcome::Conflict(Error::Conflict {
                stream,
                expected: write.expected_version,
                actual,
            }));
            continue;
        }
        let head = heads.entry(stream).or_insert_with(new);
        for event in &write.events {
            position += 1;
            head.version += 1;
            let link = chain::link(&head.link, head.version, &event.permanent());
            head.link.clear();
            head.link.extend(link);
            head.changed = true;
            placed.push(Placed { position, stream, version: head.version, link, event });
        }
        if let Some(id) = write.id {
            used_ids.insert(id, (position, write.events.len() as i64));
            new_ids.push((id, position, write.events.len() as i64));
        }
        outcomes.push(Outcome::Appended(Appended { version: head.version, position }));
    }

    save_heads(db, tenant, heads.values().filter(|head| head.changed).collect()).await?;
    if !new_ids.is_empty() {
        let (ids, positions, counts): (Vec<_>, Vec<_>, Vec<_>) = new_ids.into_iter().collect();
        let insert =
            "insert into appends select $1, * from unnest($2::uuid[], $3::bigint[], $4::bigint[])";
        sql::execute(db, insert, &[&tenant, &ids, &positions, &counts]).await?;
    }
    if !placed.is_empty() {
        copy_events(db, tenant, &placed).await?;
        // Commits that notify take turns, and on a server nobody listens.
        let advance = "update tenants set head = $2 where tenant = $1
            returning (select pg_notify($3, '') where is_local)";
        sql::execute(db, advance, &[&tenant, &position, &CHANNEL]).await?;
    }
    Ok(outcomes)
}

async fn heads(
    db: &Transaction<'_>,
    tenant: TenantId,
    writes: &[Write],
) -> Result<HashMap<StreamId, Head>> {
    let ids: Vec<_> = writes.iter().map(|write| write.stream.id()).collect();
    // One by one: until the table is analysed, `= any` would read all of the tenant's streams.
    let query = "select s.* from unnest($2::uuid[]) wanted, lateral (
        select stream, device, source, revision, version, link from streams
        where tenant = $1 and stream = wanted limit 1) s";
    let rows = sql::query(db, query, &[&tenant, &ids]).await?;
    Ok(HashMap::from_iter(rows.iter().map(|row| {
        let stream = Stream { device: row.get(1), source: row.get(2), revision: row.get(3) };
        (row.get(0), Head { stream, version: row.get(4), link: row.get(5), changed: false })
    })))
}

async fn used_ids(
    db: &Transaction<'_>,
    tenant: TenantId,
    writes: &[Write],
) -> Result<HashMap<Uuid, (i64, i64)>> {
    let ids: Vec<_> = writes.iter().filter_map(|write| write.id).collect();
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let query = "select id, position, count from appends where tenant = $1 and id = any($2)";
    let rows = sql::query(db, query, &[&tenant, &ids]).await?;
    Ok(rows.iter().map(|row| (row.get(0), (row.get(1), row.get(2)))).collect())
}

async fn save_heads(db: &Transaction<'_>, tenant: TenantId, heads: Vec<&Head>) -> Result<()> {
    let columns = heads.iter().map(|Head { stream, version, link, .. }| {
        (stream.id(), stream.device, stream.source, stream.revision, *version, link.as_slice())
    });
    let (ids, devices, sources, revisions, versions, links): (
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
    ) = columns.collect();
    let upsert = "insert into streams (tenant, stream, device, source, revision, version, link)
        select $1, * from unnest($2::uuid[], $3::uuid[], $4::uuid[], $5::integer[], $6::bigint[], $7::bytea[])
        on conflict (tenant, stream) do update set version = excluded.version, link = excluded.link";
    sql::execute(db, upsert, &[&tenant, &ids, &devices, &sources, &revisions, &versions, &links])
        .await?;
    Ok(())
}

async fn copy_events(db: &Transaction<'_>, tenant: TenantId, placed: &[Placed<'_>]) -> Result<()> {
    let columns = "tenant, position, stream, version, session, key, at, clock, line, schema, facts, digest, link, salt, content";
    let mut copy = CopyIn::start(db, "events", columns).await?;
    for Placed { position, stream, version, link, event } in placed {
        let chain::Permanent { session, key, at, place, schema, facts, digest } = event.permanent();
        let (salt, content) = event.content.as_ref().map(|(salt, json)| (&salt[..], json)).unzip();
        copy.row(&[
            &tenant,
            position,
            stream,
            version,
            &session,
            &key,
            &at,
            &place.clock,
            &place.line,
            &schema,
            &JsonBytes(facts),
            &digest,
            &link.as_slice(),
            &salt,
            &content,
        ])
        .await?;
    }
    copy.finish().await?;

    if placed.iter().any(|placed| !placed.event.blobs.is_empty()) {
        let mut copy = CopyIn::start(db, "blobs", "tenant, position, name, bytes").await?;
        for Placed { position, event, .. } in placed {
            for (name, bytes) in &event.blobs {
                copy.row(&[&tenant, position, name, bytes]).await?;
            }
        }
        copy.finish().await?;
    }
    Ok(())
}
