//! File contents and changes in Codex. It has no tool for reading files, so the model prints them
//! with commands.

use annals_domain::{
    ChangeKind, Content, Fact, Moment, Outcome,
    files::{SameAs, path},
};
use serde::{Deserialize, Serialize};

use super::output::CallResult;
use crate::{
    change::Change,
    diff,
    json::{Fields, Json},
};

/// The markers that versions of Codex put in output that they truncate.
const CUT_MARKS: &[&str] = &[
    " truncated…",
    "output truncated",
    "Warning: truncated output",
    "Total output lines:",
    "[... omitted ",
];

/// One entry of a patch's `changes`.
pub(super) fn change(path: &str, details: &Json) -> Change {
    let kind = match details.str("type") {
        "add" => ChangeKind::Created,
        "delete" => ChangeKind::Deleted,
        _ => ChangeKind::Modified,
    };
    let moved_to = details.non_empty("move_path");
    let mut change = Change::of(moved_to.unwrap_or(path), kind);
    change.from = moved_to.map(|_| path.into());
    change.diff = details
        .non_empty("unified_diff")
        .map_or_else(|| diff::of_whole_file(details.str("content"), kind), Into::into);
    change
}

/// The changes that an `apply_patch` call asks for, by path as items list them. Older rollouts
/// have no items.
pub(super) fn asked(patch: &str) -> Vec<Change> {
    let mut changes = crate::patch::changes(patch);
    changes.sort_by_cached_key(|change| change.from.as_ref().unwrap_or(&change.path).clone());
    changes
}

pub(super) fn is_cut(output: &str) -> bool {
    CUT_MARKS.iter().any(|mark| output.contains(mark))
}

/// A command that prints one file from its start, and nothing else.
#[derive(Serialize, Deserialize)]
pub(super) struct PrintCommand {
    path: String,
    most_lines: Option<usize>,
}

impl PrintCommand {
    pub fn of(command: &str, folder: Option<&str>) -> Option<Self> {
        let words: Vec<_> = command.split(' ').take(5).collect();
        let (file, most_lines) = match words[..] {
            ["cat", file] => (file, None),
            ["sed", "-n", lines, file] => {
                let last = lines.trim_matches(['\'', '"']).strip_prefix("1,")?.strip_suffix('p')?;
                (file, Some(last.parse().ok()?))
            }
            _ => return None,
        };
        let is_plain = |c: char| c.is_alphanumeric() || "-_./@+".contains(c);
        let folder = match folder.unwrap_or_default() {
            // As a URL, an unusual folder is escaped.
            url if url.starts_with("file://") && url.contains('%') => return None,
            folder => folder.trim_start_matches("file://"),
        };
        (!file.starts_with('-') && file.chars().all(is_plain))
            .then(|| Self { path: path::resolve(folder, file), most_lines })
    }

    /// A `FileSeen` event, if the output is the whole file.
    pub fn file_seen(&self, call: &str, ending: &CallResult) -> Option<(Fact, Content)> {
        let has_ended = self.most_lines.is_none_or(|most| ending.text.lines().count() < most);
        let is_text = !ending.text.contains('\u{fffd}');
        (ending.outcome == Outcome::Ok && has_ended && is_text && !is_cut(&ending.text)).then(
            || {
                let fact = Fact::FileSeen { call: call.into(), moment: Moment::After };
                (fact, SameAs::Output.content(&self.path))
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_the_file_only_if_all_of_it_and_nothing_else_was_printed() {
        let seen = |command, status, output| {
            let ending = CallResult::of_command(Some(status), output);
            Some(
                PrintCommand::of(command, Some("file:///shop"))?.file_seen("c", &ending)?.1.subject,
            )
        };
        assert_eq!(seen("cat src/a.py", 0, "a\n").unwrap(), "/shop/src/a.py");
        assert_eq!(seen("sed -n '1,3p' ./a.py", 0, "a\nb\n").unwrap(), "/shop/a.py");
        for (command, status, output) in [
            ("sed -n 1,2p a.py", 0, "a\nb\n"),
            ("sed -n 2,9p a.py", 0, "b\n"),
            ("cat a.py", 1, "cat: a.py: No such file"),
            ("cat a.py", 0, "a…9 tokens truncated…z"),
            ("cat a.py b.py", 0, "a\n"),
            ("cat a.py|head", 0, "a\n"),
            ("cat *.py", 0, "a\n"),
        ] {
            assert_eq!(seen(command, status, output), None, "{command}");
        }
    }

    #[test]
    fn changes_as_asked_are_in_the_order_of_their_old_paths() {
        let changes = asked("*** Update File: c\n*** Move to: a\n*** Delete File: b");
        assert_eq!(Vec::from_iter(changes.iter().map(|it| &it.path)), ["b", "a"]);
    }

    #[test]
    fn a_move_names_both_paths() {
        let details = r#"{"type": "update", "unified_diff": "", "move_path": "/b"}"#;
        let content = change("/a", &serde_json::from_str(details).unwrap()).into_content();
        assert_eq!(
            (&content.subject[..], content.input),
            ("/b", serde_json::json!({"from": "/a"}))
        );
    }
}
