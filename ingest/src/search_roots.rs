//! The locations and folders that are searched for history by default.

use std::path::{Path, PathBuf};

use annals_sources::{Environment, Location, vendors};
use annals_workspace::is_checkout;
use walkdir::{DirEntry, WalkDir};

use crate::excluded_projects::is_local;

/// Projects are seldom deeper in a home than `~/code/shop`.
const HOME_DEPTH: usize = 2;
const COPY_DEPTH: usize = 6;
/// Keeps the search for projects from delaying an import.
const MAX_FOLDERS: usize = 20_000;
/// Opening these makes macOS ask the user for permission.
const MACOS_PROTECTED: [&str; 7] =
    ["Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures"];

/// Where to search for history.
#[derive(Clone, Default)]
pub struct SearchRoots {
    /// Files and folders that belong to a known vendor.
    pub locations: Vec<Location>,
    /// Folders that may hold any vendor's files.
    pub folders: Vec<PathBuf>,
    /// The user's Windows profile under WSL, from which no notifications come.
    pub(crate) windows_profile: Option<PathBuf>,
}

impl SearchRoots {
    /// The vendors' default locations. Those of other operating systems are included only if they
    /// exist.
    pub fn of_vendors(environment: &Environment) -> Self {
        let mut locations = vendors::locations(environment);
        locations.retain(|location| {
            !environment.is_for_other_system(&location.path) || location.path.exists()
        });
        Self { locations, ..Self::default() }
    }

    /// Adds the vendors' locations in the user's Windows profile. Walking a Windows drive from WSL
    /// is slow, so projects are not looked for.
    pub fn add_windows_profile(&mut self, profile: &Path) {
        let as_home = Environment { home: Some(profile.into()), ..Environment::default() };
        let locations = vendors::locations(&as_home).into_iter();
        self.locations
            .extend(locations.filter(|it| it.path.starts_with(profile) && it.path.exists()));
        self.windows_profile = Some(profile.into());
    }

    /// Adds a folder with history at any depth, or a copy of a whole home folder.
    pub fn add_folder(&mut self, folder: &Path) {
        let as_home = Environment { home: Some(folder.into()), ..Environment::default() };
        let mut locations = vendors::locations(&as_home);
        // These files also appear in projects, so they do not show that the folder is a home.
        let is_in_workspaces =
            |at: &Location| at.vendor.workspace_files.iter().any(|name| at.path.ends_with(name));
        locations.retain(|location| location.path.exists() && !is_in_workspaces(location));
        if locations.is_empty() {
            self.folders.push(folder.into());
        } else {
            self.locations.extend(locations);
            self.add_workspaces_in(folder, COPY_DEPTH);
        }
    }

    /// Adds the history files in projects near the top of the user's home.
    pub fn add_home(&mut self, home: &Path) {
        self.add_workspaces_in(home, HOME_DEPTH);
    }

    /// Adds the history files in a project's folder and at the root of its repository.
    pub fn add_project(&mut self, folder: &str) {
        if is_local(folder) {
            let folder = Path::new(folder);
            let repository = folder.ancestors().find(|above| is_checkout(above));
            [folder].into_iter().chain(repository).for_each(|folder| self.add_workspace(folder));
        }
    }

    fn add_workspaces_in(&mut self, home: &Path, depth: usize) {
        let may_be_project = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_guarded = cfg!(target_os = "macos")
                && depth == HOME_DEPTH
                && MACOS_PROTECTED.contains(&&*name);
            let is_others = ["node_modules", "AppData", "Library"].contains(&&*name);
            entry.depth() == 0
                || entry.file_type().is_dir() && !(name.starts_with('.') || is_guarded || is_others)
        };
        let folders = WalkDir::new(home).max_depth(depth).into_iter().filter_entry(may_be_project);
        folders.flatten().take(MAX_FOLDERS).for_each(|entry| self.add_workspace(entry.path()));
    }

    fn add_workspace(&mut self, folder: &Path) {
        for &vendor in vendors::ALL {
            for path in vendor.workspace_files.iter().map(|name| folder.join(name)) {
                if path.is_file() && self.locations.iter().all(|known| known.path != path) {
                    self.locations.push(Location { vendor, path });
                }
            }
        }
    }
}
