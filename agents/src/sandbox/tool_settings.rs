//! Reads the settings of git and package managers for registries, remotes, proxies and hooks.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::SystemTime,
};

use annals_sources::Environment;
use annals_workspace::{GitSetting, git_settings};
use regex::Regex;

use super::{endpoint::endpoint, paths::places};
use crate::util::disk;

/// Package managers' settings, in the home folder or the system's.
const PERSONAL: [&str; 25] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".bunfig.toml",
    ".config/pnpm/rc",
    ".cargo/config.toml",
    ".cargo/config",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".config/uv/uv.toml",
    ".config/pypoetry/config.toml",
    ".config/go/env",
    ".m2/settings.xml",
    ".gradle/init.gradle",
    ".gemrc",
    ".bundle/config",
    "Library/Application Support/pip/pip.conf",
    "Library/Application Support/go/env",
    "Library/Preferences/pnpm/rc",
    "/opt/homebrew/etc/npmrc",
    "/etc/npmrc",
    "/usr/etc/npmrc",
    "/usr/local/etc/npmrc",
    "/etc/pip.conf",
    "/etc/uv/uv.toml",
];
/// Package managers' settings in a project, or in a folder above it.
const OF_PROJECT: [&str; 13] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "bunfig.toml",
    ".cargo/config.toml",
    ".cargo/config",
    "uv.toml",
    "pyproject.toml",
    "Pipfile",
    "requirements.txt",
    "Gemfile",
    "Cargo.lock",
    ".gitmodules",
];
/// The prefixes of the variables that package managers read.
const VARIABLES: [&str; 11] = [
    "npm_config_",
    "yarn_",
    "bun_",
    "corepack_",
    "cargo_",
    "rustup_",
    "pip_",
    "uv_",
    "poetry_",
    "goproxy",
    "gosumdb",
];
/// The hooks that `git pull` runs. A fetch runs only the first two.
const HOOKS: [&str; 10] = [
    "reference-transaction",
    "pre-auto-gc",
    "post-merge",
    "post-checkout",
    "post-rewrite",
    "post-commit",
    "post-index-change",
    "pre-rebase",
    "pre-merge-commit",
    "prepare-commit-msg",
];

static ADDRESS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"https?://[^\s"'<>,|]+"#).ok());

/// What those settings say. It is cached for a run, since running git takes longer than most
/// commands.
pub(crate) struct ToolSettings {
    git: Vec<GitSetting>,
    /// The files that git's settings came from, and when each was changed.
    stamps: Vec<(PathBuf, Option<SystemTime>)>,
    /// The repository's own folder.
    pub(super) git_folder: Option<PathBuf>,
    pub(super) hooks: Option<PathBuf>,
    has_submodules: bool,
    /// Each as `host:port`.
    pub(super) registries: BTreeSet<String>,
    /// The proxies that programs' own settings name.
    pub(super) proxies: Vec<String>,
}

impl ToolSettings {
    /// Reads the settings for the tree at `root`, in a session that started in `folder` at `began`.
    /// It blocks.
    pub fn new(
        root: &Path,
        folder: &Path,
        began: Option<SystemTime>,
        environment: &Environment,
    ) -> Self {
        let git = git_settings(root);
        let own = git.iter().find(|it| it.is_local).and_then(|it| it.file.canonicalize().ok());
        let git_folder = own.and_then(|file| Some(file.parent()?.to_owned()));
        let moved = git.iter().rfind(|it| it.key == "core.hookspath");
        let moved = moved.and_then(|it| environment.expand(&it.value));
        let files = git.iter().map(|it| it.file.clone()).chain([root.join(".git/config")]);
        let mut tool_settings = Self {
            stamps: BTreeSet::from_iter(files).into_iter().map(stamped).collect(),
            hooks: moved.map(|it| root.join(it)).or(git_folder.as_ref().map(|it| it.join("hooks"))),
            has_submodules: root.join(".gitmodules").exists(),
            registries: BTreeSet::new(),
            proxies: Vec::new(),
            git_folder,
            git: Vec::new(),
        };
        for GitSetting { key, value, .. } in &git {
            let rewritten = key.strip_prefix("url.").and_then(|it| it.strip_suffix(".insteadof"));
            if key.ends_with(".proxy") {
                tool_settings.note_proxy(value);
            } else if key.ends_with(".url") || rewritten.is_some() {
                tool_settings.registries.extend(endpoint(rewritten.unwrap_or(value)));
            }
        }
        for (name, value) in &environment.variables {
            if VARIABLES.iter().any(|start| name.to_ascii_lowercase().starts_with(start)) {
                tool_settings.read(&format!("{name}={}", value.to_string_lossy()), |_| true);
            }
        }
        let named = ["PIP_CONFIG_FILE", "UV_CONFIG_FILE", "NPM_CONFIG_GLOBALCONFIG"];
        let named =
            named.iter().filter_map(|name| environment.variables.get(*name).map(PathBuf::from));
        let personal = PERSONAL.iter().flat_map(|file| places(file, environment));
        for text in personal.chain(named).filter_map(|file| fs::read_to_string(file).ok()) {
            tool_settings.read(&text, |_| true);
        }
        tool_settings.read_project(folder, began);
        tool_settings.proxies.sort();
        Self { git, ..tool_settings }
    }

