//! Breaks text into lines the way that another copy of it does, which undoes a formatter's work.

use std::collections::HashMap;

/// Lines are looked up by this many bytes from their start.
const WINDOW_BYTES: usize = 8;
/// How many lines that start alike are tried.
const CANDIDATES: usize = 64;
/// The most lines that one statement or paragraph is followed over.
const MAX_LINES: usize = 256;

/// Lines as one string, without what a formatter adds or drops where it breaks a line.
struct Flow<'a> {
    lines: &'a [&'a str],
    bytes: Vec<u8>,
    /// Where each line starts in `bytes`, and where the last ends.
    starts: Vec<usize>,
}

impl<'a> Flow<'a> {
    fn new(lines: &'a [&'a str]) -> Self {
        let (mut bytes, mut starts) = (Vec::new(), vec![0]);
        for line in lines {
            let without_comment_sign = line.trim_start().trim_start_matches(['/', '#', '*']);
            bytes.extend(without_comment_sign.bytes().filter(|it| !b" \t\r,;()'\"\\".contains(it)));
            starts.push(bytes.len());
        }
        Self { lines, bytes, starts }
    }

    fn window(&self, line: usize) -> Option<&[u8]> {
        let start = self.starts[line];
        self.bytes.get(start..start + WINDOW_BYTES).filter(|_| self.starts[line + 1] > start)
    }

    /// The `count` lines from `first` on.
    fn span(&self, first: usize, count: usize) -> Option<&[u8]> {
        Some(&self.bytes[self.starts[first]..*self.starts.get(first + count)?])
    }

    /// `count`, plus the lines after those that only close a parenthesis.
    fn with_closers(&self, first: usize, count: usize) -> usize {
        let closes = |line: &usize| {
            self.starts[*line] == self.starts[line + 1] && self.lines[*line].contains(')')
        };
        count + (first + count..self.lines.len()).take_while(closes).count()
    }

    /// The fewest lines from `here` on, and from `there` on in `other`, that hold the same text.
    fn shared(&self, here: usize, other: &Self, there: usize) -> Option<(usize, usize)> {
        let (mut ours, mut theirs, mut checked) = (1, 1, 0);
        while ours + theirs <= MAX_LINES {
            let (one, another) = (self.span(here, ours)?, other.span(there, theirs)?);
            let both = one.len().min(another.len());
            if one[checked..both] != another[checked..both] {
                break;
            }
            if one.len() == another.len() {
                return Some((self.with_closers(here, ours), other.with_closers(there, theirs)));
            }
            *(if one.len() == both { &mut ours } else { &mut theirs }) += 1;
            checked = both;
        }
        None
    }
}

/// `text`, with each run that `model` breaks differently replaced by the model's lines. The search
/// starts at line `place` of the model. A run stays unless one of its lines `is_missing` there.
pub(super) fn like(text: &str, model: &[&str], mut place: usize, is_missing: &[bool]) -> String {
    let lines = Vec::from_iter(text.lines());
    let (ours, theirs) = (Flow::new(&lines), Flow::new(model));
    let mut by_start = HashMap::<_, Vec<usize>>::new();
    for line in 0..model.len() {
        theirs.window(line).into_iter().for_each(|it| by_start.entry(it).or_default().push(line));
    }
    let (mut wrapped, mut line) = (Vec::<&str>::new(), 0);
    while line < lines.len() {
        let alike =
            ours.window(line).and_then(|it| by_start.get(it)).map_or(&[][..], Vec::as_slice);
        let (above, below) = alike.split_at(alike.partition_point(|at| *at < place));
        let nearest = below.iter().take(CANDIDATES).chain(above.iter().rev().take(CANDIDATES));
        let found = nearest.copied().find_map(|at| Some((at, ours.shared(line, &theirs, at)?)));
        place = found.map_or(place, |(at, (_, count))| at + count);
        match found {
            // A line that is still one line has been edited, if it differs at all.
            Some((at, (run, count)))
                if run + count > 2 && is_missing[line..][..run].contains(&true) =>
            {
                wrapped.extend(&model[at..at + count]);
                line += run;
            }
            _ => {
                wrapped.push(lines[line]);
                line += 1;
            }
        }
    }
    wrapped.into_iter().flat_map(|line| [line, "\n"]).collect()
}
