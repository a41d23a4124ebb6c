//! What every dialect comes down to: speech, calls, results, tokens and an ending.

use std::mem;

use annals_domain::{
    Action, Content, Fact, NoticeKind, Outcome, Tokens, TurnOutcome, Usage, gate::Call,
};

use super::Ending;
use crate::{
    change::{Change, Edit},
    json::{self, Fields, Json, any_of, first_of},
    path::absolute,
    recent::Recent,
};

const PATH_FIELDS: &[&str] = &[
    "file_path",
    "filePath",
    "filepath",
    "fileName",
    "notebook_path",
    "absolute_path",
    "path",
    "dir_path",
];
const FOLDER_FIELDS: &[&str] = &["workdir", "cwd", "dir_path", "working_dir", "workingDirectory"];
const TOPIC_FIELDS: &[&str] = &["pattern", "globPattern", "query", "url", "skill", "description"];
/// Speech that comes in fragments is told in pieces of about this size, so that memory is bounded.
const MAX_SPEECH_BYTES: usize = 1 << 20;

pub(super) struct Tale {
    pub said: Vec<(Fact, Content)>,
    pub vendor_id: Option<String>,
    pub version: Option<String>,
    pub model: String,
    pub folder: String,
    /// What the session had used before this run.
    pub spent: Tokens,
    pub usage: Vec<Usage>,
    pub ending: Option<Ending>,
    pub has_called: bool,
    pub open: Recent<OpenCall, 256>,
    speech: Option<(Fact, String)>,
    /// Whether the last thing to happen was that a call was refused.
    is_thwarted: bool,
}

pub(super) struct OpenCall {
    pub action: Action,
    pub subject: String,
    /// The id under which the output speaks of a call that a hook announced.
    pub alias: Option<String>,
    /// What it does to files if it succeeds.
    pub changes: Vec<Change>,
    is_refused: bool,
}

/// A call of `tool`, going by the usual names of arguments.
pub(super) fn describe(tool: &str, action: Action, input: &Json) -> Call {
    let path = any_of(input, PATH_FIELDS);
    let subject = match action {
        Action::RunCommand => input.str("command"),
        Action::Read | Action::Edit => path.unwrap_or_default(),
        _ => any_of(input, TOPIC_FIELDS).or(path).unwrap_or_default(),
    };
    let names_files = matches!(action, Action::Read | Action::Edit | Action::Search);
    let paths = Vec::from_iter(path.filter(|_| names_files).map(Into::into));
    let is_opaque =
        tool.starts_with("mcp") || action == Action::Other && !input.str("url").is_empty();
    let folder = any_of(input, FOLDER_FIELDS).filter(|_| action == Action::RunCommand);
    let (subject, folder) = (subject.into(), folder.map(Into::into));
    Call { tool: json::ident(tool), action, subject, paths, folder, is_opaque }
}

impl Tale {
    pub fn new(folder: &str, model: &str, spent: Tokens) -> Self {
        Self {
            said: Vec::new(),
            vendor_id: None,
            version: None,
            model: model.into(),
            folder: folder.into(),
            spent,
            usage: Vec::new(),
            ending: None,
            has_called: false,
            open: Recent::default(),
            speech: None,
            is_thwarted: false,
        }
    }

    /// Takes the first id that the session is given.
    pub fn identify(&mut self, id: Option<&str>) {
        self.vendor_id = self.vendor_id.take().or(id.map(json::ident));
    }

    /// Adds a fragment to what is being said or thought.
    pub fn fragment(&mut self, fact: Fact, text: &str) {
        if self
            .speech
            .as_ref()
            .is_some_and(|(of, said)| *of != fact || said.len() > MAX_SPEECH_BYTES)
        {
            self.pause();
        }
        self.speech.get_or_insert((fact, String::new())).1.push_str(text);
    }

    pub fn say(&mut self, fact: Fact, text: &str) {
        self.pause();
        if !text.trim().is_empty() {
            self.is_thwarted &= fact != Fact::AssistantSpoke;
            self.said.push((fact, Content::text(text)));
        }
    }

    pub fn notice(&mut self, notice: NoticeKind, text: &str) {
        self.say(Fact::NoticeGiven { notice }, text);
    }

    /// Tells the fragments so far.
    pub fn pause(&mut self) {
        if let Some((fact, text)) = self.speech.take() {
            self.say(fact, &text);
        }
    }

