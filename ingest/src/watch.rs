//! Detects new history, through the operating system's notifications or else by polling.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use annals_domain::Timestamp;
use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::{sync::Notify, time::Instant};

use crate::{Discovery, SearchRoots, growing::GrowingFiles, windows_drive};

/// Vendors write several lines in a row, so wait briefly and read them together.
const DEBOUNCE: Duration = Duration::from_millis(40);
const POLL_EVERY: Duration = Duration::from_millis(400);
/// While nothing is written, this is how often to look for folders that did not exist.
const NEW_LOCATIONS_EVERY: Duration = Duration::from_secs(3);
/// Notifications can be lost, and network file systems send none.
const DOUBLE_CHECK_EVERY: Duration = Duration::from_secs(30);
/// The pause between full scans is at least this many times the length of a scan.
const POLL_SHARE: u32 = 25;
/// The same when there are notifications, so that a large history costs nothing to watch.
const DOUBLE_CHECK_SHARE: u32 = 1000;
const MAX_SCAN_PAUSE: Duration = Duration::from_secs(300);
/// macOS reports a change to a file only once it is closed, and some agents keep theirs open.
const MISSES_OPEN_FILES: bool = cfg!(target_os = "macos");
/// Where notifications are missed, this many of the newest files are checked between scans.
const MAX_ACTIVE_FILES: usize = 16;

/// Yields the history files that have changed.
pub struct Watcher {
    roots: SearchRoots,
    /// `None` if notifications are unavailable.
    notifier: Option<RecommendedWatcher>,
    /// Maps each watched path, as it was given, to its real path.
    watched: HashMap<PathBuf, PathBuf>,
    /// The watched paths, as they were given, that send no notifications and are polled.
    silent: HashSet<PathBuf>,
    /// The newest files whose changes may not be notified, with the time of the last.
    active: Vec<(Timestamp, PathBuf)>,
    touched: Arc<ChangedPaths>,
    stamps: HashMap<PathBuf, Option<String>>,
    growing: Arc<GrowingFiles>,
    next_scan: Instant,
    next_silent_scan: Instant,
    next_look_for_locations: Instant,
}

#[derive(Default)]
struct ChangedPaths {
    /// `None` means that any file may have changed.
    paths: Mutex<HashSet<Option<PathBuf>>>,
    wake: Notify,
}

impl Watcher {
    /// Watches `roots`, including those that do not exist yet. With `poll`, it uses no
    /// notifications.
    pub fn new(roots: SearchRoots, poll: bool) -> Self {
        let touched = Arc::new(ChangedPaths::default());
        let shared = Arc::clone(&touched);
        let on_event = move |event: notify::Result<notify::Event>| {
            let paths = match event {
                // Ignore the notifications that our own reading causes.
                Ok(event) if event.kind.is_access() => return,
                Ok(event) if !event.need_rescan() => event.paths.into_iter().map(Some).collect(),
                _ => vec![None],
            };
            shared.paths.lock().unwrap_or_else(PoisonError::into_inner).extend(paths);
            shared.wake.notify_one();
        };
        let notifier = if poll { None } else { notify::recommended_watcher(on_event).ok() };
        Self {
            roots,
            notifier,
            watched: HashMap::new(),
            silent: HashSet::new(),
            active: Vec::new(),
            touched,
            stamps: HashMap::new(),
            growing: Arc::default(),
            next_scan: Instant::now(),
            next_silent_scan: Instant::now(),
            next_look_for_locations: Instant::now(),
        }
    }

    /// Whether there is anywhere to watch.
    pub fn has_locations(&self) -> bool {
        !self.roots.locations.is_empty()
    }

    /// Watches `roots` from now on.
    pub fn watch(&mut self, roots: SearchRoots) {
        self.roots = roots;
    }

    /// Forgets what it has yielded, so that the next call yields every file again.
    pub fn start_over(&mut self) {
        self.stamps.clear();
        self.next_scan = Instant::now();
    }

    /// Returns the files that changed since they were last returned. It checks every file when a
    /// full scan is due, and otherwise only those that were notified. Waits briefly if there are
    /// none.
    pub async fn next(&mut self) -> Discovery {
        let must_poll = self.notifier.is_none()
            || !self.silent.is_empty()
            || !self.active.is_empty()
            || self.watched.values().any(|root| root.is_file());
        let pause = if must_poll { POLL_EVERY } else { NEW_LOCATIONS_EVERY };
        if Instant::now() < self.next_scan
            && tokio::time::timeout(pause, self.touched.wake.notified()).await.is_ok()
        {
            tokio::time::sleep(DEBOUNCE).await;
        }
        let mut touched =
            std::mem::take(&mut *self.touched.paths.lock().unwrap_or_else(PoisonError::into_inner));
        for path in self.growing.take_due() {
            self.stamps.remove(&path);
            touched.insert(Some(path));
        }
        let is_due = Instant::now() >= self.next_look_for_locations.min(self.next_scan);
        let has_new_location = (is_due || !touched.is_empty()) && self.watch_new_locations();
        let mut discovery =
            if has_new_location || touched.contains(&None) || Instant::now() >= self.next_scan {
                self.scan_everything()
            } else {
                self.scan_paths(touched.into_iter().flatten())
            };
        self.scan_silent_roots(&mut discovery);
        discovery.files.retain(|file| {
            let before = self.stamps.insert(file.path.clone(), file.stamp.clone());
            file.stamp.is_none() || before.as_ref() != Some(&file.stamp)
        });
        discovery.files.iter_mut().for_each(|file| file.growing = Some(self.growing.clone()));
        self.note_active_files(&discovery);
        discovery
    }

