//! Chooses the steps, and the lines in them, that best show why a session matches.

use std::{cmp::Reverse, ops::Range};

use super::{
    Excerpt,
    reader::ReadStep,
    terms::{Stems, Term},
};

/// About as much as an excerpt shows after its match.
const WINDOW_BYTES: usize = 110;
/// The first so many matches of a term in a text are enough to choose from.
const MAX_MATCHES: usize = 200;

/// Up to `most` of `steps`. Each has the most to show of the terms that those before it lack.
pub(super) fn best_steps(
    steps: Vec<ReadStep>,
    terms: &[Term],
    rarities: &[f32],
    most: usize,
) -> Vec<ReadStep> {
    let with_terms = |step: ReadStep| {
        (Vec::from_iter((0..terms.len()).filter(|number| step.has(&terms[*number]))), step)
    };
    let mut left = Vec::from_iter(steps.into_iter().map(with_terms).filter(|it| !it.0.is_empty()));
    let (mut best, mut unshown) = (Vec::new(), rarities.to_vec());
    let worth = |(has, step): &(Vec<usize>, ReadStep), rarities: &[f32]| {
        has.iter().map(|number| rarities[*number]).sum::<f32>() * step.scope.weight()
    };
    // The best is last.
    left.sort_by(|a, b| {
        worth(a, rarities).total_cmp(&worth(b, rarities)).then(b.1.step.cmp(&a.1.step))
    });
    while best.len() < most {
        let news = left.iter().map(|it| worth(it, &unshown)).enumerate();
        let Some((index, _)) = news.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        let (has, step) = left.remove(index);
        has.into_iter().for_each(|number| unshown[number] = 0.0);
        best.push(step);
    }
    best
}

/// The line of `texts` in which most of the terms are close together.
pub(super) fn excerpt(
    texts: &[String],
    terms: &[Term],
    stems: &mut Stems,
    context_lines: usize,
) -> Option<Excerpt> {
    let mut best: Option<(usize, &str, Vec<Range<usize>>, usize)> = None;
    for text in texts {
        let matches = matches(text, terms, stems);
        let most_terms = matches.iter().enumerate().map(|(index, (first, _))| {
            let near = matches[index..].iter().take_while(|(it, _)| {
                it.start < first.end + WINDOW_BYTES && !text[first.start..it.start].contains('\n')
            });
            let numbers = near.fold(0_u128, |numbers, (_, number)| numbers | 1 << number);
            (numbers.count_ones() as usize, Reverse(first.start))
        });
        let Some((count, Reverse(start))) = most_terms.max() else { continue };
        if best.as_ref().is_none_or(|(most, ..)| count > *most) {
            best = Some((count, text, joined(matches), start));
        }
    }
    let (_, text, marks, start) = best?;
    let first = marks.iter().find(|mark| mark.contains(&start))?;
    Some(Excerpt::new(text, first.clone(), context_lines).marking(text, first.start, &marks))
}

/// The places of the terms in `text`, in order, each with the number of its term.
fn matches(text: &str, terms: &[Term], stems: &mut Stems) -> Vec<(Range<usize>, usize)> {
    let (words, mut matches) = (stems.find(text), Vec::new());
    for (number, term) in terms.iter().enumerate() {
        let as_word = words.iter().filter(|(_, key)| term.keys().any(|it| it == key));
        matches.extend(as_word.take(MAX_MATCHES).map(|(place, _)| (place.clone(), number)));
        if term.is_literal {
            let as_typed = term.pattern.regex.find_iter(text).take(MAX_MATCHES);
            matches.extend(as_typed.map(|it| (it.range(), number)));
        }
    }
    matches.sort_by_key(|(place, _)| place.start);
    matches
}

/// Makes one of matches that touch.
fn joined(matches: Vec<(Range<usize>, usize)>) -> Vec<Range<usize>> {
    let mut marks = Vec::<Range<usize>>::new();
    for (place, _) in matches {
        match marks.last_mut().filter(|last| place.start <= last.end) {
            Some(last) => last.end = last.end.max(place.end),
            None => marks.push(place),
        }
    }
    marks
}
