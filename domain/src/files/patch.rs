//! Unified diffs: made, read, applied and reversed.

use std::fmt::Write;

use similar::{Algorithm, ChangeTag, DiffOp};

const CONTEXT_LINES: usize = 3;

/// The hunks of a unified diff.
#[derive(Clone, Debug)]
pub struct Patch<'a>(pub(super) Vec<Hunk<'a>>);

#[derive(Clone, Debug, Default)]
pub(super) struct Hunk<'a> {
    /// The number of lines before it in the old file and in the new. A hunk without these may begin
    /// and end inside a line.
    pub place: Option<(usize, usize)>,
    /// With their line ends, where they have one.
    pub lines: Vec<(ChangeTag, &'a str)>,
}

/// The hunks that turn `old` into `new`, with no file header.
pub fn unified(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let steps = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
    let mut diff = String::new();
    for group in similar::group_diff_ops(steps, CONTEXT_LINES) {
        let span = |side: fn(&DiffOp) -> std::ops::Range<usize>| {
            let length: usize = group.iter().map(|step| side(step).len()).sum();
            let start = group.iter().map(|step| side(step).start).min().unwrap_or(0);
            format!("{},{length}", start + usize::from(length > 0))
        };
        let _ = writeln!(diff, "@@ -{} +{} @@", span(DiffOp::old_range), span(DiffOp::new_range));
        for change in group.iter().flat_map(|step| step.iter_changes(&old, &new)) {
            let _ = write!(diff, "{}{}", change.tag(), change.value());
            if !diff.ends_with('\n') {
                diff.push_str("\n\\ No newline at end of file\n");
            }
        }
    }
    diff
}

impl<'a> Patch<'a> {
    /// Parses the diff of one file, ignoring anything before the first hunk.
    pub fn parse(diff: &'a str) -> Self {
        let mut hunks = Vec::<Hunk>::new();
        for line in diff.split_inclusive('\n') {
            if let Some(header) = line.strip_prefix("@@") {
                hunks.push(Hunk { place: place(header), lines: Vec::new() });
                continue;
            }
            let Some(Hunk { lines, .. }) = hunks.last_mut() else { continue };
            match line.split_at_checked(1) {
                Some(("+", text)) => lines.push((ChangeTag::Insert, text)),
                Some(("-", text)) => lines.push((ChangeTag::Delete, text)),
                Some((" ", text)) => lines.push((ChangeTag::Equal, text)),
                Some(("\n" | "\r", _)) => lines.push((ChangeTag::Equal, line)),
                Some(("\\", _)) => {
                    if let Some((_, last)) = lines.last_mut() {
                        *last = last.strip_suffix('\n').unwrap_or(last);
                    }
                }
                _ => {}
            }
        }
        Self(hunks)
    }

    /// Whether it has no hunks.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of lines that it adds, and of those that it removes.
    pub fn line_counts(&self) -> (usize, usize) {
        let lines = || self.0.iter().flat_map(|hunk| &hunk.lines);
        let count = |wanted| lines().filter(|(tag, _)| *tag == wanted).count();
        (count(ChangeTag::Insert), count(ChangeTag::Delete))
    }

    /// The patch that undoes this one.
    #[must_use]
    pub fn reversed(mut self) -> Self {
        if !self.has_line_numbers() {
            self.0.reverse();
        }
        for hunk in &mut self.0 {
            hunk.place = hunk.place.map(|(old, new)| (new, old));
            for (tag, _) in &mut hunk.lines {
                *tag = match tag {
                    ChangeTag::Insert => ChangeTag::Delete,
                    ChangeTag::Delete => ChangeTag::Insert,
                    ChangeTag::Equal => ChangeTag::Equal,
                };
            }
        }
        self
    }

    /// Applies this patch to `text`. Each hunk must fit at its line numbers or, if it has none, in
    /// exactly one place.
    ///
    /// Some tools record a CRLF file with bare line feeds. The file then keeps its own line
    /// endings.
    pub fn apply(&self, text: &str) -> Option<String> {
        if !self.has_line_numbers() {
            return self.0.iter().try_fold(text.to_owned(), |text, hunk| hunk.replace_in(&text));
        }
        let old: Vec<_> = text.split_inclusive('\n').collect();
        let (mut new, mut done) = (String::with_capacity(text.len()), 0);
        for hunk in &self.0 {
            let (start, _) = hunk.place?;
            new.extend(old.get(done..start)?.iter().copied());
            done = start;
            let mut found = hunk.old_side().zip(&old[start..]);
            let lacks_cr = found.any(|(said, is)| is.ends_with("\r\n") && !said.contains('\r'));
            for &(tag, line) in &hunk.lines {
                if tag == ChangeTag::Insert {
                    new.push_str(&if lacks_cr { with_crlf(line) } else { line.into() });
                    continue;
                }
                let found = old
                    .get(done)
                    .filter(|found| without_line_end(found) == without_line_end(line))?;
                new.push_str(if tag == ChangeTag::Equal { found } else { "" });
                done += 1;
            }
        }
        new.extend(old[done..].iter().copied());
        Some(new)
    }

