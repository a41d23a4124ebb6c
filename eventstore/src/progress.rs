//! What an import keeps beside its events: originals, cursors, and the files it has seen.

use std::collections::HashMap;

use annals_domain::{DeviceId, SessionId, SourceId, StreamId, TenantId, Timestamp};
use tokio_postgres::Row;
use uuid::Uuid;

use crate::{
    Bulk, Error, Recorded, Result, Store, Stream,
    seal::ZSTD_LEVEL,
    sql::{self, CopyIn, Transaction},
};

/// How far one revision of a source has been read.
#[derive(Clone, Debug)]
pub struct Cursor {
    /// The stream that first read this revision. The originals are filed under it.
    pub origin: StreamId,
    /// The stream that carries on: the origin, until a newer reader supersedes it.
    pub stream: StreamId,
    /// The session that the source is about, if it is about one.
    pub session: Option<SessionId>,
    /// The name of its format.
    pub format: String,
    /// The version of the reader that wrote `stream`.
    pub reader_version: i32,
    /// The source's name.
    pub name: String,
    /// When the file had last been changed.
    pub modified: Timestamp,
    /// The bytes read.
    pub consumed: i64,
    /// The line ends among them.
    pub lines: i64,
    /// Their digest, by which a change behind the cursor is noticed.
    pub digest: Vec<u8>,
    /// How many [`Original`]s hold them.
    pub parts: i32,
    /// The reader's state.
    pub state: Vec<u8>,
    /// What the importer noted on the way.
    pub notes: String,
    /// Whether the reader's state was erased, so that this revision cannot be continued.
    pub erased: bool,
    /// Whether the originals stop short of what was read, at something erased or excluded.
    pub partial: bool,
}

/// A stream that was read from a source.
#[derive(Clone, Debug)]
pub struct Revision {
    /// The stream.
    pub stream: Stream,
    /// How many events it has.
    pub version: i64,
    /// Its cursor; none if it was superseded, or is an unfinished rereading.
    pub cursor: Option<Cursor>,
}

/// A piece of a source, exactly as it was read.
#[derive(Debug)]
pub struct Original {
    origin: StreamId,
    part: i32,
    digest: [u8; 32],
    packed: Vec<u8>,
}

/// A file, or a conversation in a database, as it was when last looked at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeenFile {
    /// The device that it is on.
    pub device: DeviceId,
    /// Stands for its path.
    pub id: Uuid,
    /// Its path, for people. Empty if nothing of it may be stored.
    pub path: String,
    /// Changes when the file does; none if the file must be looked at again regardless.
    pub stamp: Option<String>,
    /// The [`Cursor::origin`] of the revision that it holds.
    pub origin: Option<StreamId>,
    /// How much of that revision it held.
    pub consumed: i64,
    /// Why it could not be read to its end.
    pub problem: Option<String>,
}

impl Original {
    /// Compresses part number `part`, from 1, of the revision that `origin` first read.
    pub fn pack(origin: StreamId, part: i32, bytes: &[u8]) -> Result<Self> {
        let mut packed = zstd::bulk::compress(bytes, ZSTD_LEVEL).map_err(Error::encoding)?;
        packed.shrink_to_fit();
        Ok(Self { origin, part, digest: blake3::hash(&packed).into(), packed })
    }

    pub(crate) fn size(&self) -> usize {
        self.packed.len()
    }
}

impl Store {
    /// The streams that `device` has read from any of `sources`, oldest revision first.
    pub async fn revisions(&self, device: DeviceId, sources: &[SourceId]) -> Result<Vec<Revision>> {
        let query = "select s.source, s.revision, s.version, c.* from streams s
            left join cursors c using (tenant, stream)
            where s.tenant = $1 and s.device = $2 and s.source = any($3) order by s.revision";
        let rows =
            sql::query(&self.client().await?, query, &[&self.tenant(), &device, &sources]).await?;
        Ok(Vec::from_iter(rows.iter().map(|row| Revision {
            stream: Stream { device, source: row.get("source"), revision: row.get("revision") },
            version: row.get("version"),
            cursor: row.get::<_, Option<StreamId>>("origin").map(|origin| cursor(origin, row)),
        })))
    }

