//! Following a session as it is written, by watching its own files and the log.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use annals_domain::SessionId;
use annals_eventstore::{Subscription, import};
use annals_ingest::Discovery;

use crate::{
    App, Result,
    history::{self, Files},
    sessions::Session,
};

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Waits for a session to change.
pub struct Follower {
    app: App,
    /// The sessions into whose files it is written.
    writers: Vec<SessionId>,
    paths: Vec<String>,
    appended: annals_eventstore::Subscription,
    stamps: Option<Vec<String>>,
}

impl Follower {
    /// Starts to follow `session`.
    pub async fn new(app: &App, session: &Session) -> Result<Self> {
        // The first sub-agents were written into their parent's file.
        let writers = Vec::from_iter(
            session.parent.map(|(parent, _)| parent).into_iter().chain([session.id]),
        );
        let paths = import::paths_of(&app.log, app.device, &writers).await?;
        let appended = Subscription::new(&app.log, app.log.head().await?);
        app.catch_up().await?;
        Ok(Self { app: app.clone(), writers, paths, appended, stamps: None })
    }

    /// Returns once something new has been recorded, which may belong to any session.
    pub async fn changed(&mut self) -> Result {
        let Self { app, writers, paths, appended, stamps } = self;
        let next = appended.skip_ahead();
        tokio::pin!(next);
        loop {
            // Codex moves a file when it archives or compresses it.
            if paths.iter().any(|path| !Path::new(path).exists()) {
                history::import_in_turn(app, Files::everywhere(&app.home)).await?;
                *paths = import::paths_of(&app.log, app.device, writers).await?;
                paths.retain(|path| Path::new(path).exists());
            }
            // A file that cannot be read just now is tried again in a moment.
            let discovery = Discovery::in_paths(&Vec::from_iter(paths.iter().map(PathBuf::from)))
                .unwrap_or_default();
            if stamps.is_none() || *stamps != discovery.stamps() {
                *stamps = discovery.stamps();
                history::import_in_turn(app, Files::Given(discovery)).await?;
            }
            if let Ok(appended) = tokio::time::timeout(LOOK_EVERY, &mut next).await {
                appended?;
                return app.catch_up().await;
            }
        }
    }
}
