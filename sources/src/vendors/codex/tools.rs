//! Tool calls, direct or inside `exec` scripts, and the items that say what really ran.
//!
//! An item's id matches a direct call's id, but nothing in a script: there the command decides.
//! Items can come after the call's output; they then amend it, by having the same key.

use annals_domain::{Action, Content, Fact, NoticeKind, Outcome, RecordKey};
use serde::{Deserialize, Serialize};

use super::{
    background::{BackgroundCall, BackgroundCalls, Handle},
    files::{self, PrintCommand},
    messages,
    output::{self, CallResult, Progress},
    script,
    thread::Thread,
};
use crate::{
    change::Change,
    json::{self, Fields, Json},
    path,
    recent_map::RecentMap,
    sink::Sink,
};

const SCRIPT_TOOL: &str = "exec";
const MAX_PATCH_BYTES: usize = 256 << 10;
const SUBJECT_FIELDS: &[&str] = &["cmd", "command", "path", "query", "url", "task_name", "message"];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ToolCalls {
    /// Recent calls by id. Finished ones are kept too, because items can arrive late.
    recent: RecentMap<Call, 64>,
    background: BackgroundCalls,
}

#[derive(Serialize, Deserialize)]
struct Call {
    kind: Kind,
    /// Some providers number calls from zero again and again, so an id alone is no key.
    scope: String,
    reuses: u32,
    /// Whether an item has reported its end, which its output then only repeats.
    itemised: bool,
    answered: bool,
    /// Whether the script that made it has printed its result.
    printed: bool,
    /// The running command or script that it asks about.
    polls: Option<Handle>,
    printing: Option<PrintCommand>,
    /// The requested patch, kept until the call ends in case no item reports the changes.
    patch: Option<String>,
    /// How its MCP server said that it ended, which its output does not repeat.
    #[serde(default)]
    reported: Option<Outcome>,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Kind {
    Direct,
    Script,
    /// Written in the script `within`; `command` is a digest of what it runs.
    Scripted {
        within: String,
        action: Action,
        command: Option<RecordKey>,
    },
}

fn action(tool: &str) -> Action {
    match tool {
        "exec_command" | "shell" | "shell_command" | "local_shell" | "container.exec" => {
            Action::RunCommand
        }
        "apply_patch" => Action::Edit,
        "view_image" | "read_file" => Action::Read,
        "web_search" | "grep_files" | "list_dir" => Action::Search,
        "spawn_agent" => Action::Delegate,
        _ => Action::Other,
    }
}

impl ToolCalls {
    pub fn called(&mut self, item: &Json, thread: &mut Thread, sink: &mut Sink) {
        let name = item.non_empty("name").unwrap_or(item.str("type").trim_end_matches("_call"));
        let id =
            item.non_empty("call_id").map_or_else(|| thread.next_id("call", sink), json::ident);
        let given = ["arguments", "input", "action"].map(|field| item.get(field));
        let given = given.into_iter().find(|value| !value.is_null()).unwrap_or(&Json::Null);
        let parsed =
            item.non_empty("arguments").and_then(|text| serde_json::from_str::<Json>(text).ok());
        let input = parsed.as_ref().unwrap_or(given);

        let script = input.as_str().filter(|_| name == SCRIPT_TOOL);
        let content = Content { input: input.into(), ..Content::subject(subject(name, input)) };
        self.open(
            &id,
            name,
            if script.is_some() { Kind::Script } else { Kind::Direct },
            content,
            thread,
            sink,
        );
        let named = |field: &'static str| json::ident(&json::to_text(input.get(field)));
        match name {
            "web_search" => self.finish(&id, CallResult::new(Outcome::Ok, ""), thread, sink),
            "write_stdin" => self.latest_polls(Handle::Process(named("session_id"))),
            "wait" if !input.get("cell_id").is_null() => {
                self.latest_polls(Handle::Script(named("cell_id")));
            }
            _ => {}
        }

        for (index, call) in script.map(script::calls).unwrap_or_default().into_iter().enumerate() {
            let action = action(call.tool);
            let content = match (&call.argument, action) {
                (None, Action::RunCommand) => continue,
                (Some(patch), Action::Edit) => Content::subject(patched_files(patch)),
                (argument, _) => run_in(call.folder, argument.clone().unwrap_or_default()),
            };
            let command = call
                .argument
                .filter(|_| action == Action::RunCommand)
                .map(|command| digest(&command));
            let kind = Kind::Scripted { within: id.clone(), action, command };
            self.open(&format!("{id}/{}", index + 1), call.tool, kind, content, thread, sink);
            if let Some(process) = call.process.filter(|_| call.tool == "write_stdin") {
                self.latest_polls(Handle::Process(json::ident(process)));
            }
        }
    }