    /// Whether git's settings are still as they were.
    pub fn is_current(&self) -> bool {
        self.stamps.iter().all(|stamp| stamped(stamp.0.clone()) == *stamp)
    }

    pub(super) fn has_remote(&self, name: &str) -> bool {
        self.git.iter().any(|it| it.key == format!("remote.{name}.url"))
    }

    /// Whether `git action` fetches, and runs no hook or filter, which could be the agent's code.
    pub(super) fn runs_only_git(&self, action: &str) -> bool {
        let is_own_program = |GitSetting { key, .. }: &GitSetting| {
            ["filter.", "merge.", "hook."].iter().any(|it| key.starts_with(it))
                && key.matches('.').count() > 1
                && !key.starts_with("filter.lfs.")
        };
        let has_hook = |names: &[&str]| {
            self.hooks.iter().any(|folder| names.iter().any(|it| folder.join(it).exists()))
        };
        let has_monitor =
            self.git.iter().any(|it| it.key == "core.fsmonitor" && it.value.contains('/'));
        let runs_more = match action {
            "fetch" | "ls-remote" => has_hook(&HOOKS[..2]),
            "pull" => {
                has_hook(&HOOKS)
                    || has_hook(&["commit-msg"])
                    || self.has_submodules
                    || self.git.iter().any(is_own_program)
            }
            _ => true,
        };
        !runs_more && !has_monitor && self.git.iter().any(|it| it.key.starts_with("remote."))
    }

    /// The files that git reads settings from, or would if they existed.
    pub(super) fn git_files(&self, environment: &Environment) -> Vec<PathBuf> {
        let is_include =
            |it: &&GitSetting| it.key.starts_with("include") && it.key.ends_with(".path");
        let included = self
            .git
            .iter()
            .filter(is_include)
            .filter_map(|it| Some(it.file.parent()?.join(environment.expand(&it.value)?)));
        let read = BTreeSet::from_iter(self.git.iter().map(|it| it.file.clone()));
        read.into_iter().chain(included).collect()
    }

    /// Reads the project's files. One that changed since the session began may be the agent's, and
    /// is ignored.
    fn read_project(&mut self, start: &Path, began: Option<SystemTime>) {
        let files = start.ancestors().flat_map(|folder| OF_PROJECT.map(|it| folder.join(it)));
        for file in files.filter(|file| began.is_some_and(|at| is_older(file, at))) {
            let names_source = |line: &str| {
                let start = line.split("http").next().unwrap_or_default().to_ascii_lowercase();
                ["registry", "index", "url", "source", "git", "-i ", "links"]
                    .iter()
                    .any(|it| start.contains(it))
            };
            self.read(&disk::read_text(&file).unwrap_or_default(), names_source);
        }
    }

    fn read(&mut self, settings: &str, is_wanted: impl Fn(&str) -> bool) {
        let lines = settings.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']));
        for line in lines.filter(|line| is_wanted(line)) {
            let (name, value) = line.split_once(['=', ' ']).unwrap_or_default();
            let name = name.trim_end_matches(':').to_ascii_lowercase();
            if name.ends_with("proxy")
                && !["goproxy", "noproxy", "no_proxy"].iter().any(|it| name.ends_with(it))
            {
                self.note_proxy(value.trim_matches([' ', '=', '"', '\'']));
            } else if !line.contains("xmlns") && !line.contains("schemaLocation") {
                let addresses = ADDRESS.iter().flat_map(|it| it.find_iter(line));
                self.registries.extend(addresses.filter_map(|it| endpoint(it.as_str())));
            }
        }
    }

    fn note_proxy(&mut self, address: &str) {
        if address.contains(':') {
            self.proxies.push(address.into());
        }
    }
}

fn stamped(file: PathBuf) -> (PathBuf, Option<SystemTime>) {
    let changed = file.metadata().and_then(|it| it.modified()).ok();
    (file, changed)
}

/// Compares the inode's change time, which a command cannot set.
fn is_older(file: &Path, time: SystemTime) -> bool {
    use std::{os::unix::fs::MetadataExt, time::Duration};

    file.symlink_metadata().is_ok_and(|it| {
        let since = Duration::new(it.ctime().unsigned_abs(), it.ctime_nsec() as u32);
        SystemTime::UNIX_EPOCH + since < time
    })
}
