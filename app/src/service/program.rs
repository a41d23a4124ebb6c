//! Where the `annals` program is, and whether it has been replaced.

use std::{
    env,
    os::unix::fs::MetadataExt,
    path::{self, Path, PathBuf},
    process::Stdio,
    sync::LazyLock,
    time::Duration,
};

use annals_sources::Environment;
use tokio::process::Command;

use crate::{Error, Result, environment};

const TRIAL_PATIENCE: Duration = Duration::from_secs(30);

/// Looked up once: after the file is replaced, the system no longer says where it was.
static PROGRAM: LazyLock<Option<(PathBuf, Option<Stamp>)>> = LazyLock::new(|| {
    let real = env::current_exe().ok()?;
    let stamp = Stamp::of(&real);
    let typed = env::args_os().next().map(PathBuf::from).and_then(|typed| {
        if typed.components().count() > 1 {
            path::absolute(typed).ok()
        } else {
            on_path(&typed, &environment())
        }
    });
    let is_lasting = |path: &PathBuf| !path.components().any(|it| it == path::Component::ParentDir);
    let typed = typed.filter(|it| is_lasting(it) && stamp.is_some() && Stamp::of(it) == stamp);
    Some((typed.unwrap_or(real), stamp))
});

/// The absolute path of this program. If it was started through a link, that is the link, which a
/// package manager points at each new version.
pub(crate) fn path() -> Result<&'static Path> {
    let found = PROGRAM.as_ref().map(|(path, _)| path.as_path());
    found.ok_or_else(|| Error::failed("cannot find the annals program"))
}

/// The program called `name` that a shell would run.
pub(crate) fn on_path(name: impl AsRef<Path>, environment: &Environment) -> Option<PathBuf> {
    let folders = env::split_paths(environment.variables.get("PATH")?);
    let mut files = folders.filter(|it| it.is_absolute()).map(|folder| folder.join(&name));
    files.find(|file| is_executable(file))
}

pub(crate) fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|it| it.is_file() && it.mode() & 0o111 != 0)
}

/// What tells one version of a file from another.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    modified: i64,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self { inode: file.ino(), bytes: file.len(), modified: file.mtime() })
    }
}

/// Watches for a new version of this program.
#[derive(Default)]
pub(super) struct Upgrade {
    working: Option<Stamp>,
}

impl Upgrade {
    /// Whether another file is in the program's place, and runs. One that is half copied does not.
    pub async fn is_ready(&mut self) -> bool {
        let Some((path, own)) = &*PROGRAM else { return false };
        let now = Stamp::of(path);
        if now.is_none() || now == *own {
            return false;
        }
        if now != self.working {
            let mut trial = Command::new(path);
            trial.args(["service", "--help"]).kill_on_drop(true);
            trial.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            let ended = tokio::time::timeout(TRIAL_PATIENCE, trial.status()).await;
            self.working = now.filter(|_| matches!(ended, Ok(Ok(status)) if status.success()));
        }
        self.working.is_some()
    }
}
