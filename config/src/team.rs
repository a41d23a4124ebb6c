//! `team.json`: the server that this machine is signed in to, and what it may send there.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    path::PathBuf,
};

use annals_domain::Position;
use annals_domain::{
    OrganisationId, SessionId, Tag, TenantId,
    team::{Access, Choice, Policy},
    tombstones::SecretMark,
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Error, Paths, jsonc};

/// This machine's account.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// The server's origin, without a closing slash.
    pub server: String,
    /// The certificates, in PEM, that are trusted for it in place of the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authority: Option<String>,
    /// This device's token; none after signing out.
    pub token: Option<String>,
    /// The user's id on the server.
    pub person: TenantId,
    /// Their address.
    pub email: String,
    /// Whether their whole history is synced.
    #[serde(default)]
    pub syncs_history: bool,
    /// Whether the synced history includes secrets, which are otherwise removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub syncs_secrets: bool,
    /// The organisations that they belong to.
    #[serde(default)]
    pub organisations: BTreeMap<OrganisationId, Sharing>,
}

/// What this machine shares with one organisation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sharing {
    /// The organisation's name.
    pub name: String,
    /// What may be shared.
    pub policy: Policy,
    /// Choices that have not been sent to the server yet.
    pub unsent: Vec<Choice>,
    /// Withdrawals of workspaces, projects and sessions that have not been sent yet.
    pub unsent_withdrawals: BTreeSet<Tag>,
    /// The number of the user's last change that was applied here. `None` until the server is
    /// asked.
    pub heard: Option<i64>,
    /// Whether another device has lowered the access since it was chosen here.
    pub lowered_elsewhere: bool,
    /// The workspaces that another device has removed since one was last allowed here.
    pub removed_elsewhere: BTreeSet<String>,
    /// The replays that were approved here, by grant. No others are ever uploaded.
    pub approvals: BTreeMap<Uuid, Approval>,
}

impl Sharing {
    /// Whether teammates may have any of the user's cards, from this machine or another.
    pub fn may_have_cards(&self) -> bool {
        let Policy { ceiling, workspaces, .. } = &self.policy;
        !workspaces.is_empty() || ceiling.access > Access::Off || !ceiling.overrides.is_empty()
    }

    /// Whether the server has yet to learn of a change that was made here.
    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty() || !self.unsent_withdrawals.is_empty()
    }
}

/// A replay that its owner approved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    /// The session.
    pub session: SessionId,
    /// It and the sub-agents that the owner was shown.
    pub parts: Vec<SessionId>,
    /// The position in the log up to which the owner reviewed it.
    pub through: Position,
    /// The digest of the copy that was last uploaded.
    pub digest: String,
    /// The last erasure that the copy is known to reflect.
    pub checked: Position,
    /// The secrets that were kept out of it, and must stay out of any copy that replaces it.
    #[serde(default)]
    pub withheld: Vec<SecretMark>,
}

fn file(paths: &Paths) -> PathBuf {
    paths.home().join("team.json")
}

/// The account, unless this machine has never signed in.
pub fn load(paths: &Paths) -> Result<Option<Account>, Error> {
    let file = file(paths);
    let json = jsonc::read(&file)?;
    if json.is_empty() {
        return Ok(None);
    }
    // The parser's own message could quote the token.
    serde_json::from_str(&json).map_err(|cause| {
        let problem =
            "this is not as Annals wrote it. Correct it, or delete it and run `annals login`";
        Error::invalid(&file, cause.line(), problem)
    })
}

/// Changes the account under a lock. The file is private to its owner, and is replaced atomically.
pub fn update<T>(
    paths: &Paths,
    change: impl FnOnce(&mut Option<Account>) -> T,
) -> Result<T, Error> {
    paths.create()?;
    let file = file(paths);
    let _turn = jsonc::lock(&file)?;
    let before = load(paths)?;
    let mut account = before.clone();
    let outcome = change(&mut account);
    if account != before {
        let json = serde_json::to_string_pretty(&account);
        jsonc::replace(&file, &json.map_err(|cause| Error::io("write", &file, cause.into()))?)?;
    }
    Ok(outcome)
}

/// Waits for the sync lock, which is held until the file is closed.
pub fn lock_sync(paths: &Paths) -> Result<File, Error> {
    paths.create()?;
    jsonc::lock(&paths.home().join("sync"))
}

/// This device's token, if `url` is on the server that it is signed in to.
pub fn token_for(paths: &Paths, url: &str) -> Option<String> {
    let account = load(paths).ok()??;
    url.strip_prefix(&account.server)?.starts_with('/').then_some(account.token)?
}
