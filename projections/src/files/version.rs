//! A file as it was at a step of a session.

use std::collections::BTreeMap;

use annals_domain::{
    SessionId, StepNumber,
    files::{self, CommandEffect, State, Uncertainty, Version, path},
    text,
};
use annals_eventstore::Store;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    FileError, Masker, RecordedChange,
    activity::{FileActivity, FileEventKind, FileTouches},
};

pub(super) const MAX_COMMAND_CHARS: usize = 60;

/// Which file, and when.
#[derive(Clone, Copy, Debug)]
pub struct FileVersionQuery<'a> {
    /// Its path, from the session's folder or from `here`, or just the end of it.
    pub file: &'a str,
    /// The folder that the person is in, if any.
    pub here: Option<&'a str>,
    /// After this step, or else the last. Step 0 is before the first.
    pub step: Option<StepNumber>,
    /// Whether to leave secrets unmasked.
    pub reveal: bool,
}

/// How sure the record is of a file's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    /// Nothing on record could have made it otherwise.
    Known,
    /// This is how tools left or found it, but a command could have changed it.
    Unconfirmed,
    /// The record cannot give it.
    Unknown,
}

/// A file after one step.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct FileVersion {
    /// Its path.
    pub path: String,
    /// The step.
    #[schema(value_type = i64)]
    pub step: StepNumber,
    /// How sure the record is of it.
    pub certainty: Certainty,
    /// Its text; null if that is unknown, or if the file did not exist.
    pub text: Option<String>,
    /// For each line, the step that wrote it, if one did.
    #[schema(value_type = Vec<Option<i64>>)]
    pub written_at: Vec<Option<StepNumber>>,
    /// Why it is not known.
    pub reason: Option<String>,
    /// If it is unknown, the last step after which a tool had the whole of it.
    #[schema(value_type = Option<i64>)]
    pub last_known_step: Option<StepNumber>,
    /// If it is unknown, the changes since then.
    pub changes: Vec<RecordedChange>,
    /// Whether secrets were masked.
    pub masked: bool,
}

/// A file that a session's tools read or changed.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct TouchedFile {
    /// Its path.
    pub path: String,
    /// The same from the session's folder, if it is inside.
    pub name: String,
    /// The steps at which it was changed.
    #[schema(value_type = Vec<i64>)]
    pub steps: Vec<StepNumber>,
}

/// The files that `session` and its sub-agents read or changed, by path.
pub async fn touched(store: &Store, session: SessionId) -> Result<Vec<TouchedFile>, FileError> {
    let activity = FileActivity::of(store, session).await?;
    let mut steps: BTreeMap<_, _> =
        activity.paths().into_iter().map(|path| (path, Vec::new())).collect();
    for event in &activity.events {
        let changed = matches!(event.kind, FileEventKind::Changed(..)).then(|| event.path.clone());
        for path in changed.into_iter().chain(event.written_files()) {
            steps.entry(path).or_default().push(event.step);
        }
    }
    let mut masker = Masker::new(store, false).await?;
    let file = |(path, steps): (String, _)| TouchedFile {
        path: masker.show(&path),
        name: masker.show(&activity.name(&path)),
        steps,
    };
    Ok(steps.into_iter().map(file).collect())
}

