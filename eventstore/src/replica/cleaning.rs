//! Cleaned copies: what other logs get in place of content that holds a secret.
//!
//! A cleaned copy is an event like any other, so its machine's chain and seals cover it. The event
//! that it stands in for is then sent without its content and salt, and its hashes still verify.

use std::collections::BTreeSet;

use annals_domain::{Content, DeviceId, Event, Fact, Position, RecordKey, SessionId, Timestamp};

use super::stand_ins::{EventName, StandInTrees, apply_stand_ins, stand_in_key};
use crate::{
    RecordedEvent, Result, Store, Stream,
    commit::{self, StreamWrite, WriteOutcome},
    encode,
    read::{self, EventRow},
    sql::{self, GenericClient},
};

const READ_AT_ONCE: i64 = 2000;
/// Small, because appends wait meanwhile and each event may be long.
const COPIED_AT_ONCE: usize = 50;

/// Makes cleaned copies. An event that already has one is skipped, so any call can be repeated.
pub struct SecretCleaner<'a> {
    /// The log.
    pub store: &'a Store,
    /// The machine that it is on.
    pub device: DeviceId,
    /// Removes the secrets from whole content, and says whether there were any.
    pub remove: &'a (dyn Fn(&mut Content) -> bool + Sync),
    /// The time.
    pub now: Timestamp,
}

impl SecretCleaner<'_> {
    /// Cleans the events after position `after`, through `through`.
    pub async fn clean_between(&self, after: Position, through: Position) -> Result<()> {
        for (start, end) in after.chunks(through, READ_AT_ONCE) {
            let holders = self.holders_between(start, end).await?;
            self.clean(&holders).await?;
        }
        Ok(())
    }

    /// Cleans every event that has one of `keys`, in whichever session or stream.
    pub async fn clean_records(&self, keys: &[RecordKey]) -> Result<()> {
        let query = "select e.* from unnest($2::uuid[]) wanted,
            lateral (select stream, version from events where tenant = $1 and key = wanted offset 0) e";
        self.clean(&self.store.query(query, &[&self.store.tenant(), &keys]).await?.all()?).await
    }

    /// The events that hold a secret. This does not lock the log, since nearly all events hold
    /// none.
    async fn holders_between(&self, after: Position, through: Position) -> Result<Vec<EventName>> {
        let (db, mut holders) = (self.store.client().await?, Vec::new());
        let rows = read::rows_between(&db, self.store.tenant(), after, through).await?;
        for stored in rows.all::<EventRow>()? {
            if stored.content.is_none() {
                continue;
            }
            let RecordedEvent { position, stream, version, mut event, .. } = stored.decode();
            if self.remove_from_whole(&db, position, &mut event.content).await? {
                holders.push((stream, version));
            }
        }
        Ok(holders)
    }

    async fn remove_from_whole(
        &self,
        db: &impl GenericClient,
        position: Position,
        content: &mut Content,
    ) -> Result<bool> {
        self.store.load_whole(db, position, content).await?;
        Ok((self.remove)(content))
    }

    /// Reads the events under the log's lock, or a copy could bring back text that is erased
    /// meanwhile.
    async fn clean(&self, names: &[EventName]) -> Result<()> {
        let (store, tenant) = (self.store, self.store.tenant());
        for names in names.chunks(COPIED_AT_ONCE) {
            let mut client = store.client().await?;
            let db = client.transaction().await?;
            let old_head = commit::lock(&db, tenant).await?.head;
            let trees = StandInTrees::load(&db, tenant, self.device, names).await?;
            let outgoing = trees.outgoing();
            let positions = Vec::from_iter(outgoing.iter().map(|node| node.position));
            let events = store.read_at(&db, &positions).await?;

            let (mut copies, mut cleaned) = (Vec::new(), Vec::new());
            for (node, RecordedEvent { position, stream, version, event, .. }) in
                outgoing.into_iter().zip(events)
            {
                let Event { session, mut content, .. } = event;
                if self.remove_from_whole(&db, position, &mut content).await? {
                    store.load_images(&db, position, &mut content).await?;
                    let fact =
                        Fact::SecretsRemoved { stream, version, record: trees.root(node).key };
                    let copy = Event::new(session, stand_in_key(stream, version), self.now, fact);
                    copies.extend(encode(&[copy.with(content)])?);
                    cleaned.push(node.name);
                }
            }
            if copies.is_empty() {
                continue;
            }
            let stream = Stream::of_cleaned_copies(self.device);
            let write = StreamWrite::new(stream, store.version_in(&db, stream.id()).await?, copies);
            commit::write(&db, tenant, &[write])
                .await?
                .into_iter()
                .try_for_each(WriteOutcome::accepted)?;
            apply_stand_ins(store, &db, self.device, &cleaned, old_head).await?;
            db.commit().await?;
        }
        Ok(())
    }
}

/// The sessions in which a cleaned copy among `events` replaced the content of an earlier
/// event, so that what was computed from that content is out of date.
pub async fn sessions_cleaned_by(
    store: &Store,
    db: &impl GenericClient,
    events: &[RecordedEvent],
) -> Result<BTreeSet<SessionId>> {
    let copies = events.iter().filter_map(|recorded| match recorded.event.fact {
        Fact::SecretsRemoved { stream, version, .. } => Some((stream, version, recorded.position)),
        _ => None,
    });
    let (streams, versions, positions): (Vec<_>, Vec<_>, Vec<_>) = copies.collect();
    if streams.is_empty() {
        return Ok(BTreeSet::new());
    }
    let query = "select e.session from unnest($2::uuid[], $3::bigint[], $4::bigint[]) copy (stream, version, position),
        lateral (select session, position, content is null is_empty from events
            where tenant = $1 and stream = copy.stream and version = copy.version
                and version / 32 = copy.version / 32 limit 1) e
        where e.is_empty and e.position < copy.position";
    let rows = sql::query(db, query, &[&store.tenant(), &streams, &versions, &positions]).await?;
    Ok(BTreeSet::from_iter(rows.column()?))
}
