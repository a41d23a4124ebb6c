//! Edits as diffs.

use std::time::Duration;

use maud::{Markup, html};
use serde_json::Value;
use similar::TextDiff;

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

/// The diff that a tool's input asks for, where it has texts called `old…` and `new…`. Its place
/// in the file is not known, so it has no line numbers.
pub(crate) fn proposed_diff(input: &Value) -> String {
    let text = |prefix| {
        input
            .as_object()?
            .iter()
            .find_map(|(name, value)| value.as_str().filter(|_| name.starts_with(prefix)))
    };
    let Some((old, new)) = text("old").zip(text("new")) else {
        let lists = input
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values())
            .filter_map(Value::as_array);
        return lists.flatten().map(proposed_diff).collect();
    };
    let (old, new) = (format!("{old}\n"), format!("{new}\n"));
    let diff = TextDiff::configure().timeout(Duration::from_millis(50)).diff_lines(&old, &new);
    diff.iter_all_changes().fold("@@ as requested @@\n".into(), |lines, change| {
        lines + &change.tag().to_string() + change.value()
    })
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

    #[test]
    fn an_input_of_several_edits_gives_a_hunk_for_each() {
        let edit = |old, new| serde_json::json!({"old_text": old, "new_text": new});
        let input = serde_json::json!({"edits": [edit("a\nb", "a\nc"), edit("x", "y")]});
        assert_eq!(
            proposed_diff(&input),
            "@@ as requested @@\n a\n-b\n+c\n@@ as requested @@\n-x\n+y\n"
        );
    }
}