/// What the record of `session` and its sub-agents says that a file held.
pub async fn file_at(
    store: &Store,
    session: SessionId,
    query: FileVersionQuery<'_>,
) -> Result<FileVersion, FileError> {
    let activity = FileActivity::of(store, session).await?;
    let (step, path) = (activity.step(query.step)?, find(store, &activity, query).await?);
    let touches = activity.touches(store, &path, step).await?;
    let (version, past) =
        (files::version(&touches.all, touches.count), &touches.all[..touches.count]);
    let mut masker = Masker::new(store, query.reveal).await?;

    let (certainty, last_known, since) = match version {
        Version::Known(_) => (Certainty::Known, None, past.len()),
        Version::Unconfirmed(..) => (Certainty::Unconfirmed, None, past.len()),
        Version::Unknown(_, last) => (Certainty::Unknown, last, last.map_or(0, |index| index + 1)),
    };
    let changes = past[since..].iter().filter_map(|touch| {
        let diff = masker.show_diff(&touch.action.diff().filter(|diff| !diff.is_empty())?);
        Some(RecordedChange { session: touch.session, step: touch.step, diff })
    });
    let changes = changes.collect();
    let text = version.state().and_then(State::text);
    let credits = text.map(|text| files::attribute(text, past)).unwrap_or_default();
    Ok(FileVersion {
        step,
        certainty,
        text: text.map(|text| masker.show(text)),
        written_at: credits.iter().map(|credit| credit.map(|it| past[it.operation].step)).collect(),
        reason: version.reason().map(|reason| explain(reason, &touches, &mut masker)),
        last_known_step: last_known.map(|index| past[index].step),
        changes,
        path: masker.show(&path),
        masked: masker.has_masked,
    })
}

/// The path that `file` means. It may be given as it is shown, with its secrets masked.
async fn find(
    store: &Store,
    activity: &FileActivity,
    FileVersionQuery { file, here, .. }: FileVersionQuery<'_>,
) -> Result<String, FileError> {
    let paths = activity.paths();
    let is_written = |path: &str| {
        activity.events.iter().any(|event| {
            matches!(&event.kind, FileEventKind::Ran(_, shell, _) if shell.effect_on(path, &event.path) == Some(CommandEffect::Writes))
        })
    };
    let meant: Vec<_> =
        here.into_iter().chain([&*activity.folder]).map(|it| path::resolve(it, file)).collect();
    if let Some(path) = meant.iter().find(|path| paths.contains(path.as_str())) {
        return Ok(path.clone());
    }
    let ending = path::resolve("", file).to_lowercase();
    let known = crate::known_secrets(store).await?;
    let ends_so = |path: &String| {
        let forms = [path.to_lowercase(), known.mask(path).to_lowercase()];
        forms.iter().any(|path| *path == ending || path::above(path, &ending).is_some())
    };
    match Vec::from_iter(paths.into_iter().filter(ends_so)) {
        paths if paths.len() > 1 => {
            let paths = paths.iter().map(|path| known.mask(path).into()).collect();
            Err(FileError::Ambiguous { name: file.into(), paths })
        }
        mut paths => paths
            .pop()
            .or_else(|| meant.into_iter().find(|path| is_written(path)))
            .ok_or_else(|| FileError::Untouched(file.into())),
    }
}

/// `reason` as a clause.
pub(super) fn explain(reason: Uncertainty, touches: &FileTouches, masker: &mut Masker) -> String {
    let step = |index: usize| touches.all[index].step;
    let mut command = |index: usize| match &touches.events[index].kind {
        FileEventKind::Ran(command, ..) => text::one_line(&masker.show(command), MAX_COMMAND_CHARS),
        _ => String::new(),
    };
    match reason {
        Uncertainty::NeverSeen => "no tool had read or written the whole of it".into(),
        Uncertainty::PartlyRead(at) => format!("only part of it was read, at step {}", step(at)),
        Uncertainty::CommandRan(at) => {
            format!("the shell command `{}` at step {} may have changed it", command(at), step(at))
        }
        Uncertainty::CommandWrote(at) => {
            format!("the shell command `{}` at step {} wrote to it", command(at), step(at))
        }
        Uncertainty::FoundChanged(at) => {
            format!("a shell command or a person changed it at some point before step {}", step(at))
        }
        Uncertainty::NoDiff(at) => {
            format!("the change at step {} was recorded without a diff", step(at))
        }
        Uncertainty::DiffMismatch(at) => format!(
            "the diff at step {} does not apply to it as last known, so something else may have changed it",
            step(at)
        ),
        Uncertainty::Erased(at) => format!("the change at step {} was erased", step(at)),
    }
}