    /// The provider runs this tool itself, so one record holds the call and the picture.
    pub fn image_generated(&mut self, item: &Json, thread: &mut Thread, sink: &mut Sink) {
        let id = item.non_empty("id").map_or_else(|| thread.next_id("image", sink), json::ident);
        let request = Content::subject(item.str("revised_prompt"));
        self.open(&id, "image_generation", Kind::Direct, request, thread, sink);
        let image = item.non_empty("result").and_then(|data| json::image("image/png", data));
        let outcome = if image.is_some() { Outcome::Ok } else { Outcome::Unknown };
        let fact = Fact::ToolFinished { call: id.clone(), outcome, exit_code: None };
        let content = Content { images: Vec::from_iter(image), ..Content::default() };
        thread.emit(&self.key(&id), fact, content, sink);
    }

    pub fn answered(&mut self, item: &Json, thread: &mut Thread, sink: &mut Sink) {
        let id = json::ident(item.str("call_id"));
        let output = item.get("output");
        let output = if output.is_object() { output.get("content") } else { output };
        let mut texts = messages::texts(output);
        let (mut script, mut itemised, mut patch) = (None, false, None);
        if let Some((_, call)) = self.recent.iter_mut().find(|(known, _)| *known == id) {
            call.answered = true;
            (itemised, patch) = (call.itemised, call.patch.take());
            let has_status = texts.first().is_some_and(|text| text.starts_with("Script "));
            script = match &call.polls {
                Some(cell) if has_status => self.background.call_id(cell).map(String::from),
                _ => (call.kind == Kind::Script).then(|| id.clone()),
            };
        }
        // The results that a script prints belong to the commands it ran.
        let mut results = Vec::new();
        if script.is_some() {
            texts.retain(|text| {
                CallResult::of_json(text).map(|result| results.push(result)).is_none()
                    && *text != "{}"
            });
        }
        let mut ending = CallResult::of_output(&texts.join("\n"));
        if let Some(script) = &script {
            ending.text = ending.text.trim().into();
            self.end_scripted(script, &mut ending, results, thread, sink);
        }
        self.follow(&id, &mut ending, thread, sink);
        if matches!(ending.outcome, Outcome::Ok | Outcome::Unknown) {
            let reported = self.recent.get(&id).and_then(|call| call.reported);
            ending.outcome = reported.unwrap_or(ending.outcome);
        }
        if !itemised {
            let printing = self.recent.get(&id).and_then(|call| call.printing.as_ref());
            // The header, which the ending lacks, is where some versions say that output was cut.
            let seen = printing.filter(|_| !texts.iter().any(|text| files::is_cut(text)));
            let seen = seen.and_then(|printing| printing.file_seen(&id, &ending));
            let patch = patch.filter(|_| ending.text.starts_with("Success."));
            let content = Content { text: ending.text, ..messages::parts(output) };
            let fact = Fact::ToolFinished {
                call: id.clone(),
                outcome: ending.outcome,
                exit_code: ending.exit_code,
            };
            for (fact, content) in [(fact, content)].into_iter().chain(seen) {
                thread.emit(&self.key(&id), fact, content, sink);
            }
            self.report(&id, patch.as_deref().map(files::asked).unwrap_or_default(), thread, sink);
        }
    }

