//! How commits were made, by the evidence of git and the record together.

mod evidence;
mod families;
mod outcomes;
mod pull_requests;
mod range;
mod target;
mod types;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::PathBuf,
};

use annals_domain::{Position, SessionId, Timestamp, pricing::PriceTable, secrets, text};
use annals_eventstore::Store;
use annals_workspace::{Commit, Repository};

use self::{evidence::TracedCommit, families::Families, range::CommitRange, target::Finder};
pub use self::{
    outcomes::{CommitCost, CommitState, Outcomes, PullRequestCost, Share, Survival, outcomes},
    pull_requests::opened_pull_requests,
    types::{
        AddedSecret, Change, CreditedStep, LineCounts, LineRun, ReviewedCommit, ReviewedFile,
        StepId,
    },
};
use super::{
    BlamedLine, ChangingCommand, Masker,
    blame::{Revision, TouchLocation, Trace, UnseenChange, authors},
    blocking,
    version::MAX_COMMAND_CHARS,
};
use crate::sessions;

const MAX_COMMANDS: usize = 5;

/// Which change to review.
#[derive(Clone, Debug, Default)]
pub struct ChangeQuery {
    /// A range, a branch, a commit or a pull request; by default, the branch that is checked out.
    pub target: Option<String>,
    /// A folder in the repository. A hash or a pull request can be found without one.
    pub folder: Option<PathBuf>,
    /// Whether to refuse a repository that is not a recorded project, as a server must.
    pub known_only: bool,
    /// Whether to leave secrets unmasked.
    pub reveal: bool,
}

/// Why a change cannot be reviewed.
#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    /// What was given could not name a change.
    #[error("{0}")]
    Invalid(String),
    /// It names none.
    #[error("{0}")]
    Unknown(String),
    /// It names several.
    #[error("{0}")]
    Ambiguous(String),
    /// Git failed.
    #[error("git failed: {0}")]
    Git(String),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] annals_eventstore::Error),
}

/// The change that `query` means, with the steps behind it.
pub async fn change(
    store: &Store,
    query: &ChangeQuery,
    prices: &PriceTable,
) -> Result<Change, ReviewError> {
    let families = Families::load(store).await?;
    let target = Finder { store, families: &families, query }.find().await?;
    let mut masker = Masker::new(store, query.reveal).await?;
    let mut change = Change {
        title: masker.show(&target.title),
        pull_request: target.pull_request.map(|it| masker.show(&it)),
        ..Change::default()
    };
    let (mut commits, mut trace, mut began) = (Vec::new(), Trace::default(), Timestamp::default());
    if let Some(range) = target.range {
        change.root = Some(range.repository.root.clone());
        change.project = Some(masker.show(&range.repository.root.to_string_lossy()));
        change.notes = range.notes.iter().map(|note| masker.show(note)).collect();
        change.base = range.base.as_ref().map(|it| it.hash.clone());
        began = range.base.as_ref().map(|it| it.authored_at).unwrap_or_default();
        (commits, trace) = trace_range(store, range).await?;
    } else {
        change.notes.push(
            "No repository on this machine has its commits, so its lines are unknown.".into(),
        );
    }

    let work = Vec::from_iter(
        commits.iter().map(|it| BTreeSet::from_iter(it.work().into_keys().map(|it| it.0))),
    );
    let mut edits = BTreeSet::from_iter(work.iter().flatten().copied());
    // A merge has no diff of its own, but an agent may have resolved its conflicts.
    if commits.iter().any(|it| it.commit.parents.len() > 1) {
        edits.extend(evidence::new_work(&trace.revisions).into_keys().map(|it| it.0));
    }
    let makers =
        commits.iter().filter_map(|it| it.maker).chain(target.printed.iter().map(|it| it.place));
    let mut places = BTreeSet::from_iter(makers.chain(edits.iter().copied()));
    let mut tops = target.linked;
    tops.extend(places.iter().map(|place| families.top(place.session)));

    let ended = commits.iter().map(|it| it.commit.committed_at.max(it.commit.authored_at)).max();
    for commands in trace.unseen.values_mut() {
        let is_its =
            |place: TouchLocation| place.at >= began || tops.contains(&families.top(place.session));
        commands.retain(|it| Some(it.place.at) <= ended && is_its(it.place));
        commands.drain(..commands.len().saturating_sub(MAX_COMMANDS));
    }
    let revisions = commits.iter().flat_map(|it| &it.revisions).chain(&trace.revisions);
    places.extend(revisions.flat_map(Revision::lines).filter_map(|(_, credit)| credit));
    let commands = Vec::from_iter(trace.unseen.values().flatten().map(|it| it.place));
    let authors =
        authors(store, places.iter().chain(&commands).copied().collect(), query.reveal).await?;
    let mut view = View { authors: &authors, unseen: &trace.unseen, masker };

    change.files = trace.revisions.iter().map(|it| view.file(it)).collect();
    change.lines = change.root.is_some().then(|| change.files.iter().map(|it| it.lines).sum());
    change.added_secrets = view.secrets(commits.iter().flat_map(|it| &it.revisions));
    for (traced, work) in commits.iter().zip(&work) {
        let sessions = work.iter().chain(&traced.maker).map(|it| families.top(it.session));
        change.commits.push(view.commit(traced, sessions.collect()));
    }
    for printed in target.printed.iter().filter(|_| change.root.is_none()) {
        change.commits.push(ReviewedCommit {
            hash: printed.hash.clone(),
            subject: view.masker.show(&printed.subject),
            author: None,
            at: printed.place.at,
            made_by: view.step(printed.place),
            sessions: [families.top(printed.place.session)].into(),
            lines: None,
            files: Vec::new(),
        });
    }
    change.steps = view.steps(&places, &change.files, &families);
    change.masked = view.masker.has_masked;
    let own_commands = commands.iter().filter(|it| tops.contains(&families.top(it.session)));
    change.last_edit = edits.iter().chain(own_commands).map(|place| place.at).max();
    change.members = families.members(&tops);
    let cards = sessions::cards(store, &Vec::from_iter(tops)).await?;
    change.sessions = sessions::with_totals(store, cards, prices).await?;
    change.sessions.sort_by_key(|it| (it.started_at, it.id));
    Ok(change)
}

