//! A response's tool calls. Each is recorded twice, under different ids and names: first as the
//! editor showed it, with the user's consent, and at the end as the model made it, with its
//! arguments and result. Calls are keyed by their number, so that the second amends the first.

use std::collections::{HashMap, HashSet, VecDeque};

use annals_domain::{Action, ChangeKind, Content, Decider, Fact, Outcome};

use super::{edits, markdown, native, path_of};
use crate::{
    change::Change,
    json::{self, Fields, Json},
    record::Record,
    sink::Sink,
    vendors::copilot::tools,
};

/// The prefixes of failed tools' results.
const FAILURES: [&str; 4] =
    ["ERROR", "String replacement failed", "Applying patch failed", "Failed to edit"];
/// How many of the model's unmatched calls are searched for a match.
const MATCH_WINDOW: usize = 32;

pub(super) struct Calls<'a> {
    record: &'a Record,
    /// The model's calls that have not been matched yet.
    made: VecDeque<&'a Json<'a>>,
    results: HashMap<&'a str, &'a Json<'a>>,
    count: usize,
    /// The last call that edits, and the files that it is known to have changed.
    editing: (String, Vec<String>),
    /// The files that the editor recorded edits of.
    edited: HashSet<String>,
    /// The files whose next edit a call's arguments spell out, which is more than the editor keeps.
    described: HashSet<String>,
}

impl<'a> Calls<'a> {
    pub fn of(request: &'a Json<'a>, record: &'a Record) -> Self {
        let metadata = request.get("result").get("metadata");
        let rounds = metadata.get("toolCallRounds").items().iter();
        let made = VecDeque::from_iter(rounds.flat_map(|round| round.get("toolCalls").items()));
        let editing = made.iter().filter(|made| action(made.str("name")) == Action::Edit);
        let changes = editing
            .flat_map(|made| tools::changes(&Json::from(&json::embedded(made.str("arguments")))));
        let described = changes.filter(is_described).map(|it| respelt(it.path)).collect();
        let groups =
            request.get("response").items().iter().filter(|it| it.str("kind") == "textEditGroup");
        Self {
            record,
            made,
            described,
            edited: groups.map(|group| path_of(group).trim().into()).collect(),
            results: metadata.get("toolCallResults").iter_object().into_iter().flatten().collect(),
            count: 0,
            editing: (format!("{} edit", record.id), Vec::new()),
        }
    }

    pub fn invoked(&mut self, shown: &Json, sink: &mut Sink) {
        let (id, tool) = (shown.non_empty("toolCallId"), shown.str("toolId"));
        let near = || self.made.iter().take(MATCH_WINDOW);
        let is_same_id = |made: &&Json| made.str("id").split("__vscode").next() == id;
        let is_alike = |made: &&Json| action(made.str("name")) == action(tool);
        // The model's own record has nothing of what a sub-agent did.
        let is_own =
            shown.non_empty("subAgentInvocationId").is_none() && !shown.flag("fromSubAgent");
        let index = near().position(is_same_id).or_else(|| near().position(is_alike));
        let made = index.filter(|_| is_own).and_then(|index| self.made.remove(index));
        self.call(shown, made.unwrap_or(&Json::Null), sink);
    }

    /// The editor applied edits to a file's text.
    pub fn edited_text(&mut self, group: &Json, sink: &mut Sink) {
        let path = path_of(group);
        if !path.is_empty() && !self.described.contains(path.trim()) {
            self.emit(edits::change(path.trim(), group.get("edits")), sink);
        }
    }

