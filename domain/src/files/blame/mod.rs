//! Attributes each line of a file's current text to the change that wrote it.
//!
//! The recorded changes are undone on a draft of the file, newest first. A change claims those of
//! its added lines that are still there, and restores the lines that it removed for older changes
//! to claim. A line that no change claims was not written by an agent. Nothing depends on the
//! record being complete, so manual edits, branches and abandoned work need no special handling.

mod align;
mod change;
mod commits;
mod draft;
mod line_keys;
mod moves;
mod rewrap;
#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use self::{
    change::Change,
    draft::Draft,
    line_keys::{LineKey, LineKeys, common},
};
pub use self::{
    change::{Attribution, Evidence},
    commits::{DiffLine, RecordedChanges},
};
use super::{FileAction, FileOperation, Patch, State, addition, history::FileReplay, unified};
use crate::{ChangeKind, Moment};

/// For each line of `text`, the one of `operations` that wrote it.
pub fn attribute(text: &str, operations: &[FileOperation]) -> Vec<Option<Attribution>> {
    let changes = changes(operations);
    let mut draft = Draft::new(text);
    for change in changes.iter().rev() {
        draft.undo(change);
    }
    moves::follow(&draft, text.lines().count())
}

fn changes(operations: &[FileOperation]) -> Vec<Change<'_>> {
    let (mut replay, mut changes) = (FileReplay::default(), Vec::new());
    let text_of = |replay: &FileReplay| match replay.version.state() {
        Some(State::Text(text)) => Some(Arc::clone(text)),
        Some(State::Absent) | None => None,
    };
    for (index, operation) in operations.iter().enumerate() {
        let (believed, is_current) = (text_of(&replay), replay.is_known_to(operation.session));
        replay.take(index, operation);
        if let FileAction::Wrote(written) = &operation.action {
            let diff = match believed.as_deref() {
                Some(before) if written.appends => {
                    unified(before, &[before, &written.text].concat())
                }
                Some(before) => unified(before, &written.text),
                None => addition(written),
            };
            changes.push(Change {
                operation: index,
                session: operation.session,
                diff: diff.into(),
                before: believed,
                proof: Some(Evidence::Placed),
            });
            continue;
        }
        let FileAction::Changed { change, diff, reworded } = &operation.action else { continue };
        let (patch, before) = (Patch::parse(diff), believed.clone().filter(|_| is_current));
        let left = operations
            .get(index + 1)
            .filter(|next| (next.session, next.step) == (operation.session, operation.step));
        let (diff, proof) = match (&before, text_of(&replay), left.map(|next| &next.action)) {
            (.., Some(FileAction::Seen(Moment::After, Some(after))))
                if patch.is_empty() && *change == ChangeKind::Modified =>
            {
                let proof = if is_current { Evidence::Placed } else { Evidence::Overwritten };
                (unified(believed.as_deref().unwrap_or_default(), after).into(), proof)
            }
            (Some(before), Some(after), _)
                if !patch.has_line_numbers() || *change == ChangeKind::Created =>
            {
                (unified(before, &after).into(), Evidence::Placed)
            }
            _ => (diff.into(), Evidence::Placed),
        };
        let proof = (!reworded).then_some(proof);
        changes.push(Change { operation: index, session: operation.session, diff, before, proof });
    }
    changes
}

/// Decides whether a file that no longer exists was this file under another name.
pub struct RenameDetector {
    keys: LineKeys,
    /// The lines of this file that have content of their own.
    lines: HashSet<LineKey>,
}

impl RenameDetector {
    const ENOUGH_LINES: usize = 3;

    /// Compares with the file that holds `text`.
    pub fn to(text: &str) -> Self {
        let mut keys = LineKeys::default();
        let mut lines: HashSet<_> = text.lines().map(|line| keys.of(line)).collect();
        lines.retain(|key| keys.has_content(*key));
        Self { keys, lines }
    }

    /// Whether most of the lines that the diffs in `operations` show are in this file.
    pub fn is_shown_by(&mut self, operations: &[FileOperation]) -> bool {
        let mut shown = HashSet::new();
        for operation in operations {
            let deletes =
                matches!(operation.action, FileAction::Changed { change: ChangeKind::Deleted, .. });
            if let Some(diff) = operation.action.diff().filter(|_| !deletes) {
                for hunk in Patch::parse(&diff).0 {
                    hunk.old_side().for_each(|line| _ = shown.remove(&self.keys.of(line)));
                    shown.extend(hunk.new_side().map(|line| self.keys.of(line)));
                }
            }
        }
        shown.retain(|key| self.keys.has_content(*key));
        let shared = shown.intersection(&self.lines).count();
        shared * 2 > shown.len() && shared >= self.lines.len().clamp(1, Self::ENOUGH_LINES)
    }
}

/// For each line of `new`, the matching line of `old`, ignoring spacing and moves.
pub fn same_lines(old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    let mut keys = LineKeys::default();
    let [old, new] =
        [old, new].map(|lines| lines.iter().map(|line| keys.of(line)).collect::<Vec<_>>());
    let mut same = vec![None; new.len()];
    let mut is_kept = vec![false; old.len()];
    for (from, to) in common(&old, &new) {
        (same[to], is_kept[from]) = (Some(from), true);
    }
    let mut gone = HashMap::<_, Vec<_>>::new();
    for from in (0..old.len()).rev().filter(|from| !is_kept[*from]) {
        gone.entry(old[from]).or_default().push(from);
    }
    // The line of `old` that would come next, within a run of moved lines.
    let mut next = None;
    for (key, same) in new.iter().zip(&mut same) {
        let moved = match same {
            Some(_) => None,
            None if keys.has_content(*key) => gone.get_mut(key).and_then(Vec::pop),
            None => next.filter(|next| old.get(*next) == Some(key)),
        };
        (*same, next) = (same.or(moved), moved.map(|from: usize| from + 1));
    }
    same
}
