//! `annals restore`.

use annals_app::{
    App,
    bundles::{self, RestoreOutcome, RestoredFile},
    format,
};

use crate::{
    context::Cli,
    error::{Error, Result},
    term::style::{BAD, FAINT, GOOD, PLAIN},
};

pub async fn run(cli: &Cli, app: &App, name: &str) -> Result {
    let (session, restored) = bundles::restore_files(app, name).await?;
    if restored.is_empty() {
        return Err(Error::Failed(format!(
            "no file is kept for session {}: it was forgotten, or did not come from an agent's files. {} writes what is recorded",
            format::short_id(session.id),
            cli.home.command("export"),
        )));
    }
    let is_whole = restored.iter().all(|file| file.outcome != RestoreOutcome::Failed);
    let mut out = cli.output();
    if cli.options.json {
        out.json(&restored)?;
    } else {
        for RestoredFile { path, outcome, reason } in &restored {
            let (style, said) = match outcome {
                RestoreOutcome::Written => (GOOD, "written    "),
                RestoreOutcome::Present => (FAINT, "left as is "),
                RestoreOutcome::Failed => (BAD, "not written"),
            };
            let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            out.put(style, said)?.line(PLAIN, format!(" {path}{reason}"))?;
        }
        if let Some(resume) = format::resume_line(&session).filter(|_| is_whole) {
            out.line(PLAIN, format!("To continue it, run `{resume}`."))?;
        }
        out.finish()?;
    }
    if is_whole { Ok(()) } else { Err(Error::AlreadyReported) }
}
