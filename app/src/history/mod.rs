//! Where agents keep their history on this machine, and importing it.

mod import;
mod warnings;

use std::path::PathBuf;

use annals_config::Settings;
use annals_ingest::{ExcludedProjects, SearchRoots};
use annals_sources::Location;

use crate::{App, Home, HomeKind, Result, environment, wsl};

pub use annals_ingest::{Problem, Progress, Report};
pub(crate) use import::{Files, import_all, import_in_turn, is_automatic, refresh};
pub use import::{ImportStage, LARGE_IMPORT_BYTES, ProgressListener, import};
pub(crate) use warnings::warn_of;
pub use warnings::{describe, no_history, nothing_recorded, summary, tally};

/// Where the vendors keep their history. The demo and a team server look nowhere.
pub fn locations(home: &Home) -> Vec<Location> {
    if home.kind == HomeKind::Personal { vendor_locations() } else { Vec::new() }
}

pub(crate) fn vendor_locations() -> Vec<Location> {
    of_vendors().locations
}

fn of_vendors() -> SearchRoots {
    let mut places = SearchRoots::of_vendors(&environment());
    wsl::profile().iter().for_each(|profile| places.add_windows_profile(profile));
    places
}

/// Everywhere to look that is known without the store.
pub(crate) fn places(settings: &Settings) -> SearchRoots {
    let environment = environment();
    let mut places = of_vendors();
    expand(&settings.extra_folders).iter().for_each(|folder| places.add_folder(folder));
    environment.home.iter().for_each(|home| places.add_home(home));
    places.add_project(&std::env::current_dir().unwrap_or_default().to_string_lossy());
    places
}

/// Adds the projects seen in history, since some agents write into the project itself.
pub(crate) async fn with_projects(app: &App, mut places: SearchRoots) -> Result<SearchRoots> {
    let all = annals_projections::sessions::project_paths(&app.log).await?;
    all.iter().for_each(|project| places.add_project(project));
    Ok(places)
}

/// The excluded projects. They are read each time, so that an edit takes effect at once.
pub(crate) fn exclusions(home: &Home) -> Result<ExcludedProjects> {
    Ok(ExcludedProjects::new(&expand(&Settings::load(&home.paths)?.excluded_projects)))
}

fn expand(folders: &[PathBuf]) -> Vec<PathBuf> {
    let environment = environment();
    folders.iter().filter_map(|folder| environment.expand(folder)).collect()
}
