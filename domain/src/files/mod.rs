//! Files as the record knows them: what one held at a step, and who wrote each of its lines.
//!
//! Both start from the [`FileOperation`]s of one file, in order.

mod blame;
mod commands;
mod history;
mod patch;
pub mod path;

use std::borrow::Cow;

use serde_json::{Value, json};

pub use blame::{
    Attribution, DiffLine, Evidence, RecordedChanges, RenameDetector, attribute, same_lines,
};
pub use commands::{CommandEffect, ReportedCommit, ShellCommand, reported_commits};
pub use history::{State, Uncertainty, Version, net_change, version};
pub use patch::{Patch, unified};

use crate::{ChangeKind, Content, Moment, SessionId, StepNumber, policy::WrittenText};

/// Something that a session did to a file, or learnt about it.
#[derive(Clone, Debug)]
pub struct FileOperation {
    /// The session that did it.
    pub session: SessionId,
    /// The step at which it is shown. A sub-agent's operations are at steps of its parent.
    pub step: StepNumber,
    /// What it was.
    pub action: FileAction,
}

/// The kinds of [`FileOperation`].
#[derive(Clone, Debug, PartialEq)]
pub enum FileAction {
    /// A tool changed the file.
    Changed {
        /// How.
        change: ChangeKind,
        /// A unified diff; empty if there is none on record.
        diff: String,
        /// Whether the user reworded the change before it was made.
        reworded: bool,
    },
    /// The file was renamed to this path, without changing.
    Renamed,
    /// The whole file was seen. `None` means that it was as the same session last knew it.
    Seen(Moment, Option<String>),
    /// Part of the file was read.
    PartlyRead,
    /// A command wrote text that it spells out.
    Wrote(WrittenText),
    /// A command ran.
    Ran(CommandEffect),
    /// The file was changed in a way that has been erased from the record.
    Erased,
}

impl FileAction {
    /// The removal of a file whose text is not on record.
    pub const DELETED: Self =
        Self::Changed { change: ChangeKind::Deleted, diff: String::new(), reworded: false };

    /// What it changed, as far as it says by itself. The diff is empty if there is none on record.
    pub fn diff(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Changed { diff, .. } => Some(diff.into()),
            Self::Wrote(written) if written.is_exact => Some(addition(written).into()),
            _ => None,
        }
    }

    /// Whether it is a command that wrote to the file without spelling out all that it wrote.
    pub fn writes_unseen(&self) -> bool {
        matches!(
            self,
            Self::Ran(CommandEffect::Writes) | Self::Wrote(WrittenText { is_exact: false, .. })
        )
    }

    /// Whether it gives the file all of its text.
    pub fn creates(&self) -> bool {
        matches!(
            self,
            Self::Changed { change: ChangeKind::Created, .. }
                | Self::Wrote(WrittenText { appends: false, is_exact: true, .. })
        )
    }
}

/// The diff that adds `written` to a file whose text is not known.
fn addition(written: &WrittenText) -> String {
    let diff = unified("", &written.text);
    match diff.split_once('\n') {
        Some((_, lines)) if written.appends => format!("@@ @@\n{lines}"),
        _ => diff,
    }
}

/// Says where the text of a [`Fact::FileSeen`](crate::Fact::FileSeen) can be found, so that it is
/// not stored again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SameAs {
    /// It is what the session last saw of the file, or left in it.
    Last,
    /// It is the output of the call.
    Output,
}

impl SameAs {
    /// The content of a `FileSeen` event for `path` that refers to this place.
    pub fn content(self, path: &str) -> Content {
        Content { input: json!({"same_as": self.name()}), ..Content::subject(path) }
    }

    /// Parses the `input` of a `FileSeen` event.
    pub fn of(input: &Value) -> Option<Self> {
        [Self::Last, Self::Output].into_iter().find(|place| input["same_as"] == place.name())
    }

    fn name(self) -> &'static str {
        match self {
            Self::Last => "last",
            Self::Output => "output",
        }
    }
}

#[cfg(test)]
mod testing {
    use super::*;

    pub fn session(number: u128) -> SessionId {
        SessionId(uuid::Uuid::from_u128(number))
    }

    /// One session's operations, at steps 1, 2 and so on.
    pub fn operations(acts: impl IntoIterator<Item = FileAction>) -> Vec<FileOperation> {
        acts.into_iter()
            .zip(1..)
            .map(|(action, step)| FileOperation {
                session: session(1),
                step: StepNumber(step),
                action,
            })
            .collect()
    }

    pub fn changed(change: ChangeKind, diff: &str) -> FileAction {
        FileAction::Changed { change, diff: diff.into(), reworded: false }
    }

    pub fn created(text: &str) -> FileAction {
        changed(ChangeKind::Created, &unified("", text))
    }

    pub fn edited(before: &str, after: &str) -> FileAction {
        changed(ChangeKind::Modified, &unified(before, after))
    }

    pub fn wrote(text: &str, appends: bool) -> FileAction {
        FileAction::Wrote(WrittenText { text: text.into(), appends, is_exact: true })
    }

    pub fn read(text: &str) -> FileAction {
        FileAction::Seen(Moment::After, Some(text.into()))
    }
}
