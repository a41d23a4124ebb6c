//! Finds what is left of a hunk's new side in a file that may have been edited since.

use std::collections::HashMap;

use super::{
    change::Evidence,
    line_keys::{LineKey, LineKeys, common},
};

/// Lines with this many letters and digits are unlikely to have been written twice by chance.
pub(super) const CONVINCING_WEIGHT: usize = 16;
/// Matches that are this close on both sides confirm each other.
const NEAR: usize = 6;

/// The new side of a hunk.
pub(super) struct NewSide<'a> {
    pub lines: &'a [&'a str],
    pub keys: &'a [LineKey],
    pub is_added: &'a [bool],
    /// The number of lines that were above them.
    pub place: Option<usize>,
}

/// Where each line of a side is in the file.
type LineMatches = Vec<Option<(usize, Evidence)>>;

/// Every position at which all of `part` occurs in `file`.
pub(super) fn places(part: &[LineKey], file: &[LineKey]) -> impl Iterator<Item = usize> {
    let windows = file.windows(part.len().max(1)).enumerate();
    windows
        .filter(move |(_, window)| part.first() == window.first() && *window == part)
        .map(|(at, _)| at)
}

impl NewSide<'_> {
    pub fn find(&self, file: &[LineKey], keys: &LineKeys) -> LineMatches {
        let mut found = vec![None; self.keys.len()];
        if !self.keys.iter().any(|key| keys.has_content(*key)) {
            return found;
        }
        let whole: Vec<_> = places(self.keys, file).collect();
        let start = match (self.place, &whole[..]) {
            (Some(place), _) => whole.iter().min_by_key(|start| start.abs_diff(place)),
            (None, [only]) => Some(only),
            (None, _) => None,
        };
        if let Some(&start) = start {
            let is_alone = self.keys.len() == 1 && self.place != Some(start);
            let proof = if is_alone { Evidence::Alone } else { Evidence::Placed };
            return (start..start + self.keys.len()).map(|at| Some((at, proof))).collect();
        }
        let mut is_taken = vec![false; file.len()];
        self.grow_from_anchors(file, keys, &mut found, &mut is_taken);
        self.fill_gaps(file, keys, &mut found, &mut is_taken);
        self.drop_coincidences(keys, &mut found);
        found
    }

    /// Matches the lines that occur once on each side, with the unchanged lines around them.
    fn grow_from_anchors(
        &self,
        file: &[LineKey],
        keys: &LineKeys,
        found: &mut LineMatches,
        is_taken: &mut [bool],
    ) {
        let mut occurrences = HashMap::<LineKey, [Vec<usize>; 2]>::new();
        for (index, key) in self.keys.iter().enumerate().filter(|(_, key)| keys.has_content(**key))
        {
            occurrences.entry(*key).or_default()[0].push(index);
        }
        for (at, key) in file.iter().enumerate() {
            occurrences.entry(*key).and_modify(|[_, in_file]| in_file.push(at));
        }
        let sole = |[here, there]: &[Vec<usize>; 2]| match (&here[..], &there[..]) {
            ([index], [at]) => Some((*index, *at)),
            _ => None,
        };
        let mut anchors: Vec<_> = occurrences.values().filter_map(sole).collect();
        anchors.sort_unstable();

        let mut is_anchor = vec![false; file.len()];
        anchors.iter().for_each(|(_, at)| is_anchor[*at] = true);
        let are_near = |one: Option<&(usize, usize)>, other: Option<&(usize, usize)>| {
            one.zip(other).is_some_and(|(one, other)| {
                let next = (one.1 + 1..file.len()).take(NEAR).find(|at| is_anchor[*at]);
                other.0 - one.0 <= NEAR && next == Some(other.1)
            })
        };
        for (number, anchor @ &(index, at)) in anchors.iter().enumerate() {
            let fits = |(index, at): &(usize, usize)| {
                self.keys[*index] == file[*at] && found[*index].is_none() && !is_taken[*at]
            };
            let below = (index..self.keys.len()).zip(at..file.len()).take_while(fits).count();
            if below == 0 {
                continue;
            }
            let above = (0..index).rev().zip((0..at).rev()).take_while(fits).count();
            let run = &self.keys[index - above..index + below];
            let is_confirmed = run.iter().filter(|key| keys.has_content(**key)).count() > 1
                || self.place.is_some_and(|place| place + index == at)
                || are_near(anchors[..number].last(), Some(anchor))
                || are_near(Some(anchor), anchors.get(number + 1));
            if is_confirmed || keys.weight(self.keys[index]) >= CONVINCING_WEIGHT {
                let proof = if is_confirmed { Evidence::Placed } else { Evidence::Alone };
                for (index, at) in (index - above..index + below).zip(at - above..) {
                    (found[index], is_taken[at]) = (Some((at, proof)), true);
                }
            }
        }
    }

    /// Compares each stretch of unmatched lines with the file beside its matched neighbours.
    fn fill_gaps(
        &self,
        file: &[LineKey],
        keys: &LineKeys,
        found: &mut LineMatches,
        is_taken: &mut [bool],
    ) {
        let mut end = 0;
        while let Some(start) = (end..found.len()).find(|index| found[*index].is_none()) {
            end = (start..found.len()).find(|index| found[*index].is_some()).unwrap_or(found.len());
            let is_free = |at: &usize| !is_taken[*at];
            let reach = end - start + NEAR;
            let window = match (found[..start].last(), found.get(end)) {
                (Some(Some((above, _))), below) => {
                    let free = (above + 1..file.len()).take_while(is_free).count();
                    let is_enclosed =
                        matches!(below, Some(Some((at, _))) if *at == above + 1 + free);
                    above + 1..above + 1 + if is_enclosed { free } else { free.min(reach) }
                }
                (_, Some(Some((below, _)))) => {
                    below - (0..*below).rev().take_while(is_free).take(reach).count()..*below
                }
                _ => continue,
            };
            // Beyond the ends of a hunk are other people's lines, where a short match proves
            // little.
            let is_at_edge = start == 0 || end == found.len();
            for (index, at) in common(&self.keys[start..end], &file[window.clone()]) {
                let (index, at) = (start + index, window.start + at);
                let is_short = (1..CONVINCING_WEIGHT).contains(&keys.weight(file[at]));
                let proof = if is_at_edge && is_short { Evidence::Alone } else { Evidence::Placed };
                (found[index], is_taken[at]) = (Some((at, proof)), true);
            }
        }
    }

    /// Keeps an added line such as `}` only if it still belongs with what the hunk wrote.
    fn drop_coincidences(&self, keys: &LineKeys, found: &mut LineMatches) {
        let has_content = |index: usize| keys.has_content(self.keys[index]);
        let wrote = |index: &usize| self.is_added[*index] && has_content(*index);
        let survives = (0..found.len()).filter(wrote).any(|index| found[index].is_some());
        // The lines that the current one is nested in or beside, with their indentation.
        let mut outer = Vec::<(usize, usize)>::new();
        for (index, line) in self.lines.iter().enumerate() {
            let mut opener = None;
            if !line.trim().is_empty() {
                let indent = line.len() - line.trim_start().len();
                outer.truncate(outer.partition_point(|(_, depth)| *depth <= indent));
                opener = outer.last().map(|(index, _)| *index);
                outer.push((index, indent));
            }
            let Some((at, _)) =
                found[index].filter(|_| self.is_added[index] && !has_content(index))
            else {
                continue;
            };
            let is_at = |index: usize, at| matches!(found.get(index), Some(Some(it)) if it.0 == at);
            let follows = index > 0 && at > 0 && is_at(index - 1, at - 1);
            let leads = is_at(index + 1, at + 1) && wrote(&(index + 1));
            let closes = opener.is_some_and(|opener| found[opener].is_some());
            if !(survives && (follows || leads || closes)) {
                found[index] = None;
            }
        }
    }
}
