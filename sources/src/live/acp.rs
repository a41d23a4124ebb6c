//! Reads the messages of an ACP agent. The supervisor speaks the protocol.

use annals_domain::{
    Accuracy, Action, Content, Fact, NoticeKind, Outcome, TitleOrigin, Tokens, TurnOutcome,
    gate::Call,
};

use super::{
    kimi,
    stream::{LiveStream, count, describe},
};
use crate::{
    change::Edit,
    json::{self, Fields, Json, any_of, text_of},
    recent_map::RecentMap,
};

#[derive(Default)]
pub(super) struct AcpSession {
    /// The name that the agent reports, which selects the workarounds for it.
    agent: String,
    /// The id of the request that carries the prompt. Earlier updates replay previous turns.
    prompt: Option<String>,
    /// What is known of each call so far, since an update holds only what changed.
    calls: RecentMap<Call, 256>,
    /// The calls that have finished. An agent may report that more than once.
    finished: RecentMap<(), 256>,
    /// The model that was chosen by `session/set_model`, whose response does not name it.
    chosen_model: Option<String>,
    streamed: kimi::StreamedArguments,
}

impl AcpSession {
    pub fn sent(&mut self, message: &Json) {
        match message.str("method") {
            "session/prompt" => self.prompt = Some(message.get("id").to_string()),
            "session/set_model" => {
                self.chosen_model = message.get("params").non_empty("modelId").map(Into::into);
            }
            _ => {}
        }
    }

    pub fn notified(&mut self, message: &Json, stream: &mut LiveStream) {
        if self.prompt.is_none() || message.str("method") != "session/update" {
            return;
        }
        let update = message.get("params").get("update");
        let text = update.get("content").str("text");
        match update.str("sessionUpdate") {
            "agent_message_chunk" if self.agent == "Copilot" && text.starts_with("Info: ") => {
                stream.notice(NoticeKind::Info, text);
            }
            "agent_message_chunk" => {
                if self.agent == "Copilot" && text.starts_with("Error: ") {
                    stream.flush();
                }
                stream.fragment(Fact::AssistantSpoke, text);
            }
            "agent_thought_chunk" => stream.fragment(Fact::ReasoningNoted, text),
            "tool_call_update"
                if self.finished.get(&json::ident(update.str("toolCallId"))).is_some() => {}
            "tool_call" | "tool_call_update" if self.is_streaming(update) => {
                let id = json::ident(update.str("toolCallId"));
                let call = self.merge(self.calls.get(&id), update, &Json::Null);
                self.streamed.note(&id, update);
                self.finished.remove(&id);
                self.calls.insert(id, call);
                stream.flush();
            }
            "tool_call" | "tool_call_update" => {
                self.streamed.forget(&json::ident(update.str("toolCallId")));
                self.update(update, update.get("rawInput"), false, stream);
            }
            // Copilot's title only repeats the prompt.
            "session_info_update" if self.agent != "Copilot" && !update.str("title").is_empty() => {
                let titled = Fact::SessionTitled { origin: TitleOrigin::Generated };
                stream.facts.push((titled, Content::text(update.str("title"))));
            }
            _ => {}
        }
    }

    /// Handles a request or a response. The two sides' ids overlap, so `method` decides which it
    /// is.
    pub fn called(&mut self, message: &Json, stream: &mut LiveStream) {
        let (params, result) = (message.get("params"), message.get("result"));
        match message.str("method") {
            "session/request_permission" if self.agent == kimi::NAME => {
                self.asked_by_kimi(params.get("toolCall"), stream);
            }
            "session/request_permission" => {
                let request = params.get("toolCall");
                self.update(request, request.get("rawInput"), true, stream);
            }
            "cursor/create_plan" => stream.say(Fact::AssistantSpoke, params.str("plan")),
            "cursor/ask_question" => {
                for question in params.get("questions").items() {
                    stream.say(Fact::AssistantSpoke, question.str("prompt"));
                }
            }
            "" if self.prompt == Some(message.get("id").to_string()) => {
                self.answered(message, stream)
            }
            "" => {
                stream.identify(result.non_empty("sessionId"));
                if let Some(name) = result.get("agentInfo").non_empty("name") {
                    self.agent = name.into();
                    stream.version = result.get("agentInfo").non_empty("version").map(json::ident);
                }
                let options = result.get("configOptions").items();
                let model = options.iter().find(|option| option.str("category") == "model");
                let model = model.and_then(|option| option.non_empty("currentValue"));
                let model = model.or(result.get("models").non_empty("currentModelId"));
                if let Some(model) = model.or(self.chosen_model.as_deref()) {
                    stream.model = model.into();
                }
            }
            _ => {}
        }
    }

