//! What an import keeps beside its events: cursors, and the files it has seen.

use std::collections::HashMap;

use annals_domain::{DeviceId, SessionId, SourceId, StreamId, StreamVersion, TenantId, Timestamp};

use uuid::Uuid;

use crate::{
    RecordedEvent, Result, Store, Stream,
    import::ImportBatch,
    row_struct,
    sql::{self, CopyIn, Transaction},
};

row_struct! {
    /// How far one revision of a source has been read.
    #[derive(Clone, Debug)]
    pub struct Cursor {
        /// The stream that first read this revision. The originals are stored under it.
        pub origin: StreamId,
        /// The stream that new events go to: the origin, until a newer reader supersedes it.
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
        /// How many bytes were read.
        pub consumed: i64,
        /// How many line ends those hold.
        pub lines: i64,
        /// Their digest, which shows whether the file has changed before the cursor.
        pub digest: Vec<u8>,
        /// How many originals hold them.
        pub parts: i32,
        /// The reader's state.
        pub state: Vec<u8>,
        /// What the importer noted while it read.
        pub notes: String,
        /// Whether the reader's state was erased, so that this revision cannot be continued.
        pub erased: bool,
        /// Whether the originals end early, at something that was erased or excluded.
        pub partial: bool,
    }
}

/// A stream that was read from a source.
#[derive(Clone, Debug)]
pub struct Revision {
    /// The stream.
    pub stream: Stream,
    /// How many events it has.
    pub version: StreamVersion,
    /// Its cursor. `None` if the stream was superseded, or if reading it again is unfinished.
    pub cursor: Option<Cursor>,
}

row_struct! {
    /// A file, or a conversation in a database, as it was when last looked at.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct SeenFile {
        /// The device that it is on.
        pub device: DeviceId,
        /// A digest of its path.
        pub id: Uuid,
        /// Its path, for display. Empty if nothing of it may be stored.
        pub path: String,
        /// Changes when the file does. `None` if the file must be looked at again in any case.
        pub stamp: Option<String>,
        /// The [`Cursor::origin`] of the revision that it holds.
        pub origin: Option<StreamId>,
        /// How many bytes of that revision it held.
        pub consumed: i64,
        /// Why it could not be read to its end.
        pub problem: Option<String>,
    }
}

/// The streams that `device` has read from any of `sources`, oldest revision first.
pub async fn revisions(
    store: &Store,
    device: DeviceId,
    sources: &[SourceId],
) -> Result<Vec<Revision>> {
    row_struct! {
        struct StreamRow {
            source: SourceId,
            revision: i32,
            version: StreamVersion,
            origin: Option<StreamId>,
        }
    }
    // One by one, because a join would be planned on statistics from before the import.
    let query = "select s.source, s.revision, s.version, c.* from unnest($3::uuid[]) wanted,
        lateral (select * from streams where tenant = $1 and source = wanted and device = $2 offset 0) s
        left join lateral (select * from cursors where tenant = $1 and stream = s.stream offset 0) c on true
        order by s.revision";
    let rows = store.query(query, &[&store.tenant(), &device, &sources]).await?;
    let mut revisions = Vec::new();
    for row in rows.each() {
        let StreamRow { source, revision, version, origin } = row.one()?;
        let cursor = origin.map(|_| row.one()).transpose()?;
        revisions.push(Revision { stream: Stream { device, source, revision }, version, cursor });
    }
    Ok(revisions)
}

/// The sources of `device` that were read by an older reader than the one that `readers` gives for
/// their format.
pub async fn outdated_sources(
    store: &Store,
    device: DeviceId,
    readers: &[(&str, i32)],
) -> Result<Vec<SourceId>> {
    let (formats, versions): (Vec<&str>, Vec<i32>) = readers.iter().copied().unzip();
    let query = "select distinct s.source from cursors c
        join unnest($3::text[], $4::integer[]) reader (format, version) using (format)
        join streams s using (tenant, stream)
        where c.tenant = $1 and s.device = $2 and c.reader_version < reader.version
            and not c.erased and not c.partial";
    store.query(query, &[&store.tenant(), &device, &formats, &versions]).await?.column()
}

/// The [`Cursor::notes`] of every source, by origin.
pub async fn source_notes(store: &Store) -> Result<HashMap<StreamId, String>> {
    let query = "select origin, notes from cursors where tenant = $1 and not erased";
    Ok(HashMap::from_iter(store.query(query, &[&store.tenant()]).await?.all()?))
}

