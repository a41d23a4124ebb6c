//! The secrets in the record: their values, by which they are masked everywhere, and where each
//! was seen.

mod findings;
mod fold;
mod notes;

use std::sync::Arc;

use annals_domain::{
    Position, TenantId,
    secrets::{KnownSecrets, KnownValue, Masker, SecretDescription},
};
use annals_eventstore::{
    Result, Store,
    sql::{self, GenericClient},
};
pub use findings::{
    DismissalError, SeenSecret, dismiss_secret, drop_stale_dismissals, secret_pieces, secrets,
    secrets_among,
};
pub(crate) use fold::{Scanner, search_earlier_events};
pub use notes::{secrets_of, secrets_to_note};

pub(crate) const TABLES: &[&str] = &["secret_sightings", "secret_values"];

/// How a secret was found in an event. The `found_by` column holds it.
#[derive(Clone, Copy)]
enum FoundBy {
    /// By its form or context.
    Recognition = 0,
    /// By its value, which was recognised elsewhere.
    Repeat = 1,
    /// The event is a [`Fact::SecretNoted`](annals_domain::Fact::SecretNoted).
    Note = 2,
    /// By the mark that was kept of it when its session was forgotten.
    Mark = 3,
}

/// The secrets that the read models know of, as they stand.
pub async fn known_secrets(store: &Store) -> Result<Arc<KnownSecrets>> {
    Ok(Arc::new(known_in(&store.client().await?, store.tenant()).await?))
}

/// What masks the record's secrets, unless they are to be revealed.
pub async fn masker(store: &Store, reveal: bool) -> Result<Masker> {
    Ok(if reveal { Masker::Revealing } else { Masker::Masking(known_secrets(store).await?) })
}

/// The position in the log at which the newest secret became known; 0 if none has.
pub async fn last_secret_learned(store: &Store) -> Result<Position> {
    let query = "select coalesce(max(learned_at), 0) from secret_values where tenant = $1";
    store.query(query, &[&store.tenant()]).await?.value()
}

pub(crate) async fn known_in(db: &impl GenericClient, tenant: TenantId) -> Result<KnownSecrets> {
    let query = "select distinct value, secret, kind, masked from secret_values where tenant = $1";
    Ok(sql::query(db, query, &[&tenant]).await?.all()?.into_iter().map(known_value).collect())
}

fn known_value((value, id, kind, masked): (&[u8], String, String, String)) -> KnownValue {
    KnownValue {
        value: String::from_utf8_lossy(value).into(),
        secret: SecretDescription { id, kind, masked },
    }
}
