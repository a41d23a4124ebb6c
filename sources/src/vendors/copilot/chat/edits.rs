//! The edits that the editor applied to a file. It keeps their ranges and new text, but not what they
//! replaced.

use annals_domain::ChangeKind;

use crate::{
    change::Change,
    diff,
    json::{Fields, Json},
};

/// Lines and columns count from 1.
struct TextEdit<'a> {
    start: (u64, u64),
    end: (u64, u64),
    text: &'a str,
}

/// The change that the `batches` of a `textEditGroup` made to `path`.
pub(super) fn change(path: &str, batches: &Json) -> Change {
    let edits = Vec::from_iter(batches.items().iter().flat_map(Fields::items).map(TextEdit::of));
    match whole_text(&edits) {
        Some(text) if edits.iter().all(|it| it.start == it.end) => Change::created(path, &text),
        Some(text) => Change::rewritten(path, None, &text),
        None => {
            let mut change = Change::of(path, ChangeKind::Modified);
            change.diff = edits.iter().map(TextEdit::hunk).collect();
            change
        }
    }
}

/// Copilot rewrites a file a line at a time from the top, and then deletes any lines that are left.
fn whole_text(edits: &[TextEdit]) -> Option<String> {
    let lines = match edits {
        [lines @ .., rest] if rest.text.is_empty() && rest.end.0 > rest.start.0 => lines,
        lines => lines,
    };
    let text = lines.iter().zip(1..).map(|(edit, number)| {
        // A line past the end of the old file brings its line break with it.
        let text = edit.text.strip_prefix('\n').filter(|_| number > 1).unwrap_or(edit.text);
        (edit.start == (number, 1) && edit.end.0 == number && !text.contains('\n')).then_some(text)
    });
    text.collect::<Option<Vec<_>>>().filter(|lines| lines.len() > 1).map(|lines| lines.join("\n"))
}

impl<'a> TextEdit<'a> {
    fn of(edit: &'a Json<'a>) -> Self {
        let number = |field| edit.get("range").get(field).as_u64().unwrap_or_default();
        Self {
            start: (number("startLineNumber"), number("startColumn")),
            end: (number("endLineNumber"), number("endColumn")),
            text: edit.str("text"),
        }
    }

    fn hunk(&self) -> String {
        let hunk = diff::of_replacement("", self.text);
        if self.start == self.end {
            return hunk;
        }
        let (first, last) = (self.start.0, self.end.0);
        hunk.replacen('\n', &format!(" replaces unrecorded text in lines {first}-{last}\n"), 1)
    }
}
