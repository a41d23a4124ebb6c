//! The sandbox on macOS, which starts a command through Apple's `sandbox-exec`.
//!
//! The kernel alone applies the profile. Nothing can judge a call as the broker does on Linux, so
//! git's configuration cannot change at all, and a folder that is moved is judged by its name.

mod client;
mod files;
mod filter;
mod profile;
#[cfg(test)]
mod tests;
mod trial;

use std::{
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::{fs::FileTypeExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::{Arc, LazyLock},
};

use self::filter::Profile;
use super::{Sandbox, blocked::BlockedActions, folders, proxy::Proxy};

/// By its full path, since a command may write to folders on `PATH`.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// Whether Seatbelt enforces our profile here. Within another sandbox, it cannot be applied.
pub(super) static IS_USABLE: LazyLock<bool> = LazyLock::new(|| {
    let tried = trial::run(Path::new(SANDBOX_EXEC));
    tried.inspect_err(|error| tracing::warn!(%error, "the sandbox does not work")).is_ok()
});

/// Serves one command's proxy.
pub(crate) struct Broker(Arc<BlockedActions>);

impl Broker {
    /// Starts `command` within `sandbox`, or not at all. It leads a new process group.
    pub fn spawn(sandbox: &Sandbox, command: &mut Command) -> io::Result<(Child, Self)> {
        let notes = Arc::<BlockedActions>::default();
        if !sandbox.network.is_open {
            let proxy = Proxy::start(&sandbox.network, notes.clone(), client::is_fetcher)?;
            command.envs(proxy.variables());
        }
        let shared = folders::temporary_folders()
            .filter(|it| sandbox.folders.free.contains(it) || sandbox.folders.guarded.contains(it));
        let profile = profile::of(sandbox, &socket_folders(shared));
        let child =
            confined(Path::new(SANDBOX_EXEC), &profile, command).process_group(0).spawn()?;
        Ok((child, Self(notes)))
    }

    /// Returns a description of the connections that were blocked.
    pub fn finish(self) -> String {
        self.0.text()
    }
}

/// `command`, started through `sandbox_exec`.
fn confined(sandbox_exec: &Path, profile: &Profile, command: &Command) -> Command {
    let mut confined = Command::new(sandbox_exec);
    confined.arg("-p").arg(&profile.text);
    for (index, path) in profile.paths.iter().enumerate() {
        confined.arg(OsString::from_iter([OsStr::new(&format!("-DP{index}=")), path.as_os_str()]));
    }
    confined.arg("--").arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => confined.env(name, value),
            None => confined.env_remove(name),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        confined.current_dir(folder);
    }
    confined
}

/// The folders directly in `temporary` that hold a socket, as those of an SSH agent and tmux do.
fn socket_folders(temporary: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let folders =
        temporary.flat_map(entries).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
    let holds_socket = |folder: &PathBuf| {
        entries(folder.clone()).any(|it| it.file_type().is_ok_and(|it| it.is_socket()))
    };
    folders.map(|it| it.path()).filter(holds_socket).collect()
}