    /// The editor noted only that a file changed.
    pub fn edited(&mut self, part: &Json, sink: &mut Sink) {
        let kind = match part.str("editKind") {
            "create" => ChangeKind::Created,
            "delete" => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        self.changed(Change::of(path_of(part).trim(), kind), sink);
    }

    /// The editor created, deleted or renamed files.
    pub fn moved(&mut self, part: &Json, sink: &mut Sink) {
        for edit in part.get("edits").items() {
            let (old, new) = (path_of(edit.get("oldResource")), path_of(edit.get("newResource")));
            let (path, kind) = match (old.is_empty(), new.is_empty()) {
                (true, _) => (&new, ChangeKind::Created),
                (_, true) => (&old, ChangeKind::Deleted),
                _ => (&new, ChangeKind::Modified),
            };
            let mut change = Change::of(path, kind);
            change.from = (kind == ChangeKind::Modified).then_some(old);
            self.changed(change, sink);
        }
    }

    /// Reads the calls that the editor did not show.
    pub fn finish(mut self, sink: &mut Sink) {
        while let Some(made) = self.made.pop_front() {
            self.call(&Json::Null, made, sink);
        }
    }

    fn call(&mut self, shown: &Json, made: &Json, sink: &mut Sink) {
        self.count += 1;
        let (record, number) = (self.record, self.count.to_string());
        let call = format!("{} {number}", record.id);
        let name = json::ident(made.non_empty("name").unwrap_or(shown.str("toolId")));
        let (action, data) = (action(&name), shown.get("toolSpecificData"));
        let given = made.non_empty("arguments").or(shown.get("resultDetails").non_empty("input"));
        let input = given.map_or_else(|| data.get("rawInput").into(), json::embedded);
        let arguments = Json::from(&input);
        let changes = if action == Action::Edit { tools::changes(&arguments) } else { Vec::new() };
        let subject = subject(action, shown, tools::subject(action, &arguments, &changes));
        let fact =
            Fact::ToolCalled { call: call.clone(), name, action, within: None, response: None };
        record.emit(&number, fact, Content { input, ..Content::subject(subject) }, sink);

        let consent = consent(shown.get("isConfirmed"));
        if let Some((allowed, by)) = consent {
            let fact = Fact::PermissionDecided { call: call.clone(), allowed, by };
            record.emit(&number, fact, Content::default(), sink);
        }
        let result = self.results.get(made.str("id")).copied();
        let output = output(shown, result.unwrap_or(&Json::Null));
        let exit_code = data.get("terminalCommandState").get("exitCode").as_i64();
        let has_failed = shown.get("resultDetails").flag("isError")
            || exit_code.is_some_and(|code| code != 0)
            || action != Action::RunCommand && FAILURES.iter().any(|it| output.starts_with(it));
        let outcome = match consent {
            Some((false, _)) => Outcome::Refused,
            _ if has_failed => Outcome::Failed,
            _ if action == Action::RunCommand && exit_code.is_none() => Outcome::Unknown,
            _ if result.is_some() || shown.flag("isComplete") => Outcome::Ok,
            _ => Outcome::Unknown,
        };
        let fact = Fact::ToolFinished { call: call.clone(), outcome, exit_code };
        record.emit(&number, fact, Content::text(output), sink);

        if action == Action::Edit {
            self.editing = (call, Vec::new());
        }
        for mut change in changes.into_iter().filter(|_| outcome == Outcome::Ok) {
            change.path = respelt(change.path);
            if is_described(&change) {
                self.described.insert(change.path.clone());
            } else if self.edited.contains(&change.path) {
                self.described.remove(&change.path);
                continue;
            }
            self.changed(change, sink);
        }
    }

    /// Emits `change`, unless the last call is known to have changed that file.
    fn changed(&mut self, change: Change, sink: &mut Sink) {
        let mut known = self.editing.1.iter().rev().take(MATCH_WINDOW);
        if !change.path.is_empty() && !known.any(|it| *it == change.path) {
            self.emit(change, sink);
        }
    }

    fn emit(&mut self, change: Change, sink: &mut Sink) {
        let (call, paths) = &mut self.editing;
        paths.push(change.path.clone());
        for (part, fact, content) in change.events(call) {
            self.record.emit(&format!("{call} {}{part}", paths.len()), fact, content, sink);
        }
    }
}

fn is_described(change: &Change) -> bool {
    !change.diff.is_empty() || change.kind != ChangeKind::Modified
}

/// The model and the editor spell a Windows path differently. This gives the editor's spelling.
fn respelt(path: String) -> String {
    if path.get(1..2) == Some(":") { native(&format!("/{path}")) } else { path }
}

fn action(tool: &str) -> Action {
    tools::action(tool, &Json::Null)
}

/// For a command, this is what ran after any edit by the user.
fn subject(action: Action, shown: &Json, asked_for: &str) -> String {
    let data = shown.get("toolSpecificData");
    let versions = ["userEdited", "toolEdited", "original"];
    let command = versions.iter().find_map(|version| data.get("commandLine").non_empty(version));
    let message = shown.get("invocationMessage");
    let file = message.get("uris").iter_object().and_then(|mut uris| uris.next());
    match (command.or(data.non_empty("command")), file, action) {
        (Some(command), ..) => command.into(),
        _ if !asked_for.is_empty() => asked_for.into(),
        (_, Some((_, uri)), _) => path_of(uri),
        (.., Action::Read | Action::Edit | Action::RunCommand) => String::new(),
        _ => markdown(message).into(),
    }
}

/// Older versions have a flag here, which is also true when nobody was asked.
fn consent(confirmed: &Json) -> Option<(bool, Decider)> {
    match confirmed.get("type").as_u64() {
        Some(0 | 5) => Some((false, Decider::Person)),
        Some(2 | 3) => Some((true, Decider::Rule)),
        Some(4) => Some((true, Decider::Person)),
        _ => (confirmed.as_bool() == Some(false)).then_some((false, Decider::Person)),
    }
}

fn output(shown: &Json, result: &Json) -> String {
    let mut output = String::new();
    for part in result.get("content").items() {
        output.push_str(markdown(part));
        add_text(part.get("value").get("node"), &mut output);
    }
    if output.is_empty() {
        let details = shown.get("resultDetails").get("output");
        output.push_str(shown.get("toolSpecificData").get("terminalCommandOutput").str("text"));
        output.extend(details.items().iter().chain([details]).map(markdown));
    }
    output
}

/// A result can be a tree of the elements that it was rendered from.
fn add_text(node: &Json, output: &mut String) {
    if node.flag("lineBreakBefore") && !output.is_empty() && !output.ends_with('\n') {
        output.push('\n');
    }
    output.push_str(node.str("text"));
    node.get("children").items().iter().for_each(|child| add_text(child, output));
}
