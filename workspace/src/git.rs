//! Runs `git` so that a repository's own settings cannot make it run anything else.
//!
//! Callers ask only about commits. A question about the working tree would run its filters.

use std::{
    env,
    path::Path,
    process::{Command, Stdio},
};

const SETTINGS: &[&str] = &[
    "core.fsmonitor=false",
    "core.quotePath=false",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
    "protocol.allow=never",
];

/// What git prints, if it succeeds.
pub(crate) fn run(folder: &Path, arguments: &[&str]) -> Option<String> {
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
    let output = git.stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into())
}
