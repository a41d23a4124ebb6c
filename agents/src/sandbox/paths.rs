//! Where programs keep their files, given the user's variables.

use std::{
    env,
    path::{Path, PathBuf},
};

use annals_domain::credentials::MOVED_BY;
use annals_sources::Environment;

pub(super) fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// The possible locations of `path` from the home folder: wherever a variable moves it, then its
/// default.
pub(super) fn places(path: &str, environment: &Environment) -> Vec<PathBuf> {
    let moved = MOVED_BY.iter().filter_map(|(start, name)| {
        let rest = Path::new(path).strip_prefix(start).ok()?;
        let values = env::split_paths(environment.variables.get(*name)?);
        let starts = values.filter_map(|it| environment.expand(it));
        Some(starts.map(move |it| it.components().chain(rest.components()).collect::<PathBuf>()))
    });
    let usual = environment.home.as_deref().unwrap_or(Path::new("")).join(path);
    moved.flatten().chain([usual]).filter(|it| it.is_absolute()).collect()
}
