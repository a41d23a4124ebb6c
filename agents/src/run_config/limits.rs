//! Puts a call to the gate, with all that a plan says of its bounds.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use annals_domain::{
    gate::{Call, Mode},
    paths,
    policy::Verdict,
};

use super::RunConfig;
use crate::{
    gate::{Cause, Decision, FileSystem, Gate, Limits, PermissionFiles, Rights},
    runtime::Host,
    skills::SkillStatus,
};

const MAX_LINKS: u32 = 40;
const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/var/folders"];

/// The file system, from where an agent works.
struct LocalFileSystem<'a> {
    host: &'a Host,
    folder: &'a Path,
}

impl FileSystem for LocalFileSystem<'_> {
    fn locate(&self, path: &str) -> String {
        locate(self.host, self.folder, path)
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

impl RunConfig {
    pub(super) fn bounds(&self, host: &Host, mut rights: Rights) -> Limits {
        let from = |folder: &Path, path: &Path| locate(host, folder, &path.to_string_lossy());
        // One that is relative holds in the project and in its worktree alike.
        let own = rights
            .forbidden
            .iter()
            .flat_map(|it| [&self.project, &self.workspace].map(|at| from(at, it.as_ref())));
        let own = Vec::from_iter(own);
        rights.forbidden.extend(own.clone());
        let general = self.settings.forbidden_paths.iter().map(|it| from(&self.folder, it));
        let mut forbidden = Vec::from_iter(general.chain(own));
        let skills = self.defined.iter().flat_map(|defined| defined.skills.all());
        let ready = skills.filter(|skill| skill.status == SkillStatus::Ready);
        let mut lent =
            Vec::from_iter(ready.filter_map(|it| {
                Some(it.folder.as_ref()?.canonicalize().ok()?.to_str()?.to_owned())
            }));
        // Annals' own folder is the only forbidden one that a skill is read from.
        lent.retain(|folder| !forbidden.iter().any(|it| paths::is_within(folder, it)));
        forbidden.push(from(&self.folder, host.paths.home()));
        lent.retain(|folder| !forbidden.iter().any(|it| paths::is_within(it, folder)));
        let workspace = self.choices.extra_folders.iter().chain([&self.workspace]);
        let home = from(&self.folder, Path::new("~"));
        let scratch = match self.defined.is_some() && self.is_sandboxed() {
            // The sandbox decides where a command may write.
            true => vec!["/".into()],
            false => {
                let temporary = TEMPORARY_FOLDERS.iter().map(|it| from(&self.folder, it.as_ref()));
                temporary.filter(|folder| !paths::is_within(&home, folder)).collect()
            }
        };
        Limits {
            scratch,
            workspace: workspace.map(|it| from(&self.folder, it)).collect(),
            workspace_only: self.settings.workspace_only || rights.workspace_only,
            forbidden,
            lent,
            rights,
            lacks_sandbox: self.defined.is_some() && !self.is_sandboxed(),
        }
    }

    /// The policy and the rules are read each time, so that an edit takes effect at once.
    pub fn with_gate<T>(
        &self,
        host: &Host,
        mode: Mode,
        consult: impl FnOnce(&Gate) -> T,
    ) -> Result<T, annals_config::Error> {
        let policy = annals_config::load_policy(&host.paths)?;
        let mut rules = self.rules(host).load()?.in_force;
        rules.deny.extend(self.limits.rights.denied.iter().filter_map(|rule| rule.parse().ok()));
        Ok(consult(&Gate {
            mode,
            limits: &self.limits,
            policy: &policy,
            rules: &rules,
            folder: &self.workspace.to_string_lossy(),
            disk: &LocalFileSystem { host, folder: &self.folder },
        }))
    }

    pub fn decide(&self, host: &Host, mode: Mode, call: &Call) -> Decision {
        let decided = self.with_gate(host, mode, |gate| gate.decide(call));
        decided.unwrap_or_else(|error| {
            Decision::new(Verdict::Deny, vec![Cause::UnreadableRules(error.to_string())])
        })
    }

    pub fn rules<'a>(&'a self, host: &'a Host) -> PermissionFiles<'a> {
        PermissionFiles { paths: &host.paths, root: &self.project }
    }

    /// Where `path`, as the agent wrote it, really leads.
    pub fn locate(&self, host: &Host, path: &str) -> String {
        locate(host, &self.folder, path)
    }
}

/// Where `path` leads from `folder`, through every link, whether or not the file exists yet.
fn locate(host: &Host, folder: &Path, path: &str) -> String {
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
    walk(&mut at, &host.environment.expand(path).unwrap_or_default(), &mut { MAX_LINKS });
    at.to_string_lossy().into()
}