    pub fn command_ended(&mut self, item: &Json, thread: &mut Thread, sink: &mut Sink) {
        let command = command_line(item.get("command"));
        let mut ending =
            CallResult::of_command(item.get("exit_code").as_i64(), item.str("aggregated_output"));
        if item.str("source") == "user_shell" {
            thread.emit_next(Fact::CommandTyped, Content::subject(format!("!{command}")), sink);
            let fact = Fact::NoticeGiven { notice: NoticeKind::CommandOutput };
            return thread.emit_next(fact, Content::text(ending.text), sink);
        }
        if item.str("status") == "declined" {
            ending.outcome = Outcome::Refused;
        }
        let printing = PrintCommand::of(&command, item.non_empty("cwd"));
        let id = self.call_of(item, "exec_command", Some(digest(&command)), command, thread, sink);
        let seen = printing.and_then(|printing| printing.file_seen(&id, &ending));
        if ending.progress == Progress::Ended {
            self.background.remove(&self.key(&id));
        }
        self.finish(&id, ending, thread, sink);
        if let Some((fact, content)) = seen {
            thread.emit(&self.key(&id), fact, content, sink);
        }
    }

    pub fn mcp_call_ended(&mut self, item: &Json, thread: &Thread, sink: &mut Sink) {
        let id = json::ident(item.non_empty("call_id").unwrap_or(item.str("id")));
        let Some((_, call)) = self.recent.iter_mut().find(|(known, _)| *known == id) else {
            return;
        };
        // An event wraps the result in `Ok` or `Err`, and an item does not.
        let result = item.get("result");
        let error = result.non_empty("Err").or(item.get("error").non_empty("message"));
        let result = Some(result.get("Ok")).filter(|it| it.is_object()).unwrap_or(result);
        let outcome = match error {
            Some(error) => output::failure(error),
            None if result.flag("isError") || item.str("status") == "failed" => Outcome::Failed,
            None => Outcome::Ok,
        };
        call.reported = Some(outcome);
        if call.answered {
            let text =
                error.map_or_else(|| messages::parts(result.get("content")).text, Into::into);
            self.finish(&id, CallResult::new(outcome, text), thread, sink);
        }
    }

    pub fn files_changed(&mut self, item: &Json, thread: &mut Thread, sink: &mut Sink) {
        // Codex writes these in no fixed order, and copies must agree on their keys.
        let mut changes: Vec<_> = item.get("changes").iter_object().into_iter().flatten().collect();
        changes.sort_by_key(|(path, _)| *path);
        let paths = changes.iter().map(|(path, _)| *path).collect::<Vec<_>>().join(", ");
        let id = self.call_of(item, "apply_patch", None, paths, thread, sink);
        let outcome = match item.str("status") {
            "declined" => Outcome::Refused,
            "failed" => Outcome::Failed,
            _ if item.get("success").as_bool() == Some(false) => Outcome::Failed,
            _ => Outcome::Ok,
        };
        let text = [item.str("stdout"), item.str("stderr")].concat();
        self.finish(&id, CallResult::new(outcome, text), thread, sink);

        if outcome == Outcome::Ok {
            let changes = changes.into_iter().map(|(path, details)| files::change(path, details));
            self.report(&id, changes.collect(), thread, sink);
        }
    }

    fn report(&self, id: &str, changes: Vec<Change>, thread: &Thread, sink: &mut Sink) {
        for (index, change) in changes.into_iter().enumerate() {
            let fact = Fact::FileChanged { call: id.into(), change: change.kind };
            thread.emit(&format!("{} {index}", self.key(id)), fact, change.into_content(), sink);
        }
    }

