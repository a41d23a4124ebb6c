//! The usual steps of a [`Record`]: prompts, tool calls, their results and the files they change.

use annals_domain::{
    Action, ChangeKind, Content, Decider, Fact, Moment, NoticeKind, Outcome, SessionId,
    TurnOutcome, files::unified,
};
use serde::{Deserialize, Serialize};

use crate::{
    diff,
    json::{self, Fields, Json},
    recent::Recent,
    record::Record,
    sink::Sink,
};

/// About the most that a model writes in one response.
const MAX_PENDING_BYTES: usize = 128 << 10;
const MAX_PATH_BYTES: usize = 4096;

pub(crate) struct Steps<'s, 'a> {
    pub session: SessionId,
    pub sink: &'s mut Sink<'a>,
    record: Record,
}

impl<'s, 'a> Steps<'s, 'a> {
    /// `id` is the record's own, and may be empty.
    pub fn new(session: SessionId, id: &str, sink: &'s mut Sink<'a>) -> Self {
        Self { session, record: Record::new(session, id, sink), sink }
    }

    /// `which` tells the event from others of its kind in the record.
    pub fn emit(&mut self, which: &str, fact: Fact, content: Content) {
        self.record.emit(which, fact, content, self.sink);
    }

    /// Emits `content`, unless it is blank.
    pub fn say(&mut self, which: &str, fact: Fact, content: Content) {
        if !content.text.trim().is_empty() || !content.images.is_empty() {
            self.emit(which, fact, content);
        }
    }

    pub fn notice(&mut self, which: &str, notice: NoticeKind, text: &str) {
        self.say(which, Fact::NoticeGiven { notice }, Content::text(text));
    }

    /// Emits what was sent as `fact`, after a notice of what the vendor added to it.
    pub fn prompt(&mut self, fact: Fact, sent: Content, wrapping: &Wrapping) {
        let (added, typed) = wrapping.split(&sent.text);
        self.notice("", NoticeKind::Injected, &added);
        self.say("", fact, Content { text: typed.into(), images: sent.images, ..<_>::default() });
    }

    pub fn called(&mut self, call: &Call, response: Option<&str>) {
        let fact = Fact::ToolCalled {
            call: json::ident(call.id),
            name: json::ident(call.name),
            action: call.action,
            within: None,
            response: response.filter(|id| !id.is_empty()).map(json::ident),
        };
        let content = Content { input: call.input.into(), ..Content::subject(call.subject) };
        self.emit(call.id, fact, content);
    }

    /// A command that exits with other than 0 has failed, even where its vendor says it ran well.
    pub fn finished(&mut self, call: &str, outcome: Outcome, code: Option<i64>, output: Content) {
        let failed = outcome == Outcome::Ok && code.is_some_and(|code| code != 0);
        let outcome = if failed { Outcome::Failed } else { outcome };
        let fact = Fact::ToolFinished { call: json::ident(call), outcome, exit_code: code };
        self.emit(call, fact, output);
    }

    pub fn person_decided(&mut self, call: &str, allowed: bool) {
        let fact =
            Fact::PermissionDecided { call: json::ident(call), allowed, by: Decider::Person };
        self.emit(call, fact, Content::default());
    }

    pub fn changed(&mut self, call: &str, change: Change) {
        let Change { path, kind, diff, before, after } = change;
        if path.is_empty() {
            return;
        }
        if let Some(text) = before {
            self.record.saw(&json::ident(call), Moment::Before, &path, &text, self.sink);
        }
        let fact = Fact::FileChanged { call: json::ident(call), change: kind };
        self.emit(call, fact, Content { text: diff, ..Content::subject(&path) });
        if let Some(text) = after {
            self.record.saw(&json::ident(call), Moment::After, &path, &text, self.sink);
        }
    }

    pub fn turn_ended(&mut self, outcome: TurnOutcome, error: &str) {
        self.record.end_turn(outcome, error, self.sink);
    }
}

pub(crate) struct Call<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub action: Action,
    pub subject: &'a str,
    pub input: &'a Json<'a>,
}

/// What a call does to a file, as far as the vendor records it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Change {
    pub path: String,
    kind: ChangeKind,
    diff: String,
    before: Option<String>,
    after: Option<String>,
}

impl Change {
    /// A change of which nothing more is known.
    pub fn of(path: &str, kind: ChangeKind) -> Self {
        Self { path: path.into(), kind, diff: String::new(), before: None, after: None }
    }

    pub fn created(path: &str, text: &str) -> Self {
        let diff = diff::of_whole_file(text, ChangeKind::Created);
        Self { diff, ..Self::of(path, ChangeKind::Created) }
    }

    /// Each first string of `pairs` gave way to the second, at a place that is not recorded.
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

