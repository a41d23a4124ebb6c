//! Compares lines by their text, ignoring spacing.

use std::collections::HashMap;

use similar::Algorithm;

use crate::files::patch::without_line_end;

/// Words that only close or continue a block, and mean no more than a bracket.
const FILLERS: &[&str] = &["done", "else", "end", "endif", "esac", "fi", "try"];

/// Identifies a line's text, ignoring its spacing.
pub(super) type LineKey = u32;

#[derive(Default)]
pub(super) struct LineKeys {
    known: HashMap<String, LineKey>,
    weights: Vec<usize>,
}

impl LineKeys {
    pub fn of(&mut self, line: &str) -> LineKey {
        *self.known.entry(without_spacing(line).collect()).or_insert_with_key(|line| {
            let word = line.trim_matches(|c: char| !c.is_alphanumeric());
            self.weights.push(if FILLERS.contains(&word) { 0 } else { weight(line) });
            (self.weights.len() - 1) as LineKey
        })
    }

    /// The number of its letters and digits.
    pub fn weight(&self, key: LineKey) -> usize {
        self.weights[key as usize]
    }

    /// Whether the line has content of its own, unlike `}` or a blank line.
    pub fn has_content(&self, key: LineKey) -> bool {
        self.weight(key) > 0
    }
}

pub(super) fn without_spacing(line: &str) -> impl Iterator<Item = char> {
    without_line_end(line).chars().filter(|c| !c.is_whitespace())
}

pub(super) fn weight(text: &str) -> usize {
    text.chars().filter(|c| c.is_alphanumeric()).count()
}

/// The indices of the lines that a diff would keep.
pub(super) fn common(
    one: &[LineKey],
    other: &[LineKey],
) -> impl Iterator<Item = (usize, usize)> + use<> {
    let steps = similar::capture_diff_slices(Algorithm::Patience, one, other).into_iter();
    steps
        .filter(|step| step.tag() == similar::DiffTag::Equal)
        .flat_map(|step| step.old_range().zip(step.new_range()))
}
