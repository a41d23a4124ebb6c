//! Reconstructs a file at one moment, forwards from earlier events and backwards from later ones.
//! What a command did to a file is known only from the next time that the file was seen.

use std::{collections::HashMap, ops::Range, sync::Arc};

use super::{CommandEffect, FileAction, FileOperation, Patch, patch::without_line_end};
use crate::{ChangeKind, Moment, SessionId};

/// What a file held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// This text.
    Text(Arc<str>),
    /// It did not exist.
    Absent,
}

/// Why the record is not certain of a file's content. The number is the index of the operation
/// that is the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uncertainty {
    /// Nothing shows the whole of it.
    NeverSeen,
    /// Only part of it was read.
    PartlyRead(usize),
    /// A command ran that could have changed it.
    CommandRan(usize),
    /// A command wrote to it.
    CommandWrote(usize),
    /// It is different when next seen, and no tool changed it.
    FoundChanged(usize),
    /// A change has no diff.
    NoDiff(usize),
    /// A diff does not apply to it.
    DiffMismatch(usize),
    /// A change was erased.
    Erased(usize),
}

/// What the record knows of a file at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    /// Nothing in the record could have changed it.
    Known(State),
    /// This is how tools left or found it, but something else may have changed it.
    Unconfirmed(State, Uncertainty),
    /// The record cannot reconstruct it. Holds the index of the last operation after which it could.
    Unknown(Uncertainty, Option<usize>),
}

/// The file after the first `count` of its `operations`.
pub fn version(operations: &[FileOperation], count: usize) -> Version {
    let mut replay = FileReplay::default();
    for (index, operation) in operations.iter().enumerate().take(count) {
        replay.take(index, operation);
    }
    let (earlier, last_whole) = (replay.version.clone(), replay.last_whole);
    if matches!(earlier, Version::Known(_)) {
        return earlier;
    }
    match (earlier, replay.look_ahead(operations, count)) {
        (_, LaterEvidence::Found(Version::Known(state), _)) => Version::Known(state),
        (
            Version::Unconfirmed(state, _),
            LaterEvidence::Found(Version::Unconfirmed(later, _), _),
        ) if state.is_like(&later) => Version::Known(state),
        (Version::Unconfirmed(..), LaterEvidence::Found(Version::Unconfirmed(..), index)) => {
            Version::Unknown(Uncertainty::FoundChanged(index), last_whole)
        }
        (Version::Unconfirmed(..), LaterEvidence::DiffMismatch(index)) => {
            Version::Unknown(Uncertainty::DiffMismatch(index), last_whole)
        }
        (Version::Unknown(..), LaterEvidence::Found(later @ Version::Unconfirmed(..), _)) => later,
        (earlier, _) => earlier,
    }
}

/// The file before and after the `span` of its operations, if the changes in that span are known to
/// be all that happened to it.
pub fn net_change(operations: &[FileOperation], span: Range<usize>) -> Option<(State, State)> {
    let first = version(operations, span.start).state().cloned();
    let creates = operations.get(span.start)?.action.creates();
    let first = first.or(creates.then_some(State::Absent))?;
    let mut replay = FileReplay { version: Version::Known(first.clone()), ..FileReplay::default() };
    for index in span {
        let believed = replay.version.clone();
        replay.take(index, &operations[index]);
        let is_explained =
            match (&operations[index].action, believed.state(), replay.version.state()) {
                (FileAction::Seen(..), Some(believed), Some(seen)) => believed.is_like(seen),
                (FileAction::Seen(Moment::After, _), None, _) => {
                    matches!(operations[index - 1].action, FileAction::Changed { .. })
                }
                (_, believed, _) => believed.is_some(),
            };
        if !is_explained {
            return None;
        }
    }
    Some((first, replay.version.state()?.clone()))
}

impl State {
    /// Its text; none if it is absent.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Absent => None,
        }
    }

    /// Compares ignoring carriage returns, which only some tools show.
    fn is_like(&self, other: &Self) -> bool {
        match (self.text(), other.text()) {
            (Some(one), Some(other)) => {
                one.lines().map(without_line_end).eq(other.lines().map(without_line_end))
            }
            (one, other) => one == other,
        }
    }
}

impl Version {
    /// The file, confirmed or not.
    pub fn state(&self) -> Option<&State> {
        match self {
            Self::Known(state) | Self::Unconfirmed(state, _) => Some(state),
            Self::Unknown(..) => None,
        }
    }

    /// What keeps it from being known.
    pub fn reason(&self) -> Option<Uncertainty> {
        match self {
            Self::Known(_) => None,
            Self::Unconfirmed(_, reason) | Self::Unknown(reason, _) => Some(*reason),
        }
    }

    /// `text`, as certain as this version is.
    fn with(&self, text: String) -> Self {
        let state = State::Text(text.into());
        match self.reason() {
            None => Self::Known(state),
            Some(doubt) => Self::Unconfirmed(state, doubt),
        }
    }

