//! The file on its way back through its changes.

use std::collections::HashMap;

use super::{Change, Credit, Proof, align, common};
use crate::{
    SessionId,
    files::patch::{Hunk, Patch, bare, sole_place},
};

/// A part of a line with fewer letters and digits is not looked for.
const FRAGMENT_WEIGHT: usize = 8;
/// Words that only close or continue a block, and say no more than a bracket.
const FILLERS: &[&str] = &["done", "else", "end", "endif", "esac", "fi", "try"];

/// Stands for a line without its spacing.
pub(super) type Key = u32;
/// In place of a line that has been taken out.
const UNDONE: Key = Key::MAX;

#[derive(Default)]
pub(super) struct Keys {
    known: HashMap<String, Key>,
    weights: Vec<usize>,
}

impl Keys {
    pub fn of(&mut self, line: &str) -> Key {
        *self.known.entry(packed(line).collect()).or_insert_with_key(|line| {
            let word = line.trim_matches(|c: char| !c.is_alphanumeric());
            self.weights.push(if FILLERS.contains(&word) { 0 } else { weight(line) });
            (self.weights.len() - 1) as Key
        })
    }

    /// The number of its letters and digits.
    pub fn weight(&self, key: Key) -> usize {
        self.weights[key as usize]
    }

    /// Whether it says anything by itself, as `}` and a blank line do not.
    pub fn is_telling(&self, key: Key) -> bool {
        self.weight(key) > 0
    }
}

fn packed(line: &str) -> impl Iterator<Item = char> {
    bare(line).chars().filter(|c| !c.is_whitespace())
}

fn weight(text: &str) -> usize {
    text.chars().filter(|c| c.is_alphanumeric()).count()
}

/// A line that is in the file, or was.
pub(super) struct Line {
    pub key: Key,
    text: String,
    /// The change that added it, and that change's session.
    pub added: Option<(Credit, SessionId)>,
    /// The index of the touch that removed it, and its session.
    pub removed: Option<(usize, SessionId)>,
}

pub(super) struct Draft {
    pub keys: Keys,
    /// The lines of the file as it is now, and then those that changes removed.
    pub lines: Vec<Line>,
    /// The lines that each hunk claimed, in order.
    pub claims: Vec<Vec<usize>>,
    /// The draft itself, as indices of `lines`.
    order: Vec<usize>,
}

/// A hunk whose added lines have been taken out, and whose removed lines have yet to go back.
struct Undone {
    old: String,
    old_keys: Vec<Key>,
    /// The lines that it kept, as indices in its old side and in its new.
    kept: Vec<(usize, usize)>,
    /// Where each line of its new side is in the draft.
    found: Vec<Option<usize>>,
    /// Whether any line that it added was there.
    any_left: bool,
}

impl Draft {
    pub fn new(text: &str) -> Self {
        let mut draft = Self {
            keys: Keys::default(),
            lines: Vec::new(),
            claims: Vec::new(),
            order: Vec::new(),
        };
        draft.order = text.lines().map(|line| draft.add(line, None)).collect();
        draft
    }

    fn add(&mut self, text: &str, removed: Option<(usize, SessionId)>) -> usize {
        let line = Line { key: self.keys.of(text), text: bare(text).into(), added: None, removed };
        self.lines.push(line);
        self.lines.len() - 1
    }

    pub fn undo(&mut self, change: &Change) {
        let patch = Patch::parse(&change.diff);
        // Hunks with a place were made at once; the others each on the result of the one before.
        let at_once = if patch.is_placed() { patch.0.len().max(1) } else { 1 };
        for hunks in patch.0.rchunks(at_once) {
            let mut draft: Vec<_> = self.order.iter().map(|id| self.lines[*id].key).collect();
            let undone: Vec<_> =
                hunks.iter().map(|hunk| self.take_out(change, hunk, &mut draft)).collect();
            // Its lines may only have been kept, so they stay for an older change to claim.
            if change.proof == Some(Proof::Overwritten) {
                continue;
            }
            let mut order: Vec<_> =
                undone.iter().flat_map(|hunk| self.put_back(change, hunk, &draft)).collect();
            order.extend(
                self.order.iter().copied().enumerate().filter(|(at, _)| draft[*at] != UNDONE),
            );
            order.sort_by_key(|(at, _)| *at);
            self.order = order.into_iter().map(|(_, id)| id).collect();
        }
    }

