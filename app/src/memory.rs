//! What agents remember of a project.

use annals_agents::memory::{self, Memory};
use annals_domain::{SessionId, StepNumber, StreamId, StreamVersion};
use annals_projections::timeline;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Result, context::Freshness};

/// One memory.
#[derive(Serialize, ToSchema)]
pub struct Remembered {
    /// What is remembered, with its secrets masked.
    pub text: String,
    /// Where it came from; empty if the person wrote it.
    pub sources: Vec<MemorySource>,
}

/// The step that a memory came from.
#[derive(Serialize, ToSchema)]
pub struct MemorySource {
    /// Its session.
    #[schema(value_type = Uuid)]
    pub session: SessionId,
    /// Its number there; null if this log does not have it.
    #[schema(value_type = Option<i64>)]
    pub step: Option<StepNumber>,
    /// With `version`, a name for the step that never changes.
    #[schema(value_type = Uuid)]
    pub stream: StreamId,
    /// Its version in that stream.
    #[schema(value_type = i64)]
    pub version: StreamVersion,
}

/// The entries of `memory`, the oldest first, and the supervisor's note of where things stand.
pub async fn read(app: &App, memory: &Memory) -> Result<(Vec<Remembered>, String)> {
    let store = app.store(Freshness::Recorded).await?;
    // A page that is told of an erasure can get here before the erasure does.
    memory::sweep(&app.home.paths, store).await?;
    let (mut entries, masker) = (Vec::new(), app.masker(false).await?);
    for entry in memory.entries() {
        let mut sources = Vec::new();
        for it in entry.sources {
            let (session, step) = timeline::find(store, it.stream, it.version).await?.unzip();
            let session = session.unwrap_or(it.session);
            sources.push(MemorySource { session, step, stream: it.stream, version: it.version });
        }
        entries.push(Remembered { text: masker.text(&entry.text).into_owned(), sources });
    }
    Ok((entries, masker.text(&memory.state()).into_owned()))
}
