//! What an ACP agent's messages tell. Speaking the protocol is the supervisor's job.

use annals_domain::{
    Accuracy, Action, Content, Fact, NoticeKind, Outcome, TitleOrigin, Tokens, TurnOutcome,
    gate::Call,
};

use super::{
    kimi,
    tale::{Tale, count, describe},
};
use crate::{
    change::Edit,
    json::{self, Fields, Json, any_of, text_of},
    recent::Recent,
};

#[derive(Default)]
pub(super) struct Exchange {
    /// The agent's own name, for the sake of its habits.
    agent: String,
    /// The id of the request that has the prompt. What comes before it replays earlier turns.
    prompt: Option<String>,
    /// What has been said of each call so far: an update has only what changed.
    calls: Recent<Call, 256>,
    /// The calls that are over. An agent may say so more than once.
    over: Recent<(), 256>,
    /// The model that was chosen by `session/set_model`, whose response does not name it.
    chosen_model: Option<String>,
    streamed: kimi::Arguments,
}

impl Exchange {
    pub fn sent(&mut self, message: &Json) {
        match message.str("method") {
            "session/prompt" => self.prompt = Some(message.get("id").to_string()),
            "session/set_model" => {
                self.chosen_model = message.get("params").filled("modelId").map(Into::into);
            }
            _ => {}
        }
    }

    pub fn notified(&mut self, message: &Json, tale: &mut Tale) {
        if self.prompt.is_none() || message.str("method") != "session/update" {
            return;
        }
        let update = message.get("params").get("update");
        let text = update.get("content").str("text");
        match update.str("sessionUpdate") {
            "agent_message_chunk" if self.agent == "Copilot" && text.starts_with("Info: ") => {
                tale.notice(NoticeKind::Info, text);
            }
            "agent_message_chunk" => {
                if self.agent == "Copilot" && text.starts_with("Error: ") {
                    tale.pause();
                }
                tale.fragment(Fact::AssistantSpoke, text);
            }
            "agent_thought_chunk" => tale.fragment(Fact::ReasoningNoted, text),
            "tool_call_update"
                if self.over.get(&json::ident(update.str("toolCallId"))).is_some() => {}
            "tool_call" | "tool_call_update" if self.is_streaming(update) => {
                let id = json::ident(update.str("toolCallId"));
                let call = self.merge(self.calls.get(&id), update, &Json::Null);
                self.streamed.note(&id, update);
                self.over.remove(&id);
                self.calls.insert(id, call);
                tale.pause();
            }
            "tool_call" | "tool_call_update" => {
                self.streamed.forget(&json::ident(update.str("toolCallId")));
                self.update(update, update.get("rawInput"), false, tale);
            }
            // Copilot's is only the prompt again.
            "session_info_update" if self.agent != "Copilot" && !update.str("title").is_empty() => {
                let titled = Fact::SessionTitled { origin: TitleOrigin::Generated };
                tale.said.push((titled, Content::text(update.str("title"))));
            }
            _ => {}
        }
    }

