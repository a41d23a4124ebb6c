//! A file as it was at a step of a session.

use std::collections::BTreeMap;

use annals_domain::{
    SessionId,
    files::{self, Act, Effect, Reason, State, Version, path},
    text,
};
use annals_eventstore::Store;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    FileError, Masker, RecordedChange,
    trail::{Kind, Touches, Trail},
};

const MAX_COMMAND_CHARS: usize = 60;

/// Which file, and when.
#[derive(Clone, Copy, Debug)]
pub struct Wanted<'a> {
    /// Its path, from the session's folder or from `here`, or just the end of it.
    pub file: &'a str,
    /// The folder that the person is in, if any.
    pub here: Option<&'a str>,
    /// After this step, or else the last. Step 0 is before the first.
    pub step: Option<i64>,
    /// Whether to leave secrets unmasked.
    pub reveal: bool,
}

/// How far the record vouches for a file.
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
    pub step: i64,
    /// How far the record vouches for it.
    pub certainty: Certainty,
    /// Its text; null if that is unknown, or if the file did not exist.
    pub text: Option<String>,
    /// For each line, the step that wrote it, if one did.
    pub written_at: Vec<Option<i64>>,
    /// Why it is not known.
    pub reason: Option<String>,
    /// If it is unknown, the last step after which a tool had the whole of it.
    pub last_known_step: Option<i64>,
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
    pub steps: Vec<i64>,
}

/// The files that `session` and its sub-agents read or changed, by path.
pub async fn touched(store: &Store, session: SessionId) -> Result<Vec<TouchedFile>, FileError> {
    let trail = Trail::of(store, session).await?;
    let mut steps: BTreeMap<_, _> =
        trail.paths().into_iter().map(|path| (path, Vec::new())).collect();
    for mark in trail.marks.iter().filter(|mark| matches!(mark.kind, Kind::Changed(..))) {
        steps.entry(&mark.path).or_default().push(mark.step);
    }
    let file =
        |(path, steps): (&str, _)| TouchedFile { path: path.into(), name: trail.name(path), steps };
    Ok(steps.into_iter().map(file).collect())
}

/// What the record of `session` and its sub-agents says that a file held.
pub async fn file_at(
    store: &Store,
    session: SessionId,
    wanted: Wanted<'_>,
) -> Result<FileVersion, FileError> {
    let trail = Trail::of(store, session).await?;
    let (step, path) = (trail.step(wanted.step)?, find(&trail, wanted)?);
    let touches = trail.touches(store, &path, step).await?;
    let (version, past) =
        (files::version(&touches.all, touches.count), &touches.all[..touches.count]);
    let mut masker = Masker::new(store, wanted.reveal).await?;

    let (certainty, last_known, since) = match version {
        Version::Known(_) => (Certainty::Known, None, past.len()),
        Version::Unconfirmed(..) => (Certainty::Unconfirmed, None, past.len()),
        Version::Unknown(_, last) => (Certainty::Unknown, last, last.map_or(0, |index| index + 1)),
    };
    let changes = past[since..].iter().filter_map(|touch| match &touch.act {
        Act::Changed { diff, .. } if !diff.is_empty() => Some(RecordedChange {
            session: touch.session,
            step: touch.step,
            diff: masker.show_diff(diff),
        }),
        _ => None,
    });
    let changes = changes.collect();
    let text = version.state().and_then(State::text);
    let credits = text.map(|text| files::attribute(text, past)).unwrap_or_default();
    Ok(FileVersion {
        step,
        certainty,
        text: text.map(|text| masker.show(text)),
        written_at: credits.iter().map(|credit| credit.map(|it| past[it.touch].step)).collect(),
        reason: version.reason().map(|reason| explain(reason, &touches, &mut masker)),
        last_known_step: last_known.map(|index| past[index].step),
        changes,
        masked: masker.has_masked,
        path,
    })
}

fn find(trail: &Trail, Wanted { file, here, .. }: Wanted) -> Result<String, FileError> {
    let paths = trail.paths();
    let is_written = |path: &str| {
        trail.marks.iter().any(|mark| {
            matches!(&mark.kind, Kind::Ran(_, shell) if shell.effect_on(path, &mark.path) == Some(Effect::Writes))
        })
    };
    let meant: Vec<_> =
        here.into_iter().chain([&*trail.folder]).map(|it| path::resolve(it, file)).collect();
    if let Some(path) = meant.iter().find(|path| paths.contains(path.as_str())) {
        return Ok(path.clone());
    }
    let ending = path::resolve("", file).to_lowercase();
    let ends_so = |path: &&str| {
        let path = path.to_lowercase();
        path == ending || path::above(&path, &ending).is_some()
    };
    match Vec::from_iter(paths.into_iter().filter(ends_so).map(String::from)) {
        paths if paths.len() > 1 => Err(FileError::Ambiguous { name: file.into(), paths }),
        mut paths => paths
            .pop()
            .or_else(|| meant.into_iter().find(|path| is_written(path)))
            .ok_or_else(|| FileError::Untouched(file.into())),
    }
}

/// `reason` as a clause.
pub(super) fn explain(reason: Reason, touches: &Touches, masker: &mut Masker) -> String {
    let step = |index: usize| touches.all[index].step;
    let mut command = |index: usize| match &touches.marks[index].kind {
        Kind::Ran(command, _) => text::one_line(&masker.show(command), MAX_COMMAND_CHARS),
        _ => String::new(),
    };
    match reason {
        Reason::NeverSeen => "no tool had read or written the whole of it".into(),
        Reason::PartlyRead(at) => format!("only part of it was read, at step {}", step(at)),
        Reason::CommandRan(at) => {
            format!("the shell command `{}` at step {} may have changed it", command(at), step(at))
        }
        Reason::CommandWrote(at) => {
            format!("the shell command `{}` at step {} wrote to it", command(at), step(at))
        }
        Reason::FoundChanged(at) => {
            format!("a shell command or a person changed it at some point before step {}", step(at))
        }
        Reason::NoDiff(at) => {
            format!("the change at step {} was recorded without a diff", step(at))
        }
        Reason::Misfit(at) => format!(
            "the diff at step {} does not apply to it as last known, so something else may have changed it",
            step(at)
        ),
        Reason::Erased(at) => format!("the change at step {} was erased", step(at)),
    }
}
