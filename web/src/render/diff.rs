//! Edits as diffs.

use maud::{Markup, html};

/// A unified diff, with each line's number in the old file and in the new.
pub(crate) fn diff(unified: &str) -> Markup {
    let (mut old, mut new) = (None, None);
    let next = |number: &mut Option<u64>| {
        std::mem::replace(number, number.map(|number| number.saturating_add(1)))
    };
    // A piece of a file need not end in a line end, and is none the worse for it.
    let is_piece = unified.starts_with("@@ @@");
    let lines = unified.lines().filter(|line| !(is_piece && line.starts_with('\\')));
    let rows = lines.map(|line| match line.bytes().next() {
        Some(b'@') => {
            let start = |sign| {
                line.split(' ')
                    .find_map(|part| part.strip_prefix(sign)?.split(',').next()?.parse().ok())
            };
            (old, new) = (start('-'), start('+'));
            ("hunk", None, None, if line == "@@ @@" { "⋯" } else { line })
        }
        Some(b'+') => ("added", None, next(&mut new), line),
        Some(b'-') => ("removed", next(&mut old), None, line),
        Some(b'\\') => ("hunk", None, None, line),
        _ => ("same", next(&mut old), next(&mut new), line),
    });
    html! {
        pre.diff { @for (class, old, new, line) in rows { span class=(class) data-old=[old] data-new=[new] { (line) "\n" } } }
    }
}

/// The lines that a unified diff adds, and those it removes.
pub(crate) fn line_counts(unified: &str) -> (usize, usize) {
    let count = |sign| unified.lines().filter(|line| line.starts_with(sign)).count();
    (count('+'), count('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_from_their_hunk() {
        let html = diff("@@ -7,2 +9,2 @@\n a\n-<b>\n+c").0;
        assert!(html.contains(r#"<span class="removed" data-old="8">-&lt;b&gt;"#), "{html}");
        assert!(html.contains(r#"<span class="added" data-new="10">+c"#), "{html}");
    }
}
