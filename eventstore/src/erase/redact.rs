//! Erases one secret, wherever it is.
//!
//! An event that holds it loses its content, and a *stand-in* is appended that has the same content
//! without the secret. Reading the first event then gives the content of the stand-in.

use std::{borrow::Cow, collections::BTreeSet};

use annals_domain::{
    Content, DeviceId, Event, Fact, Position, RecordKey, SessionId, StreamId, StreamVersion,
    TenantId, Timestamp,
    tombstones::{SecretMark, Tombstones},
};
use uuid::Uuid;

use super::{append_notices, drop_content, tombstones::TombstoneKind, vendor_files};
use crate::{
    RecordedEvent, Result, Store, commit,
    import::{ImportLock, originals::StoredOriginal},
    read::{self, EventRow},
    sql::{self, Transaction},
};

const EVENTS_AT_ONCE: i64 = 2000;

/// Where a secret is, or was.
#[derive(Clone, Debug, Default)]
pub struct SecretOccurrences {
    /// How many events hold it.
    pub events: u64,
    /// Their sessions.
    pub sessions: BTreeSet<SessionId>,
    /// How many of the kept copies of vendors' files hold it.
    pub originals: u64,
    /// The vendors' own files that hold it. They are not changed.
    pub files: Vec<String>,
}

/// One pass over everything stored. It only looks, unless `erasing_at` is set.
struct SecretScan<'a> {
    store: &'a Store,
    db: Transaction<'a>,
    device: DeviceId,
    secret: Tombstones,
    erasing_at: Option<Timestamp>,
    streams: BTreeSet<StreamId>,
    found: SecretOccurrences,
}

/// Says what [`redact`] would change.
pub async fn find_secret(
    store: &Store,
    device: DeviceId,
    pieces: &[String],
) -> Result<SecretOccurrences> {
    let (key, marks) = marks(pieces);
    scan(store, device, &notice(key, marks, Timestamp::default()), None).await
}

/// Erases the secret that `marks` recognise from every event, blob and original, and keeps it from
/// being stored again, even if it is nowhere yet. Repeating it with the same `key` changes nothing.
pub async fn redact(
    store: &Store,
    lock: &ImportLock,
    key: RecordKey,
    marks: &[SecretMark],
    now: Timestamp,
) -> Result<SecretOccurrences> {
    let done = "select from tombstones where tenant = $1 and kind = $2 and id = $3";
    let values: sql::Values = &[&store.tenant(), &(TombstoneKind::Secret as i16), &key];
    if marks.is_empty() || !sql::query(&store.client().await?, done, values).await?.is_empty() {
        return Ok(SecretOccurrences::default());
    }
    redact_from_notice(store, lock, &notice(key, marks.into(), now), now).await
}

/// Like [`redact`], for the secret that another log's [`Fact::SecretErased`] describes.
pub async fn redact_from_notice(
    store: &Store,
    lock: &ImportLock,
    notice: &Event,
    now: Timestamp,
) -> Result<SecretOccurrences> {
    scan(store, lock.device(), notice, Some((lock, now))).await
}

async fn scan(
    store: &Store,
    device: DeviceId,
    notice: &Event,
    erasing: Option<(&ImportLock, Timestamp)>,
) -> Result<SecretOccurrences> {
    let (lock, erasing_at) = erasing.unzip();
    let (tenant, mut secret) = (store.tenant(), Tombstones::default());
    if let Fact::SecretErased { marks } = &notice.fact {
        marks.iter().for_each(|mark| secret.add_secret(mark.clone()));
    }
    let mut client = store.client().await?;
    let db = client.transaction().await?;
    let mut head = store.head_in(&db).await?;
    if let Some(lock) = lock {
        lock.confirm().await?;
        head = commit::lock(&db, tenant).await?.head;
        let position = append_notices(&db, tenant, device, std::slice::from_ref(notice)).await?;
        let add_tombstones =
            "insert into tombstones values ($1, $2, $3, $4) on conflict do nothing";
        db.execute(
            add_tombstones,
            &[&tenant, &(TombstoneKind::Secret as i16), &notice.key, &position],
        )
        .await?;
    }
    let (streams, found) = Default::default();
    let mut secret_scan = SecretScan { store, db, device, secret, erasing_at, streams, found };
    for (after, through) in Position::ZERO.chunks(head, EVENTS_AT_ONCE) {
        secret_scan.events(after, through).await?;
    }
    secret_scan.originals().await?;
    let streams = Vec::from_iter(secret_scan.streams.iter().copied());
    secret_scan.found.files = vendor_files(&secret_scan.db, tenant, device, &streams).await?;
    if erasing_at.is_some() {
        scrub_cursors_and_files(&secret_scan.db, tenant, &secret_scan.secret).await?;
    }
    secret_scan.db.commit().await?;
    Ok(secret_scan.found)
}

/// A new salt, which is also the key of the erasure, and the marks of `pieces` under it.
pub(super) fn marks(pieces: &[String]) -> (RecordKey, Vec<SecretMark>) {
    let salt = Uuid::new_v4();
    (RecordKey(salt), pieces.iter().flat_map(|piece| SecretMark::all(piece, salt)).collect())
}

fn notice(key: RecordKey, marks: Vec<SecretMark>, now: Timestamp) -> Event {
    Event::new(SessionId(Uuid::nil()), key, now, Fact::SecretErased { marks })
}

/// The event that has another event's content with a secret removed.
pub(crate) fn stand_in(
    session: SessionId,
    stream: StreamId,
    version: StreamVersion,
    cleaned: Content,
    now: Timestamp,
) -> Event {
    let key = crate::replica::stand_in_key(stream, version);
    Event::new(session, key, now, Fact::ContentRedacted { stream, version }).with(cleaned)
}

impl SecretScan<'_> {
    async fn events(&mut self, after: Position, through: Position) -> Result<()> {
        let (store, db, tenant) = (self.store, &self.db, self.store.tenant());
        for stored in read::rows_between(db, tenant, after, through).await?.all::<EventRow>()? {
            // An event that was redacted before is handled when the scan reaches its stand-in.
            if stored.content.is_none() {
                continue;
            }
            let RecordedEvent { position, stream, version, mut event, .. } = stored.decode();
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
            let stand_in = append_notices(db, tenant, self.device, &[cleaned]).await?;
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
        let (db, tenant, mut changed) = (&self.db, self.store.tenant(), BTreeSet::new());
        let all = "select * from originals where tenant = $1 order by origin, part";
        let portal = db.bind(all, &[&tenant]).await?;
        while let Some(stored) = sql::fetch(db, &portal, 1).await?.first::<StoredOriginal>()? {
            let bytes = stored.unpack(db, tenant).await?;
            let Cow::Owned(clean) = self.secret.scrub(&bytes) else { continue };
            changed.insert(stored.origin);
            if self.erasing_at.is_some() {
                stored.replace(db, tenant, &clean).await?;
            }
        }
        self.found.originals = changed.len() as u64;
        self.streams.extend(changed);
        Ok(())
    }
}

/// Removes the secret from readers' states, which quote what they last read, and from paths.
async fn scrub_cursors_and_files(
    db: &Transaction<'_>,
    tenant: TenantId,
    secret: &Tombstones,
) -> Result<()> {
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
        while let rows = sql::fetch(db, &portal, 100).await?
            && !rows.is_empty()
        {
            for (id, bytes) in rows.all::<(&str, &[u8])>()? {
                if let Cow::Owned(clean) = secret.scrub(bytes) {
                    db.execute(&update, &[&id, &clean]).await?;
                }
            }
        }
    }
    Ok(())
}