    /// Tells of a call, unless that has been done.
    pub fn called(&mut self, id: &str, call: &Call, input: &Json) {
        let id = json::ident(id);
        if self.open.get(&id).is_some() {
            return;
        }
        self.pause();
        let (action, subject) = (call.action, call.subject.clone());
        let edit = match (
            any_of(input, &["old_string", "oldString", "old_str"]),
            any_of(input, &["content", "file_text", "fileText", "streamContent"]),
        ) {
            (Some(old), _) => {
                Edit::Replaced(old, first_of(input, &["new_string", "newString", "new_str"]))
            }
            (None, Some(text)) => Edit::Written(text),
            (None, None) => Edit::Patched(""),
        };
        let change = (action == Action::Edit).then(|| self.change(&subject, edit));
        let changes = Vec::from_iter(change);
        let content =
            Content { input: json::recordable(input.into()), ..Content::subject(&subject) };
        self.open
            .insert(&id, OpenCall { action, subject, alias: None, changes, is_refused: false });
        let name = call.tool.clone();
        self.said.push((
            Fact::ToolCalled { call: id, name, action, within: None, response: None },
            content,
        ));
        self.has_called = true;
    }

    pub fn change(&self, path: &str, edit: Edit) -> Change {
        Change::new(&absolute(&self.folder, path), edit)
    }

    /// Replaces what the arguments of the call `id` suggested by what it is reported to do.
    pub fn changes(&mut self, id: &str, changes: Vec<Change>) {
        let id = json::ident(id);
        if let Some((_, open)) = self.open.iter_mut().rfind(|(open, _)| *open == id) {
            open.changes = changes;
        }
    }

    pub fn refuse(&mut self, id: &str, finish_with: Option<&str>) {
        let Some((_, open)) = self.open.iter_mut().rfind(|(open, _)| *open == id) else { return };
        (open.is_refused, self.is_thwarted) = (true, true);
        if let Some(denial) = finish_with {
            self.finished(id, Outcome::Refused, None, Content::text(denial));
        }
    }

    pub fn finished(
        &mut self,
        id: &str,
        outcome: Outcome,
        exit_code: Option<i64>,
        output: Content,
    ) {
        let call = json::ident(id);
        let Some(open) = self.open.remove(&call) else { return };
        let outcome = match outcome {
            _ if open.is_refused => Outcome::Refused,
            Outcome::Ok if exit_code.is_some_and(|code| code != 0) => Outcome::Failed,
            other => other,
        };
        self.pause();
        self.is_thwarted = outcome == Outcome::Refused;
        self.said.push((Fact::ToolFinished { call: call.clone(), outcome, exit_code }, output));
        let changes = open.changes.into_iter().filter(|_| outcome == Outcome::Ok);
        let events = changes.flat_map(|change| change.events(&call));
        self.said.extend(events.map(|(_, fact, content)| (fact, content)));
    }

    /// Notes tokens, of the run's own model if `model` is empty.
    pub fn used(&mut self, model: &str, tokens: Tokens) {
        let model = json::ident(if model.is_empty() { &self.model } else { model });
        if tokens.total() > 0 {
            self.usage.push(Usage { model, tokens, ..Usage::default() });
        }
    }

    /// Whether the turn could end here: on a reply, or on a call that was refused.
    pub fn is_at_rest(&self) -> bool {
        self.is_thwarted || matches!(self.speech, Some((Fact::AssistantSpoke, _)))
    }

    /// The reply that has not been told yet, if `is_wanted`.
    pub fn take_reply(&mut self, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        let taken =
            self.speech.take_if(|(fact, text)| *fact == Fact::AssistantSpoke && is_wanted(text));
        taken.map(|(_, text)| text)
    }

    pub fn end(&mut self, outcome: TurnOutcome, reason: &str) {
        self.pause();
        self.ending = Some(Ending { outcome, reason: reason.into() });
    }

    pub fn close(&mut self) -> (Option<Ending>, Vec<Usage>) {
        self.pause();
        // Some CLIs give up at a refusal without a word, and call that success.
        if let Some(ending) = self.ending.as_mut().filter(|_| self.is_thwarted)
            && ending.outcome == TurnOutcome::Completed
        {
            ending.outcome = TurnOutcome::Interrupted;
            ending.reason = "It stopped when a call was refused.".into();
        }
        (self.ending.take(), mem::take(&mut self.usage))
    }
}

/// A count of tokens; 0 if it is missing or is none.
pub(super) fn count(usage: &Json, field: &'static str) -> u64 {
    json::count(usage, field).unwrap_or_default()
}
