//! Reports what past imports read and what they left unread, for `annals doctor`.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::Path,
};

use annals_domain::{DeviceId, SessionId};
use annals_eventstore::{Result, Store, import, import::SeenFile};
use annals_sources::{Layout, Vendor, vendors};
use serde::Serialize;
use uuid::Uuid;

use crate::{Discovery, HistoryFile, Problem, Report, discover::real, report::SourceNotes, stamp};

const HELD: &str =
    "projects are excluded, and it is not yet known which project part of this file belongs to";

/// The state of this device's history files.
#[derive(Debug, Serialize)]
pub struct Survey {
    /// Files that are new or have changed since the last import.
    pub pending_files: usize,
    /// Files that were imported and are no longer where they were. Their history is kept.
    pub vanished_files: usize,
    /// Everything that could not be read.
    pub problems: Vec<Problem>,
    /// Records of types that no reader knows, counted by type.
    pub unknown: BTreeMap<String, u64>,
    /// Files that were shortened or edited after they were imported.
    pub rewritten: Vec<String>,
    /// The same figures for each location, and then for each vendor with files in an extra folder.
    pub stores: Vec<StoreSurvey>,
}

/// The state of one vendor's files in one place.
#[derive(Debug, Default, Serialize)]
pub struct StoreSurvey {
    /// The vendor's name.
    pub agent: &'static str,
    /// The file or folder.
    pub path: String,
    /// Whether it is there.
    pub exists: bool,
    /// The history files in it.
    pub files: usize,
    /// Their size in bytes.
    pub bytes: u64,
    /// The sessions read from it, including from files that are gone.
    pub sessions: usize,
    /// Files that are new or have changed since the last import.
    pub pending_files: usize,
    /// Files that are left out because they belong to forgotten sessions or excluded projects.
    pub withheld_files: usize,
    /// Records that could not be read.
    pub problems: Vec<Problem>,
    /// Records of types that no reader knows, counted by type.
    pub unknown: BTreeMap<String, u64>,
    /// Files that were not read, or not to their end.
    pub skipped: Vec<Problem>,
}

/// The store's records of this device's files.
struct StoredFiles {
    seen: HashMap<Uuid, SeenFile>,
    /// Each revision that was read, under one of its paths.
    read: Vec<(String, SourceNotes)>,
}

/// Compares the discovered files with what the store knows, changing nothing.
pub async fn survey(store: &Store, device: DeviceId, discovery: &Discovery) -> Result<Survey> {
    let (mut seen, mut notes) =
        (import::seen_files(store, device, None).await?, import::source_notes(store).await?);
    let paths: HashSet<_> = seen.iter().map(|file| file.path.clone()).collect();
    let gone: HashSet<_> = paths.into_iter().filter(|path| !Path::new(path).exists()).collect();
    // A file that moved is known under both paths; its notes go to the one that exists.
    seen.sort_by_cached_key(|file| (gone.contains(&file.path), file.path.clone()));
    let named = || seen.iter().filter(|file| !file.path.is_empty());
    let read = Vec::from_iter(named().filter_map(|file| {
        Some((file.path.clone(), SourceNotes::parse(&notes.remove(&file.origin?)?)))
    }));

    let mut report = Report { problems: discovery.problems.clone(), ..Report::default() };
    for (path, notes) in &read {
        report.add_notes(path, notes);
        report.rewritten.extend(notes.rewritten_at.map(|_| path.clone()));
    }
    report.problems.extend(named().filter(|file| !gone.contains(&file.path)).filter_map(|file| {
        Some(Problem { path: file.path.clone(), line: None, reason: file.problem.clone()? })
    }));
    let vanished: HashSet<_> = read.iter().filter_map(|(path, _)| gone.get(path)).collect();
    let vanished_files = vanished.len();

    let known = StoredFiles { seen: seen.into_iter().map(|file| (file.id, file)).collect(), read };
    let located = discovery.roots.locations.iter();
    let mut stores = Vec::from_iter(located.map(|at| known.of(at.vendor, &at.path, discovery)));
    for folder in &discovery.roots.folders {
        let of_each = vendors::ALL.iter().map(|vendor| known.of(vendor, folder, discovery));
        stores.extend(of_each.filter(|store| store.files > 0));
    }
    let Report { problems, unknown, rewritten, .. } = report;
    let pending_files = discovery.files.iter().filter(|file| known.is_pending(file)).count();
    Ok(Survey { pending_files, vanished_files, problems, unknown, rewritten, stores })
}

impl StoredFiles {
    fn is_pending(&self, file: &HistoryFile) -> bool {
        let then = self.seen.get(&file.id()).and_then(|seen| seen.stamp.as_deref());
        file.stamp.is_none() || then.map(|then| stamp::parse(then).0) != file.stamp.as_deref()
    }

    fn of(&self, vendor: &'static Vendor, path: &Path, discovery: &Discovery) -> StoreSurvey {
        let root = real(path);
        let is_within = |path: &str| Path::new(path).starts_with(&root);
        let mut store = StoreSurvey {
            agent: vendor.name,
            path: path.display().to_string(),
            exists: path.exists(),
            skipped: discovery.problems.iter().filter(|it| is_within(&it.path)).cloned().collect(),
            ..StoreSurvey::default()
        };
        let mut of_others = HashSet::new();
        for file in discovery.files.iter().filter(|file| file.path.starts_with(&root)) {
            let path = file.path.display().to_string();
            if vendor.formats.iter().all(|format| format.name != file.source.format.name) {
                of_others.insert(path);
                continue;
            }
            let seen = self.seen.get(&file.id());
            let is_held =
                seen.and_then(|it| it.stamp.as_ref()).is_some_and(|it| stamp::parse(it).1);
            store.files += 1;
            store.bytes += file.size;
            store.pending_files += usize::from(self.is_pending(file));
            store.withheld_files +=
                usize::from(!is_held && seen.is_some_and(|it| it.path.is_empty()));
            let reason = match file.source.format.layout {
                Layout::Unreadable(reason) => Some(reason.into()),
                _ if is_held => Some(HELD.into()),
                _ => seen.and_then(|seen| seen.problem.clone()),
            };
            store.skipped.extend(reason.map(|reason| Problem { path, line: None, reason }));
        }
        let (mut report, mut sessions) = (Report::default(), BTreeSet::<SessionId>::new());
        for (path, notes) in &self.read {
            if is_within(path) && !of_others.contains(path) {
                report.add_notes(path, notes);
                sessions.extend(&notes.sessions);
            }
        }
        let Report { problems, unknown, .. } = report;
        StoreSurvey { sessions: sessions.len(), problems, unknown, ..store }
    }
}
