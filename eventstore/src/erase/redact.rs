//! Erases one secret, wherever it is.
//!
//! An event that holds it loses its content, and another is appended with the same content less
//! the secret. Reading the first then gives the content of the second.

use std::{borrow::Cow, collections::BTreeSet};

use annals_domain::{
    Content, DeviceId, Event, Fact, RecordKey, SessionId, StreamId, TenantId, Timestamp,
    tombstones::{SecretMark, Tombstones},
};
use uuid::Uuid;

use super::{announce, drop_content, tombstones::Buried, vendors_files};
use crate::{
    Error, ImportLock, Recorded, Result, Store, commit,
    read::{self, Stored},
    seal::ZSTD_LEVEL,
    sql::{self, Transaction},
};

const EVENTS_AT_ONCE: i64 = 2000;

/// Where a secret is, or was.
#[derive(Clone, Debug, Default)]
pub struct Redacted {
    /// How many events hold it.
    pub events: u64,
    /// Their sessions.
    pub sessions: BTreeSet<SessionId>,
    /// How many of the kept copies of vendors' files hold it.
    pub originals: u64,
    /// The vendors' own files that hold it, which are left alone.
    pub files: Vec<String>,
}

/// One pass over everything stored, which changes nothing unless it has a time to do so at.
struct Sweep<'a> {
    store: &'a Store,
    db: Transaction<'a>,
    device: DeviceId,
    secret: Tombstones,
    erasing_at: Option<Timestamp>,
    streams: BTreeSet<StreamId>,
    found: Redacted,
}

impl Store {
    /// Says what [`Store::redact`] would change.
    pub async fn find_secret(&self, device: DeviceId, pieces: &[String]) -> Result<Redacted> {
        let (key, marks) = marks(pieces);
        self.sweep(device, &notice(key, marks, Timestamp::default()), None).await
    }

    /// Erases the secret that `marks` recognise from every event, blob and original, and keeps it
    /// from being stored again. That holds even if it is nowhere yet. Doing it again under the
    /// same `key` changes nothing.
    pub async fn redact(
        &self,
        lock: &ImportLock,
        key: RecordKey,
        marks: &[SecretMark],
        now: Timestamp,
    ) -> Result<Redacted> {
        let done = "select from tombstones where tenant = $1 and kind = $2 and id = $3";
        let values: sql::Values = &[&self.tenant(), &(Buried::Secret as i16), &key];
        if marks.is_empty() || !sql::query(&self.client().await?, done, values).await?.is_empty() {
            return Ok(Redacted::default());
        }
        self.redact_as_told(lock, &notice(key, marks.into(), now), now).await
    }

    /// Does the same for the secret that another log's [`Fact::SecretErased`] describes.
    pub async fn redact_as_told(
        &self,
        lock: &ImportLock,
        notice: &Event,
        now: Timestamp,
    ) -> Result<Redacted> {
        self.sweep(lock.device(), notice, Some((lock, now))).await
    }

    async fn sweep(
        &self,
        device: DeviceId,
        notice: &Event,
        erasing: Option<(&ImportLock, Timestamp)>,
    ) -> Result<Redacted> {
        let (lock, erasing_at) = erasing.unzip();
        let (tenant, mut secret) = (self.tenant(), Tombstones::default());
        if let Fact::SecretErased { marks } = &notice.fact {
            marks.iter().for_each(|mark| secret.add_secret(mark.clone()));
        }
        let mut client = self.client().await?;
        let db = client.transaction().await?;
        let mut head = self.head_in(&db).await?;
        if let Some(lock) = lock {
            lock.confirm().await?;
            head = commit::lock(&db, tenant).await?.head;
            let position = announce(&db, tenant, device, std::slice::from_ref(notice)).await?;
            let bury = "insert into tombstones values ($1, $2, $3, $4) on conflict do nothing";
            db.execute(bury, &[&tenant, &(Buried::Secret as i16), &notice.key, &position]).await?;
        }
        let (streams, found) = Default::default();
        let mut sweep = Sweep { store: self, db, device, secret, erasing_at, streams, found };
        for after in (0..head).step_by(EVENTS_AT_ONCE as usize) {
            sweep.events(after, head.min(after + EVENTS_AT_ONCE)).await?;
        }
        sweep.originals().await?;
        let streams = Vec::from_iter(sweep.streams.iter().copied());
        sweep.found.files = vendors_files(&sweep.db, tenant, device, &streams).await?;
        if erasing_at.is_some() {
            bookkeeping(&sweep.db, tenant, &sweep.secret).await?;
        }
        sweep.db.commit().await?;
        Ok(sweep.found)
    }
}

