//! Finds history files.

use std::{
    collections::HashSet,
    ffi::OsString,
    io,
    path::{Path, PathBuf},
};

use annals_eventstore::import::SeenFile;
use annals_sources::{Location, Source, vendors};
use walkdir::WalkDir;

use crate::{
    HistoryFile, Problem, SearchRoots,
    recognise::{self, Recognised},
};

/// Large folders that never hold history.
const NO_HISTORY: [&str; 2] = [".git", "node_modules"];

/// The history files that were found.
#[derive(Clone, Default)]
pub struct Discovery {
    /// The files.
    pub files: Vec<HistoryFile>,
    /// Folders and files that could not be opened.
    pub problems: Vec<Problem>,
    /// The locations and folders that were searched.
    pub(crate) roots: SearchRoots,
    /// What earlier imports noted of all files, if that was fetched under the import's lock already.
    pub records: Option<Vec<SeenFile>>,
    seen: HashSet<OsString>,
}

/// Why a path that the user named cannot be imported.
#[derive(Debug, thiserror::Error)]
pub enum PathError {
    /// It cannot be opened.
    #[error("cannot read {}: {source}. Check the path and its permissions", path.display())]
    Unreadable {
        /// The path.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
    /// It holds nothing that a reader understands.
    #[error(
        "found no history in {}. Give a history file or database of one of these agents, or a folder that holds some: {}",
        .0.display(),
        vendors::ALL.iter().map(|vendor| vendor.name).collect::<Vec<_>>().join(", ")
    )]
    NoHistory(PathBuf),
}

impl Discovery {
    /// Searches the given vendors' locations.
    pub fn in_locations(locations: &[Location]) -> Self {
        Self::in_roots(&SearchRoots { locations: locations.into(), ..SearchRoots::default() })
    }

    /// Searches every location and folder in `roots`.
    pub fn in_roots(roots: &SearchRoots) -> Self {
        let mut discovery = Self { roots: roots.clone(), ..Self::default() };
        for location in &roots.locations {
            let root = real(&location.path);
            discovery.add_from(Some(location), &root, &root);
        }
        for root in roots.folders.iter().map(|folder| real(folder)) {
            discovery.add_from(None, &root, &root);
        }
        discovery
    }

    /// Searches files and folders that the user named. A folder may be a copy of a whole home.
    pub fn in_paths(paths: &[PathBuf]) -> Result<Self, PathError> {
        let mut discovery = Self::default();
        for given in paths {
            let unreadable = |source| PathError::Unreadable { path: given.clone(), source };
            let path = given.canonicalize().map_err(unreadable)?;
            let mut here = Self::default();
            if path.is_dir() {
                let mut roots = SearchRoots::default();
                roots.add_folder(&path);
                here = Self::in_roots(&roots);
            } else if path.is_file() {
                let source = match recognise::named_by_user(&path).map_err(unreadable)? {
                    Recognised::Source(source) => Some(source),
                    Recognised::NothingYet => continue,
                    Recognised::Foreign => None,
                };
                here.walk(&path, |_| true, |_| source.clone());
                // A session's side files are in a folder of the same name, or share its stem.
                let stem = path.with_extension("");
                here.add_from(None, &stem, &stem);
                let format = source.map(|source| source.format.name.split('/').next());
                let is_its = |side: &Source| Some(side.format.name.split('/').next()) == format;
                let sidecar = |path: &Path| recognise::in_folder(path).filter(is_its);
                here.walk(&path.with_extension("json"), |_| false, sidecar);
            }
            if here.files.is_empty() && here.problems.is_empty() {
                return Err(PathError::NoHistory(given.clone()));
            }
            discovery.problems.extend(here.problems);
            here.files.into_iter().for_each(|file| discovery.add(file));
        }
        Ok(discovery)
    }

    /// The stamp of each file, which changes when the file does. `None` while a file is still
    /// changing.
    pub fn stamps(&self) -> Option<Vec<String>> {
        self.files.iter().map(|file| file.stamp.clone()).collect()
    }

    /// Adds a file, unless it has been found already.
    pub fn add(&mut self, file: HistoryFile) {
        if self.seen.insert(file.path.clone().into()) {
            self.files.push(file);
        }
    }

    /// Searches `path`, which is below `root`. Without a `location`, the files may be any vendor's.
    pub(crate) fn add_from(&mut self, location: Option<&Location>, root: &Path, path: &Path) {
        match location {
            Some(Location { vendor, path: named }) => {
                let enters = |folder: &Path| {
                    let below = folder.strip_prefix(root).unwrap_or(Path::new(""));
                    below.as_os_str().is_empty() || (vendor.enters)(below)
                };
                // After following a symlink, the path may no longer contain the vendor's folder
                // names.
                let as_named = |file: &Path| {
                    let below = file.strip_prefix(root).ok().filter(|_| root != named)?;
                    vendor.identify(&PathBuf::from_iter(named.iter().chain(below)))
                };
                self.walk(path, enters, |file| vendor.identify(file).or_else(|| as_named(file)));
            }
            None => {
                let enters = |folder: &Path| !NO_HISTORY.iter().any(|name| folder.ends_with(name));
                self.walk(path, enters, recognise::in_folder);
            }
        }
    }

    fn walk(
        &mut self,
        root: &Path,
        enters: impl Fn(&Path) -> bool,
        identify: impl Fn(&Path) -> Option<Source>,
    ) {
        let entries = WalkDir::new(root).follow_links(true).into_iter();
        for entry in entries.filter_entry(|it| !it.file_type().is_dir() || enters(it.path())) {
            let file = entry.and_then(|entry| {
                let Some(source) =
                    entry.file_type().is_file().then(|| identify(entry.path())).flatten()
                else {
                    return Ok(None);
                };
                let metadata = entry.metadata()?;
                Ok(Some(HistoryFile::new(entry.into_path(), source, &metadata)))
            });
            match file {
                Ok(file) => file.into_iter().for_each(|file| self.add(file)),
                // A symlink that loops or dangles, or a file that was just deleted, is not worth
                // reporting.
                Err(error) => {
                    let cause = error.io_error().filter(|cause| {
                        !matches!(
                            cause.kind(),
                            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                        )
                    });
                    let path = error.path().unwrap_or(root);
                    self.problems.extend(cause.map(|cause| Problem::unreadable(path, cause)));
                }
            }
        }
    }
}

/// Resolves symlinks in `path`, if it exists.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
