//! A session that removes lines and adds them elsewhere has moved them, not written them.

use std::collections::HashMap;

use super::{align::CONVINCING_WEIGHT, change::Attribution, draft::Draft};

/// A short line may be removed this many times before the search for its origin gives up.
const CANDIDATES: usize = 16;

/// The credit for each of the first `count` lines of `draft`, traced through any moves.
pub(super) fn follow(draft: &Draft, count: usize) -> Vec<Option<Attribution>> {
    let origins = origins(draft);
    let credit = |mut id: usize| {
        while let Some(origin) = origins.get(&id) {
            id = *origin;
        }
        draft.lines[id].added.map(|(credit, _)| credit)
    };
    (0..count).map(credit).collect()
}

/// Maps each moved line to the line that it came from, which was always added earlier.
fn origins(Draft { keys, lines, claims, .. }: &Draft) -> HashMap<usize, usize> {
    let mut removed = HashMap::<_, Vec<usize>>::new();
    for (id, line) in lines.iter().enumerate().filter(|(_, line)| keys.has_content(line.key)) {
        if let Some((_, session)) = line.removed {
            removed.entry((session, line.key)).or_default().push(id);
        }
    }
    let (mut origins, mut is_used) = (HashMap::new(), vec![false; lines.len()]);
    for claimed in claims {
        for (index, &id) in claimed.iter().enumerate() {
            let Some((credit, session)) = lines[id].added else { continue };
            let candidates = removed.get(&(session, lines[id].key)).into_iter().flatten();
            let runs = candidates.filter(|from| !is_used[**from]).take(CANDIDATES).map(|&from| {
                let fits = |(id, source): &(&usize, usize)| {
                    let line = &lines[*source];
                    line.key == lines[**id].key
                        && line.removed == lines[from].removed
                        && line.added.is_none_or(|(first, _)| first.operation < credit.operation)
                        && !is_used[*source]
                        && !origins.contains_key(*id)
                };
                let mut run: Vec<_> =
                    claimed[index..].iter().zip(from..lines.len()).take_while(fits).collect();
                if !run.is_empty() {
                    run.extend(claimed[..index].iter().rev().zip((0..from).rev()).take_while(fits));
                }
                let weight: usize = run.iter().map(|(id, _)| keys.weight(lines[**id].key)).sum();
                (lines[from].removed == Some((credit.operation, session)), weight, run)
            });
            let moves =
                runs.filter(|(at_once, weight, _)| *at_once || *weight >= CONVINCING_WEIGHT);
            let best = moves.max_by_key(|(at_once, weight, _)| (*weight, *at_once));
            for (id, source) in best.map(|(.., run)| run).unwrap_or_default() {
                origins.insert(*id, source);
                is_used[source] = true;
            }
        }
    }
    origins
}
