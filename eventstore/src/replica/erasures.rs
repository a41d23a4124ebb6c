//! Erasure across logs. What was erased here is removed from an incoming batch, and what the batch
//! says was erased is erased here too.
//!
//! The sender could name only the events that it had. Finding the rest (later steps, other forks,
//! the vendors' files) takes the read models, so the erasure is *pending* until they have done
//! that.

use std::collections::BTreeMap;

use annals_domain::{
    Content, DeviceId, Event, Fact, Position, RecordKey, SessionId, StreamId, StreamRun,
    StreamVersion, TenantId, Timestamp, tombstones::Tombstones,
};

use super::{
    batch::{Chain, ReceivedEvent, unpack},
    stand_ins::EventName,
};
use crate::{
    EncodedEvent, RecordedEvent, Result, Store,
    erase::{self, TombstoneKind},
    read,
    sql::{self, Transaction},
};

/// Erasures that came from another log, and may reach further in this one.
#[derive(Debug, Default)]
pub struct PendingErasures {
    /// The events that record them.
    pub notices: Vec<RecordedEvent>,
}

pub(super) struct ErasureNotice {
    pub position: Position,
    pub session: SessionId,
    pub key: RecordKey,
    pub fact: Fact,
}

pub(super) fn is_notice(fact: &Fact) -> bool {
    use Fact::*;
    matches!(
        fact,
        ContentErased { .. } | CopiesErased { .. } | SecretErased { .. } | ContentRedacted { .. }
    )
}

/// Removes from `events` what was erased here, and returns the events that record that.
pub(super) fn remove_erased(
    tombstones: &Tombstones,
    chains: &[Chain],
    events: &mut [ReceivedEvent],
    now: Timestamp,
) -> Vec<Event> {
    let (mut runs, mut stand_ins) =
        (BTreeMap::<SessionId, Vec<(StreamId, StreamVersion)>>::new(), Vec::new());
    for ReceivedEvent { chain, version, fact, encoded } in events {
        let stream = chains[*chain].id;
        let record = match *fact {
            Fact::SecretsRemoved { record, .. } => record,
            _ => encoded.key,
        };
        let is_covered =
            tombstones.sessions.contains(&encoded.session) || tombstones.keys.contains(&record);
        if !is_covered && !tombstones.has_secrets() {
            continue;
        }
        let mut content = written(encoded);
        if is_covered && !content.withheld && content != Content::default() {
            runs.entry(encoded.session).or_default().push((stream, *version));
        } else if tombstones.scrub_content(&mut content) {
            stand_ins.push(erase::stand_in(encoded.session, stream, *version, content, now));
        } else {
            continue;
        }
        (encoded.content, encoded.blobs) = (None, Vec::new());
    }
    let notices = runs.into_iter().map(|(session, mut erased)| {
        erased.sort_unstable();
        erase::notice(session, tombstones.sessions.contains(&session), erased, now)
    });
    notices.chain(stand_ins).collect()
}

/// The event's whole content, with its blobs unpacked.
fn written(event: &EncodedEvent) -> Content {
    let blob = |blob: annals_domain::BlobRef| {
        let (_, packed) = event.blobs.iter().find(|(name, _)| *name == blob.name)?;
        unpack(packed, blob.size).ok()
    };
    let json = event.content.as_ref().map(|(_, json)| json);
    let mut content = json.and_then(|json| read::parse_content(json)).unwrap_or_default();
    if let Some(whole) = content.whole.take().and_then(blob).and_then(|it| read::parse_content(&it))
    {
        content = Content { images: content.images, ..whole };
    }
    for image in &mut content.images {
        image.bytes = image.blob.take().and_then(blob).unwrap_or_default();
    }
    content
}

/// Drops exactly the content that `notices`, which have just been appended, say was forgotten, and
/// returns the events that lost content. Redactions are left to `apply_stand_ins`.
pub(super) async fn apply_notices(
    db: &Transaction<'_>,
    tenant: TenantId,
    device: DeviceId,
    notices: &[ErasureNotice],
    own_notices: &[Event],
) -> Result<Vec<EventName>> {
    erase::append_notices(db, tenant, device, own_notices).await?;
    let named = r#"select position, version from events where tenant = $1 and stream = $2 and version between $3 and $4
        and version / 32 between $3 / 32 and $4 / 32
        and session = $5 and position < $6 and (content is not null or replaced_by is not null)
        and facts::text not like '{"kind":"content_erased"%'"#;
    let mut dropped = Vec::new();
    for ErasureNotice { position, session, key, fact } in notices {
        let (runs, tombstone) = match *fact {
            Fact::ContentErased { ref spans } => {
                let runs = spans.iter().map(|it| StreamRun {
                    stream: it.stream,
                    first: StreamVersion(1),
                    last: it.through,
                });
                (runs.collect(), Some((TombstoneKind::Session, session.0)))
            }
            Fact::CopiesErased { ref runs } => (runs.clone(), None),
            Fact::ContentRedacted { .. } => (Vec::new(), None),
            _ => (Vec::new(), Some((TombstoneKind::Secret, key.0))),
        };
        let mut emptied = Vec::new();
        for StreamRun { stream, first, last } in &runs {
            let rows =
                sql::query(db, named, &[&tenant, stream, first, last, session, position]).await?;
            let (positions, versions): (Vec<_>, Vec<_>) =
                rows.all::<(Position, StreamVersion)>()?.into_iter().unzip();
            erase::drop_content(db, tenant, &positions).await?;
            emptied.extend(positions.first().map(|_| *stream));
            dropped.extend(versions.into_iter().map(|version| (*stream, version)));
        }
        match fact {
            Fact::ContentErased { .. } => {
                erase::drop_sources(db, tenant, &[*session], &emptied).await?
            }
            Fact::CopiesErased { .. } => erase::drop_sources(db, tenant, &[], &emptied).await?,
            _ => {}
        }
        if let Some((kind, id)) = tombstone {
            let add_tombstones =
                "insert into tombstones values ($1, $2, $3, $4) on conflict do nothing";
            let is_new =
                sql::execute(db, add_tombstones, &[&tenant, &(kind as i16), &id, position]).await?
                    > 0;
            // Each log that erases a secret appends a notice of its own, which must not cause
            // another.
            if !is_new && matches!(kind, TombstoneKind::Secret) {
                continue;
            }
        }
        sql::execute(db, "insert into owed_erasures values ($1, $2)", &[&tenant, position]).await?;
    }
    Ok(dropped)
}

/// The erasures from other logs that are not finished in this one.
pub async fn pending_erasures(store: &Store) -> Result<PendingErasures> {
    let db = store.client().await?;
    let query = "select position from owed_erasures where tenant = $1";
    let rows = sql::query(&db, query, &[&store.tenant()]).await?;
    if rows.is_empty() {
        return Ok(PendingErasures::default());
    }
    Ok(PendingErasures { notices: store.read_at(&db, &rows.column()?).await? })
}

/// Records that these erasures are finished.
pub async fn finish_pending_erasures(store: &Store, pending: &PendingErasures) -> Result<()> {
    let positions = Vec::from_iter(pending.notices.iter().map(|notice| notice.position));
    let delete = "delete from owed_erasures where tenant = $1 and position = any($2)";
    store.write(delete, &[&store.tenant(), &positions]).await.map(drop)
}