/// The files that `device` has looked at, whether or not they still exist: all of them, or those
/// with these `ids`.
pub async fn seen_files(
    store: &Store,
    device: DeviceId,
    ids: Option<&[Uuid]>,
) -> Result<Vec<SeenFile>> {
    let query = "select device, id, path, stamp, origin, consumed, problem from files
        where tenant = $1 and device = $2 and ($3::uuid[] is null or id = any($3))";
    sql::query_uncached(&store.client().await?, query, &[&store.tenant(), &device, &ids])
        .await?
        .all()
}

/// Where `device` last saw the files that are about any of `sessions`.
pub async fn paths_of(
    store: &Store,
    device: DeviceId,
    sessions: &[SessionId],
) -> Result<Vec<String>> {
    let query = "select path from files join cursors using (tenant, origin)
        where tenant = $1 and device = $2 and session = any($3)";
    store.query(query, &[&store.tenant(), &device, &sessions]).await?.column()
}

/// Every session of `agent` that the log has, with the vendor's id for it.
pub async fn sessions_of(store: &Store, agent: &str) -> Result<Vec<(String, SessionId)>> {
    let query = r#"select distinct facts->>'source_id', session from events
        where tenant = $1 and facts::text like '{"kind":"session_started"%' and facts->>'agent' = $2
        and facts->>'source_id' is not null"#;
    store.query(query, &[&store.tenant(), &agent]).await?.all()
}

/// The first `count` events of `session`.
pub async fn first_events(
    store: &Store,
    session: SessionId,
    count: i64,
) -> Result<Vec<RecordedEvent>> {
    // `+ 0` keeps the planner from walking the whole log in order.
    let query = "select position from events where tenant = $1 and session = $2
        order by position + 0 limit $3";
    let db = store.client().await?;
    let rows = sql::query(&db, query, &[&store.tenant(), &session, &count]).await?;
    store.read_at(&db, &rows.column()?).await
}

/// How many bytes were read of each file that is about `session`. Erasure does not remove this.
pub async fn lengths_read(store: &Store, session: SessionId) -> Result<Vec<i64>> {
    let query = "select consumed from cursors where tenant = $1 and session = $2";
    store.query(query, &[&store.tenant(), &session]).await?.column()
}

/// Whether each session that was judged by these `rules` is excluded.
pub async fn exclusion_verdicts(store: &Store, rules: &str) -> Result<Vec<(SessionId, bool)>> {
    let query = "select session, excluded from screenings where tenant = $1 and rules = $2";
    store.query(query, &[&store.tenant(), &rules]).await?.all()
}

/// Adds to the [`exclusion_verdicts`] for these `rules`.
pub async fn add_exclusion_verdicts(
    store: &Store,
    rules: &str,
    judged: &[(SessionId, bool)],
) -> Result<()> {
    let (sessions, excluded): (Vec<SessionId>, Vec<bool>) = judged.iter().copied().unzip();
    let insert = "insert into screenings
        select $1, $2, * from unnest($3::uuid[], $4::boolean[]) on conflict do nothing";
    store.write(insert, &[&store.tenant(), &rules, &sessions, &excluded]).await.map(drop)
}

/// Frees the space of the readers' old states. Each import replaces some kilobytes of them, and a busy
/// session would outrun autovacuum. An outside database is left to its owner.
pub async fn vacuum_cursors(store: &Store) -> Result<()> {
    if !store.may_be_pooled() {
        store.client().await?.batch_execute("vacuum (skip_locked, truncate false) cursors").await?;
    }
    Ok(())
}

pub(crate) async fn save_cursors(
    db: &Transaction<'_>,
    tenant: TenantId,
    batch: &ImportBatch,
) -> Result<()> {
    if batch.cursors.is_empty() {
        return Ok(());
    }
    let cursors: HashMap<_, _> =
        batch.cursors.iter().map(|cursor| (cursor.origin, cursor)).collect();
    // Rows are looked up one by one, because a join would be planned on statistics from before the
    // import.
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

pub(crate) async fn save_files(
    db: &Transaction<'_>,
    tenant: TenantId,
    batch: &ImportBatch,
) -> Result<()> {
    let files: HashMap<_, _> =
        batch.files.iter().map(|file| ((file.device, file.id), file)).collect();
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