    /// The sources of `device` that were read by an earlier version than `readers` give for their
    /// format.
    pub async fn outdated_sources(
        &self,
        device: DeviceId,
        readers: &[(&str, i32)],
    ) -> Result<Vec<SourceId>> {
        let (formats, versions): (Vec<&str>, Vec<i32>) = readers.iter().copied().unzip();
        let query = "select distinct s.source from cursors c
            join unnest($3::text[], $4::integer[]) reader (format, version) using (format)
            join streams s using (tenant, stream)
            where c.tenant = $1 and s.device = $2 and c.reader_version < reader.version
                and not c.erased and not c.partial";
        let rows = sql::query(
            &self.client().await?,
            query,
            &[&self.tenant(), &device, &formats, &versions],
        )
        .await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    /// The [`Cursor::notes`] of every source, by origin.
    pub async fn notes(&self) -> Result<HashMap<StreamId, String>> {
        let query = "select origin, notes from cursors where tenant = $1 and not erased";
        let rows = sql::query(&self.client().await?, query, &[&self.tenant()]).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    /// The files that `device` has looked at, whether or not they are still there: those with
    /// these `ids`, or else all.
    pub async fn seen_files(
        &self,
        device: DeviceId,
        ids: Option<&[Uuid]>,
    ) -> Result<Vec<SeenFile>> {
        let query = "select id, path, stamp, origin, consumed, problem from files
            where tenant = $1 and device = $2 and ($3::uuid[] is null or id = any($3))";
        let rows = self.client().await?.query(query, &[&self.tenant(), &device, &ids]).await?;
        Ok(Vec::from_iter(rows.iter().map(|row| SeenFile {
            device,
            id: row.get(0),
            path: row.get(1),
            stamp: row.get(2),
            origin: row.get(3),
            consumed: row.get(4),
            problem: row.get(5),
        })))
    }

    /// Where `device` last saw the files that are about any of `sessions`.
    pub async fn paths_of(&self, device: DeviceId, sessions: &[SessionId]) -> Result<Vec<String>> {
        let query = "select path from files join cursors using (tenant, origin)
            where tenant = $1 and device = $2 and session = any($3)";
        let rows =
            sql::query(&self.client().await?, query, &[&self.tenant(), &device, &sessions]).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    /// Every session of `agent` that the log has, with the vendor's id for it.
    pub async fn sessions_of(&self, agent: &str) -> Result<Vec<(String, SessionId)>> {
        let query = r#"select distinct facts->>'source_id', session from events
            where tenant = $1 and facts::text like '{"kind":"session_started"%' and facts->>'agent' = $2"#;
        let rows = sql::query(&self.client().await?, query, &[&self.tenant(), &agent]).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    /// The first `count` events of `session`.
    pub async fn first_events(&self, session: SessionId, count: i64) -> Result<Vec<Recorded>> {
        // `+ 0`, or the planner would walk the whole log in order.
        let query = "select position from events where tenant = $1 and session = $2
            order by position + 0 limit $3";
        let db = self.client().await?;
        let rows = sql::query(&db, query, &[&self.tenant(), &session, &count]).await?;
        self.read_at(&db, &Vec::from_iter(rows.iter().map(|row| row.get(0)))).await
    }

    /// How many bytes were read of each file that is about `session`. Erasure leaves that.
    pub async fn lengths_read(&self, session: SessionId) -> Result<Vec<i64>> {
        let query = "select consumed from cursors where tenant = $1 and session = $2";
        let rows = sql::query(&self.client().await?, query, &[&self.tenant(), &session]).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    /// Whether each session that was judged by these `rules` is excluded.
    pub async fn screenings(&self, rules: &str) -> Result<Vec<(SessionId, bool)>> {
        let query = "select session, excluded from screenings where tenant = $1 and rules = $2";
        let rows = sql::query(&self.client().await?, query, &[&self.tenant(), &rules]).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    /// Adds to [`screenings`](Self::screenings).
    pub async fn add_screenings(&self, rules: &str, judged: &[(SessionId, bool)]) -> Result<()> {
        let (sessions, excluded): (Vec<SessionId>, Vec<bool>) = judged.iter().copied().unzip();
        let insert = "insert into screenings
            select $1, $2, * from unnest($3::uuid[], $4::boolean[]) on conflict do nothing";
        self.write(insert, &[&self.tenant(), &rules, &sessions, &excluded]).await.map(drop)
    }

    /// The bytes of one [`Original`].
    pub async fn original(&self, origin: StreamId, part: i32) -> Result<Vec<u8>> {
        let query = "select bytes from originals where tenant = $1 and origin = $2 and part = $3";
        let rows =
            sql::query(&self.client().await?, query, &[&self.tenant(), &origin, &part]).await?;
        let bytes = rows.first().and_then(|row| zstd::decode_all(row.get::<_, &[u8]>(0)).ok());
        bytes.ok_or_else(|| {
            Error::Damaged(format!("part {part} of the original of stream {origin}"))
        })
    }
}

fn cursor(origin: StreamId, row: &Row) -> Cursor {
    Cursor {
        origin,
        stream: row.get("stream"),
        session: row.get("session"),
        format: row.get("format"),
        reader_version: row.get("reader_version"),
        name: row.get("name"),
        modified: row.get("modified"),
        consumed: row.get("consumed"),
        lines: row.get("lines"),
        digest: row.get("digest"),
        parts: row.get("parts"),
        state: row.get("state"),
        notes: row.get("notes"),
        erased: row.get("erased"),
        partial: row.get("partial"),
    }
}

/// A part can be stored only once, which stops a writer whose cursor is out of date even where
/// what it read gave no events.
pub(crate) async fn save_originals(
    db: &Transaction<'_>,
    tenant: TenantId,
    bulk: &Bulk,
) -> Result<()> {
    let mut copy = CopyIn::start(db, "originals", "tenant, origin, part, digest, bytes").await?;
    for Original { origin, part, digest, packed } in &bulk.originals {
        copy.row(&[&tenant, origin, part, &digest.as_slice(), packed]).await?;
    }
    copy.finish().await
}

pub(crate) async fn save_cursors(
    db: &Transaction<'_>,
    tenant: TenantId,
    bulk: &Bulk,
) -> Result<()> {
    let cursors: HashMap<_, _> =
        bulk.cursors.iter().map(|cursor| (cursor.origin, cursor)).collect();
    // Rows are looked up one by one: a join would be planned on statistics that an import outruns.
    let replace = "delete from cursors where ctid = any(array(
        select (select ctid from cursors where tenant = $1 and origin = wanted) from unnest($2::uuid[]) wanted))";
    sql::execute(db, replace, &[&tenant, &Vec::from_iter(cursors.keys())]).await?;
    let columns = "tenant, origin, stream, session, format, reader_version, name, modified, consumed, lines, digest, parts, state, notes, erased, partial";
    let mut copy = CopyIn::start(db, "cursors", columns).await?;
    for c in cursors.values() {
        copy.row(&[
            &tenant,
            &c.origin,
            &c.stream,
            &c.session,
            &c.format,
            &c.reader_version,
            &c.name,
            &c.modified,
            &c.consumed,
            &c.lines,
            &c.digest,
            &c.parts,
            &c.state,
            &c.notes,
            &c.erased,
            &c.partial,
        ])
        .await?;
    }
    copy.finish().await
}

pub(crate) async fn save_files(db: &Transaction<'_>, tenant: TenantId, bulk: &Bulk) -> Result<()> {
    let files: HashMap<_, _> =
        bulk.files.iter().map(|file| ((file.device, file.id), file)).collect();
    let (devices, ids): (Vec<DeviceId>, Vec<Uuid>) = files.keys().copied().unzip();
    let replace = "delete from files where ctid = any(array(
        select (select ctid from files where tenant = $1 and device = f.device and id = f.id)
        from unnest($2::uuid[], $3::uuid[]) f (device, id)))";
    sql::execute(db, replace, &[&tenant, &devices, &ids]).await?;
    let mut copy =
        CopyIn::start(db, "files", "tenant, device, id, path, stamp, origin, consumed, problem")
            .await?;
    for f in files.values() {
        copy.row(&[
            &tenant,
            &f.device,
            &f.id,
            &f.path,
            &f.stamp,
            &f.origin,
            &f.consumed,
            &f.problem,
        ])
        .await?;
    }
    copy.finish().await
}
