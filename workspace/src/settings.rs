//! Git's settings, as they apply in one folder.

use std::path::{Path, PathBuf};

use crate::git;

/// One line of a git configuration file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitSetting {
    /// The file that has it.
    pub file: PathBuf,
    /// Whether it is the repository's own.
    pub is_local: bool,
    /// Its name, in lower case except for a subsection.
    pub key: String,
    /// Its value.
    pub value: String,
}

/// Every setting that applies in `top`, which is the top of a worktree or in no repository.
pub fn git_settings(top: &Path) -> Vec<GitSetting> {
    let listed = git::run(top, &["config", "--list", "--show-scope", "--show-origin", "-z"]);
    let words = Vec::from_iter(listed.as_deref().unwrap_or_default().split('\0'));
    let setting = |&[scope, origin, entry]: &[&str; 3]| {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        let file = top.join(origin.strip_prefix("file:")?);
        Some(GitSetting { file, is_local: scope == "local", key: key.into(), value: value.into() })
    };
    words.as_chunks().0.iter().filter_map(setting).collect()
}
