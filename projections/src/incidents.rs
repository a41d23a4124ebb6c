//! Things that happened lately and that a person would want to hear of.

use annals_domain::{RecordKey, SessionId, Timestamp};
use annals_eventstore::{Result, Store, row_struct};

row_struct! {
    /// One such thing.
    pub struct Incident {
        /// Where it happened.
        pub session: SessionId,
        /// The record that shows it.
        pub key: RecordKey,
        /// When.
        pub at: Timestamp,
        /// The reason for a denial, or the kind of a secret.
        pub what: String,
    }
}

/// The calls that a rule of Annals denied. A vendor's own record of a denial gives no reason.
pub async fn denials(store: &Store, since: Timestamp) -> Result<Vec<Incident>> {
    let query = "select n.session, e.key, e.at, n.label what from sessions s
        join ledger_notes n on n.tenant = $1 and n.landmark = 'permission_decided' and n.session = s.session
        join log_events e on e.tenant = $1 and e.position = n.position
        where s.tenant = $1 and s.updated_at >= $2::timestamptz - interval '1 hour'
            and e.at >= $2 and n.label is not null and n.standing = 0
        order by e.at";
    store.query(query, &[&store.tenant(), &since]).await?.all()
}

/// The first sighting of each secret that the record did not hold before `since`.
pub async fn new_secrets(store: &Store, since: Timestamp) -> Result<Vec<Incident>> {
    let query = "select session, key, at, kind what from (
            select distinct on (secret) session, key, at, kind from secret_sightings
            where tenant = $1 order by secret, at, position) first
        where at >= $2 order by at";
    store.query(query, &[&store.tenant(), &since]).await?.all()
}
