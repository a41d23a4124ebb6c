//! The patches that OpenAI's models write, from `*** Begin Patch` to `*** End Patch`.

use annals_domain::ChangeKind;

use crate::{change::Change, diff};

/// A hunk says what it follows, but not on which line.
const HUNK: &str = "@@ @@\n";

/// What `patch` does to each file, in the order written.
pub(crate) fn changes(patch: &str) -> Vec<Change> {
    let mut changes = Vec::<Change>::new();
    for line in patch.lines().take_while(|line| line.trim_end() != "*** End Patch") {
        let header =
            line.strip_prefix("*** ").map(|rest| rest.trim().split_once(": ").unwrap_or_default());
        match (header, changes.last_mut()) {
            (Some(("Add File", path)), _) => changes.push(Change::of(path, ChangeKind::Created)),
            (Some(("Update File", path)), _) => {
                changes.push(Change::of(path, ChangeKind::Modified))
            }
            (Some(("Delete File", path)), _) => changes.push(Change::of(path, ChangeKind::Deleted)),
            (Some(("Move to", path)), Some(last)) => {
                last.from = Some(std::mem::replace(&mut last.path, path.into()));
            }
            (None, Some(last)) => add_line(last, line),
            _ => {}
        }
    }
    for change in changes.iter_mut().filter(|change| change.kind == ChangeKind::Created) {
        change.diff = diff::of_whole_file(&change.diff, ChangeKind::Created);
    }
    changes
}

fn add_line(Change { kind, diff, .. }: &mut Change, line: &str) {
    match kind {
        ChangeKind::Created => diff.extend([line.strip_prefix('+').unwrap_or(line), "\n"]),
        ChangeKind::Deleted if line.is_empty() => {}
        // Several of these in a row describe one position.
        _ if line.starts_with("@@") => diff.extend((!diff.ends_with(HUNK)).then_some(HUNK)),
        _ => {
            let opening = if diff.is_empty() { HUNK } else { "" };
            diff.extend([opening, if line.is_empty() { " " } else { line }, "\n"]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(patch: &str) -> Vec<String> {
        let line = |it: Change| format!("{:?} {:?} {} {}", it.kind, it.from, it.path, it.diff);
        changes(patch).into_iter().map(line).collect()
    }

    #[test]
    fn each_file_gets_a_diff() {
        let patch = "*** Begin Patch\n*** Update File: c\n*** Move to: d\n@@ class A\n@@ def f\n x\n\n-y\n+z\n\
            @@\n-w\n*** End of File\n*** Add File: a\n+one\n*** Delete File: b\n*** End Patch";
        assert_eq!(
            said(patch),
            [
                "Modified Some(\"c\") d @@ @@\n x\n \n-y\n+z\n@@ @@\n-w\n",
                "Created None a @@ -0,0 +1,1 @@\n+one\n",
                "Deleted None b ",
            ]
        );
    }

    #[test]
    fn what_follows_the_end_is_no_part_of_the_last_file() {
        let patch = "*** Begin Patch\n*** Add File: a\n+one\n*** End Patch\n\nEOF\n";
        assert_eq!(said(patch), ["Created None a @@ -0,0 +1,1 @@\n+one\n"]);
    }
}
