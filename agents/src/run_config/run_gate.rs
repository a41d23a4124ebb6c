//! Sets up the gate for one run, with its limits, the policy and the project's rules.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use annals_domain::{
    gate::{Call, Mode},
    policy::Verdict,
};
use annals_sources::Environment;

use super::workspace::Workspace;
use crate::{
    gate::{Cause, Decision, FileSystem, Gate, Limits, PermissionFiles},
    runtime::Host,
};

const MAX_LINKS: u32 = 40;

/// The real file system, with relative paths starting in the agent's folder.
pub(crate) struct LocalFileSystem<'a> {
    pub environment: &'a Environment,
    pub folder: &'a Path,
}

impl FileSystem for LocalFileSystem<'_> {
    fn locate(&self, path: &str) -> String {
        locate(self.environment, self.folder, path)
    }

    fn exists(&self, path: &str) -> bool {
        fs::symlink_metadata(path).is_ok()
    }

    fn entries(&self, folder: &str) -> Vec<(String, bool)> {
        let describe = |entry: fs::DirEntry| {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            (entry.file_name().to_string_lossy().into(), is_folder)
        };
        fs::read_dir(folder).into_iter().flatten().flatten().map(describe).collect()
    }
}

/// The gate, as it applies to one run.
pub(crate) struct RunGate<'a> {
    pub(super) host: &'a Host,
    pub(super) workspace: &'a Workspace,
    pub(super) limits: &'a Limits,
}

impl<'a> RunGate<'a> {
    /// The policy and the rules are read each time, so that an edit takes effect at once.
    pub fn with_gate<T>(
        &self,
        mode: Mode,
        consult: impl FnOnce(&Gate) -> T,
    ) -> Result<T, annals_config::Error> {
        let policy = annals_config::load_policy(&self.host.paths)?;
        let mut rules = self.permission_files().load()?.in_force;
        rules.deny.extend(self.limits.rights.denied.iter().filter_map(|rule| rule.parse().ok()));
        Ok(consult(&Gate {
            mode,
            limits: self.limits,
            policy: &policy,
            rules: &rules,
            folder: &self.workspace.root.to_string_lossy(),
            disk: &LocalFileSystem {
                environment: &self.host.environment,
                folder: &self.workspace.folder,
            },
        }))
    }

    pub fn decide(&self, mode: Mode, call: &Call) -> Decision {
        let decided = self.with_gate(mode, |gate| gate.decide(call));
        decided.unwrap_or_else(|error| {
            Decision::new(Verdict::Deny, vec![Cause::UnreadableRules(error.to_string())])
        })
    }

    pub fn permission_files(&self) -> PermissionFiles<'a> {
        PermissionFiles { paths: &self.host.paths, root: &self.workspace.project }
    }

    /// The absolute path that `path` leads to from the agent's folder, with links resolved.
    pub fn locate(&self, path: &str) -> String {
        locate(&self.host.environment, &self.workspace.folder, path)
    }
}

/// Where `path` leads from `folder`, through every link, whether or not the file exists yet.
pub(super) fn locate(environment: &Environment, folder: &Path, path: &str) -> String {
    fn walk(at: &mut PathBuf, path: &Path, links_left: &mut u32) {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => _ = at.pop(),
                _ => at.push(part),
            }
            if let Some(target) = fs::read_link(&at).ok().filter(|_| *links_left > 0) {
                *links_left -= 1;
                at.pop();
                walk(at, &target, links_left);
            }
        }
    }
    let mut at = folder.to_owned();
    walk(&mut at, &environment.expand(path).unwrap_or_default(), &mut { MAX_LINKS });
    let stored = cfg!(target_os = "macos").then(|| as_macos_stores_it(&at)).flatten();
    stored.unwrap_or(at).to_string_lossy().into()
}

/// A Mac opens a file under any case and Unicode form of its name, and through its data volume.
/// Rules are compared with the one spelling that it stores.
fn as_macos_stores_it(path: &Path) -> Option<PathBuf> {
    let (found, real) = path.ancestors().find_map(|it| Some((it, it.canonicalize().ok()?)))?;
    let usual = real.strip_prefix("/System/Volumes/Data").map(|it| Path::new("/").join(it));
    let real = usual.ok().filter(|it| it.exists()).unwrap_or(real);
    Some(real.components().chain(path.strip_prefix(found).ok()?.components()).collect())
}
