//! Who wrote each line of a file as it is now.
//!
//! The recorded changes are undone on a draft of the file, newest first. A change claims those of
//! its added lines that are still there, and gives back the lines it removed for older changes to
//! claim. What no change claims is no agent's. Nothing depends on the record being complete, so
//! people's edits, branches and abandoned work need no case of their own.

mod align;
mod draft;
mod moves;
#[cfg(test)]
mod tests;

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use similar::Algorithm;

use self::draft::{Draft, Key, Keys};
use super::{Act, Patch, State, Touch, history::Replay, unified};
use crate::{ChangeKind, Moment, SessionId};

/// The change that wrote a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Credit {
    /// Its index among the touches.
    pub touch: usize,
    /// How sure that is.
    pub proof: Proof,
}

/// What a [`Credit`] rests on, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proof {
    /// The line is among its neighbours of that change.
    Placed,
    /// The line is alone in a new place. Other evidence that it is older overrules this.
    Alone,
    /// The change overwrote a file that the record does not have, so it may only have kept the
    /// line. This counts only with other evidence that the line is no older.
    Overwritten,
}

/// One change, in the most exact form that the record allows.
struct Change<'a> {
    touch: usize,
    session: SessionId,
    diff: Cow<'a, str>,
    /// The file before it, if the session knew it.
    before: Option<Arc<str>>,
    /// None if its lines are not the agent's.
    proof: Option<Proof>,
}

/// For each line of `text`, the one of `touches` that wrote it.
pub fn attribute(text: &str, touches: &[Touch]) -> Vec<Option<Credit>> {
    let changes = changes(touches);
    let mut draft = Draft::new(text);
    for change in changes.iter().rev() {
        draft.undo(change);
    }
    moves::follow(&draft, text.lines().count())
}

fn changes(touches: &[Touch]) -> Vec<Change<'_>> {
    let (mut replay, mut changes) = (Replay::default(), Vec::new());
    let text_of = |replay: &Replay| match replay.version.state() {
        Some(State::Text(text)) => Some(Arc::clone(text)),
        Some(State::Absent) | None => None,
    };
    for (index, touch) in touches.iter().enumerate() {
        let (believed, is_current) = (text_of(&replay), replay.is_known_to(touch.session));
        replay.take(index, touch);
        let Act::Changed { change, diff, reworded } = &touch.act else { continue };
        let (patch, before) = (Patch::parse(diff), believed.clone().filter(|_| is_current));
        let left = touches
            .get(index + 1)
            .filter(|next| (next.session, next.step) == (touch.session, touch.step));
        let (diff, proof) = match (&before, text_of(&replay), left.map(|next| &next.act)) {
            (.., Some(Act::Seen(Moment::After, Some(after))))
                if patch.is_empty() && *change == ChangeKind::Modified =>
            {
                let proof = if is_current { Proof::Placed } else { Proof::Overwritten };
                (unified(believed.as_deref().unwrap_or_default(), after).into(), proof)
            }
            (Some(before), Some(after), _)
                if !patch.is_placed() || *change == ChangeKind::Created =>
            {
                (unified(before, &after).into(), Proof::Placed)
            }
            _ => (diff.into(), Proof::Placed),
        };
        let proof = (!reworded).then_some(proof);
        changes.push(Change { touch: index, session: touch.session, diff, before, proof });
    }
    changes
}

/// Tells whether a file that has gone was this one under another name.
pub struct Likeness {
    keys: Keys,
    /// The lines of this file that say something.
    lines: HashSet<Key>,
}

impl Likeness {
    const ENOUGH_LINES: usize = 3;

    /// For the file that holds `text`.
    pub fn to(text: &str) -> Self {
        let mut keys = Keys::default();
        let mut lines: HashSet<_> = text.lines().map(|line| keys.of(line)).collect();
        lines.retain(|key| keys.is_telling(*key));
        Self { keys, lines }
    }

    /// Whether most of what the diffs among `touches` show of their file is in this one.
    pub fn is_shown_by(&mut self, touches: &[Touch]) -> bool {
        let mut shown = HashSet::new();
        for touch in touches {
            if let Act::Changed {
                change: ChangeKind::Created | ChangeKind::Modified, diff, ..
            } = &touch.act
            {
                for hunk in Patch::parse(diff).0 {
                    hunk.old_side().for_each(|line| _ = shown.remove(&self.keys.of(line)));
                    shown.extend(hunk.new_side().map(|line| self.keys.of(line)));
                }
            }
        }
        shown.retain(|key| self.keys.is_telling(*key));
        let shared = shown.intersection(&self.lines).count();
        shared * 2 > shown.len() && shared >= self.lines.len().clamp(1, Self::ENOUGH_LINES)
    }
}

/// For each line of `new`, the line of `old` that it is, spacing and moves aside.
pub fn same_lines(old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    let mut keys = Keys::default();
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
            None if keys.is_telling(*key) => gone.get_mut(key).and_then(Vec::pop),
            None => next.filter(|next| old.get(*next) == Some(key)),
        };
        (*same, next) = (same.or(moved), moved.map(|from: usize| from + 1));
    }
    same
}

/// The indices of the lines that a diff would keep.
fn common(one: &[Key], other: &[Key]) -> impl Iterator<Item = (usize, usize)> + use<> {
    let steps = similar::capture_diff_slices(Algorithm::Patience, one, other).into_iter();
    steps
        .filter(|step| step.tag() == similar::DiffTag::Equal)
        .flat_map(|step| step.old_range().zip(step.new_range()))
}
