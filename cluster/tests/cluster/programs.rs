//! The PostgreSQL that all tests use. The end-to-end tests include this file too.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use annals_cluster::Cluster;

/// Its `bin` folder, which is found as Annals would find it. If none is installed, the first test
/// downloads one, and later tests and runs share that.
pub fn postgres() -> &'static Path {
    static FOUND: LazyLock<Result<PathBuf, String>> = LazyLock::new(provide);
    FOUND.as_ref().unwrap_or_else(|error| panic!("{error}"))
}

fn provide() -> Result<PathBuf, String> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let cache = cache();
    let mut cluster = Cluster::new(&cache);
    if let Some(folder) = variable("ANNALS_PG_BIN") {
        cluster = cluster.binaries(folder);
    }
    if let Some(mirror) = variable("ANNALS_PG_MIRROR") {
        cluster = cluster.mirror(mirror);
    }
    let trusted = variable("ANNALS_PG_SHA256").unwrap_or_default();
    let cluster = trusted.split_whitespace().fold(cluster, Cluster::trust_archive);
    let programs = cluster.programs().map_err(|error| error.to_string())?;
    // A home is private, but root's servers run as another user.
    for folder in programs.ancestors().take_while(|folder| folder.starts_with(&cache)) {
        fs::set_permissions(folder, Permissions::from_mode(0o755)).unwrap();
    }
    Ok(programs)
}

/// A folder under `target`, unless that is where only root can go.
fn cache() -> PathBuf {
    let made = |folder: PathBuf| fs::create_dir_all(&folder).and(folder.canonicalize()).unwrap();
    let in_target = made(Path::new(env!("CARGO_TARGET_TMPDIR")).join("postgresql"));
    let is_open = |folder: &Path| folder.metadata().unwrap().mode() & 0o001 != 0;
    if !rustix::process::geteuid().is_root() || in_target.ancestors().skip(1).all(is_open) {
        return in_target;
    }
    let shared = Path::new("/var/tmp/annals-tests");
    let cache = made(shared.into());
    assert_eq!(shared.symlink_metadata().unwrap().uid(), 0, "{shared:?} is another user's");
    cache
}
