//! The files in a writable folder that git or an agent would later run, outside the sandbox.
//!
//! Most are known by name, at any depth and whether or not they exist yet. A change is judged by
//! its path alone, so a folder may not be moved to where its contents would mean something else.
//! `seatbelt::files` states the same rules as patterns, and a test compares the two.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    folders::FolderAccess,
    paths::{is_within, places},
    request::SandboxRequest,
};
use crate::util::disk;

/// The start of the name of a file that the guard is putting in place.
pub(super) const UNFINISHED: &str = ".annals-unfinished-";
/// Agents' settings, and those of programs that run as git's hooks.
pub(super) const SETTINGS: &str = ".annals .orgii .claude .claude.json .mcp.json .codex .gemini .qwen .cursor \
    .copilot .kiro .kimi .kimi-code .windsurf .opencode opencode.json opencode.jsonc .aider.conf.yml \
    .husky .githooks";
/// Settings files in folders that are otherwise ordinary.
pub(super) const INNER_SETTINGS: [(&str, &str); 4] = [
    (".vscode", "settings.json"),
    (".vscode", "tasks.json"),
    (".vscode", "mcp.json"),
    (".github", "hooks"),
];
/// Settings in the home folder, in case that is writable.
const PERSONAL: &str =
    ".gitconfig .config/git .config/opencode .bashrc .bash_profile .profile .zshrc .zshenv";
/// Packages often ship their authors' settings, which nothing reads there.
pub(super) const PACKAGES: [&str; 3] = ["node_modules", "site-packages", "vendor"];
/// In a git folder, these hold settings or say where they are.
pub(super) const GIT_SETTINGS: [&str; 3] = ["config", "config.worktree", "commondir"];

/// What is done at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    /// A file is made, replaced or written to.
    Write,
    /// A symbolic link is made, or a folder is moved to or from it.
    Redirect,
    Remove,
}

/// The kind of area that a path is in, which decides what the names beneath it mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Zone {
    Work,
    Packages,
    Git,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ProtectedPaths {
    /// Paths are judged relative to the nearest of these, which may itself be inside `.annals`.
    pub roots: Vec<PathBuf>,
    /// The project's git folder, whatever it is called.
    pub git_folders: Vec<PathBuf>,
    /// Paths that are protected whatever their names: included settings, moved hooks and link
    /// targets.
    pub paths: Vec<PathBuf>,
    /// These paths, and the folders above them, cannot be moved.
    pub fixed: Vec<PathBuf>,
    /// What the user let this command change.
    pub approved: Vec<PathBuf>,
}

impl ProtectedPaths {
    pub fn new(
        SandboxRequest { root, git_folder, environment, tool_settings, grants, locate, .. }: &SandboxRequest,
        folders: &FolderAccess,
    ) -> Self {
        let git_folders =
            Vec::from_iter(git_folder.iter().copied().chain(&tool_settings.git_folder).cloned());
        let mut paths = tool_settings.git_files(environment);
        paths.extend(PERSONAL.split(' ').flat_map(|it| places(it, environment)));
        paths.extend(git_folders.iter().map(|folder| folder.join("hooks")));
        paths.extend(tool_settings.hooks.clone());
        let hooks = tool_settings.hooks.iter().flat_map(fs::read_dir).flatten().flatten();
        let tops =
            folders.own.iter().flat_map(|top| SETTINGS.split_whitespace().map(|it| top.join(it)));
        let settings = Vec::from_iter(tops.filter(|it| it.exists()));
        let inner = settings.iter().flat_map(fs::read_dir).flatten().flatten();
        paths.extend(
            hooks
                .chain(inner)
                .map(|it| it.path())
                .chain(settings.clone())
                .filter(|it| it.is_symlink()),
        );
        paths.extend(Some(root.join(".git")).filter(|it| it.is_file()));
        // Protect both the path as written and where it leads.
        let paths = paths.iter().flat_map(|path| {
            let text = path.to_string_lossy();
            [annals_domain::paths::resolve("/", &text).into(), locate(&text)]
        });
        let mut paths = Vec::from_iter(paths.filter(|it: &PathBuf| folders.is_guarded(it)));
        // If hooks are kept at the top of the workspace, protecting their folder would lock all of
        // it.
        paths.retain(|it| !folders.own.iter().any(|top| top.starts_with(it)));
        paths.sort();
        paths.dedup();
        let fixed = [&paths, &folders.guarded, &folders.free, &git_folders].into_iter().flatten();
        let configs = git_folders.iter().map(|it| it.join("config"));
        let approved =
            grants.writes.iter().cloned().chain(configs.filter(|_| grants.configures_git));
        Self {
            fixed: fixed.cloned().collect(),
            roots: folders.guarded.clone(),
            approved: approved.collect(),
            git_folders,
            paths,
        }
    }

