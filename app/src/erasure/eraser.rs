//! Carries an erasure from the log to the last file in Annals' home, and on to the team server.

use std::{path::Path, time::Duration};

use annals_agents::memory::{self, notes};
use annals_cluster::Cluster;
use annals_config::Paths;
use annals_domain::{DeviceId, SessionId};
use annals_eventstore::{
    Result, Store, erase,
    erase::{Erasure, ErasureStage, ReclaimOutcome},
    import,
    import::ImportLock,
};
use annals_projections::{erasure, sessions};
use annals_sync::{
    client::{Client, SyncScope},
    erasure::SecretMarks,
};
use chrono::Utc;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{App, sharing};

/// Whoever holds the import lock for longer is at work, and an erasure of theirs is theirs to finish.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
/// Another process may be syncing, or be suspended in the middle of it.
const SERVER_PATIENCE: Duration = Duration::from_secs(60);

/// What an erasure did.
#[derive(Default, Serialize, ToSchema)]
pub struct Erased {
    /// The events that lost content.
    pub events: u64,
    /// The sessions that were forgotten, or that held the secret.
    #[schema(value_type = Vec<Uuid>)]
    pub sessions: Vec<SessionId>,
    /// Other sessions that lost what they had inherited.
    #[schema(value_type = Vec<Uuid>)]
    pub forks: Vec<SessionId>,
    /// The agents' own files and worktrees that hold the same. Annals leaves them alone.
    pub vendor_files: Vec<String>,
    /// Whether it has left the database's tables and every file in Annals' home.
    pub reclaimed: bool,
    /// Where it may still be, on this machine or in its database.
    pub warning: Option<String>,
    /// Whether the team server still has it; null if nothing was ever sent there.
    pub server: Option<ServerCopy>,
}

/// Whether the team server still has what was erased.
#[derive(Serialize, ToSchema)]
pub struct ServerCopy {
    /// Whether the erasure has reached everything there.
    pub erased: bool,
    /// The same for a person, with what to do if not.
    pub message: String,
}

impl Erased {
    /// What to tell a person of where the content may still be.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        let server = self.server.iter().map(|ServerCopy { erased, message }| match erased {
            true => message.clone(),
            false => format!("warning: {message}"),
        });
        self.warning.iter().map(|warning| format!("warning: {warning}")).chain(server)
    }
}

/// Erases from one home.
#[derive(Clone)]
pub(crate) struct Eraser {
    /// The home's paths and log, and its way to the team server.
    client: Client,
    device: DeviceId,
    /// The home's private database.
    cluster: Cluster,
    /// Whether the log is in another database than that.
    uses_outside_database: bool,
}

/// An erasure that will be finished, by this process or else by the next.
#[must_use]
pub struct BegunErasure {
    eraser: Eraser,
    lock: ImportLock,
    id: Uuid,
}

impl BegunErasure {
    /// Carries it out.
    pub async fn finish(self) -> crate::Result<Erased> {
        let Self { eraser, lock, id } = self;
        let erased = Box::pin(eraser.finish_locked(lock, Some(id))).await?;
        Ok(Box::pin(eraser.pass_on(erased)).await?)
    }
}

impl Eraser {
    pub fn of(app: &App) -> crate::Result<Self> {
        Ok(Self {
            client: sharing::client_of(app)?,
            device: app.device,
            cluster: app.home.cluster(),
            uses_outside_database: app.home.database_url.is_some(),
        })
    }

    /// Waits for any import or other erasure, and commits to `erasure`.
    pub async fn begin(&self, erasure: &Erasure) -> Result<BegunErasure> {
        let lock = import::lock(self.store(), self.device).await?;
        Ok(BegunErasure {
            eraser: self.clone(),
            lock,
            id: erase::begin(self.store(), erasure).await?,
        })
    }

    /// Finishes the erasures that were interrupted or held up, or came from another machine.
    /// Says how that went, unless there is nothing to tell.
    pub async fn finish_leftovers(&self) -> Result<Option<Erased>> {
        if erase::unfinished(self.store()).await?.is_empty() {
            return Ok(None);
        }
        let Some(lock) = self.lock_soon().await? else { return Ok(None) };
        let unfinished = erase::unfinished(self.store()).await?;
        let was_asked_here = unfinished.iter().any(|it| it.erasure.is_some());
        let erased = self.finish_locked(lock, None).await?;
        match (erased.reclaimed, was_asked_here) {
            (true, true) => self.pass_on(erased).await.map(Some),
            (true, false) => Ok(None),
            (false, _) => Ok(Some(erased)),
        }
    }

