//! Reads the tombstones, with which writers keep erased text out of the log.

use annals_domain::{Fact, Position, RecordKey, SessionId, tombstones::Tombstones};

use crate::{Result, Store, sql};

/// What a row of `tombstones` names.
#[derive(Clone, Copy)]
pub(crate) enum TombstoneKind {
    Session = 0,
    Record = 1,
    Secret = 2,
}

/// Everything that was erased. Erasure takes the import lock, so its holder needs to ask only once.
pub async fn tombstones(store: &Store) -> Result<Tombstones> {
    tombstones_in(store, &store.client().await?).await
}

/// The position of the newest erasure; 0 if there was none.
pub async fn last_position(store: &Store) -> Result<Position> {
    let query = "select last_erasure from tenants where tenant = $1";
    Ok(store.query(query, &[&store.tenant()]).await?.first_value()?.unwrap_or_default())
}

pub(crate) async fn tombstones_in(
    store: &Store,
    db: &impl sql::GenericClient,
) -> Result<Tombstones> {
    let query = "select kind, id, position from tombstones where tenant = $1";
    let (mut tombstones, mut secrets) = (Tombstones::default(), Vec::new());
    for (kind, id, position) in
        sql::query(db, query, &[&store.tenant()]).await?.all::<(i16, _, _)>()?
    {
        match kind {
            _ if kind == TombstoneKind::Session as i16 => {
                _ = tombstones.sessions.insert(SessionId(id))
            }
            _ if kind == TombstoneKind::Record as i16 => _ = tombstones.keys.insert(RecordKey(id)),
            _ => secrets.push(position),
        }
    }
    if !secrets.is_empty() {
        for recorded in store.read_at(db, &secrets).await? {
            if let Fact::SecretErased { marks } = recorded.event.fact {
                marks.into_iter().for_each(|mark| tombstones.add_secret(mark));
            }
        }
    }
    Ok(tombstones)
}
