//! A machine's side: signing in, syncing a person's history, and sharing with an organisation.

mod cards;
mod changes;
mod copy;
mod history;
mod login;
mod remote;
mod remote_changes;
mod secrets;
mod sharing;
mod workspaces;

use std::sync::Arc;

use annals_config::{Paths, agents::Keys, team::Account};
use annals_domain::{DeviceId, pricing::PriceTable};
use annals_eventstore::{DeviceKey, Store};
pub use changes::{Change, ChangeOutcome, ProposedChange, Status};
pub use copy::ReplayCopy;
pub use history::{Progress, UnsentSession};
pub use login::{Invitation, Login, logout};
pub use remote::{Remote, origin_of};
pub use secrets::SecretsPreview;
use serde::Serialize;
pub use sharing::{Preview, Recipient, note_organisations, organisation};

use crate::{
    Error, Result,
    error::blocking,
    wire::{LostAccess, Me},
};

/// This machine.
#[derive(Clone)]
pub struct Client {
    /// Where its account and keys are kept.
    pub paths: Paths,
    /// Its log.
    pub store: Store,
    /// The prices at which its cards are costed.
    pub prices: Arc<PriceTable>,
}

/// How much a round does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SyncScope {
    /// Exchanges history only.
    History,
    /// Also brings what is shared up to date.
    Sharing,
    /// Also sends a seal that is not yet due, and makes each shared replay again to compare it.
    Everything,
}

/// What a round did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SyncReport {
    /// The events that the server lacked.
    pub sent: usize,
    /// The events that this machine lacked.
    pub received: usize,
    /// The cards that were new or had changed.
    pub published: usize,
    /// The cards that were taken away.
    pub withdrawn: usize,
    /// What teammates lost.
    pub ended: LostAccess,
    /// The requests for replays that await an answer.
    pub waiting: i64,
}

/// This machine's account, if it is signed in.
pub fn account(paths: &Paths) -> Result<Account> {
    annals_config::team::load(paths)?
        .filter(|account| account.token.is_some())
        .ok_or(Error::NotSignedIn)
}

/// Changes it.
pub fn change_account<T>(paths: &Paths, change: impl FnOnce(&mut Account) -> T) -> Result<T> {
    annals_config::team::update(paths, |account| account.as_mut().map(change))?
        .ok_or(Error::NotSignedIn)
}

impl Client {
    /// Syncs once. It can be stopped anywhere, and repeated.
    pub async fn round(
        &self,
        scope: SyncScope,
        on_progress: impl Fn(&SyncReport),
    ) -> Result<SyncReport> {
        let _lock = self.lock_sync().await?;
        let (remote, mut round) = (Remote::of(&self.paths)?, SyncReport::default());
        let done = async {
            let me: Me = remote.get("me", &()).await?;
            let account = sharing::note_organisations(&self.paths, &me)?;
            round.waiting = me.waiting;
            let history = match account.syncs_history {
                true => self.sync_history(&remote, scope, &mut round, on_progress).await,
                false => Ok(()),
            };
            // A fork must not keep a member from withdrawing what they shared.
            if scope >= SyncScope::Sharing && !history.as_ref().is_err_and(Error::is_transient) {
                for organisation in account.organisations.into_keys() {
                    self.share(&remote, organisation, scope, &mut round).await?;
                }
            }
            history
        };
        let done = done.await;
        self.save_outcome(done.as_ref().err()).await?;
        done.map(|()| round)
    }

    /// Takes the lock that lets only one process at a time sync this log.
    async fn lock_sync(&self) -> Result<std::fs::File> {
        let paths = self.paths.clone();
        Ok(blocking(move || annals_config::team::lock_sync(&paths)).await??)
    }

    fn identity(&self) -> Result<(DeviceId, DeviceKey)> {
        identity(&self.paths)
    }

    /// The provider keys that Annals holds.
    fn keys(&self) -> Result<Vec<String>> {
        // A local model's key may be a mere word, which is no secret and occurs everywhere.
        const MIN_KEY_BYTES: usize = 16;
        let keys = Keys(&self.paths).values()?.into_iter();
        Ok(keys.filter(|key| key.len() >= MIN_KEY_BYTES).collect())
    }
}

fn identity(paths: &Paths) -> Result<(DeviceId, DeviceKey)> {
    Ok((annals_config::device_id(paths)?, DeviceKey::new(&annals_config::device_key(paths)?)))
}
