//! The text around a match.

use std::ops::Range;

use annals_domain::text;

const BYTES_BEFORE: usize = 50;
const BYTES_AFTER: usize = 110;
const MAX_LINE_BYTES: usize = 300;

/// A match in its line, with the lines around it. Long lines are cut, and marked with `…`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The lines before.
    pub before: Vec<String>,
    /// The line of the match.
    pub snippet: String,
    /// The match's bytes in `snippet`.
    pub matched: Range<usize>,
    /// The same of every match to be marked there, in order.
    marks: Vec<Range<usize>>,
    /// The lines after.
    pub after: Vec<String>,
}

impl Excerpt {
    pub(super) fn new(whole: &str, matched: Range<usize>, context_lines: usize) -> Self {
        let (head, tail) = (&whole[..matched.start], &whole[matched.end..]);
        let (above, lead) =
            head.rsplit_once('\n').map_or((None, head), |(above, lead)| (Some(above), lead));
        let (activity, below) = tail.split_once('\n').unwrap_or((tail, ""));

        let lead = lead.trim_start();
        let cut = lead.ceil_char_boundary(lead.len().saturating_sub(BYTES_BEFORE));
        let mut snippet = format!("{}{}", if cut > 0 { "…" } else { "" }, &lead[cut..]);
        let start = snippet.len();
        snippet += &shortened(&whole[matched], MAX_LINE_BYTES);
        let matched = start..snippet.len();
        snippet += &shortened(activity.trim_end(), BYTES_AFTER);

        let line = |line: &str| shortened(line.trim_end(), MAX_LINE_BYTES);
        let mut before: Vec<_> = above
            .iter()
            .flat_map(|above| above.rsplit('\n'))
            .take(context_lines)
            .map(line)
            .collect();
        before.reverse();
        Self {
            before,
            snippet,
            marks: vec![matched.clone()],
            matched,
            after: below.lines().take(context_lines).map(line).collect(),
        }
    }

    /// Also marks those of `marks` in `whole` that the snippet shows. Its match is at `start` there.
    pub(super) fn marking(mut self, whole: &str, start: usize, marks: &[Range<usize>]) -> Self {
        for mark in marks.iter().filter(|mark| mark.start != start) {
            let Some(moved) = (mark.start + self.matched.start).checked_sub(start) else {
                continue;
            };
            let place = moved..moved + mark.len();
            if self.snippet.get(place.clone()) == Some(&whole[mark.clone()])
                && (place.end <= self.matched.start || place.start >= self.matched.end)
            {
                self.marks.push(place);
            }
        }
        self.marks.sort_by_key(|mark| mark.start);
        self
    }

    /// The snippet in pieces, each with whether it matched.
    pub fn pieces(&self) -> Vec<(&str, bool)> {
        let (mut pieces, mut end) = (Vec::new(), 0);
        for mark in &self.marks {
            pieces.push((&self.snippet[end..mark.start], false));
            pieces.push((&self.snippet[mark.clone()], true));
            end = mark.end;
        }
        pieces.push((&self.snippet[end..], false));
        pieces
    }
}

fn shortened(line: &str, max_bytes: usize) -> String {
    let kept = text::clip(line, max_bytes);
    format!("{kept}{}", if kept.len() < line.len() { "…" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(whole: &str, needle: &str, context_lines: usize) -> Excerpt {
        let start = whole.find(needle).unwrap();
        Excerpt::new(whole, start..start + needle.len(), context_lines)
    }

    #[test]
    fn context_is_whole_lines() {
        let found = excerpt("one\ntwo\r\n  a needle here\r\nfour\nfive", "needle", 1);
        assert_eq!(
            (&found.before[..], &found.after[..]),
            (&["two".to_owned()][..], &["four".to_owned()][..])
        );
        assert_eq!((found.snippet.as_str(), found.matched), ("a needle here", 2..8));
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        let found = excerpt(&format!("{0}购物{0}", "车".repeat(500)), "购物", 0);
        assert_eq!(found.snippet, format!("…{}购物{}…", "车".repeat(16), "车".repeat(36)));
        assert_eq!(&found.snippet[found.matched], "购物");
    }
}
