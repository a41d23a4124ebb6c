//! Notices new history: at once through the operating system, and otherwise by looking.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::{sync::Notify, time::Instant};

use crate::{Discovery, Places};

/// A vendor writes several lines in a row; they may as well be read together.
const SETTLE: Duration = Duration::from_millis(40);
const POLL_EVERY: Duration = Duration::from_millis(400);
/// Notifications can be lost, and network file systems send none.
const DOUBLE_CHECK_EVERY: Duration = Duration::from_secs(30);
/// A look at every file may take at most this share of the time.
const POLL_SHARE: u32 = 25;

/// Yields the history files that have changed.
pub struct Watcher {
    places: Places,
    /// `None` once the operating system has declined.
    notifier: Option<RecommendedWatcher>,
    /// The real path of each place that is being watched, by its given one.
    watched: HashMap<PathBuf, PathBuf>,
    touched: Arc<Touched>,
    stamps: HashMap<PathBuf, Option<String>>,
    next_look: Instant,
}

#[derive(Default)]
struct Touched {
    /// `None` stands for anything.
    paths: Mutex<HashSet<Option<PathBuf>>>,
    wake: Notify,
}

impl Watcher {
    /// Watches `places`, including those that do not exist yet. With `poll`, it only looks.
    pub fn new(places: Places, poll: bool) -> Self {
        let touched = Arc::new(Touched::default());
        let shared = Arc::clone(&touched);
        let on_event = move |event: notify::Result<notify::Event>| {
            let paths = match event {
                // Our own reading is reported too.
                Ok(event) if event.kind.is_access() => return,
                Ok(event) if !event.need_rescan() => event.paths.into_iter().map(Some).collect(),
                _ => vec![None],
            };
            shared.paths.lock().unwrap_or_else(PoisonError::into_inner).extend(paths);
            shared.wake.notify_one();
        };
        let notifier = if poll { None } else { notify::recommended_watcher(on_event).ok() };
        Self {
            places,
            notifier,
            watched: HashMap::new(),
            touched,
            stamps: HashMap::new(),
            next_look: Instant::now(),
        }
    }

    /// Whether there is anywhere to watch.
    pub fn has_locations(&self) -> bool {
        !self.places.locations.is_empty()
    }

    /// Watches `places` from now on.
    pub fn watch(&mut self, places: Places) {
        self.places = places;
    }

    /// Forgets what it has yielded, so that the next call yields every file again.
    pub fn start_over(&mut self) {
        self.stamps.clear();
        self.next_look = Instant::now();
    }

    /// Every file if it is time to look, else those that were touched; in either case only those
    /// that changed since they were last yielded. Waits a moment if there is nothing to do.
    pub async fn next(&mut self) -> Discovery {
        if Instant::now() < self.next_look
            && tokio::time::timeout(POLL_EVERY, self.touched.wake.notified()).await.is_ok()
        {
            tokio::time::sleep(SETTLE).await;
        }
        let touched =
            std::mem::take(&mut *self.touched.paths.lock().unwrap_or_else(PoisonError::into_inner));
        let has_new_location = self.watch_new_locations();
        let mut discovery =
            if has_new_location || touched.contains(&None) || Instant::now() >= self.next_look {
                self.look_everywhere()
            } else {
                self.look_at(touched.into_iter().flatten())
            };
        discovery.files.retain(|file| {
            let before = self.stamps.insert(file.path.clone(), file.stamp.clone());
            file.stamp.is_none() || before.as_ref() != Some(&file.stamp)
        });
        discovery
    }

    fn look_everywhere(&mut self) -> Discovery {
        let started = Instant::now();
        let discovery = Discovery::in_places(&self.places);
        let pause = if self.notifier.is_some() { DOUBLE_CHECK_EVERY } else { POLL_EVERY };
        self.next_look = started + pause.max(started.elapsed() * POLL_SHARE);
        discovery
    }

    fn look_at(&mut self, paths: impl Iterator<Item = PathBuf>) -> Discovery {
        // A database that is kept open may change without notice, so it is looked at every time.
        let single_files = self.watched.values().filter(|root| root.is_file()).cloned();
        let paths: HashSet<_> = paths.map(without_log_ending).chain(single_files).collect();
        let mut discovery = Discovery::default();
        for path in &paths {
            let located = self.places.locations.iter().map(|at| (Some(at), &at.path));
            for (location, given) in located.chain(self.places.folders.iter().map(|it| (None, it)))
            {
                if let Some(root) = self.watched.get(given).filter(|root| path.starts_with(root)) {
                    discovery.add_from(location, root, path);
                }
            }
        }
        // A folder that is deleted or replaced takes its watch with it.
        self.watched.retain(|_, root| !paths.contains(root) || root.is_file());
        discovery
    }

    /// Says whether there were any.
    fn watch_new_locations(&mut self) -> bool {
        let known = self.watched.len();
        for given in self.places.locations.iter().map(|at| &at.path).chain(&self.places.folders) {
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
        self.watched.len() > known
    }
}

/// The database, if `path` is its write-ahead log.
fn without_log_ending(path: PathBuf) -> PathBuf {
    path.to_str().and_then(|path| path.strip_suffix("-wal")).map(PathBuf::from).unwrap_or(path)
}
