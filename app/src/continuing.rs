//! Taking a session up again, in its own tool or in another.

use std::path::{Path, PathBuf};

use annals_domain::{
    Relation, SessionId, StepNumber,
    brief::{DEFAULT_TOKENS, MIN_TOKENS},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    App, Error, Result,
    bundles::{self, RestoreOutcome, RestoredFile},
    context::Freshness,
    format, runs,
    sessions::{self, Session},
};

/// How a session is continued in its own tool.
#[derive(Serialize, ToSchema)]
pub struct Resumption {
    /// The session. For a sub-agent it is the one that started it.
    #[schema(value_type = Uuid)]
    pub session: SessionId,
    /// The command, whose words need no quotes.
    pub command: String,
    /// Where to run it; null if the record does not say.
    #[schema(value_type = Option<String>)]
    pub folder: Option<PathBuf>,
    /// The vendor's files that had been deleted, and were written back.
    pub restored: Vec<String>,
}

impl Resumption {
    /// The line to type in a shell.
    pub fn shell_line(&self) -> String {
        format::in_folder(self.folder.as_deref().and_then(Path::to_str), &self.command)
    }
}

/// Makes the session called `name` ready to be continued, and says how.
pub async fn prepare(app: &App, name: &str) -> Result<Resumption> {
    runs::refuse_in_demo(app)?;
    let session = top_session(app, name).await?;
    let (id, short) = (session.id, format::short_id(session.id));
    if session.forgotten {
        return Err(Error::conflict(format!(
            "session {short} was forgotten, so it cannot be continued"
        )));
    }
    let hand_off = format!("`annals run --agent AGENT --fork {short}` hands it to any agent");
    let is_built_in = runs::state(app, id).await?.is_some_and(|run| run.is_built_in);
    let own = is_built_in.then(|| format!("annals run --resume {id}"));
    let command = own.or(format::resume_command(&session)).ok_or_else(|| {
        Error::conflict(format!(
            "no command resumes this session. {} Or else {hand_off}",
            format::how_to_continue(&session)
        ))
    })?;
    // The card has its folder masked.
    let card = annals_projections::sessions::cards(&app.log, &[id]).await?.pop();
    let folder = card.and_then(|card| card.folder).map(PathBuf::from).filter(|_| !is_built_in);
    if folder.as_ref().is_some_and(|folder| !folder.is_dir()) {
        let gone = session.folder.unwrap_or_default();
        return Err(Error::conflict(format!(
            "its folder, {gone}, is not on this machine. Put it back, or else {hand_off}, with --folder"
        )));
    }
    let (_, files) = bundles::restore_files(app, &id.to_string()).await?;
    let with = |outcome| files.iter().filter(move |file| file.outcome == outcome);
    if let Some(RestoredFile { path, reason: Some(reason), .. }) =
        with(RestoreOutcome::Failed).find(|file| !Path::new(&file.path).exists())
        && files.iter().all(|file| file.outcome == RestoreOutcome::Failed)
    {
        return Err(Error::conflict(format!(
            "{path} is gone, and cannot be written back: {reason}. {hand_off}"
        )));
    }
    let restored = with(RestoreOutcome::Written).map(|file| file.path.clone()).collect();
    Ok(Resumption { session: id, command, folder, restored })
}

async fn top_session(app: &App, name: &str) -> Result<Session> {
    let mut session = sessions::get_in(app, Freshness::Complete, name).await?;
    // A damaged history could have a session start itself.
    for _ in 0..32 {
        let Some((parent, Relation::SubAgent)) = session.parent else { break };
        let Some(parent) = sessions::summary(app, parent).await? else { break };
        session = parent;
    }
    Ok(session)
}

/// What another agent needs to carry on the session called `name`, in at most `tokens`.
pub async fn brief(app: &App, name: &str, tokens: Option<u32>) -> Result<String> {
    let tokens = tokens.unwrap_or(DEFAULT_TOKENS);
    if tokens < MIN_TOKENS {
        return Err(Error::invalid(format!("a brief needs at least {MIN_TOKENS} tokens")));
    }
    let session = sessions::get_in(app, Freshness::Complete, name).await?;
    if session.forgotten {
        return Err(Error::conflict("that session was forgotten, so there is nothing to hand on"));
    }
    let last = StepNumber(session.steps);
    Ok(annals_projections::brief::brief(&app.log, &session, last, tokens, app.prices()?).await?)
}
