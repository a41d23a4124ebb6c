//! What the kernel lets a command reach.
//!
//! The supervisor says what that is, and the guard confines the command as it starts it.

#[cfg(target_os = "linux")]
mod landlock;

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use annals_domain::gate::Limits;
use annals_sources::Environment;
use serde::{Deserialize, Serialize};

/// Carries a [`Sandbox`] to the guard.
pub(crate) const VARIABLE: &str = "ANNALS_SANDBOX";

/// Each program's cache, which is made if a command names the program. None holds programs on `PATH`.
const CACHES: [(&str, &str); 16] = [
    ("cargo", "~/.cargo/registry"),
    ("cargo", "~/.cargo/git"),
    ("npm", "~/.npm"),
    ("pnpm", "~/.local/share/pnpm/store"),
    ("pnpm", "~/.cache/pnpm"),
    ("yarn", "~/.cache/yarn"),
    ("bun", "~/.bun/install/cache"),
    ("deno", "~/.cache/deno"),
    ("pip", "~/.cache/pip"),
    ("uv", "~/.cache/uv"),
    ("poetry", "~/.cache/pypoetry"),
    ("go", "~/.cache/go-build"),
    ("go", "~/go/pkg"),
    ("mvn", "~/.m2/repository"),
    ("gradle", "~/.gradle/caches"),
    ("ccache", "~/.cache/ccache"),
];
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// A command may read all that is not forbidden.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sandbox {
    /// Where it may write, and reach sockets.
    pub own: Vec<PathBuf>,
    /// Where it may write. Others' sockets are there, and could act for it.
    pub shared: Vec<PathBuf>,
    /// What it may read even within a forbidden folder.
    pub opened: Vec<PathBuf>,
    pub forbidden: Vec<PathBuf>,
}

/// Whether this kernel can confine commands.
pub fn has_sandbox() -> bool {
    #[cfg(target_os = "linux")]
    return landlock::is_available();
    #[cfg(not(target_os = "linux"))]
    false
}

impl Sandbox {
    /// For `command`, which may write to `own` besides caches and temporary folders.
    pub fn new(
        limits: &Limits,
        own: Vec<PathBuf>,
        command: &str,
        environment: &Environment,
    ) -> Self {
        let mut forbidden = Vec::from_iter(limits.forbidden.iter().map(PathBuf::from));
        // Keeping one out of a workspace has a price, which is not paid for nothing.
        forbidden.retain(|it| it.exists() || !own.iter().any(|folder| it.starts_with(folder)));
        let mut opened = Vec::from_iter(
            limits.workspace.iter().filter(|it| !limits.forbids(it)).map(PathBuf::from),
        );
        let words = Vec::from_iter(command.split(|c: char| !c.is_ascii_alphabetic()));
        let variable = |name: &str| environment.expand(environment.variables.get(name)?);
        let caches = CACHES.iter().filter_map(|(program, folder)| {
            let moved = [("~/.cargo/", "CARGO_HOME"), ("~/.cache/", "XDG_CACHE_HOME")]
                .into_iter()
                .find_map(|(usual, name)| Some(variable(name)?.join(folder.strip_prefix(usual)?)));
            let folder = moved.or(environment.expand(folder))?;
            if words.contains(program) {
                let _ = fs::create_dir_all(&folder);
            }
            Some(folder)
        });
        // Leave to write in a folder is leave to write in all that it holds, a read-only workspace too.
        let holds_more = |folder: &Path| {
            forbidden.iter().chain(&opened).any(|it| it.starts_with(folder) && !own.contains(it))
        };
        let shared = caches.chain(variable("CARGO_TARGET_DIR")).chain(TEMPORARY.map(PathBuf::from));
        let shared =
            shared.filter_map(|it| it.canonicalize().ok()).filter(|it| !holds_more(it)).collect();
        opened.extend(limits.lent.iter().filter(|it| limits.forbids(it)).map(PathBuf::from));
        Self { own, shared, opened, forbidden }
    }

    /// Starts `command` within it, or not at all.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        // A thread passes its bounds on to what it starts, and leaves the guard's other threads free.
        #[cfg(target_os = "linux")]
        return std::thread::scope(|scope| {
            let confined = scope.spawn(|| landlock::confine(self).and_then(|()| command.spawn()));
            confined.join().unwrap_or_else(|_| Err(io::Error::other("the sandbox failed")))
        });
        #[cfg(not(target_os = "linux"))]
        Err(io::Error::other(format!("there is no sandbox for {:?} here", command.get_program())))
    }
}
