//! Attributes the lines of a file's diffs in git to its recorded changes.

use std::{collections::HashMap, ops::Range};

use super::{
    Attribution, Evidence,
    align::CONVINCING_WEIGHT,
    change::Change,
    changes,
    draft::Draft,
    line_keys::{weight, without_spacing},
    moves,
};
use crate::files::FileOperation;

/// One line of a unified diff.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DiffLine<'a> {
    /// `+`, `-`, a space, `@` for a hunk's header, or `\` for a remark.
    pub sign: char,
    /// Its number in the new file; if it is not there, that of the next line that is.
    pub number: usize,
    /// What follows the sign.
    pub text: &'a str,
}

impl<'a> DiffLine<'a> {
    /// Every line of `diff`, which has no file header.
    pub fn all(diff: &'a str) -> impl Iterator<Item = Self> {
        diff.split_terminator('\n').scan(1, |next: &mut usize, line| {
            let mut rest = line.chars();
            let (sign, text) = (rest.next().unwrap_or(' '), rest.as_str());
            if sign == '@' {
                let start = text.split('+').nth(1).and_then(|it| it.split([',', ' ']).next());
                *next = start.and_then(|it| it.parse().ok()).unwrap_or(1);
            }
            let number = *next;
            *next = number.saturating_add(matches!(sign, '+' | ' ').into());
            Some(Self { sign, number, text })
        })
    }

    /// Its text without spacing, if it is added or removed and has a letter or a digit.
    pub fn content(&self) -> Option<String> {
        let counts = matches!(self.sign, '+' | '-') && self.text.contains(char::is_alphanumeric);
        counts.then(|| without_spacing(self.text).collect())
    }
}

/// The recorded changes to one file, ready to be compared with many versions of it.
pub struct RecordedChanges<'a> {
    changes: Vec<Change<'a>>,
    /// For the content of each line, the first operation that added or removed it.
    first_mentions: HashMap<String, usize>,
}

impl<'a> RecordedChanges<'a> {
    /// The changes among `operations`.
    pub fn among(operations: &'a [FileOperation]) -> Self {
        let (changes, mut first_mentions) = (changes(operations), HashMap::new());
        for change in &changes {
            for content in DiffLine::all(&change.diff).filter_map(|line| line.content()) {
                first_mentions.entry(content).or_insert(change.operation);
            }
        }
        Self { changes, first_mentions }
    }

    /// For each line of `diff`, which led to `text`, the operation that added it, or that removed it
    /// and put nothing in its place.
    ///
    /// No operation after those that are `recent` counts. Earlier ones are undone only as far back
    /// as one mentions a line of the diff, so that a long history is not undone for every commit.
    pub fn behind(&self, diff: &str, text: &str, recent: Range<usize>) -> Vec<Option<Attribution>> {
        let lines = Vec::from_iter(DiffLine::all(diff));
        let mentions = lines.iter().filter_map(|it| self.first_mentions.get(&it.content()?));
        let wanted = mentions.copied().fold(recent.start, usize::min)..recent.end;
        let mut draft = Draft::new(text);
        for change in self.changes.iter().rev().filter(|it| wanted.contains(&it.operation)) {
            draft.undo(change);
        }
        let writers = moves::follow(&draft, text.lines().count());
        // Changes were undone from the newest, so the newest to remove a line is inserted last.
        let removers = draft.lines.iter().rev().filter_map(|it| Some((it.key, it.removed?.0)));
        let removers = HashMap::<_, _>::from_iter(removers);

        let mut credits = Vec::with_capacity(lines.len());
        let is_edit = |line: &DiffLine| matches!(line.sign, '+' | '-' | '\\');
        for run in lines.chunk_by(|a, b| is_edit(a) && is_edit(b)) {
            let mut weights = HashMap::<_, usize>::new();
            if run.iter().all(|line| line.sign != '+') {
                for line in run.iter().filter(|line| line.sign == '-') {
                    let remover = removers.get(&draft.keys.of(line.text)).copied();
                    *weights.entry(remover).or_default() += weight(line.text);
                }
            }
            let enough = CONVINCING_WEIGHT.max(weights.values().sum::<usize>() / 2 + 1);
            let remover = weights.into_iter().find(|(_, weight)| *weight >= enough);
            let remover = remover.and_then(|(operation, _)| operation);
            credits.extend(run.iter().map(|line| match line.sign {
                '+' => *writers.get(line.number.checked_sub(1)?)?,
                '-' => Some(Attribution { operation: remover?, proof: Evidence::Alone }),
                _ => None,
            }));
        }
        credits
    }

    /// Each operation with the number of lines with content that it wrote, and did not just move.
    /// One that overwrote a file which the record lacks is left out.
    pub fn lines_written(&self) -> impl Iterator<Item = (usize, usize)> {
        self.changes.iter().filter(|it| it.proof == Some(Evidence::Placed)).map(|change| {
            let mut balances = HashMap::<_, isize>::new();
            for line in DiffLine::all(&change.diff) {
                let Some(content) = line.content() else { continue };
                *balances.entry(content).or_default() += if line.sign == '+' { 1 } else { -1 };
            }
            (change.operation, balances.into_values().map(|it| it.max(0) as usize).sum())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::{
        testing::{created, edited, operations},
        unified,
    };

    const FIRST: &str =
        "def total(prices):\n    log(prices, verbose=True)\n    return sum(prices)\n";
    const SECOND: &str = "def total(prices):\n    return sum(prices)\n";

    #[test]
    fn lines_are_numbered_in_the_new_file() {
        let lines = DiffLine::all("@@ -1,2 +7 @@ a +3\n-a\n+b\n@@ -9 +12,2 @@\n c\n+d\n");
        assert_eq!(Vec::from_iter(lines.map(|it| it.number)), [7, 7, 7, 12, 12, 13]);
    }

    #[test]
    fn a_diff_is_credited_to_changes_that_came_before_it() {
        let operations = operations([created(FIRST), edited(FIRST, SECOND)]);
        let changes = RecordedChanges::among(&operations);
        let credits = |old, new, recent| {
            let credits = changes.behind(&unified(old, new), new, recent);
            Vec::from_iter(credits.into_iter().map(|it| Some(it?.operation)))
        };
        assert_eq!(credits("", FIRST, 1..1), [None, Some(0), Some(0), Some(0)]);
        assert_eq!(credits("", FIRST, 0..0), [None; 4]);
        assert_eq!(credits(FIRST, SECOND, 1..2), [None, None, Some(1), None]);
        assert_eq!(credits(FIRST, SECOND, 1..1), [None; 4]);
        assert_eq!(Vec::from_iter(changes.lines_written()), [(0, 3), (1, 0)]);
    }
}