/// Traces each commit of `range`. The [`Trace`] has the diff of all of them together.
async fn trace_range(
    store: &Store,
    range: CommitRange,
) -> Result<(Vec<TracedCommit>, Trace), ReviewError> {
    let CommitRange { repository, base, commits, .. } = range;
    let head = commits.last().map(|it| it.hash.clone()).unwrap_or_default();
    let (one, other, listed) = (repository.clone(), repository.clone(), commits.clone());
    let (changes, whole) = tokio::join!(
        blocking(move || one.changes_of(&listed, |_| true)),
        blocking(move || other.changes_between(base.as_ref().map(|it| it.hash.as_str()), &head)),
    );
    let (changes, mut whole) =
        (changes.map_err(ReviewError::Git)?, whole.map_err(ReviewError::Git)?);
    // Commits that were picked out of a branch may have other people's between them.
    if commits.iter().all(|it| it.parents.len() < 2) {
        let paths = changes.iter().flat_map(|(_, file)| file.old_path.iter().chain([&file.path]));
        let paths = HashSet::<_>::from_iter(paths);
        whole.retain(|file| paths.contains(&file.path));
    }
    let latest =
        |time: fn(&Commit) -> Timestamp| commits.iter().map(time).max().unwrap_or_default();
    let times = [latest(|it| it.authored_at), latest(|it| it.committed_at)];
    let whole = whole.into_iter().map(|file| Revision::new(None, file, times)).collect();
    evidence::gather(store, &repository, commits, changes, whole).await
}

/// Turns evidence into what may be shown.
struct View<'a> {
    authors: &'a HashMap<Position, BlamedLine>,
    unseen: &'a HashMap<String, Vec<UnseenChange>>,
    masker: Masker,
}

