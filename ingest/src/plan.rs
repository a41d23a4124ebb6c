//! Works out what an import has to read, and in which order.

use std::collections::{BTreeMap, HashMap};

use annals_domain::{DeviceId, SourceId};
use annals_eventstore::{Result, Store, import, import::SeenFile};
use annals_sources::{Identity, Source, formats, identity::is_vendor_id};

use crate::{
    HistoryFile,
    source::{Job, SourceHistory},
    stamp::{self, Deferral},
};

const FEW_FILES: usize = 100;

/// Files, each with its record from the previous import.
type Files = Vec<(HistoryFile, Option<SeenFile>)>;

pub(crate) async fn with_seen(
    store: &Store,
    device: DeviceId,
    files: Vec<HistoryFile>,
) -> Result<Files> {
    // A live update names a file or two; for a whole home it is quicker to fetch every row.
    let few = (files.len() <= FEW_FILES).then(|| Vec::from_iter(files.iter().map(HistoryFile::id)));
    Ok(paired(files, import::seen_files(store, device, few.as_deref()).await?))
}

pub(crate) fn paired(files: Vec<HistoryFile>, seen: Vec<SeenFile>) -> Files {
    let mut seen: HashMap<_, _> = seen.into_iter().map(|file| (file.id, file)).collect();
    let before = Vec::from_iter(files.iter().map(|file| seen.remove(&file.id())));
    files.into_iter().zip(before).collect()
}

/// Filters `files` down to those that may hold something new.
pub(crate) fn changed(files: Files, exclusions_digest: &str) -> Files {
    let (mut changed, mut held) = (Vec::new(), Vec::new());
    for (file, before) in files {
        let stamps = file.stamp.as_ref().zip(before.as_ref().and_then(|it| it.stamp.as_ref()));
        let was = |wait| {
            stamps.is_some_and(|(now, then)| *then == stamp::stored(now, exclusions_digest, wait))
        };
        if was(Some(Deferral::Held)) {
            held.push((file, before));
        } else if !(was(None) || was(Some(Deferral::Locked)) && file.is_locked()) {
            changed.push((file, before));
        }
    }
    // A held file is waiting for its folder, which only another file can supply.
    if !changed.is_empty() {
        changed.extend(held);
    }
    changed
}

/// Groups files into rounds. A format that yields to others is read after them, so that it sees
/// what they stored. So is a file that may be a renamed copy.
pub(crate) fn rounds(files: Files) -> impl Iterator<Item = Files> {
    let mut rounds = BTreeMap::<(usize, bool), Files>::new();
    for file in files {
        let Source { format, name } = &file.0.source;
        let is_named = matches!(format.identity, Identity::FileName | Identity::FolderName(_));
        rounds
            .entry((format.yields_to.len(), is_named && !is_vendor_id(name)))
            .or_default()
            .push(file);
    }
    rounds.into_values()
}

/// A job for each source, the most recently changed last.
pub(crate) async fn jobs(store: &Store, device: DeviceId, files: Files) -> Result<Vec<Job>> {
    let mut by_source = HashMap::<SourceId, Files>::new();
    files.into_iter().for_each(|file| by_source.entry(file.0.source_id()).or_default().push(file));
    let mut jobs = with_histories(store, device, by_source).await?;
    // Of two copies the shorter goes first, so that the longer continues it.
    jobs.iter_mut().for_each(|job| job.files.sort_by_key(|(file, _)| file.size));
    jobs.sort_by_key(|job| job.files.iter().map(|(file, _)| file.modified).max());
    Ok(jobs)
}

/// A job for each source that was read by an older version of its reader.
pub(crate) async fn outdated(store: &Store, device: DeviceId) -> Result<Vec<Job>> {
    let kept = formats().filter(|format| format.keeps_originals);
    let readers = Vec::from_iter(kept.map(|format| (format.name, format.version)));
    let sources = import::outdated_sources(store, device, &readers).await?;
    with_histories(store, device, sources.into_iter().map(|it| (it, Vec::new())).collect()).await
}

async fn with_histories(
    store: &Store,
    device: DeviceId,
    files: HashMap<SourceId, Files>,
) -> Result<Vec<Job>> {
    let mut known = HashMap::<SourceId, Vec<_>>::new();
    if !files.is_empty() {
        for revision in
            import::revisions(store, device, &Vec::from_iter(files.keys().copied())).await?
        {
            known.entry(revision.stream.source).or_default().push(revision);
        }
    }
    Ok(Vec::from_iter(files.into_iter().map(|(source, files)| {
        let revisions = known.remove(&source).unwrap_or_default();
        Job { history: SourceHistory { source, revisions }, files }
    })))
}