    /// Whether `change` may not be made at `path`, which has no link above it.
    pub fn refuses(&self, path: &Path, change: Change) -> bool {
        // Approving `cp a .` is not approving everything in the workspace.
        let is_approved = self.approved.iter().any(|approved| {
            path.starts_with(approved)
                && (change == Change::Remove || self.covers(approved, Change::Write))
        });
        self.covers(path, change) && !is_approved
    }

    /// Whether `path` is a repository's configuration, which may change in harmless ways.
    pub fn is_git_config(&self, path: &Path) -> bool {
        let names = self.names(path);
        matches!(&names[..], [.., folder, name] if is_git_folder(folder) && name == "config"
            || name == "config" && names.iter().any(|it| it == "modules") && self.zone(path) == Zone::Git)
            && !path.parent().is_some_and(|folder| self.covers(&folder.join("any"), Change::Write))
    }

    /// What `git worktree add` writes at `path`, if that joins a worktree to the project's repository.
    pub fn worktree_pointer(&self, path: &Path) -> Option<String> {
        let mut lists = self.git_folders.iter().map(|it| it.join("worktrees"));
        if path.ends_with("commondir") {
            let list = path.parent()?.parent()?;
            return lists.any(|it| it == list).then(|| "../..\n".into());
        }
        let is_ordinary = !self.covers(&path.with_file_name("any"), Change::Write);
        let entries = lists.flat_map(fs::read_dir).flatten().flatten();
        let mut folders =
            entries.map(|it| it.path()).filter(|_| path.ends_with(".git") && is_ordinary);
        let points_here = |folder: &PathBuf| {
            disk::read_text(&folder.join("gitdir")).is_ok_and(|it| Path::new(it.trim_end()) == path)
        };
        let folder = folders.find(points_here)?;
        Some(format!("gitdir: {}\n", folder.to_str().filter(|it| !it.contains(char::is_control))?))
    }

    /// The zone of the folder `path`.
    pub fn zone(&self, path: &Path) -> Zone {
        let names = self.names(path);
        if names.iter().any(|it| is_git_folder(it)) {
            Zone::Git
        } else if names.iter().any(|it| PACKAGES.contains(&it.as_str())) {
            Zone::Packages
        } else {
            Zone::Work
        }
    }

    /// Whether `change` at `path` needs approval.
    pub fn covers(&self, path: &Path, change: Change) -> bool {
        let names = self.names(path);
        let names = Vec::from_iter(names.iter().map(String::as_str));
        let in_git = (0..names.len()).filter(|&at| is_git_folder(names[at]));
        let is_ordinary = |name: &&&str| !PACKAGES.contains(name) && !is_git_folder(name);
        let ordinary = &names[..names.iter().take_while(is_ordinary).count()];
        // Git takes any folder with a HEAD for a repository, and reads the settings beside it.
        let is_stray_head = ordinary.len() == names.len() && path.ends_with("HEAD");
        is_within(path, &self.paths)
            || change == Change::Redirect && self.fixed.iter().any(|it| it.starts_with(path))
            || names.last().is_some_and(|name| name.starts_with(UNFINISHED))
            || is_settings(ordinary, ordinary.len() == names.len() && change == Change::Redirect)
            || change != Change::Remove
                && (is_stray_head
                    || in_git.into_iter().any(|at| is_git_setting(&names[at..], change)))
    }

