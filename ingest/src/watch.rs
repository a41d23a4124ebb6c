//! Detects new history, through the operating system's notifications or else by polling.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::{sync::Notify, time::Instant};

use crate::{Discovery, SearchRoots, growing::GrowingFiles};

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

/// Yields the history files that have changed.
pub struct Watcher {
    roots: SearchRoots,
    /// `None` if notifications are unavailable.
    notifier: Option<RecommendedWatcher>,
    /// Maps each watched path, as it was given, to its real path.
    watched: HashMap<PathBuf, PathBuf>,
    touched: Arc<ChangedPaths>,
    stamps: HashMap<PathBuf, Option<String>>,
    growing: Arc<GrowingFiles>,
    next_scan: Instant,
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
            touched,
            stamps: HashMap::new(),
            growing: Arc::default(),
            next_scan: Instant::now(),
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
        let must_poll = self.notifier.is_none() || self.watched.values().any(|root| root.is_file());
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
        discovery.files.retain(|file| {
            let before = self.stamps.insert(file.path.clone(), file.stamp.clone());
            file.stamp.is_none() || before.as_ref() != Some(&file.stamp)
        });
        discovery.files.iter_mut().for_each(|file| file.growing = Some(self.growing.clone()));
        discovery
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
        for path in &paths {
            let located = self.roots.locations.iter().map(|at| (Some(at), &at.path));
            for (location, given) in located.chain(self.roots.folders.iter().map(|it| (None, it))) {
                if let Some(root) = self.watched.get(given).filter(|root| path.starts_with(root)) {
                    discovery.add_from(location, root, path);
                }
            }
        }
        // Deleting or replacing a folder also removes its watch.
        self.watched.retain(|_, root| !paths.contains(root) || root.is_file());
        discovery
    }

    /// Starts watching the roots that have appeared, and returns whether there were any.
    fn watch_new_locations(&mut self) -> bool {
        let (started, known) = (Instant::now(), self.watched.len());
        for given in self.roots.locations.iter().map(|at| &at.path).chain(&self.roots.folders) {
            if let Some(notifier) =
                self.notifier.as_mut().filter(|_| !self.watched.contains_key(given))
                && let Ok(root) = given.canonicalize()
            {
                // A database's write-ahead log comes and goes beside it.
                let watching = match root.parent().filter(|_| root.is_file()) {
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
