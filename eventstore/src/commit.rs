//! Writes events to the log under its lock, after checking versions, ids and erasures.

use std::collections::HashMap;

use annals_domain::{DeviceId, Position, SourceId, StreamId, StreamVersion, TenantId};
use uuid::Uuid;

use crate::{
    Appended, EncodedEvent, Error, Result, Stream,
    chain::{self, Hash},
    row_struct,
    sql::{self, CopyIn, JsonBytes, Transaction},
    subscribe::CHANNEL,
};

#[derive(Debug)]
pub(crate) struct StreamWrite {
    pub id: Option<Uuid>,
    pub stream: Stream,
    pub expected_version: StreamVersion,
    pub events: Vec<EncodedEvent>,
    /// The last erasure whose text was removed from the events. `None` if the caller's lock already
    /// keeps erasures out.
    pub cleaned_through: Option<Position>,
}

impl StreamWrite {
    pub fn new(stream: Stream, expected_version: StreamVersion, events: Vec<EncodedEvent>) -> Self {
        Self { id: None, stream, expected_version, events, cleaned_through: None }
    }
}

row_struct! {
    /// The state of a tenant's log while it is locked.
    pub(crate) struct LockedLog {
        pub head: Position,
        pub last_erasure: Position,
    }
}

row_struct! {
    /// A row of `streams`.
    pub(crate) struct StreamRow {
        pub stream: StreamId,
        pub device: DeviceId,
        pub source: SourceId,
        pub revision: i32,
        pub version: StreamVersion,
        pub link: Vec<u8>,
    }
}

pub(crate) enum WriteOutcome {
    Appended(Appended),
    /// The id has been used before, for the `count` events up to `position`.
    Repeated {
        position: Position,
        count: i64,
    },
    Conflict(Error),
    /// The events may hold what was erased at this position.
    NeedsCleaning(Position),
}

impl WriteOutcome {
    pub fn accepted(self) -> Result<()> {
        match self {
            Self::Conflict(conflict) => Err(conflict),
            Self::NeedsCleaning(_) => Err(Error::Unavailable("an erasure is under way".into())),
            Self::Appended(_) | Self::Repeated { .. } => Ok(()),
        }
    }
}

struct Head {
    stream: Stream,
    version: StreamVersion,
    link: Vec<u8>,
    changed: bool,
}

/// An event with its place in the log and in its stream's chain.
struct ChainedEvent<'a> {
    position: Position,
    stream: StreamId,
    version: StreamVersion,
    link: Hash,
    event: &'a EncodedEvent,
}

/// Locks the tenant's log until the transaction ends.
pub(crate) async fn lock(db: &Transaction<'_>, tenant: TenantId) -> Result<LockedLog> {
    let query = "select head, last_erasure from tenants where tenant = $1 for update";
    let locked = sql::query(db, query, &[&tenant]).await?.first()?;
    locked.ok_or_else(|| Error::Damaged(format!("tenant {tenant}")))
}