impl View<'_> {
    fn step(&self, place: TouchLocation) -> Option<StepId> {
        Some(StepId { session: place.session, step: self.authors.get(&place.position)?.step? })
    }

    fn runs(&self, revision: &Revision) -> (Vec<LineRun>, LineCounts) {
        let (mut runs, mut counts) = (Vec::<LineRun>::new(), LineCounts::default());
        for (line, credit) in revision.lines().filter(|(line, _)| line.sign == '+') {
            let by = credit.and_then(|place| self.step(place));
            *if by.is_some() { &mut counts.agent } else { &mut counts.other } += 1;
            match runs.last_mut() {
                Some(run) if run.by == by && run.to + 1 == line.number => run.to += 1,
                _ => runs.push(LineRun { from: line.number, to: line.number, by }),
            }
        }
        if self.unseen.get(&revision.file.path).is_some_and(|commands| !commands.is_empty()) {
            counts.unknown = counts.other;
        }
        (runs, counts)
    }

    fn file(&mut self, revision: &Revision) -> ReviewedFile {
        let (file, (runs, lines)) = (&revision.file, self.runs(revision));
        let mut commands = Vec::new();
        for it in self.unseen.get(&file.path).into_iter().flatten().filter(|_| lines.unknown > 0) {
            let Some(StepId { session, step }) = self.step(it.place) else { continue };
            let command = text::one_line(&self.masker.show(&it.command), MAX_COMMAND_CHARS);
            commands.push(ChangingCommand { session, step, command, certain: it.is_certain });
        }
        ReviewedFile {
            path: self.masker.show(&file.path),
            moved_from: file.old_path.as_ref().map(|path| self.masker.show(path)),
            change: file.change,
            binary: file.is_binary,
            lines,
            removed: revision.lines().filter(|(line, _)| line.sign == '-').count(),
            diff: self.masker.show_diff(&file.diff),
            runs,
            commands,
            credits: revision.lines().map(|(_, credit)| self.step(credit?)).collect(),
        }
    }

    fn commit(&mut self, traced: &TracedCommit, sessions: BTreeSet<SessionId>) -> ReviewedCommit {
        let (runs, counts): (Vec<_>, Vec<_>) =
            traced.revisions.iter().map(|it| self.runs(it)).unzip();
        ReviewedCommit {
            hash: traced.commit.hash.clone(),
            subject: self.masker.show(&traced.commit.subject),
            author: Some(self.masker.show(&traced.commit.author)),
            at: traced.commit.authored_at,
            made_by: traced.maker.and_then(|place| self.step(place)),
            sessions,
            lines: Some(counts.into_iter().sum()),
            files: traced.revisions.iter().map(|it| it.file.path.clone()).zip(runs).collect(),
        }
    }

    /// A secret that a later commit removes is listed too, since git keeps it.
    fn secrets<'r>(&mut self, revisions: impl Iterator<Item = &'r Revision>) -> Vec<AddedSecret> {
        let mut found = BTreeMap::new();
        for revision in revisions {
            let added = revision.lines().filter(|(line, _)| line.sign == '+');
            let added = String::from_iter(added.flat_map(|(line, _)| [line.text, "\n"]));
            for secret in secrets::find(&added) {
                let (path, masked) = (self.masker.show(&revision.file.path), secret.masked(&added));
                found.insert(
                    (path.clone(), secret.id(&added)),
                    AddedSecret { path, kind: secret.kind.into(), masked },
                );
            }
        }
        found.into_values().collect()
    }

    fn steps(
        &self,
        places: &BTreeSet<TouchLocation>,
        files: &[ReviewedFile],
        families: &Families,
    ) -> Vec<CreditedStep> {
        let mut lines = HashMap::<_, usize>::new();
        for run in files.iter().flat_map(|file| &file.runs) {
            *lines.entry(run.by).or_default() += run.to - run.from + 1;
        }
        let steps = places.iter().filter_map(|place| {
            let (id, author) = (self.step(*place)?, self.authors.get(&place.position)?.clone());
            let BlamedLine { source_id, agent, model, prompt, .. } = author;
            let (top_session, lines) =
                (families.top(id.session), lines.get(&Some(id)).copied().unwrap_or(0));
            Some(CreditedStep {
                id,
                top_session,
                source_id,
                at: place.at,
                agent,
                model,
                prompt,
                lines,
            })
        });
        let mut steps = Vec::from_iter(steps);
        steps.sort_by_key(|step| (step.at, step.id));
        steps
    }
}

/// Attaches each of `notes` to its commit of the repository at `root`, unless the commit has one
/// under `reference`. Returns how many were attached.
pub async fn add_notes(
    root: PathBuf,
    reference: &'static str,
    notes: Vec<(String, String)>,
) -> Result<usize, ReviewError> {
    blocking(move || Repository { root }.add_notes(reference, &notes))
        .await
        .map_err(ReviewError::Git)
}