    /// Takes a request or a response. The two sides' ids overlap, so only `method` tells which.
    pub fn called(&mut self, message: &Json, tale: &mut Tale) {
        let (params, result) = (message.get("params"), message.get("result"));
        match message.str("method") {
            "session/request_permission" if self.agent == kimi::NAME => {
                self.asked_by_kimi(params.get("toolCall"), tale);
            }
            "session/request_permission" => {
                let request = params.get("toolCall");
                self.update(request, request.get("rawInput"), true, tale);
            }
            "cursor/create_plan" => tale.say(Fact::AssistantSpoke, params.str("plan")),
            "cursor/ask_question" => {
                for question in params.get("questions").items() {
                    tale.say(Fact::AssistantSpoke, question.str("prompt"));
                }
            }
            "" if self.prompt == Some(message.get("id").to_string()) => {
                self.answered(message, tale)
            }
            "" => {
                tale.identify(result.filled("sessionId"));
                if let Some(name) = result.get("agentInfo").filled("name") {
                    self.agent = name.into();
                    tale.version = result.get("agentInfo").filled("version").map(json::ident);
                }
                let options = result.get("configOptions").items();
                let model = options.iter().find(|option| option.str("category") == "model");
                let model = model.and_then(|option| option.filled("currentValue"));
                let model = model.or(result.get("models").filled("currentModelId"));
                if let Some(model) = model.or(self.chosen_model.as_deref()) {
                    tale.model = model.into();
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

    /// Whether `update` has only a piece of the arguments of a call of Kimi's.
    fn is_streaming(&self, update: &Json) -> bool {
        self.agent == kimi::NAME
            && update.get("rawInput").is_null()
            && matches!(update.str("status"), "pending" | "in_progress")
    }

    fn asked_by_kimi(&mut self, request: &Json, tale: &mut Tale) {
        let id = json::ident(request.str("toolCallId"));
        let (arguments, is_whole) = self.streamed.of_request(&id, request);
        if request.str("title") == "Bash" {
            self.calls.insert(&id, describe("shell", Action::RunCommand, &Json::Null));
        }
        let tell = |input: &Json| self.update(request, input, true, tale);
        let is_whole = json::for_each_record(arguments.as_bytes(), tell).is_ok() && is_whole;
        if let Some(call) = self.calls.remove(&id) {
            self.calls.insert(id, Call { is_opaque: call.is_opaque || !is_whole, ..call });
        }
    }

    fn update(&mut self, update: &Json, input: &Json, is_asked: bool, tale: &mut Tale) {
        let id = json::ident(update.str("toolCallId"));
        let call = self.merge(self.calls.get(&id), update, input);
        let status = update.str("status");
        let is_over = matches!(status, "completed" | "failed");
        // OpenCode announces a call before it knows the arguments.
        let is_known = !input.str("command").is_empty() || !call.paths.is_empty();
        if is_asked || is_over || is_known || status == "in_progress" {
            tale.called(&id, &call, input);
        } else {
            tale.pause();
        }
        let content = update.get("content").items();
        let diffs = content.iter().filter(|part| part.str("type") == "diff").map(|diff| {
            let edit = match diff.filled("oldText") {
                // Cursor leaves the header of a patch in a new file's text.
                Some("-- /dev/null") => {
                    Edit::Created(diff.str("newText").split_once('\n').unwrap_or_default().1)
                }
                Some(old) => Edit::Replaced(old, diff.str("newText")),
                None => Edit::Created(diff.str("newText")),
            };
            tale.change(diff.str("path"), edit)
        });
        let diffs = Vec::from_iter(diffs);
        if !diffs.is_empty() {
            tale.changes(&id, diffs);
        }
        if !is_over {
            self.over.remove(&id);
            return self.calls.insert(id, call);
        }
        self.calls.remove(&id);
        self.over.insert(&id, ());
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
        tale.finished(&id, outcome, exit_code, Content::text(output));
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
            update.filled("kind").unwrap_or("tool")
        };
        let name = if action == Action::RunCommand { "shell" } else { name };
        let mut call = describe(known.map_or(name, |known| &known.tool), action, input);
        call.folder = call.folder.or(known.and_then(|known| known.folder.clone()));
        if matches!(action, Action::Read | Action::Edit | Action::Search) {
            let places =
                update.get("locations").items().iter().chain(update.get("content").items());
            call.paths.extend(places.filter_map(|place| place.filled("path")).map(Into::into));
            call.paths.extend(known.into_iter().flat_map(|known| known.paths.clone()));
            let mut seen = std::collections::HashSet::new();
            call.paths.retain(|path| seen.insert(path.clone()));
        }
        if call.subject.is_empty() {
            // Only Gemini's title is the command itself; another's says nothing of what will run.
            let is_told = action != Action::RunCommand || self.agent == "gemini-cli";
            (call.subject, call.is_opaque) = match (known, call.paths.first()) {
                (_, Some(path)) => (path.clone(), call.is_opaque),
                (Some(known), _) if !known.is_opaque && !known.subject.is_empty() => {
                    (known.subject.clone(), false)
                }
                _ => (title.into(), !is_told),
            };
        }
        call
    }

    fn answered(&mut self, response: &Json, tale: &mut Tale) {
        let (result, error) = (response.get("result"), response.get("error"));
        usage(result.get("usage"), tale);
        // Copilot gives the provider's error as if the model had said it.
        let failure =
            tale.take_reply(|reply| self.agent == "Copilot" && reply.starts_with("Error: "));
        match (result.str("stopReason"), failure) {
            ("cancelled", _) => tale.end(TurnOutcome::Interrupted, ""),
            (_, Some(failure)) => tale.end(TurnOutcome::Failed, &failure),
            ("end_turn", _) if self.agent == kimi::NAME && !tale.is_at_rest() => {
                tale.end(TurnOutcome::Failed, kimi::NO_REPLY);
            }
            ("end_turn", _) => tale.end(TurnOutcome::Completed, ""),
            ("", _) => {
                let detail = error.get("data").as_str().unwrap_or(error.get("data").str("details"));
                tale.end(TurnOutcome::Failed, [error.str("message"), detail].join(" ").trim());
            }
            (reason, _) => tale.end(TurnOutcome::Failed, &format!("It stopped early: {reason}.")),
        }
    }
}

/// Agents differ in what their input includes, which their total gives away.
fn usage(usage: &Json, tale: &mut Tale) {
    let (cache_read, cache_write) =
        (count(usage, "cachedReadTokens"), count(usage, "cachedWriteTokens"));
    let (mut input, mut output) = (count(usage, "inputTokens"), count(usage, "outputTokens"));
    if count(usage, "totalTokens") == input + output {
        input = input.saturating_sub(cache_read + cache_write);
    } else {
        output += count(usage, "thoughtTokens");
    }
    tale.used("", Tokens { input, output, cache_read, cache_write });
    // Some report only the last of a turn's responses.
    if let Some(usage) = tale.usage.last_mut().filter(|_| tale.has_called) {
        usage.accuracy = Accuracy::Incomplete;
    }
}
