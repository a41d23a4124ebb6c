//! All that a session and its sub-agents changed.

use std::collections::BTreeSet;

use annals_domain::{
    ChangeKind, Moment, SessionId, StepNumber,
    files::{self, FileAction, Patch, State, Uncertainty},
};
use annals_eventstore::Store;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    FileError, Masker, RecordedChange, SessionCommit,
    activity::{FileActivity, FileEventKind, FileTouches},
    commits,
    version::explain,
};

/// A session's changes up to a step.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SessionDiff {
    /// The step.
    #[schema(value_type = i64)]
    pub step: StepNumber,
    /// The files that its tools changed, or whose text its commands spelt out, by path.
    pub files: Vec<FileDiff>,
    /// The commits that it made.
    pub commits: Vec<SessionCommit>,
    /// How many of its shell commands could have changed files, unseen by the record.
    pub unseen_commands: usize,
    /// Whether secrets were masked.
    pub masked: bool,
}

/// What became of one file.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct FileDiff {
    /// Its path.
    pub path: String,
    /// The same from the session's folder, if it is inside.
    pub name: String,
    /// Its name before, if it was moved.
    pub moved_from: Option<String>,
    /// `created`, `modified` or `deleted`.
    #[schema(value_type = String)]
    pub change: ChangeKind,
    /// Lines added.
    pub added: usize,
    /// Lines removed.
    pub removed: usize,
    /// The hunks from its first state to its last; null if the changes cannot be summed.
    pub diff: Option<String>,
    /// Each change, if they cannot be summed.
    pub changes: Vec<RecordedChange>,
    /// The steps at which it was changed.
    #[schema(value_type = Vec<i64>)]
    pub steps: Vec<StepNumber>,
    /// What the diff leaves out.
    pub note: Option<String>,
}

/// What `session` changed by `step`, or in all. What it inherited is not its change.
pub async fn diff(
    store: &Store,
    session: SessionId,
    step: Option<StepNumber>,
    reveal: bool,
) -> Result<SessionDiff, FileError> {
    let activity = FileActivity::of(store, session).await?;
    let step = activity.step(step)?;
    let (mut paths, mut unseen_commands) = (BTreeSet::new(), 0);
    for event in activity.events.iter().filter(|event| event.is_own && event.step <= step) {
        match &event.kind {
            FileEventKind::Changed(_, from) => {
                from.iter().for_each(|from| _ = paths.remove(from));
                paths.insert(event.path.clone());
            }
            FileEventKind::Ran(_, shell, _) => {
                unseen_commands += usize::from(shell.may_write_unseen());
                paths.extend(event.written_files());
            }
            _ => {}
        }
    }
    let (mut files, mut masker) = (Vec::new(), Masker::new(store, reveal).await?);
    for path in &paths {
        let touches = activity.touches(store, path, step).await?;
        files.extend(file_diff(path, &activity, &touches, &mut masker));
    }
    let mut commits = commits(store, session, reveal).await?;
    commits.retain(|commit| commit.session != session || commit.step <= step);
    Ok(SessionDiff { step, files, commits, unseen_commands, masked: masker.has_masked })
}

fn file_diff(
    path: &str,
    activity: &FileActivity,
    touches: &FileTouches,
    masker: &mut Masker,
) -> Option<FileDiff> {
    let past = &touches.all[..touches.count];
    let is_own_change = |index: &usize| {
        let action = &past[*index].action;
        touches.events[*index].is_own && (*action == FileAction::Renamed || action.diff().is_some())
    };
    let own: Vec<_> = (0..past.len()).filter(is_own_change).collect();
    let (first, last) = (*own.first()?, *own.last()?);
    // The change itself may come with its result.
    let end = |index: usize| {
        let result = past.get(index + 1).filter(|next| next.step == past[index].step);
        index
            + 1
            + usize::from(
                result
                    .is_some_and(|next| matches!(next.action, FileAction::Seen(Moment::After, _))),
            )
    };
    let between = |(before, after): (State, State)| {
        files::unified(before.text().unwrap_or_default(), after.text().unwrap_or_default())
    };
    let kind = |index: usize| match (&touches.events[index].kind, &past[index].action) {
        (FileEventKind::Changed(change, _), _) | (_, FileAction::Changed { change, .. }) => *change,
        (_, action) if action.creates() => ChangeKind::Created,
        _ => ChangeKind::Modified,
    };

    let net = files::net_change(&touches.all, first..end(last));
    let change = match (&net, kind(first), kind(last)) {
        (Some((State::Absent, State::Absent)), ..) => return None,
        (Some((State::Text(_), State::Text(_))), ..) => ChangeKind::Modified,
        (_, _, ChangeKind::Deleted) => ChangeKind::Deleted,
        (_, ChangeKind::Created, _) => ChangeKind::Created,
        _ => ChangeKind::Modified,
    };
    let (mut changes, mut shows_whole_text) = (Vec::new(), false);
    for &index in own.iter().filter(|_| net.is_none()) {
        let Some(diff) = past[index].action.diff() else { continue };
        let work_out = || {
            files::net_change(&touches.all, index..end(index)).map(between).or_else(|| {
                let FileAction::Seen(_, Some(text)) = &past[end(index) - 1].action else {
                    return None;
                };
                shows_whole_text = true;
                Some(files::unified("", text))
            })
        };
        let worked_out = diff.is_empty().then(work_out).flatten();
        let diff = masker.show_diff(worked_out.as_deref().unwrap_or(&diff));
        changes.push(RecordedChange { session: past[index].session, step: past[index].step, diff });
    }
    let diff = net.map(|net| masker.show_diff(&between(net)));
    let counts = diff
        .iter()
        .chain(changes.iter().map(|it| &it.diff))
        .map(|it| Patch::parse(it).line_counts());
    let (added, removed) = counts.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));

    let written = (first..past.len()).rfind(|index| past[*index].action.writes_unseen());
    let may_have_existed = change == ChangeKind::Created
        && matches!(past[first].action, FileAction::Wrote(_))
        && files::version(&touches.all, first).state().is_none();
    let note = match written {
        Some(index) => Some(explain(Uncertainty::CommandWrote(index), touches, masker) + ", which is not shown"),
        None if may_have_existed => {
            Some("a shell command wrote it, and may have replaced a file that the record lacks".into())
        }
        None if diff.is_some() => None,
        None if shows_whole_text => {
            Some("the record lacks the file as it was, so all of its new text is shown as added".into())
        }
        None if changes.iter().any(|change| change.diff.is_empty()) => {
            Some("not every change was recorded with a diff".into())
        }
        None => (changes.len() > 1).then(|| {
            "the record lacks the whole file, or something else changed it too, so each change is shown by itself".into()
        }),
    };
    let moved_from = own.iter().find_map(|index| match &touches.events[*index].kind {
        FileEventKind::Changed(_, from) => {
            from.as_deref().filter(|_| change == ChangeKind::Modified)
        }
        _ => None,
    });
    Some(FileDiff {
        path: masker.show(path),
        name: masker.show(&activity.name(path)),
        moved_from: moved_from.filter(|it| *it != path).map(|it| masker.show(&activity.name(it))),
        change,
        added,
        removed,
        diff,
        changes,
        steps: own.iter().map(|index| past[*index].step).collect(),
        note,
    })
}