    pub fn requested(&self, id: &str) -> Option<Call> {
        // The agent would not ask if the call were harmless.
        let call = self.calls.get(id)?.clone();
        let says_too_little = match call.action {
            Action::Read | Action::Search => call.paths.is_empty(),
            action => action == Action::Other,
        };
        Some(Call { is_opaque: call.is_opaque || says_too_little, ..call })
    }

    pub fn using_file(&mut self, path: &str, writes: bool) -> Option<(String, Call)> {
        let uses = |call: &Call| {
            (call.action == Action::Edit || call.action == Action::Read && !writes)
                && call.paths.iter().any(|named| named == path)
        };
        let found = self.calls.iter_mut().rfind(|(_, call)| uses(call));
        found.map(|(id, call)| (id.into(), call.clone()))
    }

    /// Whether `update` holds only part of the arguments of a Kimi call.
    fn is_streaming(&self, update: &Json) -> bool {
        self.agent == kimi::NAME
            && update.get("rawInput").is_null()
            && matches!(update.str("status"), "pending" | "in_progress")
    }

    fn asked_by_kimi(&mut self, request: &Json, stream: &mut LiveStream) {
        let id = json::ident(request.str("toolCallId"));
        let (arguments, is_whole) = self.streamed.of_request(&id, request);
        if request.str("title") == "Bash" {
            self.calls.insert(&id, describe("shell", Action::RunCommand, &Json::Null));
        }
        let emit = |input: &Json| self.update(request, input, true, stream);
        let is_whole = json::for_each_record(arguments.as_bytes(), emit).is_ok() && is_whole;
        if let Some(call) = self.calls.remove(&id) {
            self.calls.insert(id, Call { is_opaque: call.is_opaque || !is_whole, ..call });
        }
    }

    fn update(&mut self, update: &Json, input: &Json, is_asked: bool, stream: &mut LiveStream) {
        let id = json::ident(update.str("toolCallId"));
        let call = self.merge(self.calls.get(&id), update, input);
        let status = update.str("status");
        let is_finished = matches!(status, "completed" | "failed");
        // OpenCode announces a call before it knows the arguments.
        let is_known = !input.str("command").is_empty() || !call.paths.is_empty();
        if is_asked || is_finished || is_known || status == "in_progress" {
            stream.called(&id, &call, input);
        } else {
            stream.flush();
        }
        let content = update.get("content").items();
        let diffs = content.iter().filter(|part| part.str("type") == "diff").map(|diff| {
            let edit = match diff.non_empty("oldText") {
                // Cursor leaves the header of a patch in a new file's text.
                Some("-- /dev/null") => {
                    Edit::Created(diff.str("newText").split_once('\n').unwrap_or_default().1)
                }
                Some(old) => Edit::Replaced(old, diff.str("newText")),
                None => Edit::Created(diff.str("newText")),
            };
            stream.change(diff.str("path"), edit)
        });
        let diffs = Vec::from_iter(diffs);
        if !diffs.is_empty() {
            stream.changes(&id, diffs);
        }
        if !is_finished {
            self.finished.remove(&id);
            return self.calls.insert(id, call);
        }
        self.calls.remove(&id);
        self.finished.insert(&id, ());
        let raw = update.get("rawOutput");
        let texts =
            content.iter().map(|part| text_of(part.get("content"))).filter(|it| !it.is_empty());
        let mut output = Vec::from_iter(texts).join("\n");
        if output.is_empty() {
            let said = raw.as_str().or(any_of(raw, &["content", "output", "message", "error"]));
            output =
                said.map_or_else(|| [raw.str("stdout"), raw.str("stderr")].concat(), Into::into);
        }
        let in_contents =
            raw.get("contents").items().iter().find_map(|it| it.get("exitCode").as_i64());
        let exit_code = raw.get("metadata").get("exit").as_i64().or(in_contents);
        let in_words =
            || kimi::exit_code(&output).filter(|_| self.agent == kimi::NAME && status == "failed");
        let exit_code = exit_code.or(raw.get("exitCode").as_i64()).or_else(in_words);
        let outcome = if status == "completed" { Outcome::Ok } else { Outcome::Failed };
        stream.finished(&id, outcome, exit_code, Content::text(output));
    }