    /// The names in `path` beneath its root, in lower case since some file systems ignore case.
    fn names(&self, path: &Path) -> Vec<String> {
        let roots = self.roots.iter().chain(&self.git_folders).filter(|it| path.starts_with(it));
        let Some(root) = roots.max_by_key(|it| it.as_os_str().len()) else { return Vec::new() };
        let names =
            path.iter().skip(root.iter().count()).map(|it| it.to_string_lossy().to_lowercase());
        self.git_folders.contains(root).then(|| ".git".into()).into_iter().chain(names).collect()
    }
}

/// A bare repository is called `NAME.git`.
fn is_git_folder(name: &str) -> bool {
    name.ends_with(".git")
}

/// `is_moved` says that the last of `names` is linked or moved, with all that it holds.
fn is_settings(names: &[&str], is_moved: bool) -> bool {
    names.iter().any(|name| SETTINGS.split_whitespace().any(|it| it == *name))
        || INNER_SETTINGS.iter().any(|&(folder, name)| {
            names.windows(2).any(|it| it == [folder, name])
                || is_moved && names.last() == Some(&folder)
        })
}

/// `names` starts with the name of a git folder.
fn is_git_setting(names: &[&str], change: Change) -> bool {
    let is_redirected = change == Change::Redirect;
    match names {
        [] => false,
        [own] => is_redirected || *own == ".git",
        [_, "refs" | "logs" | "objects", ..] | [_, "worktrees", _, "refs" | "logs", ..] => false,
        [_, "remotes" | "branches", ..] => true,
        [_, "worktrees"] | [_, "worktrees", _] | [_, "modules", ..] if is_redirected => true,
        [.., "hooks", name] if name.ends_with(".sample") => is_redirected,
        [.., name] => GIT_SETTINGS.contains(name) || names.contains(&"hooks"),
    }
}

#[cfg(test)]
mod tests {
    use super::{Change::*, *};

    #[test]
    fn names_are_protected_at_any_depth_but_not_in_packages() {
        let root = PathBuf::from("/home/ada/.annals/worktrees/shop");
        let protected = ProtectedPaths {
            roots: vec![root.clone()],
            paths: vec![root.join("tools/hooks")],
            fixed: vec![root.join("tools/hooks")],
            approved: vec![root.clone(), root.join(".cursor/mcp.json")],
            ..ProtectedPaths::default()
        };
        for (path, change, expected) in [
            ("src/hooks/config", Write, false),
            (".git/refs/heads/hooks/config", Write, false),
            (".git/hooks/pre-push.sample", Write, false),
            (".git/modules/a/index", Write, false),
            ("node_modules/a/.claude/settings.json", Write, false),
            (".vscode/extensions.json", Write, false),
            (".cursor/mcp.json", Write, false),
            ("tools/build.sh", Write, false),
            (".cursor/hooks.json", Write, true),
            ("a/b/.Claude/settings.json", Write, true),
            ("node_modules/a/.git/config", Write, true),
            (".git/modules/a/b/hooks/post-merge", Write, true),
            (".git/worktrees/a/config.worktree", Write, true),
            (".git/modules/a", Redirect, true),
            ("a/.git", Write, true),
            ("src/HEAD", Write, true),
            (".vscode", Redirect, true),
            ("tools", Redirect, true),
            ("tools/hooks/pre-commit", Write, true),
        ] {
            assert_eq!(protected.refuses(&root.join(path), change), expected, "{change:?} {path}");
        }
    }
}