    fn open(
        &mut self,
        id: &str,
        name: &str,
        kind: Kind,
        content: Content,
        thread: &Thread,
        sink: &mut Sink,
    ) {
        let within = match &kind {
            Kind::Scripted { within, .. } => Some(within.clone()),
            Kind::Direct | Kind::Script => None,
        };
        let fact = Fact::ToolCalled {
            call: id.into(),
            name: json::ident(name),
            action: action(name),
            within,
            response: None,
        };
        let scope = thread.current_scope(sink);
        // An unanswered call that comes again is the same call.
        let earlier = self.recent.get(id).filter(|earlier| earlier.scope == scope);
        let reuses = earlier.map_or(0, |earlier| earlier.reuses + u32::from(earlier.answered));
        let printing = (action(name) == Action::RunCommand && kind == Kind::Direct)
            .then(|| PrintCommand::of(&content.subject, content.input["workdir"].as_str()))
            .flatten();
        let patch = content.input.as_str().or(content.input["input"].as_str());
        let patch =
            patch.filter(|patch| action(name) == Action::Edit && patch.len() <= MAX_PATCH_BYTES);
        let call = Call {
            kind,
            scope,
            reuses,
            itemised: false,
            answered: false,
            printed: false,
            polls: None,
            printing,
            patch: patch.map(Into::into),
            reported: None,
        };
        self.recent.insert(id, call);
        thread.emit(&self.key(id), fact, content, sink);
    }

    fn latest_polls(&mut self, handle: Handle) {
        if let Some((_, call)) = self.recent.iter_mut().next_back() {
            call.polls = Some(handle);
        }
    }

    /// Notes a call that is still running, or amends the result of one whose end a poll has seen.
    fn follow(&mut self, id: &str, result: &mut CallResult, thread: &Thread, sink: &mut Sink) {
        let Some(call) = self.recent.get(id) else { return };
        match (&call.polls, &result.progress) {
            (Some(handle), _) => {
                if let Some(ended) = self.background.polled(handle, result) {
                    let CallResult { outcome, exit_code, .. } = *result;
                    let fact = Fact::ToolFinished { call: ended.id, outcome, exit_code };
                    thread.emit(&ended.key, fact, Content::text(ended.output), sink);
                }
                // It is the command that has yet to end. The poll did what was asked.
                if matches!(result.progress, Progress::Running(_)) {
                    result.outcome = Outcome::Ok;
                }
            }
            (None, Progress::Running(handle)) if !call.itemised => {
                let (key, output) = (self.key(id), result.text.clone());
                self.background.started(handle, BackgroundCall { id: id.into(), key, output });
            }
            (None, _) => {}
        }
    }

    fn key(&self, id: &str) -> String {
        self.recent
            .get(id)
            .map_or_else(|| id.into(), |call| format!("{} {id} {}", call.scope, call.reuses))
    }

    fn finish(&self, id: &str, ending: CallResult, thread: &Thread, sink: &mut Sink) {
        let CallResult { outcome, exit_code, text, .. } = ending;
        thread.emit(
            &self.key(id),
            Fact::ToolFinished { call: id.into(), outcome, exit_code },
            Content::text(text),
            sink,
        );
    }

    /// The call that an item reports on. One that a script computed is opened here.
    fn call_of(
        &mut self,
        item: &Json,
        tool: &str,
        runs: Option<RecordKey>,
        subject: String,
        thread: &Thread,
        sink: &mut Sink,
    ) -> String {
        let item_id = json::ident(item.non_empty("call_id").unwrap_or(item.str("id")));
        let is_written_as = |call: &Call| matches!(call.kind, Kind::Scripted { action: does, command, .. } if does == action(tool) && command == runs);
        let candidates = self
            .recent
            .iter_mut()
            .filter(|(id, call)| *id == item_id || !call.itemised && is_written_as(call));
        // A call that is still running is a likelier match than one that was abandoned.
        let best = candidates.min_by_key(|(id, call)| (*id != item_id, call.answered));
        if let Some((id, call)) = best {
            call.itemised = true;
            return id.into();
        }
        let scripts = self.recent.iter_mut().rev().filter(|(_, call)| call.kind == Kind::Script);
        if let Some((script, _)) = scripts.min_by_key(|(_, call)| call.answered) {
            let kind =
                Kind::Scripted { within: script.into(), action: Action::Other, command: None };
            let content = run_in(item.non_empty("cwd").map(path::of_uri), subject);
            self.open(&item_id, tool, kind, content, thread, sink);
            self.recent
                .iter_mut()
                .next_back()
                .into_iter()
                .for_each(|(_, call)| call.itemised = true);
        }
        item_id
    }