    /// What a call that wrote the whole file left in it.
    pub fn written(&self) -> Option<&str> {
        self.after.as_deref()
    }
}

/// Changes that were asked for, until their calls are seen to succeed.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Pending(Recent<Change, 32>);

impl Pending {
    pub fn asked(&mut self, call: &str, mut change: Change) {
        let texts = [Some(&change.diff), change.before.as_ref(), change.after.as_ref()];
        if texts.into_iter().flatten().map(String::len).sum::<usize>() > MAX_PENDING_BYTES {
            change = Change::of(&change.path, change.kind);
        }
        if change.path.len() <= MAX_PATH_BYTES {
            self.0.insert(json::ident(call), change);
        }
    }

    /// The change that the call made, if it made one.
    pub fn ended(&mut self, call: &str, outcome: Outcome) -> Option<Change> {
        self.0.remove(&json::ident(call)).filter(|_| outcome == Outcome::Ok)
    }
}

/// The tags with which a vendor dresses a prompt.
pub(crate) struct Wrapping {
    /// Those around what it adds, before the prompt or after it.
    pub added: &'static [&'static str],
    /// The one around the prompt itself.
    pub typed: &'static str,
}

impl Wrapping {
    /// What the vendor added to `text`, and what was typed.
    fn split<'t>(&self, text: &'t str) -> (String, &'t str) {
        let mut rest = text.trim();
        let (mut before, mut after) = (Vec::new(), Vec::new());
        while let Some(end) = self.added.iter().find_map(|tag| leading(rest, tag)) {
            before.push(&rest[..end]);
            rest = rest[end..].trim_start();
        }
        while let Some(start) = self.added.iter().find_map(|tag| trailing(rest, tag)) {
            after.push(&rest[start..]);
            rest = rest[..start].trim_end();
        }
        if trailing(rest, self.typed) == Some(0) {
            rest = json::tagged(rest, self.typed).unwrap_or(rest).trim();
        }
        before.extend(after.into_iter().rev());
        (before.join("\n"), rest)
    }
}

fn opens(text: &str, tag: &str) -> bool {
    let rest = text.strip_prefix('<').and_then(|text| text.strip_prefix(tag));
    rest.is_some_and(|rest| rest.starts_with(['>', ' ']))
}

/// Where the `tag` element that `text` starts with ends.
fn leading(text: &str, tag: &str) -> Option<usize> {
    let closing = opens(text, tag).then(|| format!("</{tag}>"))?;
    Some(text.find(&closing)? + closing.len())
}

/// Where the `tag` element that `text` ends with starts.
fn trailing(text: &str, tag: &str) -> Option<usize> {
    let inside = text.strip_suffix('>')?.strip_suffix(tag)?.strip_suffix("</")?;
    inside.rfind(&format!("<{tag}")).filter(|&start| opens(&text[start..], tag))
}

/// The first of `fields` that is not empty.
pub(crate) fn first_of<'a>(object: &'a Json<'a>, fields: &[&'static str]) -> &'a str {
    fields.iter().find_map(|field| object.filled(field)).unwrap_or_default()
}

/// The text of a string, of a block that has one, or of a list of such blocks.
pub(crate) fn text_of(content: &Json) -> String {
    let blocks = if content.is_array() { content.items() } else { std::slice::from_ref(content) };
    let texts = blocks.iter().filter_map(|block| block.as_str().or(block.filled("text")));
    Vec::from_iter(texts).join("\n")
}

/// A value that is not text, as JSON.
pub(crate) fn spelled_out(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::Str(text) => text.to_string(),
        // Through a map that sorts, so that the order of keys does not matter.
        other => serde_json::Value::from(other).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_elements_at_either_end_of_a_prompt_are_the_vendors() {
        let wrapping = Wrapping { added: &["env", "rule"], typed: "q" };
        for (text, added, typed) in [
            (
                "<env a=1>x</env>\n<q> Hi </q><rule>y</rule>",
                "<env a=1>x</env>\n<rule>y</rule>",
                "Hi",
            ),
            ("Is <env>x</env> valid?", "", "Is <env>x</env> valid?"),
            ("<env> is never closed", "", "<env> is never closed"),
            ("<envy>x</envy>", "", "<envy>x</envy>"),
        ] {
            assert_eq!(wrapping.split(text), (added.into(), typed));
        }
    }

    #[test]
    fn a_huge_change_is_remembered_without_its_text() {
        let mut pending = Pending::default();
        pending.asked("c", Change::created("big", &"x".repeat(MAX_PENDING_BYTES)));
        let change = pending.ended("c", Outcome::Ok).unwrap();
        assert_eq!((&change.path[..], &change.diff[..]), ("big", ""));
    }
}
