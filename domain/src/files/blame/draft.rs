//! A working copy of the file, on which its changes are undone from newest to oldest.

use std::collections::HashSet;

use super::{
    align,
    change::{Attribution, Change, Evidence},
    line_keys::{LineKey, LineKeys, common, weight, without_spacing},
    rewrap,
};
use crate::{
    SessionId,
    files::patch::{Hunk, Patch, unique_position, without_line_end},
};

/// A part of a line with fewer letters and digits is not looked for.
const FRAGMENT_WEIGHT: usize = 8;

/// Marks a line that has been taken out.
const UNDONE: LineKey = LineKey::MAX;

/// A line that is in the file, or was.
pub(super) struct Line {
    pub key: LineKey,
    text: String,
    /// The change that added it, and that change's session.
    pub added: Option<(Attribution, SessionId)>,
    /// The index of the operation that removed it, and its session.
    pub removed: Option<(usize, SessionId)>,
}

pub(super) struct Draft {
    pub keys: LineKeys,
    /// The lines of the file as it is now, and then those that changes removed.
    pub lines: Vec<Line>,
    /// The lines that each hunk claimed, in order.
    pub claims: Vec<Vec<usize>>,
    /// The draft itself, as indices of `lines`.
    order: Vec<usize>,
}

/// A hunk whose added lines have been taken out, and whose removed lines have yet to go back.
struct UndoneHunk {
    old: String,
    old_keys: Vec<LineKey>,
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
            keys: LineKeys::default(),
            lines: Vec::new(),
            claims: Vec::new(),
            order: Vec::new(),
        };
        draft.order = text.lines().map(|line| draft.add(line, None)).collect();
        draft
    }

    fn add(&mut self, text: &str, removed: Option<(usize, SessionId)>) -> usize {
        let line = Line {
            key: self.keys.of(text),
            text: without_line_end(text).into(),
            added: None,
            removed,
        };
        self.lines.push(line);
        self.lines.len() - 1
    }

    pub fn undo(&mut self, change: &Change) {
        let patch = Patch::parse(&change.diff);
        // Hunks with line numbers were applied together. Others were each applied to the result of
        // the one before.
        let at_once = if patch.has_line_numbers() { patch.0.len().max(1) } else { 1 };
        for hunks in patch.0.rchunks(at_once) {
            let mut draft: Vec<_> = self.order.iter().map(|id| self.lines[*id].key).collect();
            let undone: Vec<_> =
                hunks.iter().map(|hunk| self.take_out(change, hunk, &mut draft)).collect();
            // Its lines may only have been kept, so they stay for an older change to claim.
            if change.proof == Some(Evidence::Overwritten) {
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

    /// The sides of a hunk without line numbers, widened to whole lines if the new side can be
    /// found.
    fn widened(&self, hunk: &Hunk) -> (String, String, Option<usize>) {
        let [old, new]: [String; 2] = [hunk.old_side().collect(), hunk.new_side().collect()];
        let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
        let text: String = self.order.iter().flat_map(|id| [&self.lines[*id].text, "\n"]).collect();
        let Some(start) = unique_position(&text, &new).filter(|_| weight(&new) >= FRAGMENT_WEIGHT)
        else {
            return (old, new, None);
        };
        let (above, below) = (&text[..start], &text[start + new.len()..]);
        let head = above.rsplit('\n').next().unwrap_or_default();
        let tail = below.split_inclusive('\n').next().filter(|_| !new.ends_with('\n'));
        let widen = |side: &str| [head, side, tail.unwrap_or_default()].concat();
        (widen(&old), widen(&new), Some(above.matches('\n').count()))
    }

    /// The sides of a hunk, with their lines broken as those of the draft are.
    fn rewrapped(
        &mut self,
        old: String,
        mut new: String,
        place: usize,
        draft: &[LineKey],
    ) -> (String, String) {
        let Self { keys, lines, order, .. } = self;
        let mut absent: HashSet<_> = new.lines().map(|line| keys.of(line)).collect();
        draft.iter().for_each(|key| _ = absent.remove(key));
        if !absent.is_empty() {
            let is_missing = Vec::from_iter(new.lines().map(|it| absent.contains(&keys.of(it))));
            let text = |(id, key): (&usize, &LineKey)| {
                if *key == UNDONE { "" } else { lines[*id].text.as_str() }
            };
            let model = Vec::from_iter(order.iter().zip(draft).map(text));
            new = rewrap::like(&new, &model, place, &is_missing);
        }
        let kept: HashSet<_> = new.lines().map(|line| keys.of(line)).collect();
        let is_missing = Vec::from_iter(old.lines().map(|line| !kept.contains(&keys.of(line))));
        (rewrap::like(&old, &Vec::from_iter(new.lines()), 0, &is_missing), new)
    }

    /// Claims the lines that `hunk` added, and marks them in `draft`.
    fn take_out(&mut self, change: &Change, hunk: &Hunk, draft: &mut [LineKey]) -> UndoneHunk {
        let (old, new, place) = match hunk.place {
            Some((_, place)) => (hunk.old_side().collect(), hunk.new_side().collect(), Some(place)),
            None => self.widened(hunk),
        };
        let (old, new) = self.rewrapped(old, new, place.unwrap_or(0), draft);
        let [old_keys, new_keys] = [&old, &new]
            .map(|side| side.lines().map(|line| self.keys.of(line)).collect::<Vec<_>>());
        let new: Vec<_> = new.lines().collect();
        // Diff again, so that a line that was only indented or repeated does not count as added.
        let kept: Vec<_> = common(&old_keys, &new_keys).collect();
        let mut is_added = vec![true; new.len()];
        kept.iter().for_each(|(_, index)| is_added[*index] = false);
        let side = align::NewSide { lines: &new, keys: &new_keys, is_added: &is_added, place };
        let found = side.find(draft, &self.keys);

        let (mut claimed, mut any_left) = (Vec::new(), false);
        for (index, found) in found.iter().enumerate().filter(|(index, _)| is_added[*index]) {
            let Some((at, proof)) = *found else { continue };
            let is_this = |line: &str| without_spacing(line).eq(without_spacing(new[index]));
            let existed_before =
                || change.before.as_ref().is_some_and(|before| before.lines().any(is_this));
            if proof == Evidence::Alone && existed_before() {
                continue;
            }
            (draft[at], any_left) = (UNDONE, true);
            if let Some(least) = change.proof {
                let credit = Attribution { operation: change.operation, proof: proof.max(least) };
                self.lines[self.order[at]].added = Some((credit, change.session));
                claimed.push(self.order[at]);
            }
        }
        self.claims.push(claimed);
        let found = found.into_iter().map(|found| found.map(|(at, _)| at)).collect();
        UndoneHunk { old, old_keys, kept, found, any_left }
    }

    /// The lines that `hunk` removed, each with the index in `draft` that it goes before.
    fn put_back(
        &mut self,
        change: &Change,
        hunk: &UndoneHunk,
        draft: &[LineKey],
    ) -> Vec<(usize, usize)> {
        let UndoneHunk { old_keys, kept, found, .. } = hunk;
        let old: Vec<_> = hunk.old.lines().collect();
        let removed = Some((change.operation, change.session));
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
            && old_keys.iter().any(|key| self.keys.has_content(*key))
            && align::places(old_keys, draft).next().is_some();
        if was_reverted { Vec::new() } else { restored }
    }
}
