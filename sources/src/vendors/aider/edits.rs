//! The edits in a reply, which are only proposals until Aider says that it applied them.

use std::collections::BTreeMap;

use annals_domain::ChangeKind;
use serde::{Deserialize, Serialize};

use crate::diff;

/// Aider turns to these tags when a file has backticks of its own.
const FENCE_TAGS: [&str; 5] = ["source", "code", "pre", "codeblock", "sourcecode"];

/// Follows whether the lines passed so far end inside a fenced block.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Fence {
    closer: Option<Closer>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Closer {
    Backticks(usize),
    Tag,
}

/// The proposed edits, keyed by the path that the model gave.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ProposedEdits(BTreeMap<String, Edit>);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Edit {
    /// Hunks without line numbers.
    pub hunks: String,
    /// The text that blocks with an empty search part add to the end of the file.
    appended: String,
    /// The file's new text, if the model wrote all of it.
    pub whole: Option<String>,
    is_new: bool,
    pub is_approved: bool,
}

impl Fence {
    pub fn is_open(&self) -> bool {
        self.closer.is_some()
    }

    /// Advances past `line`, and returns whether it opens or closes a block.
    pub fn pass(&mut self, line: &str) -> bool {
        let line = line.trim_end();
        let ticks = line.bytes().take_while(|&byte| byte == b'`').count();
        let is_tag = |start| {
            let tag = line.strip_prefix(start).and_then(|rest| rest.strip_suffix('>'));
            tag.is_some_and(|tag| FENCE_TAGS.contains(&tag))
        };
        let before = self.closer;
        self.closer = match before {
            None if ticks >= 3 => Some(Closer::Backticks(ticks)),
            None if is_tag("<") => Some(Closer::Tag),
            Some(Closer::Backticks(least)) if ticks >= least && ticks == line.len() => None,
            Some(Closer::Tag) if is_tag("</") => None,
            same => same,
        };
        self.closer != before
    }
}

impl ProposedEdits {
    /// Reads the `diff`, `diff-fenced`, `udiff` and `whole` formats.
    pub fn of(reply: &str) -> Self {
        let (mut proposals, mut fence) = (Self::default(), Fence::default());
        let (mut last_line, mut edited) = ("", "");
        let mut block = Vec::new();
        let mut lines = reply.lines();
        while let Some(line) = lines.next() {
            if is_marker(line, '<', " SEARCH") {
                // The name stands before the block or first in it, and need not be repeated.
                let name = file_name(block.drain(..).next_back().unwrap_or(last_line));
                edited = if name.is_empty() { edited } else { name };
                last_line = "";
                let old = joined(lines.by_ref().take_while(|line| !is_marker(line, '=', "")));
                let new =
                    joined(lines.by_ref().take_while(|line| !is_marker(line, '>', " REPLACE")));
                let edit = proposals.0.entry(edited.into()).or_default();
                match old.trim() {
                    "" => edit.appended.push_str(&new),
                    _ => edit.hunks.push_str(&diff::of_replacement(&old, &new)),
                }
            } else if fence.pass(line) {
                if !fence.is_open() {
                    proposals.add_block(file_name(last_line), &std::mem::take(&mut block));
                    last_line = "";
                }
            } else if fence.is_open() {
                block.push(line);
            } else {
                last_line = line;
            }
        }
        proposals
    }

    /// A fenced block without markers: a diff whose hunks have no place, or a whole file.
    fn add_block(&mut self, name: &str, lines: &[&str]) {
        if !lines.first().is_some_and(|first| first.starts_with("--- ")) {
            if !name.is_empty() && !lines.is_empty() {
                self.0.entry(name.into()).or_default().whole = Some(joined(lines.iter().copied()));
            }
            return;
        }
        let mut rest = lines;
        while let [from, to, body @ ..] = rest {
            let is_header =
                |pair: &[&str]| pair[0].starts_with("--- ") && pair[1].starts_with("+++ ");
            let (body, next) =
                body.split_at(body.windows(2).position(is_header).unwrap_or(body.len()));
            let path = to.trim_start_matches("+++ ").trim();
            let path =
                path.strip_prefix("b/").filter(|_| from.starts_with("--- a/")).unwrap_or(path);
            let edit = self.0.entry(path.into()).or_default();
            if from.ends_with("/dev/null") {
                edit.appended = joined(body.iter().filter_map(|line| line.strip_prefix('+')));
                edit.is_new = true;
            } else {
                edit.hunks.push_str(&joined(body.iter().map(|line| match *line {
                    "" => " ",
                    _ if line.starts_with("@@") => "@@ @@",
                    _ => line,
                })));
            }
            rest = next;
        }
    }

    pub fn approve(&mut self, path: &str, is_new: bool) {
        if let Some(edit) = self.0.get_mut(path) {
            edit.is_approved = true;
            edit.is_new |= is_new;
        }
    }

    pub fn take(&mut self, path: &str) -> Edit {
        self.0.remove(path).unwrap_or_default()
    }
}

impl Edit {
    pub fn diff(&self) -> (ChangeKind, String) {
        let (change, mut diff) = match self.whole.as_deref().unwrap_or(&self.appended) {
            text if self.is_new => {
                (ChangeKind::Created, diff::of_whole_file(text, ChangeKind::Created))
            }
            _ if self.appended.is_empty() => (ChangeKind::Modified, String::new()),
            _ => (ChangeKind::Modified, diff::of_replacement("", &self.appended)),
        };
        diff.push_str(&self.hunks);
        (change, diff)
    }
}

fn is_marker(line: &str, sign: char, word: &str) -> bool {
    let signs = line.trim_end().strip_suffix(word).unwrap_or_default();
    (5..=9).contains(&signs.len()) && signs.chars().all(|it| it == sign)
}

/// Models often format a file's name as a heading or as code.
fn file_name(line: &str) -> &str {
    line.trim().trim_end_matches(':').trim_start_matches('#').trim().trim_matches(['`', '*'])
}

fn joined<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.flat_map(|line| [line, "\n"]).collect()
}
