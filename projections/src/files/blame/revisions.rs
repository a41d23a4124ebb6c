//! Blames the lines that commits add and remove, one file at a time.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    iter,
};

use annals_domain::{
    ChangeKind, Timestamp,
    files::{Attribution, DiffLine, Evidence, RecordedChanges},
};
use annals_eventstore::{Result, Store};
use annals_workspace::{BlobReader, ChangedFile, Repository};

use super::{
    CLOCK_SLACK,
    checkout::Checkout,
    history::{self, FileHistory, TouchLocation, UnseenChange},
};
use crate::files::blocking;

/// A diff of one file, and the recorded changes behind it.
pub struct Revision {
    /// The commit that made it, unless it is the sum of several.
    pub commit: Option<String>,
    pub file: ChangedFile,
    /// When it was first committed, and when that commit was last rewritten.
    times: [Timestamp; 2],
    credits: Vec<Option<TouchLocation>>,
}

impl Revision {
    pub fn new(commit: Option<String>, file: ChangedFile, times: [Timestamp; 2]) -> Self {
        Self { commit, file, times, credits: Vec::new() }
    }

    /// Each line of the diff, with the change that added or removed it.
    pub fn lines(&self) -> impl Iterator<Item = (DiffLine<'_>, Option<TouchLocation>)> {
        DiffLine::all(&self.file.diff).zip(self.credits.iter().copied().chain(iter::repeat(None)))
    }
}

/// Revisions with their credits.
#[derive(Default)]
pub struct Trace {
    pub revisions: Vec<Revision>,
    /// How many lines each recorded change wrote, by the path that it was recorded under.
    pub written: HashMap<(TouchLocation, String), usize>,
    /// The commands that may have changed each file unseen.
    pub unseen: HashMap<String, Vec<UnseenChange>>,
}

/// Credits the lines of `revisions`, which are the oldest first.
pub async fn trace(
    store: &Store,
    repository: &Repository,
    mut blobs: BlobReader,
    revisions: Vec<Revision>,
) -> Result<Trace> {
    let (repository, projects) = (repository.clone(), history::projects(store).await?);
    let top = blocking(move || Checkout::top_of(repository, projects)).await;
    let mut by_path = BTreeMap::<String, (BTreeSet<String>, Vec<Revision>)>::new();
    for revision in revisions {
        let ChangedFile { path, old_path, .. } = &revision.file;
        let older = old_path.iter().filter_map(|old| by_path.get(old)).flat_map(|it| it.0.clone());
        let names = Vec::from_iter(older.chain(old_path.clone()).chain([path.clone()]));
        let (known_names, revisions) = by_path.entry(path.clone()).or_default();
        known_names.extend(names);
        revisions.push(revision);
    }

    let mut trace = Trace::default();
    for (path, (names, mut revisions)) in by_path {
        let mut file = top.clone();
        file.names = names;
        let (mut file, same, possible) = history::namesakes(store, file).await?;
        let mut paths = BTreeSet::from_iter(same);
        if !possible.is_empty() {
            let blob = revisions.iter().rev().find_map(|it| it.file.blob.clone());
            let read = move || (blob.and_then(|it| blobs.text(&it)).unwrap_or_default(), blobs);
            (file.text, blobs) = blocking(read).await;
            paths.extend(history::resembling(store, &file, possible).await?);
        }
        if !paths.is_empty() {
            let mut history = history::with_moves(store, &mut paths).await?;
            trace.unseen.insert(path, std::mem::take(&mut history.commands));
            let written;
            (written, revisions, blobs) =
                blocking(move || (credit(&history, &mut revisions, &mut blobs), revisions, blobs))
                    .await;
            trace.written.extend(written);
        }
        trace.revisions.append(&mut revisions);
    }
    Ok(trace)
}

/// Fills in the credits of one file's `revisions`, and returns its part of [`Trace::written`].
fn credit(
    history: &FileHistory,
    revisions: &mut [Revision],
    blobs: &mut BlobReader,
) -> HashMap<(TouchLocation, String), usize> {
    let FileHistory { touches, places, paths, .. } = history;
    let (changes, mut done) = (RecordedChanges::among(touches), 0);
    let made_by = |time: Timestamp| {
        places.iter().rposition(|place| place.at <= time + CLOCK_SLACK).map_or(0, |last| last + 1)
    };
    for revision in revisions.iter_mut().filter(|it| !it.file.diff.is_empty()) {
        let Revision { commit, file, times, credits } = revision;
        let text = file.blob.as_ref().map_or(Some(String::new()), |blob| blobs.text(blob));
        let (Some(text), [first, last]) = (text, times.map(made_by)) else { continue };
        let start = if commit.is_some() { done.min(first) } else { 0 };
        // Without an older version, git cannot say which lines of an overwritten file were new.
        let weakest = if file.change == ChangeKind::Created {
            Evidence::Alone
        } else {
            Evidence::Overwritten
        };
        let place = |credit: Option<Attribution>, weakest| {
            credit.filter(|it| it.proof <= weakest).map(|it| places[it.operation])
        };
        let found = changes.behind(&file.diff, &text, start..first);
        *credits = found.into_iter().map(|it| place(it, weakest)).collect();
        // An amended commit keeps its first date, but can hold later changes.
        let mut lines = DiffLine::all(&file.diff).zip(credits.iter());
        if last > first && lines.any(|(line, credit)| line.sign == '+' && credit.is_none()) {
            for (credit, later) in
                credits.iter_mut().zip(changes.behind(&file.diff, &text, start..last))
            {
                *credit = credit.or(place(later, Evidence::Placed));
            }
        }
        done = first;
    }
    let mut written = HashMap::new();
    for (operation, lines) in changes.lines_written() {
        *written.entry((places[operation], paths[operation].clone())).or_default() += lines;
    }
    written
}
