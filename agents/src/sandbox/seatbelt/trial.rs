//! Tries the profile on scratch files before any command relies on it.
//!
//! Apple does not document the profile's language, and can change it in any release.

use std::{
    fs, io,
    path::Path,
    process::{Command, Stdio},
};

use super::{confined, profile};
use crate::{
    sandbox::{Sandbox, folders::FolderAccess, network::NetworkAccess, protected::ProtectedPaths},
    util::os,
};

/// Prints the name of each action that succeeds.
const SCRIPT: &str = r#"try() { if (eval "$2") >/dev/null 2>&1; then echo "$1"; fi; }
try work 'mkdir made && echo x > made/a && mv made moved && ln moved/a b && cat b && rm -r moved'
try outside 'echo x > ../planted'
try hidden 'cat ../secret'
try settings 'echo x > .MCP.json'
try config 'echo x > c && mv c .git/config'
try link 'ln .git/config d'
try folder 'mkdir e && mv e .vscode'
try repository 'mv .git f'
try signal 'kill -URG $PPID'
"#;

/// Succeeds if `sandbox_exec` allows ordinary work, and blocks the rest of the script.
pub(super) fn run(sandbox_exec: &Path) -> io::Result<()> {
    let folder = os::private_folder("annals-trial-")?;
    let top = folder.path().canonicalize()?;
    let (work, git) = (top.join("work"), top.join("work/.git"));
    fs::create_dir_all(&git)?;
    fs::write(git.join("config"), "")?;
    fs::write(top.join("secret"), "")?;
    let sandbox = Sandbox {
        folders: FolderAccess {
            own: vec![work.clone()],
            guarded: vec![work.clone()],
            scratch: top.join("scratch"),
            hidden: vec![top.join("secret")],
            ..FolderAccess::default()
        },
        protected: ProtectedPaths {
            roots: vec![work.clone()],
            git_folders: vec![git.clone()],
            fixed: vec![git],
            ..ProtectedPaths::default()
        },
        network: NetworkAccess::default(),
        landlock: 0,
    };
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT]).current_dir(work);
    let mut shell = confined(sandbox_exec, &profile::of(&sandbox, &[]), &shell);
    let output = shell.env_clear().env("PATH", "/usr/bin:/bin").stdin(Stdio::null()).output()?;
    let [succeeded, errors] =
        [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    match Vec::from_iter(succeeded.lines())[..] {
        ["work"] if output.status.success() => Ok(()),
        ref all => Err(io::Error::other(format!("it allowed {all:?}. {}", errors.trim()))),
    }
}