    fn merge(&self, known: Option<&Call>, update: &Json, input: &Json) -> Call {
        let title = update.str("title");
        let action = match update.str("kind") {
            "execute" => Action::RunCommand,
            "read" => Action::Read,
            "edit" | "delete" | "move" => Action::Edit,
            "search" => Action::Search,
            "" => known.map_or(Action::Other, |known| known.action),
            _ => Action::Other,
        };
        // The protocol gives a tool no name, though some agents put it where the title belongs.
        let is_name =
            !title.is_empty() && title.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let name = if is_name && action == Action::Other {
            title
        } else {
            update.non_empty("kind").unwrap_or("tool")
        };
        let name = if action == Action::RunCommand { "shell" } else { name };
        let mut call = describe(known.map_or(name, |known| &known.tool), action, input);
        call.folder = call.folder.or(known.and_then(|known| known.folder.clone()));
        if matches!(action, Action::Read | Action::Edit | Action::Search) {
            let places =
                update.get("locations").items().iter().chain(update.get("content").items());
            call.paths.extend(places.filter_map(|place| place.non_empty("path")).map(Into::into));
            call.paths.extend(known.into_iter().flat_map(|known| known.paths.clone()));
            let mut seen = std::collections::HashSet::new();
            call.paths.retain(|path| seen.insert(path.clone()));
        }
        if call.subject.is_empty() {
            // Only Gemini puts the command itself in the title. Other titles do not say what will
            // run.
            let is_described = action != Action::RunCommand || self.agent == "gemini-cli";
            (call.subject, call.is_opaque) = match (known, call.paths.first()) {
                (_, Some(path)) => (path.clone(), call.is_opaque),
                (Some(known), _) if !known.is_opaque && !known.subject.is_empty() => {
                    (known.subject.clone(), false)
                }
                _ => (title.into(), !is_described),
            };
        }
        call
    }

    fn answered(&mut self, response: &Json, stream: &mut LiveStream) {
        let (result, error) = (response.get("result"), response.get("error"));
        usage(result.get("usage"), stream);
        // Copilot reports a provider's error as a reply from the model.
        let failure =
            stream.take_reply(|reply| self.agent == "Copilot" && reply.starts_with("Error: "));
        match (result.str("stopReason"), failure) {
            ("cancelled", _) => stream.end(TurnOutcome::Interrupted, ""),
            (_, Some(failure)) => stream.end(TurnOutcome::Failed, &failure),
            ("end_turn", _) if self.agent == kimi::NAME && !stream.can_end_turn() => {
                stream.end(TurnOutcome::Failed, kimi::NO_REPLY);
            }
            ("end_turn", _) => stream.end(TurnOutcome::Completed, ""),
            ("", _) => {
                let detail = error.get("data").as_str().unwrap_or(error.get("data").str("details"));
                stream.end(TurnOutcome::Failed, [error.str("message"), detail].join(" ").trim());
            }
            (reason, _) => stream.end(TurnOutcome::Failed, &format!("It stopped early: {reason}.")),
        }
    }
}

/// Agents differ in whether the input includes cached tokens, which the total reveals.
fn usage(usage: &Json, stream: &mut LiveStream) {
    let (cache_read, cache_write) =
        (count(usage, "cachedReadTokens"), count(usage, "cachedWriteTokens"));
    let (mut input, mut output) = (count(usage, "inputTokens"), count(usage, "outputTokens"));
    if count(usage, "totalTokens") == input + output {
        input = input.saturating_sub(cache_read + cache_write);
    } else {
        output += count(usage, "thoughtTokens");
    }
    stream.used("", Tokens { input, output, cache_read, cache_write });
    // Some report only the last of a turn's responses.
    if let Some(usage) = stream.usage.last_mut().filter(|_| stream.has_called) {
        usage.accuracy = Accuracy::Incomplete;
    }
}
