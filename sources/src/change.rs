//! A tool call's change to a file, in as much detail as its vendor records.

use annals_domain::{ChangeKind, Content, Fact, Moment, Outcome, files::unified};
use serde::{Deserialize, Serialize};

use crate::{diff, json, recent_map::RecentMap};

/// Roughly the most that a model writes in one response.
const MAX_PENDING_BYTES: usize = 128 << 10;
const MAX_PATH_BYTES: usize = 4096;

/// The forms in which vendors record a change to a file.
pub(crate) enum Edit<'e> {
    Created(&'e str),
    /// Its whole text before and after.
    Between(&'e str, &'e str),
    /// Its whole text after.
    Written(&'e str),
    /// One piece of text and its replacement.
    Replaced(&'e str, &'e str),
    /// A unified diff, which may be empty.
    Patched(&'e str),
    /// Its last text, which may be empty.
    Deleted(&'e str),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Change {
    pub path: String,
    /// Its path before, if it was moved.
    #[serde(alias = "moved_from")]
    pub from: Option<String>,
    pub kind: ChangeKind,
    pub diff: String,
    before: Option<String>,
    after: Option<String>,
}

impl Change {
    pub fn new(path: &str, edit: Edit) -> Self {
        let whole =
            |text, kind| Self { diff: diff::of_whole_file(text, kind), ..Self::of(path, kind) };
        match edit {
            Edit::Created(text) => whole(text, ChangeKind::Created),
            Edit::Deleted(text) => whole(text, ChangeKind::Deleted),
            Edit::Between(before, after) => Self::rewritten(path, Some(before), after),
            Edit::Written(after) => Self::rewritten(path, None, after),
            Edit::Replaced(old, new) => Self::replaced(path, [(old, new)]),
            Edit::Patched(patch) => {
                Self { diff: hunks(patch).into(), ..Self::of(path, ChangeKind::Modified) }
            }
        }
    }

    /// A change without a known diff.
    pub fn of(path: &str, kind: ChangeKind) -> Self {
        Self { path: path.into(), from: None, kind, diff: String::new(), before: None, after: None }
    }

    pub fn created(path: &str, text: &str) -> Self {
        Self::new(path, Edit::Created(text))
    }

    /// Each pair is an old string and its replacement, at an unknown position in the file.
    pub fn replaced<'a>(path: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let diff = pairs.into_iter().map(|(old, new)| diff::of_replacement(old, new)).collect();
        Self { diff, ..Self::of(path, ChangeKind::Modified) }
    }

    pub fn rewritten(path: &str, before: Option<&str>, after: &str) -> Self {
        Self {
            diff: before.map(|before| unified(before, after)).unwrap_or_default(),
            before: before.map(Into::into),
            after: Some(after.into()),
            ..Self::of(path, ChangeKind::Modified)
        }
    }

    /// The file's new text, if the call wrote all of it.
    pub fn written(&self) -> Option<&str> {
        self.after.as_deref()
    }

    /// The content of the event that reports it.
    pub fn into_content(self) -> Content {
        let input = self.from.map(|from| serde_json::json!({"from": from})).unwrap_or_default();
        Content { text: self.diff, input, ..Content::subject(self.path) }
    }

    /// The events to record, each with a suffix that makes its key unique.
    pub fn events(mut self, call: &str) -> Vec<(&'static str, Fact, Content)> {
        if self.path.is_empty() {
            return Vec::new();
        }
        let seen = |part, moment, path: &str, text| {
            let content = Content { text, ..Content::subject(path) };
            (part, Fact::FileSeen { call: call.into(), moment }, content)
        };
        let old_path = self.from.as_ref().unwrap_or(&self.path);
        let before = self.before.take().map(|it| seen(" 0", Moment::Before, old_path, it));
        let after = self.after.take().map(|it| seen(" 1", Moment::After, &self.path, it));
        let fact = Fact::FileChanged { call: call.into(), change: self.kind };
        before.into_iter().chain([("", fact, self.into_content())]).chain(after).collect()
    }
}

/// Changes that were requested by calls whose results have not arrived yet.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct PendingChanges(RecentMap<Change, 32>);

impl PendingChanges {
    pub fn asked(&mut self, call: &str, mut change: Change) {
        let texts = [Some(&change.diff), change.before.as_ref(), change.after.as_ref()];
        if texts.into_iter().flatten().map(String::len).sum::<usize>() > MAX_PENDING_BYTES {
            change = Change::of(&change.path, change.kind);
        }
        if change.path.len() <= MAX_PATH_BYTES {
            self.0.insert(json::ident(call), change);
        }
    }

    /// Removes the call's change, and returns it if the call succeeded.
    pub fn ended(&mut self, call: &str, outcome: Outcome) -> Option<Change> {
        self.0.remove(&json::ident(call)).filter(|_| outcome == Outcome::Ok)
    }
}

/// Strips the file headers from a diff.
fn hunks(patch: &str) -> &str {
    match patch.find("\n@@ ") {
        _ if patch.starts_with("@@ ") => patch,
        Some(start) => &patch[start + 1..],
        None => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_is_remembered_under_its_earlier_name() {
        let saved = r#"{"path": "b", "kind": "modified", "diff": "", "moved_from": "a"}"#;
        assert_eq!(serde_json::from_str::<Change>(saved).unwrap().from.as_deref(), Some("a"));
    }

    #[test]
    fn a_huge_change_is_remembered_without_its_text() {
        let mut pending = PendingChanges::default();
        pending.asked("c", Change::created("big", &"x".repeat(MAX_PENDING_BYTES)));
        let change = pending.ended("c", Outcome::Ok).unwrap();
        assert_eq!((&change.path[..], &change.diff[..]), ("big", ""));
    }
}
