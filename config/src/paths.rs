//! The home folder and the files in it.

use std::{
    env,
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{self, Path, PathBuf},
};

use crate::Error;

/// Where one store keeps its data, and where the user's settings and prices are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths {
    home: PathBuf,
    /// The same as `home`, except for the demo.
    preferences: PathBuf,
}

impl Paths {
    /// `ANNALS_HOME` if it is set and not empty, else `~/.annals`, as an absolute path.
    pub fn from_env() -> Result<Self, Error> {
        Self::resolve(env::var_os("ANNALS_HOME").map(PathBuf::from), env::home_dir())
    }

    fn resolve(annals_home: Option<PathBuf>, user_home: Option<PathBuf>) -> Result<Self, Error> {
        let is_set = |path: &PathBuf| !path.as_os_str().is_empty();
        let home = annals_home.filter(is_set).unwrap_or_else(|| "~/.annals".into());
        // A variable set by a service file or an editor has not had its `~` expanded by a shell.
        let home = match home.strip_prefix("~") {
            Ok(rest) => user_home.filter(is_set).ok_or(Error::NoHome)?.join(rest),
            Err(_) => home,
        };
        path::absolute(&home).map(Self::at).map_err(|cause| Error::io("resolve", &home, cause))
    }

    /// The paths of a home at `dir`.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        let home = dir.into();
        Self { preferences: home.clone(), home }
    }

    /// The folder that holds this store's data.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The folder of the user's settings, definitions and skills.
    pub fn preferences(&self) -> &Path {
        &self.preferences
    }

    /// The separate store of `annals demo`. It shares settings and prices with this one, so that
    /// offline mode holds for the demo too.
    #[must_use]
    pub fn demo(&self) -> Self {
        Self { home: self.home.join("demo"), preferences: self.preferences.clone() }
    }

    /// Creates the home and any missing parents, for their owner alone.
    ///
    /// A folder that exists keeps its mode: `ANNALS_HOME` may name one that has other uses.
    pub fn create(&self) -> Result<(), Error> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.home);
        created.map_err(|cause| Error::io("create", &self.home, cause))
    }

    /// The user's settings, which need not exist.
    pub fn settings_file(&self) -> PathBuf {
        self.preferences.join("settings.jsonc")
    }

    /// The user's own prices, which need not exist.
    pub fn prices_file(&self) -> PathBuf {
        self.preferences.join("prices.jsonc")
    }

    /// The prices that `annals prices update` last stored, if it has been run.
    pub fn published_prices_file(&self) -> PathBuf {
        self.preferences.join("published-prices.jsonc")
    }

    /// The user's changes to the command policy.
    pub fn policy_file(&self) -> PathBuf {
        self.preferences.join("policy.jsonc")
    }

    /// The folder of queued snapshots and of operation counts.
    pub fn diagnostics_folder(&self) -> PathBuf {
        self.home.join("diagnostics")
    }

    /// The costs that the status line shows.
    pub fn figures_file(&self) -> PathBuf {
        self.home.join("figures.json")
    }

    /// The limits that passed through the status line.
    pub fn limits_file(&self) -> PathBuf {
        self.home.join("limits.json")
    }

    pub(crate) fn device_key_file(&self) -> PathBuf {
        self.home.join("device-key")
    }

    pub(crate) fn device_file(&self) -> PathBuf {
        self.home.join("device-id")
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    fn home(annals_home: Option<&str>, user_home: Option<&str>) -> Result<PathBuf, Error> {
        Paths::resolve(annals_home.map(Into::into), user_home.map(Into::into)).map(|it| it.home)
    }

    #[test]
    fn annals_home_wins_unless_it_is_empty() {
        for (annals_home, expected) in [
            (None, "/home/ada/.annals"),
            (Some(""), "/home/ada/.annals"),
            (Some("/data/my annals"), "/data/my annals"),
            (Some("~/record"), "/home/ada/record"),
        ] {
            assert_eq!(home(annals_home, Some("/home/ada")).unwrap(), Path::new(expected));
        }
    }

    #[test]
    fn a_relative_home_is_made_absolute() {
        assert_eq!(home(Some("here"), None).unwrap(), env::current_dir().unwrap().join("here"));
    }

    #[test]
    fn no_home_at_all_is_an_error() {
        assert!(matches!(home(None, None), Err(Error::NoHome)));
        assert!(matches!(home(Some(""), Some("")), Err(Error::NoHome)));
    }

    #[test]
    fn the_demo_has_its_own_data_and_the_same_preferences() {
        let paths = Paths::at("/a");
        assert_eq!(paths.demo().device_file(), Path::new("/a/demo/device-id"));
        assert_eq!(paths.demo().settings_file(), paths.settings_file());
        assert_eq!(paths.demo().prices_file(), paths.prices_file());
    }

    #[test]
    fn the_home_is_private_even_if_the_demo_creates_it() {
        let dir = tempfile::tempdir().unwrap();
        let paths = Paths::at(dir.path().join("annals"));
        for paths in [paths.demo(), paths] {
            paths.create().unwrap();
            assert_eq!(fs::metadata(paths.home()).unwrap().permissions().mode() & 0o777, 0o700);
        }
    }
}
