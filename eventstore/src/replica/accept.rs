//! Appends events from another log: everything in a batch that is new, or nothing.

use std::collections::HashMap;

use annals_domain::{DeviceId, Position, StreamId, StreamVersion, Timestamp};

use super::{
    VerifiedBatch,
    batch::{Chain, ReceivedEvent},
    erasures,
    send::heads_within_in,
    stand_ins::{apply_stand_ins, with_stand_ins},
};
use crate::{
    Error, Store, chain,
    commit::{self, StreamWrite},
    erase, import,
    sql::Transaction,
};

/// What a batch brought.
#[derive(Clone, Copy, Debug, Default)]
pub struct AcceptedBatch {
    /// The events that were new.
    pub events: usize,
    /// Whether any of them records an erasure, which is then [pending](super::pending_erasures).
    pub has_erasures: bool,
}

/// Why nothing of a batch was stored.
#[derive(Debug, thiserror::Error)]
pub enum AcceptError {
    /// Events are missing before it.
    #[error(
        "the batch is out of order: it continues stream {stream} from version {after}, and only {held} events of that stream have arrived"
    )]
    OutOfOrder {
        /// The stream.
        stream: StreamId,
        /// The version that the batch follows.
        after: StreamVersion,
        /// The version that this log has.
        held: StreamVersion,
    },
    /// The two logs hold different events for the same stream and version.
    #[error("the batch contradicts the events already received for stream {0}")]
    Fork(StreamId),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] Error),
}

/// Appends what is new in `batch`, without any text that was erased here, and carries out the
/// erasures in it. Events that this log adds of its own are appended as `device`.
pub async fn accept(
    store: &Store,
    batch: VerifiedBatch,
    device: DeviceId,
    now: Timestamp,
) -> Result<AcceptedBatch, AcceptError> {
    let VerifiedBatch { chains, mut events, .. } = batch;
    let _no_import = match events.iter().any(|event| erasures::is_notice(&event.fact)) {
        true => Some(import::lock(store, device).await?),
        false => None,
    };
    let (tenant, mut client) = (store.tenant(), store.client().await?);
    let db = client.transaction().await.map_err(Error::from)?;
    let log = commit::lock(&db, tenant).await?;
    let held = held_versions(store, &db, &chains).await?;
    events.retain(|event| event.version > held[event.chain]);
    if events.is_empty() {
        return Ok(AcceptedBatch::default());
    }

    let mut own_notices = Vec::new();
    if log.last_erasure > 0 {
        own_notices = erasures::remove_erased(
            &erase::tombstones_in(store, &db).await?,
            &chains,
            &mut events,
            now,
        );
    }
    let name = |event: &ReceivedEvent| (chains[event.chain].id, event.version);
    let names = Vec::from_iter(events.iter().map(name));
    let mut touched = Vec::from_iter(with_stand_ins(&db, tenant, &names).await?);
    let is_in_tree = |event: &&ReceivedEvent| {
        event.encoded.content.is_none() || event.fact.stands_in_for().is_some()
    };
    touched.extend(events.iter().filter(is_in_tree).map(name));

    let (count, mut notices, mut writes) = (events.len(), Vec::new(), Vec::<StreamWrite>::new());
    for (position, ReceivedEvent { chain, version, fact, encoded }) in
        (log.head.0 + 1..).map(Position).zip(events)
    {
        if erasures::is_notice(&fact) {
            notices.push(erasures::ErasureNotice {
                position,
                session: encoded.session,
                key: encoded.key,
                fact,
            });
        }
        match writes.last_mut().filter(|write| write.stream == chains[chain].stream) {
            Some(write) => write.events.push(encoded),
            None => writes.push(StreamWrite::new(chains[chain].stream, version - 1, vec![encoded])),
        }
    }
    for outcome in commit::write(&db, tenant, &writes).await? {
        outcome.accepted()?;
    }
    if !notices.is_empty() || !own_notices.is_empty() {
        touched.extend(erasures::apply_notices(&db, tenant, device, &notices, &own_notices).await?);
    }
    apply_stand_ins(store, &db, device, &touched, log.head).await?;
    db.commit().await.map_err(Error::from)?;
    Ok(AcceptedBatch { events: count, has_erasures: !notices.is_empty() })
}

/// How much of each chain is here already.
async fn held_versions(
    store: &Store,
    db: &Transaction<'_>,
    chains: &[Chain],
) -> Result<Vec<StreamVersion>, AcceptError> {
    let (streams, lasts): (Vec<_>, Vec<_>) = chains.iter().map(|it| (it.id, it.last())).unzip();
    let heads = heads_within_in(store, db, &streams, &lasts).await?;
    let heads = HashMap::<_, _>::from_iter(heads.into_iter().map(|head| (head.stream, head)));
    let held = chains.iter().map(|&Chain { id: stream, after, ref links, .. }| {
        let (held, link) = match heads.get(&stream) {
            Some(head) => (head.version, head.link.clone()),
            None => (StreamVersion::ZERO, hex::encode(chain::genesis(stream))),
        };
        match usize::try_from(held - after) {
            Err(_) => Err(AcceptError::OutOfOrder { stream, after, held }),
            Ok(index) if hex::encode(links[index]) != link => Err(AcceptError::Fork(stream)),
            Ok(_) => Ok(held),
        }
    });
    held.collect()
}
