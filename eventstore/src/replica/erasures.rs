//! Erasure across logs. What was erased here is kept out of a batch, and what the batch says was
//! erased goes here too.
//!
//! The sender could name only the events that it had. The rest (later steps, other forks, the
//! vendors' files) takes the read models to find, and is *owed* until they have.

use std::collections::BTreeMap;

use annals_domain::{
    Content, DeviceId, Event, Fact, RecordKey, SessionId, StreamId, StreamRun, TenantId, Timestamp,
    tombstones::Tombstones,
};

use super::{
    batch::{Arrival, Chain, unpack},
    stand_ins::Name,
};
use crate::{
    Recorded, Result, Sealed, Store,
    erase::{self, Buried},
    read,
    sql::{self, Transaction},
};

/// Erasures that came from another log, and may reach further in this one.
#[derive(Debug, Default)]
pub struct Owed {
    /// The events that tell of them.
    pub notices: Vec<Recorded>,
}

pub(super) struct Notice {
    pub position: i64,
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

/// Takes what was erased here out of `events`, and returns the events that account for that.
pub(super) fn screen(
    tombstones: &Tombstones,
    chains: &[Chain],
    events: &mut [Arrival],
    now: Timestamp,
) -> Vec<Event> {
    let (mut runs, mut stand_ins) =
        (BTreeMap::<SessionId, Vec<(StreamId, i64)>>::new(), Vec::new());
    for Arrival { chain, version, fact, sealed } in events {
        let stream = chains[*chain].id;
        let record = match *fact {
            Fact::SecretsRemoved { record, .. } => record,
            _ => sealed.key,
        };
        let is_covered =
            tombstones.sessions.contains(&sealed.session) || tombstones.keys.contains(&record);
        if !is_covered && !tombstones.has_secrets() {
            continue;
        }
        let mut content = written(sealed);
        if is_covered && !content.withheld && content != Content::default() {
            runs.entry(sealed.session).or_default().push((stream, *version));
        } else if tombstones.scrub_content(&mut content) {
            stand_ins.push(erase::stand_in(sealed.session, stream, *version, content, now));
        } else {
            continue;
        }
        (sealed.content, sealed.blobs) = (None, Vec::new());
    }
    let notices = runs.into_iter().map(|(session, mut erased)| {
        erased.sort_unstable();
        erase::notice(session, tombstones.sessions.contains(&session), erased, now)
    });
    notices.chain(stand_ins).collect()
}

/// The content as it was on its way into the log.
fn written(event: &Sealed) -> Content {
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

/// Drops exactly what `notices`, which have just been appended, say was forgotten, and returns the
/// events that lost content. Redactions are left to [`Store::apply_stand_ins`].
pub(super) async fn carry_out(
    db: &Transaction<'_>,
    tenant: TenantId,
    device: DeviceId,
    notices: &[Notice],
    own_notices: &[Event],
) -> Result<Vec<Name>> {
    erase::announce(db, tenant, device, own_notices).await?;
    let named = r#"select position, version from events where tenant = $1 and stream = $2 and version between $3 and $4
        and version / 32 between $3 / 32 and $4 / 32
        and session = $5 and position < $6 and (content is not null or replaced_by is not null)
        and facts::text not like '{"kind":"content_erased"%'"#;
    let mut dropped = Vec::new();
    for Notice { position, session, key, fact } in notices {
        let (runs, buried) = match *fact {
            Fact::ContentErased { ref spans } => {
                let runs = spans.iter().map(|it| StreamRun {
                    stream: it.stream,
                    first: 1,
                    last: it.through,
                });
                (runs.collect(), Some((Buried::Session, session.0)))
            }
            Fact::CopiesErased { ref runs } => (runs.clone(), None),
            Fact::ContentRedacted { .. } => (Vec::new(), None),
            _ => (Vec::new(), Some((Buried::Secret, key.0))),
        };
        let mut emptied = Vec::new();
        for StreamRun { stream, first, last } in &runs {
            let rows =
                sql::query(db, named, &[&tenant, stream, first, last, session, position]).await?;
            erase::drop_content(db, tenant, &Vec::from_iter(rows.iter().map(|row| row.get(0))))
                .await?;
            emptied.extend(rows.first().map(|_| *stream));
            dropped.extend(rows.iter().map(|row| (*stream, row.get(1))));
        }
        match fact {
            Fact::ContentErased { .. } => {
                erase::drop_sources(db, tenant, &[*session], &emptied).await?
            }
            Fact::CopiesErased { .. } => erase::drop_sources(db, tenant, &[], &emptied).await?,
            _ => {}
        }
        if let Some((kind, id)) = buried {
            let bury = "insert into tombstones values ($1, $2, $3, $4) on conflict do nothing";
            let is_new =
                sql::execute(db, bury, &[&tenant, &(kind as i16), &id, position]).await? > 0;
            // Each log that sweeps for a secret says so again, which must not go round for ever.
            if !is_new && matches!(kind, Buried::Secret) {
                continue;
            }
        }
        sql::execute(db, "insert into owed_erasures values ($1, $2)", &[&tenant, position]).await?;
    }
    Ok(dropped)
}

impl Store {
    /// The erasures that are owed.
    pub async fn owed_erasures(&self) -> Result<Owed> {
        let db = self.client().await?;
        let query = "select position from owed_erasures where tenant = $1";
        let rows = sql::query(&db, query, &[&self.tenant()]).await?;
        if rows.is_empty() {
            return Ok(Owed::default());
        }
        let positions = Vec::from_iter(rows.iter().map(|row| row.get(0)));
        Ok(Owed { notices: self.read_at(&db, &positions).await? })
    }

    /// Notes that nothing is left of what `owed` is about.
    pub async fn discharge(&self, owed: &Owed) -> Result<()> {
        let positions = Vec::from_iter(owed.notices.iter().map(|notice| notice.position));
        let delete = "delete from owed_erasures where tenant = $1 and position = any($2)";
        self.write(delete, &[&self.tenant(), &positions]).await.map(drop)
    }
}