    fn scan_silent_roots(&mut self, discovery: &mut Discovery) {
        let started = Instant::now();
        if started >= self.next_silent_scan {
            for root in self.silent.iter().filter_map(|given| self.watched.get(given)) {
                self.add_path(root, discovery);
            }
            let pause = started.elapsed() * POLL_SHARE;
            self.next_silent_scan = started + pause.clamp(NEW_LOCATIONS_EVERY, MAX_SCAN_PAUSE);
        }
    }

    fn note_active_files(&mut self, changed: &Discovery) {
        let silent = Vec::from_iter(self.silent.iter().filter_map(|given| self.watched.get(given)));
        let is_missed =
            |path: &Path| MISSES_OPEN_FILES || silent.iter().any(|it| path.starts_with(it));
        let files = changed.files.iter().filter(|file| is_missed(&file.path));
        self.active.extend(files.map(|file| (file.modified, file.path.clone())));
        self.active.sort_by(|a, b| b.cmp(a));
        let mut seen = HashSet::new();
        self.active.retain(|(_, path)| seen.len() < MAX_ACTIVE_FILES && seen.insert(path.clone()));
    }

    fn scan_everything(&mut self) -> Discovery {
        let started = Instant::now();
        let discovery = Discovery::in_roots(&self.roots);
        let (pause, share) = match self.notifier {
            Some(_) => (DOUBLE_CHECK_EVERY, DOUBLE_CHECK_SHARE),
            None => (POLL_EVERY, POLL_SHARE),
        };
        self.next_scan = started + (started.elapsed() * share).clamp(pause, MAX_SCAN_PAUSE);
        discovery
    }

    fn scan_paths(&mut self, paths: impl Iterator<Item = PathBuf>) -> Discovery {
        // A database that is kept open can change without a notification, so it is always checked.
        let single_files = self.watched.values().filter(|root| root.is_file()).cloned();
        let paths: HashSet<_> = paths.map(without_log_ending).chain(single_files).collect();
        let mut discovery = Discovery::default();
        for path in paths.iter().chain(self.active.iter().map(|(_, path)| path)) {
            self.add_path(path, &mut discovery);
        }
        // Deleting or replacing a folder also removes its watch.
        self.watched.retain(|_, root| !paths.contains(root) || root.is_file());
        discovery
    }

    fn add_path(&self, path: &Path, discovery: &mut Discovery) {
        let located = self.roots.locations.iter().map(|at| (Some(at), &at.path));
        for (location, given) in located.chain(self.roots.folders.iter().map(|it| (None, it))) {
            if let Some(root) = self.watched.get(given).filter(|root| path.starts_with(root)) {
                discovery.add_from(location, root, path);
            }
        }
    }

    /// Starts watching the roots that have appeared, and returns whether there were any.
    fn watch_new_locations(&mut self) -> bool {
        let (started, known) = (Instant::now(), self.watched.len());
        for given in self.roots.locations.iter().map(|at| &at.path).chain(&self.roots.folders) {
            if let Some(notifier) =
                self.notifier.as_mut().filter(|_| !self.watched.contains_key(given))
                && let Ok(root) = given.canonicalize()
            {
                let is_silent = windows_drive::holds(&root)
                    || self.roots.windows_profile.as_ref().is_some_and(|it| given.starts_with(it));
                self.silent.extend(is_silent.then(|| given.clone()));
                // A database's write-ahead log comes and goes beside it.
                let watching = match root.parent().filter(|_| root.is_file()) {
                    _ if is_silent => Ok(()),
                    Some(folder) => notifier.watch(folder, RecursiveMode::NonRecursive),
                    None => notifier.watch(&root, RecursiveMode::Recursive),
                };
                if let Err(error) = watching {
                    tracing::warn!(%error, "cannot watch for changes; polling instead");
                    self.notifier = None;
                }
                self.watched.insert(given.clone(), root);
            }
        }
        let pause = started.elapsed() * DOUBLE_CHECK_SHARE;
        self.next_look_for_locations =
            started + pause.clamp(NEW_LOCATIONS_EVERY, DOUBLE_CHECK_EVERY);
        self.watched.len() > known
    }
}

/// Maps a write-ahead log to its database, and leaves any other path as it is.
fn without_log_ending(path: PathBuf) -> PathBuf {
    path.to_str().and_then(|path| path.strip_suffix("-wal")).map(PathBuf::from).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Write};

    use super::*;

    /// The names of the files that the watcher yields, once they have stopped changing.
    async fn changes(watcher: &mut Watcher) -> Vec<String> {
        let mut names = std::collections::BTreeSet::new();
        while let found @ [_, ..] = &watcher.next().await.files[..] {
            names.extend(found.iter().map(|it| it.path.file_name().unwrap().display().to_string()));
        }
        names.into_iter().collect()
    }

    #[tokio::test]
    async fn a_windows_profile_is_polled_and_its_newest_files_between_scans_too() {
        let profile = tempfile::tempdir().unwrap();
        let folder = profile.path().join(".claude/projects/C--shop");
        fs::create_dir_all(&folder).unwrap();
        let mut open = fs::File::create(folder.join("a.jsonl")).unwrap();
        let mut roots = SearchRoots::default();
        roots.add_windows_profile(profile.path());
        let mut watcher = Watcher::new(roots, false);
        assert_eq!(changes(&mut watcher).await, ["a.jsonl"]);

        let never = Instant::now() + Duration::from_secs(3600);
        (watcher.next_scan, watcher.next_silent_scan) = (never, never);
        open.write_all(b"{}\n").unwrap();
        fs::write(folder.join("b.jsonl"), "{}\n").unwrap();
        assert_eq!(changes(&mut watcher).await, ["a.jsonl"]);
        watcher.next_silent_scan = Instant::now();
        assert_eq!(changes(&mut watcher).await, ["b.jsonl"]);
    }
}
