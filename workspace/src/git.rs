//! Runs `git` so that a repository's own settings cannot make it run anything else.
//!
//! A question about the working tree runs its filters, so only [`Worktrees`](crate::Worktrees) asks
//! one, of a repository in which the person is starting an agent.

use std::{
    env,
    path::Path,
    process::{Command, Stdio},
};

const SETTINGS: &[&str] = &[
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.quotePath=false",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
    "protocol.allow=never",
];

/// What git prints, if it succeeds.
pub(crate) fn run(folder: &Path, arguments: &[&str]) -> Option<String> {
    attempt(folder, arguments).ok()
}

/// What git prints, or else what it complains of.
pub(crate) fn attempt(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut git = Command::new("git");
    // Inside a hook, these point at whichever repository ran it.
    let inherited = env::vars_os().map(|(name, _)| name);
    for name in inherited.filter(|name| name.as_encoded_bytes().starts_with(b"GIT_")) {
        git.env_remove(name);
    }
    // A partial clone would otherwise fetch what it lacks, with a program of its choosing.
    git.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", ""), ("GIT_OPTIONAL_LOCKS", "0")]);
    git.arg("-C").arg(folder).args(["--no-pager", "--literal-pathspecs"]);
    git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
    let output = git.stdin(Stdio::null()).output().map_err(|cause| format!("git: {cause}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(String::from_utf8_lossy(&output.stderr).trim().into()),
    }
}
