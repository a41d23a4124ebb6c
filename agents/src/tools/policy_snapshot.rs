//! Restores the files that say what an agent may do, if a command has loosened them.
//!
//! They can be inside the workspace, where a command may write.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    definitions::MAX_INHERITANCE_DEPTH,
    gate::{PermissionRule, RULE_FOLDERS},
    run_config::RunConfig,
    runtime::Runtime,
    util::disk,
};

pub(super) struct PolicySnapshot {
    runtime: Arc<Runtime>,
    config: Arc<RunConfig>,
    denied: Vec<PermissionRule>,
    rules: Vec<(PathBuf, Vec<u8>)>,
    definitions: Vec<(PathBuf, Vec<u8>)>,
    git_programs: GitPrograms,
}

/// The hooks of a repository, and its settings that name a program.
type GitPrograms = (BTreeMap<PathBuf, Vec<u8>>, Vec<String>);

/// The files that define the agent and those it inherits from.
pub(super) fn definition_files(config: &RunConfig) -> Vec<PathBuf> {
    let Some(built_in) = &config.built_in else { return Vec::new() };
    let own = built_in.catalogue.entry(&built_in.definition.id);
    let lineage = std::iter::successors(own, |entry| built_in.catalogue.entry(entry.parent()?));
    lineage
        .take(MAX_INHERITANCE_DEPTH)
        .filter_map(|entry| entry.file.as_ref()?.canonicalize().ok())
        .collect()
}

impl PolicySnapshot {
    pub fn of(runtime: Arc<Runtime>, config: Arc<RunConfig>) -> Self {
        let saved = |files: Vec<PathBuf>| {
            Vec::from_iter(
                files.into_iter().filter_map(|file| disk::read(&file).ok().map(|it| (file, it))),
            )
        };
        let denied = config
            .gate(&runtime.host)
            .permission_files()
            .load()
            .map(|it| it.in_force.deny)
            .unwrap_or_default();
        let rules = saved(
            RULE_FOLDERS
                .map(|it| config.workspace.project.join(it).join("permissions.json"))
                .into(),
        );
        let mut definitions = definition_files(&config);
        definitions
            .retain(|file| config.limits.workspace.iter().any(|root| file.starts_with(root)));
        Self {
            definitions: saved(definitions),
            git_programs: git_programs(&config),
            runtime,
            config,
            denied,
            rules,
        }
    }

    /// Restores what was loosened, and returns the warnings. Only deny rules matter, since an allow
    /// rule counts only once it is trusted.
    pub fn restore(self) -> Vec<String> {
        let now = self.config.gate(&self.runtime.host).permission_files().load();
        let is_whole =
            now.is_ok_and(|now| self.denied.iter().all(|rule| now.in_force.deny.contains(rule)));
        let files = self.rules.into_iter().filter(|_| !is_whole).chain(self.definitions);
        let changed = files.filter(|(file, saved)| disk::read(file).ok().as_ref() != Some(saved));
        let mut warnings = Vec::from_iter(changed.map(|(file, saved)| restore_file(&file, &saved)));
        if git_programs(&self.config) != self.git_programs {
            warnings.push("This command changed the repository's git hooks, or a git setting that names a program. Those run outside the sandbox when you use git, so look at them first.".into());
        }
        warnings
    }
}

/// The change may have been the user's own, so it is kept beside the file.
fn restore_file(file: &Path, saved: &[u8]) -> String {
    let backup = file.with_added_extension("rejected");
    let is_kept = disk::read(file).and_then(|now| disk::write(&backup, &now, None)).is_ok();
    file.ancestors().filter(|it| it.is_symlink()).for_each(|link| _ = disk::remove(link));
    let done = disk::write(file, saved, None)
        .map_or_else(|cause| format!("could not be put back: {cause}"), |()| "was put back".into());
    let kept = if is_kept {
        format!(" The changed version is in {}.", backup.display())
    } else {
        String::new()
    };
    format!("An agent may not change its own policy, so {} {done}.{kept}", file.display())
}

fn git_programs(config: &RunConfig) -> GitPrograms {
    const NAMES_PROGRAM: [&str; 12] = [
        "path",
        "fsmonitor",
        "command",
        "pager",
        "editor",
        "helper",
        "clean",
        "smudge",
        "process",
        "textconv",
        "program",
        "driver",
    ];
    let git =
        config.workspace.git_folder.clone().unwrap_or_else(|| config.workspace.root.join(".git"));
    let hooks =
        fs::read_dir(git.join("hooks")).into_iter().flatten().flatten().map(|entry| entry.path());
    let hooks = hooks.filter(|file| file.extension().is_none());
    let settings = disk::read_text(&git.join("config")).unwrap_or_default().to_lowercase();
    let settings = settings.lines().filter(|line| {
        line.split_once('=').is_some_and(|(key, value)| {
            value.contains('!') || NAMES_PROGRAM.iter().any(|it| key.contains(it))
        })
    });
    (
        hooks.map(|file| (file.clone(), disk::read(&file).unwrap_or_default())).collect(),
        settings.map(Into::into).collect(),
    )
}