    /// Finishes the calls of a script that no item has reported, using the script's own output.
    fn end_scripted(
        &mut self,
        script_id: &str,
        script: &mut CallResult,
        results: Vec<CallResult>,
        thread: &Thread,
        sink: &mut Sink,
    ) {
        let calls: Vec<_> = self
            .recent
            .iter_mut()
            .filter_map(|(id, call)| match &call.kind {
                Kind::Scripted { within, command, .. } if within == script_id && !call.printed => {
                    Some((id, command.is_some() || call.polls.is_some(), call))
                }
                _ => None,
            })
            .collect();
        // Results can be told apart only if there is one for each command, or for each up to a failure.
        let commands = calls.iter().filter(|(_, is_command, _)| *is_command).count();
        let line_up =
            results.len() == commands || results.len() < commands && script.outcome != Outcome::Ok;
        let mut results = results.into_iter();
        let is_running = matches!(script.progress, Progress::Running(_));
        let mut error = (script.outcome != Outcome::Ok && !is_running).then_some(script.outcome);

        let mut endings = Vec::new();
        for (id, is_command, call) in calls {
            let was_answered = std::mem::replace(&mut call.answered, true);
            let result = (is_command && line_up).then(|| results.next()).flatten();
            call.printed = result.is_some();
            if call.itemised || is_running && was_answered && !call.printed {
                continue;
            }
            let ending = result.unwrap_or_else(|| {
                let (outcome, text) = match error.take() {
                    Some(outcome) => (outcome, script.text.clone()),
                    None if script.outcome == Outcome::Ok
                        && (!is_command || call.polls.is_some()) =>
                    {
                        (Outcome::Ok, String::new())
                    }
                    None => (Outcome::Unknown, String::new()),
                };
                CallResult::new(outcome, text)
            });
            endings.push((id.to_owned(), ending));
        }
        for (id, mut ending) in endings {
            self.follow(&id, &mut ending, thread, sink);
            self.finish(&id, ending, thread, sink);
        }
        for unclaimed in results {
            script.text.push_str(if script.text.is_empty() { "" } else { "\n" });
            script.text.push_str(&unclaimed.text);
        }
    }
}

/// The content of a script's call, which names its `folder` as a direct call does.
fn run_in(folder: Option<String>, subject: String) -> Content {
    let input = folder.map(|folder| serde_json::json!({"workdir": folder})).unwrap_or_default();
    Content { input, ..Content::subject(subject) }
}

fn digest(command: &str) -> RecordKey {
    RecordKey::derive(&[command])
}

fn subject(tool: &str, input: &Json) -> String {
    if action(tool) == Action::Edit {
        return patched_files(input.as_str().unwrap_or(input.str("input")));
    }
    let mut arguments = SUBJECT_FIELDS.iter().map(|field| command_line(input.get(*field)));
    arguments.find(|argument| !argument.is_empty()).unwrap_or_default()
}

/// A command as it would be typed, without the shell that Codex wraps it in.
fn command_line(command: &Json) -> String {
    let quoted = |word: &&str| {
        let plain = |c: char| c.is_alphanumeric() || "-_./=:,@%+".contains(c);
        if !word.is_empty() && word.chars().all(plain) {
            (*word).to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    match command.items().iter().filter_map(Json::as_str).collect::<Vec<_>>().as_slice() {
        [] => command.as_str().unwrap_or_default().into(),
        [shell, "-lc" | "-c", line] if shell.ends_with("sh") => (*line).into(),
        [_, .., "-Command", line] => (*line).into(),
        words => words.iter().map(quoted).collect::<Vec<_>>().join(" "),
    }
}

fn patched_files(patch: &str) -> String {
    let files =
        patch.lines().filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(" File: ")?.1));
    files.collect::<Vec<_>>().join(", ")
}