    /// The version after (or, `backwards`, before) an operation that does not show the whole file.
    fn across(self, index: usize, action: &FileAction, backwards: bool) -> Self {
        let unknown = |reason| Self::Unknown(reason, None);
        match (self, action) {
            (Self::Unknown(Uncertainty::NeverSeen, _), FileAction::PartlyRead) => {
                unknown(Uncertainty::PartlyRead(index))
            }
            (_, FileAction::Ran(CommandEffect::Writes)) => {
                unknown(Uncertainty::CommandWrote(index))
            }
            (version, FileAction::Wrote(written)) => {
                let before = version.state().map(|state| state.text().unwrap_or_default());
                let text = match before.filter(|_| written.appends && written.is_exact) {
                    // If nothing is left, the file may not have existed.
                    Some(text) if backwards => {
                        text.strip_suffix(&written.text).filter(|it| !it.is_empty()).map(Into::into)
                    }
                    text => text.map(|text| [text, &written.text].concat()),
                };
                text.map_or(unknown(Uncertainty::CommandWrote(index)), |text| version.with(text))
            }
            (_, FileAction::Erased) => unknown(Uncertainty::Erased(index)),
            (Self::Known(state), FileAction::Ran(CommandEffect::Unknown)) => {
                Self::Unconfirmed(state, Uncertainty::CommandRan(index))
            }
            (version, FileAction::Changed { diff, .. }) => {
                let patch = Patch::parse(diff);
                if patch.is_empty() {
                    return unknown(Uncertainty::NoDiff(index));
                }
                let Some(state) = version.state() else { return version };
                let patch = if backwards { patch.reversed() } else { patch };
                let text = state.text().and_then(|text| patch.apply(text));
                text.map_or(unknown(Uncertainty::DiffMismatch(index)), |text| version.with(text))
            }
            (version, _) => version,
        }
    }
}

/// Follows a file forwards.
pub(super) struct FileReplay {
    pub version: Version,
    last_whole: Option<usize>,
    /// The file as each session last knew it.
    known_to: HashMap<SessionId, State>,
}

/// What the operations after a moment reveal about the file at that moment.
enum LaterEvidence {
    /// It was worked backwards from the operation with this index.
    Found(Version, usize),
    /// The diff with this index does not apply to the expected text.
    DiffMismatch(usize),
    Nothing,
}

impl Default for FileReplay {
    fn default() -> Self {
        let version = Version::Unknown(Uncertainty::NeverSeen, None);
        Self { version, last_whole: None, known_to: HashMap::new() }
    }
}

impl FileReplay {
    pub fn take(&mut self, index: usize, operation: &FileOperation) {
        let shown = match &operation.action {
            FileAction::Changed { change: ChangeKind::Deleted, .. } => Some(State::Absent),
            FileAction::Changed { change: ChangeKind::Created, diff, .. } => {
                whole(Patch::parse(diff))
            }
            action @ FileAction::Wrote(written) if action.creates() => {
                Some(State::Text(written.text.as_str().into()))
            }
            _ => self.sighting(operation),
        };
        let before = std::mem::replace(&mut self.version, Version::Known(State::Absent));
        self.version = match shown
            .map_or_else(|| before.across(index, &operation.action, false), Version::Known)
        {
            Version::Unknown(reason, _) => Version::Unknown(reason, self.last_whole),
            version => version,
        };
        // Readers do not follow commands, so "as last known" never means what one of those wrote.
        if matches!(operation.action, FileAction::Wrote(_)) && self.version.state().is_some() {
            self.last_whole = Some(index);
        }
        if matches!(
            operation.action,
            FileAction::Changed { .. } | FileAction::Seen(..) | FileAction::Erased
        ) {
            match self.version.state() {
                Some(state) => {
                    self.known_to.insert(operation.session, state.clone());
                    self.last_whole = Some(index);
                }
                None => drop(self.known_to.remove(&operation.session)),
            }
        }
    }

    /// Whether `session` has seen or written the file as it is believed to be.
    pub fn is_known_to(&self, session: SessionId) -> bool {
        self.version.state().is_some_and(|state| self.known_to.get(&session) == Some(state))
    }

    fn sighting(&self, operation: &FileOperation) -> Option<State> {
        match &operation.action {
            FileAction::Seen(_, Some(text)) => Some(State::Text(text.as_str().into())),
            FileAction::Seen(_, None) => self.known_to.get(&operation.session).cloned(),
            _ => None,
        }
    }

    /// Finds the next operation that shows the whole file, and works backwards from there.
    fn look_ahead(mut self, operations: &[FileOperation], from: usize) -> LaterEvidence {
        let mut misfit = None;
        for (index, operation) in operations.iter().enumerate().skip(from) {
            let found = match &operation.action {
                FileAction::Changed { change: ChangeKind::Created, .. } => {
                    // A tool that creates a file may also overwrite one.
                    if operations[..index]
                        .iter()
                        .any(|operation| !matches!(operation.action, FileAction::Ran(_)))
                    {
                        break;
                    }
                    Some(State::Absent)
                }
                FileAction::Changed { change: ChangeKind::Deleted, diff, .. } => {
                    let patch = Patch::parse(diff).reversed();
                    if patch.is_empty() {
                        break;
                    }
                    whole(patch)
                }
                action if action.creates() => break,
                FileAction::Seen(..) => self.sighting(operation),
                _ => None,
            };
            if let Some(state) = found {
                let between = operations.iter().enumerate().take(index).skip(from).rev();
                let version = between.fold(Version::Known(state), |version, (index, operation)| {
                    version.across(index, &operation.action, true)
                });
                if version.state().is_some() {
                    return LaterEvidence::Found(version, index);
                }
                break;
            }
            self.take(index, operation);
            misfit = misfit
                .or((self.version.reason() == Some(Uncertainty::DiffMismatch(index)))
                    .then_some(index));
        }
        misfit.map_or(LaterEvidence::Nothing, LaterEvidence::DiffMismatch)
    }
}

/// The file that `patch` creates from nothing.
fn whole(patch: Patch) -> Option<State> {
    patch.apply("").map(|text| State::Text(text.into()))
}

#[cfg(test)]
mod tests;
