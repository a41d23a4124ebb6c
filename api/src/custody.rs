//! What verifying, erasing and restoring report, for the API and the command line alike.

use annals_domain::{SessionId, StreamId};
use annals_eventstore::{ImportedBundle, Reclaimed, Result, Seal, Store, Verification};
use annals_projections::timeline;
use serde::Serialize;
use utoipa::ToSchema;

/// Whether the log is as it was written.
#[derive(Serialize, ToSchema)]
pub struct Verified {
    /// Whether there are no faults.
    pub ok: bool,
    /// The events checked.
    pub events: u64,
    /// Those among them whose content was erased.
    pub erased: u64,
    /// The streams checked.
    pub streams: u64,
    /// What is wrong.
    pub faults: Vec<Fault>,
}

/// One place where the log is not as it was written.
#[derive(Serialize, ToSchema)]
pub struct Fault {
    #[schema(value_type = Option<Uuid>)]
    session: Option<SessionId>,
    step: Option<i64>,
    position: Option<i64>,
    #[schema(value_type = Option<Uuid>)]
    stream: Option<StreamId>,
    version: Option<i64>,
    reason: String,
}

impl Verified {
    /// Checks the log, and that it holds what `seals` vouch for.
    pub async fn check(store: &Store, seals: &[Seal]) -> Result<Self> {
        let Verification { events, erased, streams, faults } = store.verify_against(seals).await?;
        // The timeline is not caught up first: as it stands, it still knows where a removed event was.
        let positions: Vec<_> = faults.iter().filter_map(|fault| fault.position).collect();
        let steps =
            timeline::locate(&store.client().await?, store.tenant(), &positions, None).await?;
        let faults = Vec::from_iter(faults.into_iter().map(|fault| {
            let (session, step) =
                fault.position.and_then(|position| steps.get(&position).copied()).unzip();
            let annals_eventstore::Fault { position, stream, version, reason, .. } = fault;
            Fault { session: session.or(fault.session), step, position, stream, version, reason }
        }));
        Ok(Self { ok: faults.is_empty(), events, erased, streams, faults })
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            self.session.map(|session| format!("session {session}")),
            self.step.map(|step| format!("step {step}")),
            self.position.map(|position| format!("position {position}")),
            self.stream.map(|stream| format!("stream {stream}")),
            self.version.map(|version| format!("version {version}")),
        ];
        let place = Vec::from_iter(parts.into_iter().flatten()).join(", ");
        write!(f, "{place}{}{}", if place.is_empty() { "" } else { ": " }, self.reason)
    }
}

/// Where erased content may still be, in the database's own keeping.
pub fn warning(how: Reclaimed) -> Option<&'static str> {
    match how {
        Reclaimed::Wholly => None,
        Reclaimed::TablesOnly => Some(
            "This database server's write-ahead log, archives and replicas may hold the content until they are recycled. Ask whoever runs it.",
        ),
        Reclaimed::HeldUp => Some(
            "Another connection has a transaction open, so the database's files still hold the content. Close it, then run `annals db reclaim`.",
        ),
    }
}

/// A bundle that was verified and imported.
#[derive(Serialize, ToSchema)]
pub struct Bundle {
    /// Its sessions.
    #[schema(value_type = Vec<Uuid>)]
    pub sessions: Vec<SessionId>,
    /// The events that were new.
    pub events: usize,
    /// The key that signed it.
    pub public_key: String,
    /// Whether its secrets were masked.
    pub masked: bool,
}

impl From<ImportedBundle> for Bundle {
    fn from(ImportedBundle { sessions, events, public_key, masked }: ImportedBundle) -> Self {
        Self { sessions, events, public_key, masked }
    }
}
