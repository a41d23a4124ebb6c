//! What ties sessions to commits: lines that they wrote, and commands that they ran.

use std::collections::{BTreeMap, HashMap, HashSet};

use annals_domain::{SessionId, files::reported_commits};
use annals_eventstore::Store;
use annals_workspace::{ChangedFile, Commit, Repository};

use super::ReviewError;
use crate::files::{
    blame::{Revision, TouchLocation, Trace, trace},
    blocking,
    commits::{self, CommitAttempt},
};

/// Git prints at least this much of a hash.
const SHORT_HASH: usize = 7;

/// A commit, and what the record has to do with it.
pub(super) struct TracedCommit {
    pub commit: Commit,
    /// The command that made it.
    pub maker: Option<TouchLocation>,
    pub revisions: Vec<Revision>,
}

impl TracedCommit {
    /// The [`new_work`] in it. A revert has none: what it restores was committed before.
    pub fn work(&self) -> Work {
        let is_revert = self.commit.subject.starts_with("Revert \"");
        new_work(if is_revert { &[] } else { &self.revisions })
    }
}

/// How often each change added (`+`) or removed (`-`) a line with some content.
pub(super) type Work = BTreeMap<(TouchLocation, char, String), usize>;

/// The agents' work in `revisions`. A line that is only moved or indented is earlier work.
pub(super) fn new_work(revisions: &[Revision]) -> Work {
    let mut work = Work::new();
    for revision in revisions {
        let removed = revision.lines().filter(|(line, _)| line.sign == '-');
        let removed = HashSet::<_>::from_iter(removed.filter_map(|(line, _)| line.content()));
        for (line, credit) in revision.lines() {
            if let Some(place) = credit
                && let Some(content) = line.content()
                && (line.sign == '-' || !removed.contains(&content))
            {
                *work.entry((place, line.sign, content)).or_default() += 1;
            }
        }
    }
    work
}

/// Traces the `changes` that `commits` made. The [`Trace`] is left with the `other` revisions.
pub(super) async fn gather(
    store: &Store,
    repository: &Repository,
    commits: Vec<Commit>,
    changes: Vec<(String, ChangedFile)>,
    other: Vec<Revision>,
) -> Result<(Vec<TracedCommit>, Trace), ReviewError> {
    let times = commits.iter().map(|it| (&it.hash, [it.authored_at, it.committed_at]));
    let times = HashMap::<_, _>::from_iter(times);
    let revisions = changes.into_iter().filter_map(|(hash, file)| {
        let times = *times.get(&hash)?;
        Some(Revision::new(Some(hash), file, times))
    });
    let (revisions, opened) = (revisions.chain(other).collect(), repository.clone());
    let blobs = blocking(move || opened.blobs()).await.map_err(ReviewError::Git)?;
    let times = Vec::from_iter(times.into_values().flatten());
    let (mut trace, attempts) = tokio::try_join!(
        trace(store, repository, blobs, revisions),
        commits::attempts(store, &[], &times),
    )?;

    let mut by_commit = HashMap::<_, Vec<_>>::new();
    for revision in trace.revisions.extract_if(.., |it| it.commit.is_some()) {
        by_commit.entry(revision.commit.clone().unwrap_or_default()).or_default().push(revision);
    }
    let mut printers = HashMap::new();
    for attempt in &attempts {
        printers
            .extend(reported_commits(&attempt.output).map(|it| (&it.hash[..SHORT_HASH], attempt)));
    }
    let traced = commits.into_iter().map(|commit| {
        let printer = commit.hash.get(..SHORT_HASH).and_then(|start| printers.get(start).copied());
        let running = attempts.iter().filter(|attempt| attempt.was_running_for(&commit));
        let maker = printer.into_iter().chain(running).find(|attempt| attempt.made(&commit));
        let revisions = by_commit.remove(&commit.hash).unwrap_or_default();
        TracedCommit { maker: maker.map(CommitAttempt::place), revisions, commit }
    });
    Ok((traced.collect(), trace))
}

/// A commit as git announced it to a session. The repository may no longer have it.
#[derive(Clone)]
pub(super) struct PrintedCommit {
    pub hash: String,
    pub subject: String,
    pub branch: String,
    pub place: TouchLocation,
}

/// The commits that git announced to `sessions`, oldest first.
pub(super) async fn printed_commits(
    store: &Store,
    sessions: &[SessionId],
) -> annals_eventstore::Result<Vec<PrintedCommit>> {
    let attempts = commits::attempts(store, sessions, &[]).await?;
    let printed = attempts.iter().flat_map(|attempt| {
        reported_commits(&attempt.output).map(|it| PrintedCommit {
            hash: it.hash.into(),
            subject: it.subject.into(),
            branch: it.branch.into(),
            place: attempt.place(),
        })
    });
    Ok(printed.collect())
}