    /// Rewrites the database's tables whether or not an erasure needs it, and finishes any that does.
    pub async fn reclaim(&self) -> Result<Erased> {
        let lock = import::lock(self.store(), self.device).await?;
        erase::begin_cleanup(self.store()).await?;
        self.finish_locked(lock, None).await
    }

    fn store(&self) -> &Store {
        &self.client.store
    }

    fn paths(&self) -> &Paths {
        &self.client.paths
    }

    async fn lock_soon(&self) -> Result<Option<ImportLock>> {
        let lock = import::lock(self.store(), self.device);
        tokio::time::timeout(LOCK_PATIENCE, lock).await.ok().transpose()
    }

    /// Takes every unfinished erasure as far as it will go, and reports on the one with id `own`.
    /// Each step can be repeated, so this can be interrupted anywhere.
    async fn finish_locked(&self, lock: ImportLock, own: Option<Uuid>) -> Result<Erased> {
        let (store, mut erased, mut faults) = (self.store(), Erased::default(), Vec::new());
        let unfinished = erase::unfinished(store).await?;
        if unfinished.is_empty() {
            return Ok(Erased { reclaimed: true, ..erased });
        }
        for begun in unfinished.iter().filter(|it| it.stage == ErasureStage::Begun) {
            let Some(erasure) = &begun.erasure else { continue };
            let done = self.erase_from_log(&lock, erasure, &mut faults).await?;
            erase::advance(store, &[begun.id], ErasureStage::OutOfLog).await?;
            if Some(begun.id) == own {
                erased = done;
            }
        }
        annals_projections::catch_up(store).await?;
        for swept in
            [memory::sweep(self.paths(), store).await, notes::sweep(self.paths(), store).await]
        {
            faults.extend(swept.err().map(|fault| format!("{fault}.")));
        }
        faults.extend(crate::service::log::clear(self.paths()).err().map(|it| format!("{it}.")));

        let (ids, mut caveat) = (Vec::from_iter(unfinished.iter().map(|it| it.id)), None);
        if unfinished.iter().any(|it| it.stage < ErasureStage::OutOfDatabase) {
            let reclaimed = erase::reclaim(store).await?;
            let warning = where_content_remains(reclaimed).map(String::from);
            if reclaimed == ReclaimOutcome::HeldUp {
                faults.extend(warning);
            } else {
                erase::advance(store, &ids, ErasureStage::OutOfDatabase).await?;
                caveat = warning;
            }
        }
        faults.extend(self.erase_from_other_stores().await);

        erased.reclaimed = faults.is_empty();
        if erased.reclaimed {
            erase::finish(store, &ids).await?;
        }
        faults.extend(caveat);
        erased.warning = Some(faults.join(" ")).filter(|warning| !warning.is_empty());
        Ok(erased)
    }

    async fn erase_from_log(
        &self,
        lock: &ImportLock,
        erasure: &Erasure,
        faults: &mut Vec<String>,
    ) -> Result<Erased> {
        let (store, now) = (self.store(), Utc::now());
        let mut erased = match erasure {
            Erasure::Session(session) => {
                // First whatever only the session's own words can tell.
                annals_projections::catch_up(store).await?;
                let sessions = erasure::family(store, *session).await?;
                let mut vendor_files = self.worktrees_of(&sessions).await?;
                let written = erasure::files_written(store, &sessions).await?;
                let deleted = notes::delete(self.paths(), &written);
                faults.extend(deleted.err().map(|fault| format!("{fault}.")));

                let done =
                    annals_sync::erasure::forget(store, lock, *session, SecretMarks::Keep, now)
                        .await?;
                vendor_files.extend(done.files);
                let (events, forks) = (done.events, done.holders);
                Erased { events, sessions, forks, vendor_files, ..Erased::default() }
            }
            Erasure::Secret { key, marks } => {
                let done = erase::redact(store, lock, *key, marks, now).await?;
                let sessions = Vec::from_iter(done.sessions);
                let vendor_files = [self.worktrees_of(&sessions).await?, done.files].concat();
                Erased { events: done.events, sessions, vendor_files, ..Erased::default() }
            }
        };
        erased.vendor_files.retain(|path| Path::new(path).exists());
        erased.vendor_files.sort();
        erased.vendor_files.dedup();
        Ok(erased)
    }

