//! Proof that the log is as it was written: verifying it, sealing it, and listing what was done to it.

use annals_domain::{Fact, Position, SessionId, StepNumber, StreamId, StreamVersion, Timestamp};
use annals_eventstore::{verify, verify::Verification};
use annals_projections::timeline;
use chrono::Utc;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Error, Result, context::Freshness};

pub use annals_eventstore::verify::Seal;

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
    #[schema(value_type = Option<i64>)]
    step: Option<StepNumber>,
    #[schema(value_type = Option<i64>)]
    position: Option<Position>,
    #[schema(value_type = Option<Uuid>)]
    stream: Option<StreamId>,
    #[schema(value_type = Option<i64>)]
    version: Option<StreamVersion>,
    reason: String,
}

/// Checks the log, and that it holds what `seals` vouch for.
pub async fn verify(app: &App, seals: &[Seal]) -> Result<Verified> {
    let store = &app.log;
    let Verification { events, erased, streams, faults } =
        verify::log_against(store, seals).await?;
    // The timeline is not caught up first: as it stands, it still knows where a removed event was.
    let positions: Vec<_> = faults.iter().filter_map(|fault| fault.position).collect();
    let steps = timeline::locate(&store.client().await?, store.tenant(), &positions, None).await?;
    let faults = Vec::from_iter(faults.into_iter().map(|fault| {
        let (session, step) =
            fault.position.and_then(|position| steps.get(&position).copied()).unzip();
        let annals_eventstore::verify::Fault { position, stream, version, reason, .. } = fault;
        Fault { session: session.or(fault.session), step, position, stream, version, reason }
    }));
    Ok(Verified { ok: faults.is_empty(), events, erased, streams, faults })
}

/// This device's signature over the head of every stream, to be kept elsewhere.
pub async fn seal(app: &App) -> Result<Seal> {
    let store = app.store(Freshness::Complete).await?;
    if !verify::log(store).await?.faults.is_empty() {
        let verify = app.home.command("verify");
        return Err(Error::conflict(format!(
            "the log has faults, so it was not sealed. {verify} lists them"
        )));
    }
    Ok(verify::seal_all_streams(store, app.device, &app.home.signing_key()?, Utc::now()).await?)
}

/// An erasure or an imported bundle.
pub struct Intervention {
    /// When it was done.
    pub at: Timestamp,
    /// The session, unless a secret was erased everywhere.
    pub session: Option<SessionId>,
    /// What was done, in words.
    pub description: String,
}

/// Every erasure and imported bundle, the latest first.
pub async fn interventions(app: &App) -> Result<Vec<Intervention>> {
    let all =
        annals_projections::erasure::interventions(app.store(Freshness::Complete).await?).await?;
    let describe = |fact: Fact| match fact {
        Fact::ContentErased { .. } => "A session was forgotten".into(),
        Fact::CopiesErased { .. } => "A fork lost what it had inherited".into(),
        Fact::BundleImported { key, .. } => {
            format!("A session came in a bundle signed by {key:.16}")
        }
        _ => "A secret was redacted".into(),
    };
    Ok(Vec::from_iter(all.into_iter().map(|it| Intervention {
        at: it.at,
        session: it.session,
        description: describe(it.fact),
    })))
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
