//! Takes another log's events in: all of a batch that is new, or none of it.

use std::collections::HashMap;

use annals_domain::{DeviceId, StreamId, Timestamp};

use super::{
    Checked,
    batch::{Arrival, Chain},
    erasures,
    stand_ins::with_stand_ins,
};
use crate::{
    Error, Store, chain,
    commit::{self, Write},
    sql::Transaction,
};

/// What a batch brought.
#[derive(Clone, Copy, Debug, Default)]
pub struct Accepted {
    /// The events that were new.
    pub events: usize,
    /// Whether any of them tells of an erasure, which is then [owed](Store::owed_erasures).
    pub has_erasures: bool,
}

/// Why nothing of a batch was stored.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// Events are missing before it.
    #[error(
        "the batch is out of order: it continues stream {stream} from version {after}, and only {held} events of that have arrived"
    )]
    OutOfOrder {
        /// The stream.
        stream: StreamId,
        /// The version that the batch follows.
        after: i64,
        /// The version that this log has.
        held: i64,
    },
    /// The two logs hold different events under one name.
    #[error("the batch contradicts what has arrived of stream {0}")]
    Fork(StreamId),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] Error),
}

impl Store {
    /// Appends what is new in `batch`, less whatever was erased here, and carries out the erasures
    /// that it tells of. What this log has to say about that, it says in the name of `device`.
    pub async fn accept(
        &self,
        batch: Checked,
        device: DeviceId,
        now: Timestamp,
    ) -> Result<Accepted, Refusal> {
        let Checked { chains, mut events, .. } = batch;
        let _no_import = match events.iter().any(|event| erasures::is_notice(&event.fact)) {
            true => Some(self.await_import_lock(device).await?),
            false => None,
        };
        let (tenant, mut client) = (self.tenant(), self.client().await?);
        let db = client.transaction().await.map_err(Error::from)?;
        let log = commit::lock(&db, tenant).await?;
        let held = self.held(&db, &chains).await?;
        events.retain(|event| event.version > held[event.chain]);
        if events.is_empty() {
            return Ok(Accepted::default());
        }

        let mut own_notices = Vec::new();
        if log.last_erasure > 0 {
            own_notices =
                erasures::screen(&self.tombstones_in(&db).await?, &chains, &mut events, now);
        }
        let name = |event: &Arrival| (chains[event.chain].id, event.version);
        let names = Vec::from_iter(events.iter().map(name));
        let mut touched = Vec::from_iter(with_stand_ins(&db, tenant, &names).await?);
        let is_in_tree = |event: &&Arrival| {
            event.sealed.content.is_none() || event.fact.stands_in_for().is_some()
        };
        touched.extend(events.iter().filter(is_in_tree).map(name));

        let (count, mut notices, mut writes) = (events.len(), Vec::new(), Vec::<Write>::new());
        for (position, Arrival { chain, version, fact, sealed }) in (log.head + 1..).zip(events) {
            if erasures::is_notice(&fact) {
                notices.push(erasures::Notice {
                    position,
                    session: sealed.session,
                    key: sealed.key,
                    fact,
                });
            }
            match writes.last_mut().filter(|write| write.stream == chains[chain].stream) {
                Some(write) => write.events.push(sealed),
                None => writes.push(Write::new(chains[chain].stream, version - 1, vec![sealed])),
            }
        }
        for outcome in commit::write(&db, tenant, &writes).await? {
            outcome.accepted()?;
        }
        if !notices.is_empty() || !own_notices.is_empty() {
            touched.extend(erasures::carry_out(&db, tenant, device, &notices, &own_notices).await?);
        }
        self.apply_stand_ins(&db, device, &touched, log.head).await?;
        db.commit().await.map_err(Error::from)?;
        Ok(Accepted { events: count, has_erasures: !notices.is_empty() })
    }

    /// How much of each chain is here already.
    async fn held(&self, db: &Transaction<'_>, chains: &[Chain]) -> Result<Vec<i64>, Refusal> {
        let (streams, lasts): (Vec<_>, Vec<_>) = chains.iter().map(|it| (it.id, it.last())).unzip();
        let heads = self.heads_within_in(db, &streams, &lasts).await?;
        let heads = HashMap::<_, _>::from_iter(heads.into_iter().map(|head| (head.stream, head)));
        let held = chains.iter().map(|&Chain { id: stream, after, ref links, .. }| {
            let (held, link) = match heads.get(&stream) {
                Some(head) => (head.version, head.link.clone()),
                None => (0, hex::encode(chain::genesis(stream))),
            };
            match usize::try_from(held - after) {
                Err(_) => Err(Refusal::OutOfOrder { stream, after, held }),
                Ok(index) if hex::encode(links[index]) != link => Err(Refusal::Fork(stream)),
                Ok(_) => Ok(held),
            }
        });
        held.collect()
    }
}
