//! The person's rules, as they apply to a session that they started themselves.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use annals_config::{Paths, Settings, jsonc};
use annals_domain::{
    gate::{Call, Mode},
    policy::{Policy, Verdict},
};
use annals_sources::Environment;
use annals_workspace::{Repository, is_checkout};

use super::folder;
use crate::{
    gate::{Cause, Decision, FileSystem, Gate, Limits, PermissionFiles, PermissionRules},
    run_config::{LocalFileSystem, exclusions},
};

/// Where an agent works.
pub(super) struct Place {
    folder: PathBuf,
    /// The top of that folder's worktree, or else the folder.
    root: PathBuf,
    /// The main worktree, if `root` is a linked one.
    repository: Option<PathBuf>,
}

impl Place {
    /// Found without running git, which would take longer than a hook may.
    pub fn of(folder: &str) -> Self {
        let folder = Path::new(folder).canonicalize().unwrap_or_else(|_| folder.into());
        let root = folder.ancestors().find(|it| is_checkout(it)).unwrap_or(&folder).to_owned();
        let shared = Repository { root: root.clone() }.shared_folder();
        let repository = shared.and_then(|git| Some(git.parent()?.to_owned()));
        Self { folder, root, repository }
    }

    pub fn folders(&self) -> Vec<&Path> {
        [self.folder.as_path()].into_iter().chain(self.repository.as_deref()).collect()
    }
}

pub(super) struct Rules<'a> {
    paths: &'a Paths,
    environment: &'a Environment,
    settings: Settings,
    policy: Policy,
    /// What is wrong with the person's files.
    fault: Option<String>,
    /// Whether a file is faulty and there is no earlier copy of it.
    is_unknown: bool,
}

impl<'a> Rules<'a> {
    /// A file with a mistake in it must neither stop the agent nor drop its rules, so the last good
    /// copy stands in for it.
    pub fn load(paths: &'a Paths, environment: &'a Environment) -> Self {
        let (settings, policy) = Default::default();
        let mut rules =
            Self { paths, environment, settings, policy, fault: None, is_unknown: false };
        rules.settings = rules.last_good(Paths::settings_file, Settings::load);
        rules.policy = rules.last_good(Paths::policy_file, annals_config::load_policy);
        rules
    }

    fn last_good<T: Default>(
        &mut self,
        file: fn(&Paths) -> PathBuf,
        load: fn(&Paths) -> Result<T, annals_config::Error>,
    ) -> T {
        let copies = Paths::at(folder::named(self.paths, "last-good"));
        let text = jsonc::read(&file(self.paths)).unwrap_or_default();
        let error = match load(self.paths) {
            Ok(loaded) => {
                // The copy is a safety net, and failing to make it is no reason to stop an agent.
                let _ = keep_copy(&file(&copies), &text);
                return loaded;
            }
            Err(error) => error,
        };
        self.fault = Some(error.to_string());
        let copy = load(&copies).ok().filter(|_| file(&copies).exists());
        self.is_unknown |= copy.is_none();
        copy.unwrap_or_default()
    }

    /// What to tell the person, if their files have a mistake.
    pub fn warning(&self) -> Option<String> {
        let fault = self.fault.as_ref().filter(|_| !self.is_unknown)?;
        Some(format!("Annals is using your earlier rules until this is corrected: {fault}"))
    }

    /// Whether what happens in `place` may be recorded.
    pub fn records(&self, place: &Place) -> bool {
        let excluded = exclusions(self.environment, &self.settings);
        !self.is_unknown && !place.folders().iter().any(|it| excluded.cover(&it.to_string_lossy()))
    }

    /// [`Verdict::Allow`] leaves the decision to the agent's own settings.
    pub fn decide(&self, place: &Place, call: &Call) -> Decision {
        let disk = LocalFileSystem { environment: self.environment, folder: &place.folder };
        let forbidden = self.settings.agents.forbidden_paths.iter().map(PathBuf::as_path);
        let root = place.root.to_string_lossy();
        let limits = Limits {
            workspace: vec![root.to_string()],
            forbidden: Vec::from_iter(
                forbidden.chain([self.paths.home()]).map(|it| disk.locate(&it.to_string_lossy())),
            ),
            ..Limits::default()
        };
        let project = PermissionFiles { paths: self.paths, root: &place.root }.load();
        let (rules, fault) = match project {
            Ok(project) => (project.in_force, self.fault.clone().filter(|_| self.is_unknown)),
            Err(error) => (PermissionRules::default(), Some(error.to_string())),
        };
        let (mode, policy) = (Mode::Build, &self.policy);
        let gate =
            Gate { mode, limits: &limits, policy, rules: &rules, folder: &root, disk: &disk };
        let mut decision = gate.decide(call);
        if decision.verdict == Verdict::Ask
            && !gate.is_restricted_by_user(call)
            && !(self.settings.hooks_ask_built_in && decision.causes.iter().any(is_about_risk))
        {
            decision = Decision::new(Verdict::Allow, Vec::new());
        }
        if let Some(fault) = fault.filter(|_| !call.subject.is_empty()) {
            decision.always_ask(Cause::UnreadableRules(fault));
        }
        decision
    }
}

/// The agent has questions of its own about its workspace and about other programs' tools.
fn is_about_risk(cause: &Cause) -> bool {
    matches!(cause, Cause::Policy(_) | Cause::SensitiveFile { .. })
}

fn keep_copy(copy: &Path, text: &str) -> io::Result<()> {
    if fs::read_to_string(copy).is_ok_and(|kept| kept == text) {
        return Ok(());
    }
    folder::create(copy.parent().unwrap_or(copy))?;
    jsonc::publish(copy, text, 0o600)
}

/// Has hooks fall back on the rules as they are now, should the person's files later be broken.
pub fn remember_rules(paths: &Paths) {
    Rules::load(paths, &Environment::default());
}
