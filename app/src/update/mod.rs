//! Replacing this program with a later release. This happens only on request.

mod manager;
mod manifest;
mod swap;

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use reqwest::Url;
use semver::Version;
use serde::Serialize;

use self::{manager::Manager, manifest::Release, swap::Swap};
use crate::{Error, Home, Result, format, http, service};

/// Both are given when a release is built.
const ADDRESS: Option<&str> = option_env!("ANNALS_UPDATE_URL");
const KEYS: Option<&str> = option_env!("ANNALS_UPDATE_KEYS");

const MANIFEST: &str = "update.json";
const MAX_MANIFEST_BYTES: usize = 1 << 16;
const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The result of a [`check`] or an [`update`].
#[derive(Serialize)]
pub struct Update {
    /// The version of this process.
    pub current: Version,
    /// The latest release, which is never older.
    pub latest: Version,
    /// Whether that is now in the program's place.
    pub updated: bool,
    /// The package manager that this copy belongs to.
    pub managed_by: Option<&'static str>,
    /// What completes "Update it with".
    #[serde(skip)]
    pub how: &'static str,
    /// Whether the service runs. It takes up a new program by itself.
    #[serde(skip)]
    pub has_service: bool,
}

/// Looks for a later release, at the built-in address or at `mirror`, and changes nothing.
pub async fn check(home: &Home, mirror: Option<&str>) -> Result<Update> {
    let (_, release) = latest(home, mirror).await?;
    Ok(Update::to(release.version, home, &program()?))
}

/// Puts the latest release in this program's place. After a failure the program is as it was.
pub async fn update(home: &Home, mirror: Option<&str>) -> Result<Update> {
    let program = program()?;
    if let Some(Manager { name, update, .. }) = Manager::of(&program) {
        return Err(Error::conflict(format!(
            "this copy belongs to {name}. Update it with {update}"
        )));
    }
    let (folder, Release { version, archive }) = latest(home, mirror).await?;
    let mut update = Update::to(version, home, &program);
    if update.latest > update.current {
        let failed = |problem: String| {
            let version = &update.latest;
            Error::failed(format!("cannot update to {version}: {problem}. Nothing was changed"))
        };
        let swap = Swap::begin(&program).map_err(failed)?;
        let size = format::bytes(archive.bytes as u64);
        home.notice(format!("Downloading Annals {} ({size}).", update.latest));
        let bytes = fetch(&folder, &archive.file, archive.bytes).await.map_err(failed)?;
        archive.check(&bytes).map_err(failed)?;
        swap.finish(&bytes, &update.latest).await.map_err(failed)?;
        update.updated = true;
    }
    Ok(update)
}

/// Fails for a copy in a cache. A hook that named it would stop applying the rules one day, unseen.
pub fn require_lasting_copy() -> Result {
    match Manager::of(&program()?) {
        Some(Manager { name, install: Some(install), .. }) => Err(Error::conflict(format!(
            "this copy is in the cache of {name}, which may be emptied. Run `{install}`, and then `annals setup`"
        ))),
        _ => Ok(()),
    }
}

impl Update {
    fn to(latest: Version, home: &Home, program: &Path) -> Self {
        let manager = Manager::of(program);
        Self {
            current: current(),
            latest,
            updated: false,
            managed_by: manager.as_ref().map(|it| it.name),
            how: manager.map_or("`annals update`", |it| it.update),
            has_service: service::status(&home.paths).supervisor_pid.is_some(),
        }
    }
}

fn current() -> Version {
    Version::parse(env!("CARGO_PKG_VERSION")).expect("Cargo accepts only such versions")
}

/// The file itself, and not a link to it.
fn program() -> Result<PathBuf> {
    let path = service::program::path()?;
    path.canonicalize().map_err(service::cannot("find", path))
}

/// The address of the latest release's files, and what its signed manifest says.
async fn latest(home: &Home, mirror: Option<&str>) -> Result<(String, Release)> {
    if home.settings.offline_mode {
        return Err(Error::conflict(
            "privacy.offlineMode is on, so nothing is downloaded. Turn it off to update",
        ));
    }
    let [keys, address] =
        [KEYS, mirror.or(ADDRESS)].map(|it| it.filter(|it| !it.trim().is_empty()));
    let Some((keys, folder)) = keys.zip(address) else {
        return Err(Error::conflict(
            "this copy was built without a key and an address for updates. Install the new version as you did this one",
        ));
    };
    let folder = folder.trim().trim_end_matches('/');
    let read = async {
        let manifest = fetch(folder, MANIFEST, MAX_MANIFEST_BYTES).await?;
        let signature = fetch(folder, &format!("{MANIFEST}.minisig"), MAX_MANIFEST_BYTES).await?;
        Release::verified(&manifest, &signature, keys, &target(), &current())
    };
    let release = read.await.map_err(|problem| {
        Error::failed(format!("cannot update from {folder}: {problem}. Nothing was changed"))
    })?;
    Ok((folder.into(), release))
}

async fn fetch(folder: &str, file: &str, max_bytes: usize) -> Result<Vec<u8>, String> {
    let url = Url::parse(&format!("{folder}/{file}"))
        .map_err(|_| "the address must start with https://")?;
    let bytes = http::download(url, TIMEOUT, max_bytes).await;
    bytes.map_err(|problem| format!("{file} could not be downloaded: {problem}"))
}

fn target() -> String {
    let system = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-gnu" };
    format!("{}-{system}", env::consts::ARCH)
}
