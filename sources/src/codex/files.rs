//! What Codex tells of files. It has no tool that reads one: the model prints them with commands.

use annals_domain::{
    ChangeKind, Content, Fact, Moment, Outcome,
    files::{SameAs, path},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::output::Ending;
use crate::{
    diff,
    json::{Fields, Json},
};

/// What the generations of Codex put in output that they shorten.
const CUT_MARKS: &[&str] = &[
    " truncated…",
    "output truncated",
    "Warning: truncated output",
    "Total output lines:",
    "[... omitted ",
];

/// One entry of a patch's `changes`.
pub(super) fn change(path: &str, details: &Json) -> (ChangeKind, Content) {
    let change = match details.str("type") {
        "add" => ChangeKind::Created,
        "delete" => ChangeKind::Deleted,
        _ => ChangeKind::Modified,
    };
    let text = details
        .filled("unified_diff")
        .map_or_else(|| diff::of_whole_file(details.str("content"), change), Into::into);
    let moved_to = details.filled("move_path");
    let input = moved_to.map_or(Value::Null, |_| json!({"from": path}));
    (change, Content { text, input, ..Content::subject(moved_to.unwrap_or(path)) })
}

/// The changes that an `apply_patch` call asks for, by path as items list them. Older rollouts
/// have no items. Its hunks say what they follow, but not on which line.
pub(super) fn asked(patch: &str) -> Vec<(ChangeKind, Content)> {
    let mut changes = Vec::<(&str, ChangeKind, Content)>::new();
    for line in patch.lines() {
        match (line.strip_prefix("*** ").and_then(|rest| rest.split_once(": ")), changes.last_mut())
        {
            (Some(("Move to", to)), Some((from, _, content))) => {
                (content.subject, content.input) = (to.into(), json!({"from": from}));
            }
            (Some((verb, path)), _) => {
                let change = match verb {
                    "Add File" => ChangeKind::Created,
                    "Delete File" => ChangeKind::Deleted,
                    _ => ChangeKind::Modified,
                };
                changes.push((path, change, Content::subject(path)));
            }
            (None, Some((_, ChangeKind::Created, Content { text, .. }))) => {
                text.extend(line.strip_prefix('+').into_iter().flat_map(|line| [line, "\n"]));
            }
            (None, Some((.., Content { text, .. }))) if !line.starts_with("***") => {
                if (text.is_empty() || line.starts_with("@@")) && !text.ends_with("@@ @@\n") {
                    text.push_str("@@ @@\n");
                }
                if !line.starts_with("@@") {
                    text.extend([line, "\n"]);
                }
            }
            (None, _) => {}
        }
    }
    changes.sort_by_key(|(path, ..)| *path);
    let finished = changes.into_iter().map(|(_, change, mut content)| {
        if change == ChangeKind::Created {
            content.text = diff::of_whole_file(&content.text, change);
        }
        (change, content)
    });
    finished.collect()
}

pub(super) fn is_cut(output: &str) -> bool {
    CUT_MARKS.iter().any(|mark| output.contains(mark))
}

/// A command that prints one file from its start, and nothing else.
#[derive(Serialize, Deserialize)]
pub(super) struct Printing {
    path: String,
    most_lines: Option<usize>,
}

impl Printing {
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

    /// The event that says that the output is the whole file, if it is.
    pub fn sighting(&self, call: &str, ending: &Ending) -> Option<(Fact, Content)> {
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
            let ending = Ending::of_command(Some(status), output);
            Some(Printing::of(command, Some("file:///shop"))?.sighting("c", &ending)?.1.subject)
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
    fn a_patch_as_asked_gives_a_diff_for_each_file() {
        let changes = asked(
            "*** Begin Patch\n*** Update File: c\n*** Move to: d\n@@ class A\n@@ def f\n x\n-y\n+z\n@@\n-w\n\
             *** End of File\n*** Add File: a\n+one\n*** Delete File: b\n*** End Patch",
        );
        let said =
            changes.iter().map(|(change, it)| format!("{change:?} {} {}", it.subject, it.text));
        assert_eq!(
            Vec::from_iter(said),
            [
                "Created a @@ -0,0 +1,1 @@\n+one\n",
                "Deleted b ",
                "Modified d @@ @@\n x\n-y\n+z\n@@ @@\n-w\n"
            ]
        );
        assert_eq!(changes[2].1.input, json!({"from": "c"}));
    }

    #[test]
    fn a_move_names_both_paths() {
        let details = r#"{"type": "update", "unified_diff": "", "move_path": "/b"}"#;
        let (_, content) = change("/a", &serde_json::from_str(details).unwrap());
        assert_eq!((content.subject.as_str(), content.input), ("/b", json!({"from": "/a"})));
    }
}