    /// The checkouts under Annals' home in which `sessions` worked. They are the person's work.
    async fn worktrees_of(&self, sessions: &[SessionId]) -> Result<Vec<String>> {
        let Ok(folder) = self.paths().home().join("worktrees").canonicalize() else {
            return Ok(Vec::new());
        };
        let cards = sessions::cards(self.store(), sessions).await?;
        let roots = cards.iter().filter_map(|card| card.root());
        Ok(roots.filter(|root| Path::new(root).starts_with(&folder)).map(Into::into).collect())
    }

    /// Has the home's other databases lose all that this one has, and says where that failed.
    async fn erase_from_other_stores(&self) -> Vec<String> {
        let left_in = |folder: &Path, cause: &dyn std::fmt::Display| {
            let folder = folder.display();
            format!(
                "The database in {folder} may still hold what was erased: {cause}. If you do not need it, delete that folder."
            )
        };
        let cleared = self.cluster.recover();
        let mut faults = Vec::from_iter(cleared.err().map(|cause| format!("{cause}.")));
        let private = self.uses_outside_database.then(|| self.cluster.clone());
        for other in self.cluster.replaced().into_iter().chain(private).filter(Cluster::has_data) {
            if let Err(cause) = self.erase_from(&other).await {
                faults.push(left_in(other.folder(), &cause));
            }
        }
        faults
    }

    async fn erase_from(
        &self,
        other: &Cluster,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let was_running = other.join()?.is_some();
        let lease = other.start()?;
        let reclaimed = async {
            let store = Store::open(lease.endpoint()).await?;
            annals_sync::erasure::repeat_in(self.store(), &store, Utc::now()).await?;
            erase::reclaim(&store).await
        };
        let reclaimed = reclaimed.await;
        if !was_running {
            other.stop()?;
        }
        match reclaimed? {
            ReclaimOutcome::HeldUp => Err("another connection has a transaction open there".into()),
            ReclaimOutcome::Wholly | ReclaimOutcome::TablesOnly => Ok(()),
        }
    }

    /// Takes a finished erasure to the team server, or says that it has yet to go.
    async fn pass_on(&self, erased: Erased) -> Result<Erased> {
        let server = self.sync().await;
        // The server may have answered with erasures of its own.
        if erased.reclaimed
            && server.is_some()
            && let Some(lock) = self.lock_soon().await?
        {
            self.finish_locked(lock, None).await?;
        }
        Ok(Erased { server, ..erased })
    }

    async fn sync(&self) -> Option<ServerCopy> {
        let account = annals_config::team::load(self.paths()).ok()??;
        let server = &account.server;
        let keeps_history =
            !account.syncs_history && self.client.progress().await.is_ok_and(|it| it.has_sent());
        let shares = account.organisations.values().any(|it| it.may_have_cards());
        let (mut erased, mut said) = (!keeps_history, Vec::new());
        if keeps_history {
            said.push(format!(
                "The history on {server} still has it, because sync is off. `annals sync on` erases it there too, and so does `annals sync off --erase`."
            ));
        }
        if account.syncs_history || shares {
            let round = self.client.round(SyncScope::Sharing, |_| ());
            let failure = match tokio::time::timeout(SERVER_PATIENCE, round).await {
                Ok(round) => round.err().map(|error| error.to_string()),
                Err(_) => Some("the sync took too long".into()),
            };
            erased &= failure.is_none();
            said.push(match failure {
                None if keeps_history => {
                    "The erasure has reached what you share with teammates.".into()
                }
                None => format!("The erasure has reached {server}."),
                Some(cause) => format!(
                    "The team server still has it; the erasure will reach the server with the next sync. Just now, {cause}"
                ),
            });
        }
        (!said.is_empty()).then(|| ServerCopy { erased, message: said.join(" ") })
    }
}

/// Where erased content may still be in the database server's files.
pub(super) fn where_content_remains(how: ReclaimOutcome) -> Option<&'static str> {
    match how {
        ReclaimOutcome::Wholly => None,
        ReclaimOutcome::TablesOnly => Some(
            "This database server's write-ahead log, archives and replicas may hold the content until they are recycled. Ask whoever runs it.",
        ),
        ReclaimOutcome::HeldUp => Some(
            "Another connection has a transaction open, so the database's files still hold the content. Close it, then run `annals db reclaim`.",
        ),
    }
}
