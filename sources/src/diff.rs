//! Unified diffs that vendors leave implicit.

use annals_domain::ChangeKind;

/// The diff of a file that was created with `text`, or deleted holding it.
pub(crate) fn of_whole_file(text: &str, change: ChangeKind) -> String {
    let (mut diff, sign) = match (text.split_inclusive('\n').count(), change) {
        (0, _) => return String::new(),
        (lines, ChangeKind::Deleted) => (format!("@@ -1,{lines} +0,0 @@\n"), "-"),
        (lines, _) => (format!("@@ -0,0 +1,{lines} @@\n"), "+"),
    };
    diff.extend(text.split_inclusive('\n').flat_map(|line| [sign, line]));
    if !text.ends_with('\n') {
        diff.push_str("\n\\ No newline at end of file\n");
    }
    diff
}

/// The hunk of an edit of which only the two strings are known, not where they stand.
pub(crate) fn of_replacement(old: &str, new: &str) -> String {
    let mut diff = String::from("@@ @@\n");
    for (sign, text) in [("-", old), ("+", new)] {
        diff.extend(text.split_inclusive('\n').flat_map(|line| [sign, line]));
        if !text.is_empty() && !text.ends_with('\n') {
            diff.push_str("\n\\ No newline at end of file\n");
        }
    }
    diff
}
