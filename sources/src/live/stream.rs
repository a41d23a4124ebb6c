//! The state that every dialect's reader builds: replies, calls, results, tokens and the turn's
//! end.

use std::mem;

use annals_domain::{
    Action, Content, Fact, NoticeKind, Outcome, Tokens, TurnOutcome, Usage, gate::Call,
};

use crate::{
    api_error,
    change::{Change, Edit},
    json::{self, Fields, Json, any_of, first_of},
    limits::LastReadings,
    path::absolute,
    recent_map::RecentMap,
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
/// Text that arrives in fragments is emitted in pieces of about this size, which bounds memory.
const MAX_BUFFERED_BYTES: usize = 1 << 20;

pub(super) struct LiveStream {
    pub facts: Vec<(Fact, Content)>,
    pub vendor_id: Option<String>,
    pub version: Option<String>,
    pub model: String,
    pub folder: String,
    /// What the session had used before this run.
    pub spent: Tokens,
    pub usage: Vec<Usage>,
    pub limits: LastReadings,
    pub ending: Option<TurnEnding>,
    pub has_called: bool,
    pub open: RecentMap<OpenCall, 256>,
    buffered_text: Option<(Fact, String)>,
    /// Whether the last thing to happen was that a call was refused.
    was_last_call_refused: bool,
}

pub(super) struct OpenCall {
    pub action: Action,
    pub subject: String,
    /// The output's id for a call that a hook announced under another.
    pub alias: Option<String>,
    /// What it does to files if it succeeds.
    pub changes: Vec<Change>,
    is_refused: bool,
}

/// Describes a call of `tool`, using the usual names of arguments.
pub(crate) fn describe(tool: &str, action: Action, input: &Json) -> Call {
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

impl LiveStream {
    pub fn new(folder: &str, model: &str, spent: Tokens) -> Self {
        Self {
            facts: Vec::new(),
            vendor_id: None,
            version: None,
            model: model.into(),
            folder: folder.into(),
            spent,
            usage: Vec::new(),
            limits: LastReadings::default(),
            ending: None,
            has_called: false,
            open: RecentMap::default(),
            buffered_text: None,
            was_last_call_refused: false,
        }
    }

    /// Records the session's id, unless it already has one.
    pub fn identify(&mut self, id: Option<&str>) {
        self.vendor_id = self.vendor_id.take().or(id.map(json::ident));
    }

    /// Adds a fragment to the current reply or reasoning.
    pub fn fragment(&mut self, fact: Fact, text: &str) {
        if self
            .buffered_text
            .as_ref()
            .is_some_and(|(of, said)| *of != fact || said.len() > MAX_BUFFERED_BYTES)
        {
            self.flush();
        }
        self.buffered_text.get_or_insert((fact, String::new())).1.push_str(text);
    }

    pub fn say(&mut self, fact: Fact, text: &str) {
        self.flush();
        if !text.trim().is_empty() {
            self.was_last_call_refused &= fact != Fact::AssistantSpoke;
            self.facts.push((fact, Content::text(text)));
        }
    }

    pub fn notice(&mut self, notice: NoticeKind, text: &str) {
        let error = (notice == NoticeKind::ApiError).then(|| api_error::sentence(text)).flatten();
        self.say(Fact::NoticeGiven { notice }, error.as_deref().unwrap_or(text));
    }

    /// Emits the buffered fragments.
    pub fn flush(&mut self) {
        if let Some((fact, text)) = self.buffered_text.take() {
            self.say(fact, &text);
        }
    }

    /// Emits a call, unless it has been emitted already.
    pub fn called(&mut self, id: &str, call: &Call, input: &Json) {
        let id = json::ident(id);
        if self.open.get(&id).is_some() {
            return;
        }
        self.flush();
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
            Content { input: json::storable_input(input.into()), ..Content::subject(&subject) };
        self.open
            .insert(&id, OpenCall { action, subject, alias: None, changes, is_refused: false });
        let name = call.tool.clone();
        self.facts.push((
            Fact::ToolCalled { call: id, name, action, within: None, response: None },
            content,
        ));
        self.has_called = true;
    }

    pub fn change(&self, path: &str, edit: Edit) -> Change {
        Change::new(&absolute(&self.folder, path), edit)
    }

    /// Replaces the changes guessed from the arguments of the call `id` with those that were
    /// reported.
    pub fn changes(&mut self, id: &str, changes: Vec<Change>) {
        let id = json::ident(id);
        if let Some((_, open)) = self.open.iter_mut().rfind(|(open, _)| *open == id) {
            open.changes = changes;
        }
    }

    pub fn refuse(&mut self, id: &str, finish_with: Option<&str>) {
        let Some((_, open)) = self.open.iter_mut().rfind(|(open, _)| *open == id) else { return };
        (open.is_refused, self.was_last_call_refused) = (true, true);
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
        self.flush();
        self.was_last_call_refused = outcome == Outcome::Refused;
        self.facts.push((Fact::ToolFinished { call: call.clone(), outcome, exit_code }, output));
        let changes = open.changes.into_iter().filter(|_| outcome == Outcome::Ok);
        let events = changes.flat_map(|change| change.events(&call));
        self.facts.extend(events.map(|(_, fact, content)| (fact, content)));
    }

    /// Records tokens. An empty `model` means the run's own.
    pub fn used(&mut self, model: &str, tokens: Tokens) {
        let model = json::ident(if model.is_empty() { &self.model } else { model });
        if tokens.total() > 0 {
            self.usage.push(Usage { model, tokens, ..Usage::default() });
        }
    }

    /// Whether the turn could end here: on a reply, or on a call that was refused.
    pub fn can_end_turn(&self) -> bool {
        self.was_last_call_refused || matches!(self.buffered_text, Some((Fact::AssistantSpoke, _)))
    }

    /// Takes the buffered reply, if `is_wanted` accepts it.
    pub fn take_reply(&mut self, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        let taken = self
            .buffered_text
            .take_if(|(fact, text)| *fact == Fact::AssistantSpoke && is_wanted(text));
        taken.map(|(_, text)| text)
    }

    pub fn end(&mut self, outcome: TurnOutcome, reason: &str) {
        self.flush();
        let reason = api_error::sentence(reason).unwrap_or_else(|| reason.into());
        self.ending = Some(TurnEnding { outcome, reason });
    }

    pub fn close(&mut self) -> (Option<TurnEnding>, Vec<Usage>) {
        self.flush();
        // Some CLIs stop silently after a refusal, and report that as success.
        if let Some(ending) = self.ending.as_mut().filter(|_| self.was_last_call_refused)
            && ending.outcome == TurnOutcome::Completed
        {
            ending.outcome = TurnOutcome::Interrupted;
            ending.reason = "It stopped when a call was refused.".into();
        }
        (self.ending.take(), mem::take(&mut self.usage))
    }
}

/// A token count, which is 0 if it is missing or invalid.
pub(super) fn count(usage: &Json, field: &'static str) -> u64 {
    json::count(usage, field).unwrap_or_default()
}

/// How the turn ended, according to the output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TurnEnding {
    /// The outcome.
    pub outcome: TurnOutcome,
    /// The reason, unless the turn was completed.
    pub reason: String,
}
