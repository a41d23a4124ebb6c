//! What became of sessions' work in one repository.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use annals_domain::{
    SessionId, Timestamp,
    files::{path, unified},
};
use annals_eventstore::Store;
use annals_workspace::{ChangedFile, Commit, Repository};

use super::Survival;
use crate::files::{
    blame::{Revision, TouchLocation},
    blocking,
    review::{
        ReviewError,
        evidence::{self, TracedCommit},
        families::Families,
        pull_requests::{PullRequest, merged_number},
    },
};

/// A commit, with each session's part in it.
pub(super) struct SharedCommit {
    pub traced: TracedCommit,
    pub is_merged: bool,
    /// The pull request that merged it, or whose branch has it.
    pub number: Option<u64>,
    /// The lines of each session that count for this commit and no other. It is `None` for one that
    /// only made the commit.
    pub lines: BTreeMap<SessionId, Option<usize>>,
}

/// What git has to say.
struct History {
    commits: Vec<Commit>,
    changes: Vec<(String, ChangedFile)>,
    merged: HashSet<String>,
    numbers: HashMap<String, u64>,
    /// Each file as the default branch has it now, as though all of it were added.
    current: Vec<Revision>,
}

/// The commits after `since`, and the fate of the lines of each change to a file of `sessions`.
pub(super) async fn trace(
    store: &Store,
    repository: &Repository,
    (sessions, families): (&[SessionId], &Families),
    requests: &[PullRequest],
    since: Timestamp,
) -> Result<(Vec<SharedCommit>, BTreeMap<TouchLocation, Survival>), ReviewError> {
    let query = "select distinct t.path, s.worktree, s.project from file_touches t join sessions s using (tenant, session)
        where tenant = $1 and session = any($2) and is_change";
    let root = repository.root.to_string_lossy();
    let touched = store.query(query, &[&store.tenant(), &sessions]).await?;
    let touched = touched.all::<(&str, Option<&str>, Option<&str>)>()?;
    let names = touched.into_iter().filter_map(|(file, worktree, project)| {
        let mut tops = [worktree, Some(&*root), project].into_iter().flatten();
        tops.find_map(|top| path::within(top, file)).map(String::from)
    });
    let (opened, names) = (repository.clone(), names.collect());
    let requests = requests.to_vec();
    let history = blocking(move || History::read(&opened, names, &requests, since)).await;
    let History { commits, changes, merged, numbers, current } =
        history.map_err(ReviewError::Git)?;
    let (mut traced, trace) =
        evidence::gather(store, repository, commits, changes, current).await?;

    // A squash, a rebase or a cherry-pick repeats lines. Each counts for the first commit that has
    // it, and the default branch comes first.
    traced.sort_by_key(|it| !merged.contains(&it.commit.hash));
    let (mut counted, mut fates) = (HashMap::new(), BTreeMap::<_, Survival>::new());
    let mut commits = Vec::new();
    for traced in traced {
        let (is_merged, work) = (merged.contains(&traced.commit.hash), traced.work());
        let maker = traced.maker.map(|place| families.top(place.session));
        let mut lines = BTreeMap::from_iter(maker.map(|it| (it, None::<usize>)));
        for (line @ (place, sign, _), count) in &work {
            let before = counted.entry(line.clone()).or_insert(0_usize);
            let new = count.saturating_sub(*before);
            *before += new;
            *lines.entry(families.top(place.session)).or_default().get_or_insert(0) += new;
            if *sign == '+' {
                let fate = fates.entry(*place).or_default();
                fate.committed += new;
                fate.merged += if is_merged { new } else { 0 };
            }
        }
        lines.retain(|_, lines| *lines != Some(0));
        let number = numbers.get(&traced.commit.hash).copied();
        commits.push(SharedCommit { traced, is_merged, number, lines });
    }
    for ((place, _), lines) in trace.written {
        fates.entry(place).or_default().written += lines;
    }
    for (line, credit) in trace.revisions.iter().flat_map(Revision::lines) {
        if let Some(fate) =
            credit.filter(|_| line.content().is_some()).and_then(|it| fates.get_mut(&it))
        {
            fate.surviving = fate.merged.min(fate.surviving + 1);
        }
    }
    // A formatter may have split lines, and the record may lack a file that was overwritten.
    fates.values_mut().for_each(|fate| fate.written = fate.written.max(fate.committed));
    Ok((commits, fates))
}

impl History {
    /// Only the files with these `names`, or renamed from one, are kept.
    fn read(
        repository: &Repository,
        mut names: BTreeSet<String>,
        requests: &[PullRequest],
        since: Timestamp,
    ) -> Result<Self, String> {
        let (commits, branches) = (repository.branch_commits(since), repository.branches());
        let tips = branches.default_tips();
        let merged = repository.commits_behind(&tips, since);
        let mut numbers = HashMap::new();
        for commit in &merged {
            let Some(number) = merged_number(&commit.subject) else { continue };
            numbers.insert(commit.hash.clone(), number);
            if let [_, branch] = &commit.parents[..] {
                for brought in repository.commits_between(&commit.parents[..1], branch) {
                    numbers.entry(brought.hash).or_insert(number);
                }
            }
        }
        for (index, request) in requests.iter().enumerate() {
            let is_reused = requests[index + 1..].iter().any(|it| it.branch == request.branch);
            let name = request.branch.as_ref().filter(|_| !is_reused);
            for tip in name.map(|name| branches.tips(name)).unwrap_or_default() {
                for commit in repository.commits_between(&tips, &tip) {
                    numbers.entry(commit.hash).or_insert(request.number);
                }
            }
        }
        let changes = repository.changes_of(&commits, |file| {
            if file.old_path.as_ref().is_some_and(|old| names.contains(old)) {
                names.insert(file.path.clone());
            }
            names.contains(&file.path)
        })?;
        let (tip, mut blobs) =
            (tips.first().and_then(|it| repository.commit(it)), repository.blobs()?);
        let time = tip.as_ref().map(|it| it.committed_at.max(it.authored_at)).unwrap_or_default();
        let current = names.into_iter().map(|name| {
            let blob = tip.as_ref().map(|tip| format!("{}:{name}", tip.hash));
            let text = blob.as_ref().and_then(|blob| blobs.text(blob));
            let (blob, diff) =
                (blob.filter(|_| text.is_some()), unified("", &text.unwrap_or_default()));
            Revision::new(None, ChangedFile { blob, diff, ..ChangedFile::at(name) }, [time; 2])
        });
        let merged = merged.into_iter().map(|it| it.hash).collect();
        Ok(Self { current: current.collect(), commits, changes, merged, numbers })
    }
}
