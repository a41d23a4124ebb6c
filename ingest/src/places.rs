//! Everywhere that history is looked for without being asked.

use std::path::{Path, PathBuf};

use annals_sources::{Environment, Location, vendors};
use walkdir::{DirEntry, WalkDir};

use crate::{exclusions::is_local, repositories::is_checkout};

/// Projects are seldom deeper in a home than `~/code/shop`.
const HOME_DEPTH: usize = 2;
const COPY_DEPTH: usize = 6;
/// Looking for workspaces may not hold up an import.
const MAX_FOLDERS: usize = 20_000;
/// Looking into these has macOS ask the person for leave.
const GUARDED: [&str; 7] =
    ["Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures"];

/// Where to look.
#[derive(Clone, Default)]
pub struct Places {
    /// Those of which the vendor is known.
    pub locations: Vec<Location>,
    /// Folders that may hold any vendor's files.
    pub folders: Vec<PathBuf>,
}

impl Places {
    /// The vendors' own locations. Those of other systems are left out, unless they are there.
    pub fn of_vendors(environment: &Environment) -> Self {
        let mut locations = vendors::locations(environment);
        locations.retain(|location| {
            !environment.is_for_other_system(&location.path) || location.path.exists()
        });
        Self { locations, folders: Vec::new() }
    }

    /// Adds a folder that holds history anywhere, or is a copy of a whole home folder.
    pub fn add_folder(&mut self, folder: &Path) {
        let as_home = Environment { home: Some(folder.into()), ..Environment::default() };
        let mut locations = vendors::locations(&as_home);
        // A project's folder can hold such a file too, and is no home.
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

    /// Adds what vendors wrote into the projects near the top of a person's home.
    pub fn add_home(&mut self, home: &Path) {
        self.add_workspaces_in(home, HOME_DEPTH);
    }

    /// Adds what vendors wrote into a project's folder, or into the repository around it.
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
            let is_guarded =
                cfg!(target_os = "macos") && depth == HOME_DEPTH && GUARDED.contains(&&*name);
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