    /// The sides of a hunk that has no place, as whole lines if the new one can be found.
    fn widened(&self, hunk: &Hunk) -> (String, String, Option<usize>) {
        let [old, new]: [String; 2] = [hunk.old_side().collect(), hunk.new_side().collect()];
        let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
        let text: String = self.order.iter().flat_map(|id| [&self.lines[*id].text, "\n"]).collect();
        let Some(start) = sole_place(&text, &new).filter(|_| weight(&new) >= FRAGMENT_WEIGHT)
        else {
            return (old, new, None);
        };
        let (above, below) = (&text[..start], &text[start + new.len()..]);
        let head = above.rsplit('\n').next().unwrap_or_default();
        let tail = below.split_inclusive('\n').next().filter(|_| !new.ends_with('\n'));
        let widen = |side: &str| [head, side, tail.unwrap_or_default()].concat();
        (widen(&old), widen(&new), Some(above.matches('\n').count()))
    }

    /// Claims the lines that `hunk` added, and marks them in `draft`.
    fn take_out(&mut self, change: &Change, hunk: &Hunk, draft: &mut [Key]) -> Undone {
        let (old, new, place) = match hunk.place {
            Some((_, place)) => (hunk.old_side().collect(), hunk.new_side().collect(), Some(place)),
            None => self.widened(hunk),
        };
        let [old_keys, new_keys] = [&old, &new]
            .map(|side| side.lines().map(|line| self.keys.of(line)).collect::<Vec<_>>());
        let new: Vec<_> = new.lines().collect();
        // Compared afresh, so that a line that was only indented or repeated is not taken as added.
        let kept: Vec<_> = common(&old_keys, &new_keys).collect();
        let mut is_added = vec![true; new.len()];
        kept.iter().for_each(|(_, index)| is_added[*index] = false);
        let side = align::Side { lines: &new, keys: &new_keys, is_added: &is_added, place };
        let found = side.find(draft, &self.keys);

        let (mut claimed, mut any_left) = (Vec::new(), false);
        for (index, found) in found.iter().enumerate().filter(|(index, _)| is_added[*index]) {
            let Some((at, proof)) = *found else { continue };
            let is_this = |line: &str| packed(line).eq(packed(new[index]));
            let had_twin =
                || change.before.as_ref().is_some_and(|before| before.lines().any(is_this));
            if proof == Proof::Alone && had_twin() {
                continue;
            }
            (draft[at], any_left) = (UNDONE, true);
            if let Some(least) = change.proof {
                let credit = Credit { touch: change.touch, proof: proof.max(least) };
                self.lines[self.order[at]].added = Some((credit, change.session));
                claimed.push(self.order[at]);
            }
        }
        self.claims.push(claimed);
        let found = found.into_iter().map(|found| found.map(|(at, _)| at)).collect();
        Undone { old, old_keys, kept, found, any_left }
    }

    /// The lines that `hunk` removed, each with the index in `draft` that it goes before.
    fn put_back(&mut self, change: &Change, hunk: &Undone, draft: &[Key]) -> Vec<(usize, usize)> {
        let Undone { old_keys, kept, found, .. } = hunk;
        let old: Vec<_> = hunk.old.lines().collect();
        let removed = Some((change.touch, change.session));
        let (mut restored, mut next) = (Vec::new(), (0, 0));
        for (old_end, new_end) in kept.iter().copied().chain([(old.len(), found.len())]) {
            if next.0 < old_end {
                let replacement = found[next.1..new_end].iter().find_map(|at| *at);
                let after = || found[..next.1].iter().rev().find_map(|at| Some((*at)? + 1));
                let before = || found[new_end..].iter().find_map(|at| *at);
                let at = replacement.or_else(after).or_else(before).unwrap_or(draft.len());
                restored
                    .extend(old[next.0..old_end].iter().map(|line| (at, self.add(line, removed))));
            }
            next = (old_end + 1, new_end + 1);
        }
        let was_reverted = !hunk.any_left
            && old_keys.iter().any(|key| self.keys.is_telling(*key))
            && align::places(old_keys, draft).next().is_some();
        if was_reverted { Vec::new() } else { restored }
    }
}