    pub(super) fn has_line_numbers(&self) -> bool {
        self.0.iter().all(|hunk| hunk.place.is_some())
    }
}

impl<'a> Hunk<'a> {
    pub fn old_side(&self) -> impl Iterator<Item = &'a str> {
        self.without(ChangeTag::Insert)
    }

    pub fn new_side(&self) -> impl Iterator<Item = &'a str> {
        self.without(ChangeTag::Delete)
    }

    fn without(&self, other: ChangeTag) -> impl Iterator<Item = &'a str> {
        self.lines.iter().filter(move |(tag, _)| *tag != other).map(|(_, line)| *line)
    }

    fn replace_in(&self, text: &str) -> Option<String> {
        let (old, new): (String, String) = (self.old_side().collect(), self.new_side().collect());
        let replace = |old: &str, new: &str| {
            let start = unique_position(text, old)?;
            Some([&text[..start], new, &text[start + old.len()..]].concat())
        };
        if text.contains("\r\n") {
            replace(&with_crlf(&old), &with_crlf(&new)).or_else(|| replace(&old, &new))
        } else {
            replace(&old, &new)
        }
    }
}

/// The position of `part` in `text`, if it occurs exactly once.
pub(super) fn unique_position(text: &str, part: &str) -> Option<usize> {
    text.find(part).filter(|first| text.rfind(part) == Some(*first))
}

fn place(header: &str) -> Option<(usize, usize)> {
    let mut sides = header.split_whitespace();
    let mut side = |sign| {
        let span = sides.next()?.strip_prefix(sign)?;
        let (start, length) = span.split_once(',').unwrap_or((span, "1"));
        // A side without lines names the line before it.
        Some((start.parse::<u32>().ok()? as usize).saturating_sub(usize::from(length != "0")))
    };
    side('-').zip(side('+'))
}

pub(super) fn without_line_end(line: &str) -> &str {
    crate::text::without_bom(line).trim_end_matches(['\n', '\r'])
}

fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(diff: &str, text: &str) -> Option<String> {
        Patch::parse(diff).apply(text)
    }

    #[test]
    fn any_diff_applies_and_reverses() {
        let pieces = ["a\n", "b\n", "c\n", "\n", "\r\n", "@@ x\n", "--- a\n", "\\ b\n", "é", "\r"];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..3000 {
            let mut parts: Vec<_> =
                (0..random.usize(..40)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let old = parts.concat();
            for _ in 0..random.usize(..5) {
                let start = random.usize(..=parts.len());
                let end = parts.len().min(start + random.usize(..3));
                parts.splice(start..end, random.choice(pieces).filter(|_| random.bool()));
            }
            let new = parts.concat();
            let diff = unified(&old, &new);
            assert_eq!(apply(&diff, &old).as_ref(), Some(&new), "{old:?} {diff:?}");
            assert_eq!(Patch::parse(&diff).reversed().apply(&new), Some(old), "{new:?} {diff:?}");
        }
    }

    #[test]
    fn a_hunk_fits_only_where_it_says() {
        let diff = "--- a\n+++ b\n@@ -2 +2 @@ fn f\n-b\n+c\n";
        assert_eq!(apply(diff, "a\nb\n").unwrap(), "a\nc\n");
        assert_eq!(apply(diff, "x\na\nb\n"), None);
        assert_eq!(apply(diff, ""), None);
    }

    #[test]
    fn a_hunk_without_a_place_must_fit_just_once() {
        let diff =
            "@@ @@\n-+ 1\n\\ No newline at end of file\n+* 2\n\\ No newline at end of file\n";
        assert_eq!(apply(diff, "f(x + 1)\n").unwrap(), "f(x * 2)\n");
        assert_eq!(apply(diff, "x + 1 + 1\n"), None);
    }

    #[test]
    fn a_file_keeps_its_crlf() {
        for diff in ["@@ -1,2 +1,3 @@\n a\n-b\n+c\n+d\n", "@@ @@\n-b\n+c\n+d\n"] {
            assert_eq!(apply(diff, "a\r\nb\r\n").unwrap(), "a\r\nc\r\nd\r\n");
        }
    }
}