/// Writes those of `writes` that can be written, and says what became of each.
pub(crate) async fn write(
    db: &Transaction<'_>,
    tenant: TenantId,
    writes: &[StreamWrite],
) -> Result<Vec<WriteOutcome>> {
    let LockedLog { head: mut position, last_erasure } = lock(db, tenant).await?;
    let mut heads = heads(db, tenant, writes).await?;
    let mut used_ids = used_ids(db, tenant, writes).await?;
    let (mut chained, mut new_ids, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());

    for write in writes {
        // The id is checked first, because a retry of a successful append has an outdated version.
        if let Some(&(position, count)) = write.id.and_then(|id| used_ids.get(&id)) {
            outcomes.push(WriteOutcome::Repeated { position, count });
            continue;
        }
        if write.cleaned_through.is_some_and(|cleaned| cleaned < last_erasure) {
            outcomes.push(WriteOutcome::NeedsCleaning(last_erasure));
            continue;
        }
        let stream = write.stream.id();
        let new = || Head {
            stream: write.stream,
            version: StreamVersion::ZERO,
            link: chain::genesis(stream).into(),
            changed: true,
        };
        let actual = heads.get(&stream).map_or(StreamVersion::ZERO, |head| head.version);
        if actual != write.expected_version {
            outcomes.push(WriteOutcome::Conflict(Error::Conflict {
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
            let link = chain::link(&head.link, head.version, &event.hashed_fields());
            head.link.clear();
            head.link.extend(link);
            head.changed = true;
            chained.push(ChainedEvent { position, stream, version: head.version, link, event });
        }
        if let Some(id) = write.id {
            used_ids.insert(id, (position, write.events.len() as i64));
            new_ids.push((id, position, write.events.len() as i64));
        }
        outcomes.push(WriteOutcome::Appended(Appended { version: head.version, position }));
    }

    save_heads(db, tenant, heads.values().filter(|head| head.changed).collect()).await?;
    if !new_ids.is_empty() {
        let (ids, positions, counts): (Vec<_>, Vec<_>, Vec<_>) = new_ids.into_iter().collect();
        let insert =
            "insert into appends select $1, * from unnest($2::uuid[], $3::bigint[], $4::bigint[])";
        sql::execute(db, insert, &[&tenant, &ids, &positions, &counts]).await?;
    }
    if !chained.is_empty() {
        copy_events(db, tenant, &chained).await?;
        // Commits that notify are serialised, so a server, where nobody listens, does not notify.
        let advance = "update tenants set head = $2 where tenant = $1
            returning (select pg_notify($3, '') where is_local)";
        sql::execute(db, advance, &[&tenant, &position, &CHANNEL]).await?;
    }
    Ok(outcomes)
}

async fn heads(
    db: &Transaction<'_>,
    tenant: TenantId,
    writes: &[StreamWrite],
) -> Result<HashMap<StreamId, Head>> {
    let ids: Vec<_> = writes.iter().map(|write| write.stream.id()).collect();
    // One by one: until the table is analysed, `= any` would read all of the tenant's streams.
    let query = "select s.* from unnest($2::uuid[]) wanted, lateral (
        select stream, device, source, revision, version, link from streams
        where tenant = $1 and stream = wanted limit 1) s";
    let rows = sql::query(db, query, &[&tenant, &ids]).await?;
    let head = |StreamRow { stream: id, device, source, revision, version, link }| {
        (id, Head { stream: Stream { device, source, revision }, version, link, changed: false })
    };
    Ok(rows.all()?.into_iter().map(head).collect())
}

async fn used_ids(
    db: &Transaction<'_>,
    tenant: TenantId,
    writes: &[StreamWrite],
) -> Result<HashMap<Uuid, (Position, i64)>> {
    let ids: Vec<_> = writes.iter().filter_map(|write| write.id).collect();
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let query = "select id, position, count from appends where tenant = $1 and id = any($2)";
    let rows = sql::query(db, query, &[&tenant, &ids]).await?;
    Ok(rows.all()?.into_iter().map(|(id, position, count)| (id, (position, count))).collect())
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

async fn copy_events(
    db: &Transaction<'_>,
    tenant: TenantId,
    chained: &[ChainedEvent<'_>],
) -> Result<()> {
    let columns = "tenant, position, stream, version, session, key, at, clock, line, schema, facts, digest, link, salt, content";
    let mut copy = CopyIn::start(db, "events", columns).await?;
    for ChainedEvent { position, stream, version, link, event } in chained {
        let chain::HashedFields { session, key, at, place, schema, facts, digest } =
            event.hashed_fields();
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

    if chained.iter().any(|chained| !chained.event.blobs.is_empty()) {
        let mut copy = CopyIn::start(db, "blobs", "tenant, position, name, bytes").await?;
        for ChainedEvent { position, event, .. } in chained {
            for (name, bytes) in &event.blobs {
                copy.row(&[&tenant, position, name, bytes]).await?;
            }
        }
        copy.finish().await?;
    }
    Ok(())
}
