//! `annals restore`.

use annals_domain::Relation;
use annals_eventstore::Store;
use annals_ingest::{Restoration, Restored};
use annals_projections::erasure;
use annals_sources::vendors;

use crate::{
    app::{App, history_locations},
    error::{Error, Result},
    term::{
        format,
        style::{BAD, FAINT, GOOD, PLAIN},
    },
};

pub async fn run(app: &App, store: &Store, name: &str) -> Result {
    let session = app.session(store, name).await?;
    let files = erasure::kept_files(store, app.device()?, session.id).await?;
    let restored = annals_ingest::restore(store, &files, &history_locations()).await?;
    if restored.is_empty() {
        return Err(Error::Failed(format!(
            "no file is kept for session {}: it was forgotten, or did not come from an agent's files. {} writes what is recorded",
            format::short_id(session.id),
            app.command("export"),
        )));
    }
    let is_whole = restored.iter().all(|file| file.outcome != Restoration::Failed);
    let mut out = app.output();
    if app.options.json {
        out.json(&restored)?;
    } else {
        for Restored { path, outcome, reason } in &restored {
            let (style, said) = match outcome {
                Restoration::Written => (GOOD, "written    "),
                Restoration::Present => (FAINT, "left as is "),
                Restoration::Failed => (BAD, "not written"),
            };
            let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            out.put(style, said)?.line(PLAIN, format!(" {path}{reason}"))?;
        }
        let vendor = vendors::ALL.iter().find(|vendor| vendor.name == session.agent);
        let resume = vendor.and_then(|vendor| {
            vendor.resume_command(&session.source_id, session.agent_version.as_deref())
        });
        if let Some(resume) =
            resume.filter(|_| is_whole && !matches!(session.parent, Some((_, Relation::SubAgent))))
        {
            let folder = session.folder.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
            out.line(PLAIN, format!("To carry on, run `{resume}`{folder}."))?;
        }
        out.finish()?;
    }
    if is_whole { Ok(()) } else { Err(Error::FaultFound) }
}
