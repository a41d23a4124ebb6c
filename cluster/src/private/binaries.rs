//! A set of PostgreSQL's programs, and how to run them.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// The first version with `security_invoker` views.
const OLDEST_MAJOR: u32 = 15;

/// A working set of PostgreSQL's programs.
pub(super) struct Binaries {
    pub(super) dir: PathBuf,
    pub(super) version: String,
    pub(super) major: u32,
}

impl Binaries {
    /// Runs the `postgres` in `dir` to learn its version. The error says why it cannot be used.
    pub(super) fn inspect(dir: &Path) -> Result<Self, String> {
        let dir = real_dir(dir).ok_or("there is no `postgres` with an `initdb` beside it")?;
        let output = command(&dir.join("postgres")).arg("--version").output();
        let output = output.map_err(|error| format!("`postgres` does not run: {error}"))?;
        // For example `postgres (PostgreSQL) 15.8 (Debian 15.8-0+deb12u1)`, or `… 18beta1`.
        let stdout = String::from_utf8_lossy(&output.stdout);
        let version = stdout.split_whitespace().nth(2).unwrap_or_default().to_owned();
        match leading_number(&version) {
            Some(major) if major >= OLDEST_MAJOR => Ok(Self { dir, version, major }),
            Some(_) => Err(format!("version {version} is too old")),
            None => Err(format!(
                "`postgres` does not run: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            )),
        }
    }

    /// The directory that holds `bin`, `lib` and `share`.
    pub(super) fn prefix(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }
}

/// A command for one of PostgreSQL's programs, without the user's `PG…` variables.
pub(super) fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    // Naming a zone also spares `initdb` its search through all of them.
    command.env_clear().envs([("PATH", "/usr/bin:/bin"), ("LC_ALL", "C"), ("TZ", "UTC")]);
    if let Some(libraries) = env::var_os("LD_LIBRARY_PATH") {
        command.env("LD_LIBRARY_PATH", libraries);
    }
    command
}

/// The real directory of the `postgres` in `dir`. Often only some of the programs are symlinked.
pub(super) fn real_dir(dir: &Path) -> Option<PathBuf> {
    let real = fs::canonicalize(dir.join("postgres")).ok()?.parent()?.to_owned();
    real.join("initdb").is_file().then_some(real)
}

pub(super) fn leading_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
