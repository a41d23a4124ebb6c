//! Builds unified diffs for changes that vendors record in other forms.

use annals_domain::ChangeKind;

/// The diff that creates or deletes a file with this `text`.
pub(crate) fn of_whole_file(text: &str, change: ChangeKind) -> String {
    match (text.split_inclusive('\n').count(), change) {
        (0, _) => String::new(),
        (lines, ChangeKind::Deleted) => format!("@@ -1,{lines} +0,0 @@\n{}", signed("-", text)),
        (lines, _) => format!("@@ -0,0 +1,{lines} @@\n{}", signed("+", text)),
    }
}

/// A hunk that replaces `old` with `new` at an unknown position.
pub(crate) fn of_replacement(old: &str, new: &str) -> String {
    format!("@@ @@\n{}{}", signed("-", old), signed("+", new))
}

fn signed(sign: &str, text: &str) -> String {
    let lacks_newline = !text.is_empty() && !text.ends_with('\n');
    let note = lacks_newline.then_some("\n\\ No newline at end of file\n");
    text.split_inclusive('\n').flat_map(|line| [sign, line]).chain(note).collect()
}
