//! Forgetting a session, and redacting a secret.

mod eraser;

use annals_eventstore::{
    erase,
    erase::{Erasure, ReclaimOutcome},
};
use annals_projections::{
    erasure::{self, ForgetImpact},
    sessions::cards,
};

use crate::{
    App, Error, Home, HomeKind, Result,
    context::Freshness,
    format,
    sessions::{self, Session},
};

pub(crate) use eraser::Eraser;
pub use eraser::{BegunErasure, Erased, ServerCopy};

/// A session to forget, and what else that reaches.
pub struct SessionToForget {
    /// The session.
    pub session: Session,
    /// How many sub-agents go with it.
    pub sub_agents: usize,
    /// The other sessions that lose what they inherited from it.
    pub forks: Vec<Session>,
}

impl SessionToForget {
    /// The session that `name` means, once all new history has been imported.
    pub async fn find(app: &App, name: &str) -> Result<Self> {
        let session = sessions::get_in(app, Freshness::Complete, name).await?;
        let ForgetImpact { sessions, forks } = erasure::forget_impact(&app.log, session.id).await?;
        Ok(Self { session, sub_agents: sessions.len() - 1, forks: cards(&app.log, &forks).await? })
    }

    /// Commits to forgetting it.
    pub async fn begin(&self, app: &App) -> Result<BegunErasure> {
        Ok(Eraser::of(app)?.begin(&Erasure::Session(self.session.id)).await?)
    }
}

/// A secret to redact, as the texts that make it up.
pub struct SecretToRedact(Vec<String>);

impl SecretToRedact {
    /// `given` is the secret or, if it `may_be_id`, the id under which the audit lists one.
    pub async fn find(app: &App, given: &str, may_be_id: bool) -> Result<Self> {
        Ok(Self(
            erasure::texts_to_redact(app.store(Freshness::Complete).await?, given, may_be_id)
                .await?,
        ))
    }

    /// Where it is in the record, in words.
    pub async fn occurrences(&self, app: &App) -> Result<String> {
        let found = erase::find_secret(&app.log, app.device, &self.0).await?;
        Ok(format!(
            "It is in {} of {}, and in {}.",
            format::counted(found.events, "event"),
            format::counted(found.sessions.len(), "session"),
            format::counted(found.originals, "kept file"),
        ))
    }

    /// Commits to redacting it.
    pub async fn begin(&self, app: &App) -> Result<BegunErasure> {
        Ok(Eraser::of(app)?.begin(&erase::for_secret(&app.log, &self.0).await?).await?)
    }
}

/// Finishes the erasures that were interrupted. A failure is reported, and stops nothing else.
pub(crate) async fn finish_interrupted(app: &App) {
    let finished = async {
        // Every command comes through here, and nearly always finds nothing.
        if erase::unfinished(&app.log).await?.is_empty() {
            return Ok(None);
        }
        Ok::<_, Error>(Box::pin(Eraser::of(app)?.finish_leftovers()).await?)
    };
    match finished.await {
        Ok(erased) => erased.iter().for_each(|erased| report_interrupted(&app.home, erased)),
        Err(cause) => app.home.warn(format!("an erasure is not finished: {cause}")),
    }
}

pub(crate) fn report_interrupted(home: &Home, erased: &Erased) {
    home.notice(match erased.reclaimed {
        true => "Finished an erasure that was begun earlier.",
        false => "An erasure that was begun earlier is not finished.",
    });
    erased.notices().for_each(|notice| home.notice(notice));
}

/// Says whether erased text has left the database's files, and where it may still be.
pub(crate) async fn reclaim(app: &App) -> Result<(bool, Option<String>)> {
    if app.home.kind != HomeKind::Server {
        let erased = Eraser::of(app)?.reclaim().await?;
        return Ok((erased.reclaimed, erased.warning));
    }
    app.catch_up().await?;
    let reclaimed = erase::reclaim(&app.log).await?;
    Ok((
        reclaimed != ReclaimOutcome::HeldUp,
        eraser::where_content_remains(reclaimed).map(Into::into),
    ))
}