/// A new salt, which is also the key of the erasure, and the marks of `pieces` under it.
pub(super) fn marks(pieces: &[String]) -> (RecordKey, Vec<SecretMark>) {
    let salt = Uuid::new_v4();
    (RecordKey(salt), pieces.iter().flat_map(|piece| SecretMark::all(piece, salt)).collect())
}

fn notice(key: RecordKey, marks: Vec<SecretMark>, now: Timestamp) -> Event {
    Event::new(SessionId(Uuid::nil()), key, now, Fact::SecretErased { marks })
}

/// The event that has another's content less a secret.
pub(crate) fn stand_in(
    session: SessionId,
    stream: StreamId,
    version: i64,
    cleaned: Content,
    now: Timestamp,
) -> Event {
    let key = crate::replica::stand_in_key(stream, version);
    Event::new(session, key, now, Fact::ContentRedacted { stream, version }).with(cleaned)
}

impl Sweep<'_> {
    async fn events(&mut self, after: i64, through: i64) -> Result<()> {
        let (store, db, tenant) = (self.store, &self.db, self.store.tenant());
        for row in read::rows_between(db, tenant, after, through).await? {
            // One that was redacted before is dealt with when its stand-in comes.
            if Stored::from(&row).content.is_none() {
                continue;
            }
            let Recorded { position, stream, version, mut event, .. } = read::decode(&row)?;
            store.load_whole(db, position, &mut event.content).await?;
            if !self.secret.scrub_content(&mut event.content) {
                continue;
            }
            self.found.events += 1;
            self.found.sessions.insert(event.session);
            self.streams.insert(stream);
            let Some(now) = self.erasing_at else { continue };

            store.load_images(db, position, &mut event.content).await?;
            let cleaned = stand_in(event.session, stream, version, event.content, now);
            let stand_in = announce(db, tenant, self.device, &[cleaned]).await?;
            drop_content(db, tenant, &[position]).await?;
            for point in [
                "update events set replaced_by = $3 where tenant = $1 and replaced_by = $2",
                "update events set replaced_by = $3 where tenant = $1 and position = $2",
            ] {
                sql::execute(db, point, &[&tenant, &position, &stand_in]).await?;
            }
        }
        Ok(())
    }

    async fn originals(&mut self) -> Result<()> {
        let (db, tenant) = (&self.db, self.store.tenant());
        let all =
            "select origin, part, bytes from originals where tenant = $1 order by origin, part";
        let portal = db.bind(all, &[&tenant]).await?;
        let mut changed = BTreeSet::<StreamId>::new();
        while let Some(row) = db.query_portal(&portal, 1).await?.pop() {
            let (origin, part): (StreamId, i32) = (row.get(0), row.get(1));
            let bytes = zstd::decode_all(row.get::<_, &[u8]>(2)).map_err(|_| {
                Error::Damaged(format!("part {part} of the original of stream {origin}"))
            })?;
            let Cow::Owned(clean) = self.secret.scrub(&bytes) else { continue };
            changed.insert(origin);
            if self.erasing_at.is_some() {
                let packed = zstd::bulk::compress(&clean, ZSTD_LEVEL).map_err(Error::encoding)?;
                let digest = blake3::hash(&packed);
                let update = "update originals set digest = $4, bytes = $5
                    where tenant = $1 and origin = $2 and part = $3";
                sql::execute(db, update, &[&tenant, &origin, &part, &digest.as_slice(), &packed])
                    .await?;
            }
        }
        self.found.originals = changed.len() as u64;
        self.streams.extend(changed);
        Ok(())
    }
}

/// Readers' states quote what they last read, and a path can hold anything.
async fn bookkeeping(db: &Transaction<'_>, tenant: TenantId, secret: &Tombstones) -> Result<()> {
    for (table, column, is_text) in [
        ("cursors", "state", false),
        ("cursors", "notes", true),
        ("cursors", "name", true),
        ("files", "path", true),
        ("files", "problem", true),
    ] {
        let (bytes, value) = match is_text {
            true => (format!("convert_to({column}, 'UTF8')"), "convert_from($2, 'UTF8')"),
            // A state that was changed could mislead its reader, so none of it is kept.
            false => (column.into(), "substring($2::bytea for 0)"),
        };
        let select = format!(
            "select ctid::text, {bytes} from {table} where tenant = $1 and {column} is not null"
        );
        let update = format!("update {table} set {column} = {value} where ctid = $1::text::tid");
        let portal = db.bind(&select, &[&tenant]).await?;
        while let rows = db.query_portal(&portal, 100).await?
            && !rows.is_empty()
        {
            for row in rows {
                if let Cow::Owned(clean) = secret.scrub(row.get(1)) {
                    db.execute(&update, &[&row.get::<_, &str>(0), &clean]).await?;
                }
            }
        }
    }
    Ok(())
}
