//! Moving a session elsewhere: as a signed bundle for another Annals, or as its vendor's own files.

use std::io::{self, BufRead, Write};

use annals_domain::SessionId;
use annals_eventstore::{
    bundle,
    bundle::{BundleError, ImportedBundle},
    import,
};
use annals_projections::erasure;
use chrono::Utc;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    App, Error, ErrorKind, Result,
    context::Freshness,
    history,
    sessions::{self, Session},
};

pub use annals_eventstore::bundle::is_bundle;
pub use annals_ingest::{RestoreOutcome, RestoredFile};

/// A bundle that was verified and imported.
#[derive(Serialize, ToSchema)]
pub struct Bundle {
    /// Its sessions.
    #[schema(value_type = Vec<Uuid>)]
    pub sessions: Vec<SessionId>,
    /// How many of its events were new.
    pub events: usize,
    /// The key that signed it.
    pub public_key: String,
    /// Whether its secrets were masked.
    pub masked: bool,
}

/// Writes a session and its sub-agents to `out`. The inner error is that of `out`.
pub async fn export(
    app: &App,
    name: &str,
    reveal: bool,
    mut out: &mut (dyn Write + Send),
) -> Result<io::Result<SessionId>> {
    let session = sessions::find_in(app, Freshness::Complete, name).await?;
    let contents = erasure::bundle_contents(&app.log, session, reveal).await?;
    let signer = (app.device, &app.home.signing_key()?);
    let written = bundle::export(&app.log, &contents, signer, Utc::now(), &mut out).await?;
    Ok(written.map(|()| session))
}

/// Verifies a bundle and imports it.
pub async fn import(app: &App, bundle: &mut (dyn BufRead + Send)) -> Result<Bundle> {
    let lock = import::lock(&app.log, app.device).await?;
    let imported = bundle::import(&app.log, &lock, bundle, Utc::now()).await;
    let ImportedBundle { sessions, events, public_key, masked } =
        imported.map_err(|error| match error {
            BundleError::Store(error) => error.into(),
            other => Error::new(ErrorKind::Unusable, other),
        })?;
    app.catch_up().await?;
    Ok(Bundle { sessions, events, public_key, masked })
}

/// Writes the vendor's files of a session back where they are missing.
pub async fn restore_files(app: &App, name: &str) -> Result<(Session, Vec<RestoredFile>)> {
    let session = sessions::get_in(app, Freshness::Complete, name).await?;
    let files = erasure::original_files(&app.log, app.device, session.id).await?;
    Ok((session, annals_ingest::restore(&app.log, &files, &history::locations(&app.home)).await?))
}
