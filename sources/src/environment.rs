//! The home folder and the environment variables, which decide where vendors keep history.

use std::{
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

/// The user's home folder and environment variables.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// The user's home folder.
    pub home: Option<PathBuf>,
    /// The environment variables.
    pub variables: HashMap<String, OsString>,
}

impl Environment {
    /// The path in an environment variable. An empty variable counts as unset.
    pub(crate) fn path(&self, variable: &str) -> Option<PathBuf> {
        self.expand(self.variables.get(variable)?)
    }

    /// Expands a leading `~`. Returns `None` for an empty path.
    pub fn expand(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let path = path.as_ref();
        match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => Some(home.join(rest)),
            _ => (!path.as_os_str().is_empty()).then(|| path.into()),
        }
    }

    pub(crate) fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(self.home.as_ref()?.join(path))
    }

    /// `path` under the settings folder of each of Linux, macOS and Windows, since a home may be a
    /// copy from any of them.
    pub(crate) fn in_config(&self, path: &str) -> Vec<PathBuf> {
        let roots = [
            self.path("XDG_CONFIG_HOME").or(self.in_home(".config")),
            self.in_home("Library/Application Support"),
            self.path("APPDATA").or(self.in_home("AppData/Roaming")),
        ];
        roots.into_iter().flatten().map(|root| root.join(path)).collect()
    }

    /// Like [`Self::in_config`], for the data folder.
    pub(crate) fn in_data(&self, path: &str) -> Vec<PathBuf> {
        let roots = [
            self.path("XDG_DATA_HOME").or(self.in_home(".local/share")),
            self.in_home("Library/Application Support"),
            self.path("LOCALAPPDATA").or(self.in_home("AppData/Local")),
            self.path("APPDATA").or(self.in_home("AppData/Roaming")),
        ];
        roots.into_iter().flatten().map(|root| root.join(path)).collect()
    }

    /// Whether `path` is in a folder that only another operating system would use.
    pub fn is_for_other_system(&self, path: &Path) -> bool {
        let is_in = |folder| self.in_home(folder).is_some_and(|root| path.starts_with(root));
        is_in("AppData") || !cfg!(target_os = "macos") && is_in("Library/Application Support")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_looked_for_where_each_system_has_them() {
        let variables = [("XDG_CONFIG_HOME".into(), "/x".into())].into();
        assert_eq!(
            Environment { home: Some("/h".into()), variables }.in_config("A"),
            ["/x/A", "/h/Library/Application Support/A", "/h/AppData/Roaming/A"].map(PathBuf::from)
        );
    }
}
