//! Reads the JSON that an agent gives its hook.

use std::path::{Path, PathBuf};

use annals_domain::{Action, RecordKey, SessionId, WaitingFor, gate::Call, text};
use serde_json::Value;

use super::{HookedAgent, status};
use crate::{
    json::{self, Fields, Json},
    live,
    vendors::gemini,
};

const MAX_ARGUMENT_BYTES: usize = 12_000;

/// One run of a hook.
#[derive(Debug)]
pub struct HookInput {
    /// Whose hook it is.
    pub agent: HookedAgent,
    /// The session that the person started.
    pub session: SessionId,
    /// That session, or the sub-agent of it that is acting.
    pub caller: SessionId,
    /// The folder in which the agent is working.
    pub folder: String,
    /// Where the agent says whether it is waiting, if it does.
    pub status_folder: Option<PathBuf>,
    /// What is happening.
    pub event: HookEvent,
}

/// When a hook is run.
#[derive(Debug)]
pub enum HookEvent {
    /// The person has sent a prompt.
    Prompt,
    /// The agent is about to make a call.
    BeforeCall(ToolUse),
    /// It asks the person about a call.
    Asking(ToolUse, Request),
    /// A call has ended.
    AfterCall(ToolUse),
    /// The agent has stopped working.
    TurnOver,
    /// The person has left the session.
    SessionOver,
    /// Nothing that Annals acts on.
    Other,
}

/// A tool call, as a hook sees it.
#[derive(Debug)]
pub struct ToolUse {
    /// The agent's id for it. Gemini CLI gives none, and nobody gives one when asking.
    pub id: Option<String>,
    /// The same before the call and when asking about it, so that the id can be looked up.
    pub digest: RecordKey,
    /// What it does.
    pub call: Call,
}

/// What an agent asks.
#[derive(Debug)]
pub struct Request {
    /// The kind of answer that it needs.
    pub wants: WaitingFor,
    /// The questions, the plan, or the call's arguments.
    pub text: String,
    /// The answers on offer, if there is a single question.
    pub options: Vec<String>,
    /// Each question with the answers on offer, if there are several.
    pub parts: Vec<(String, Vec<String>)>,
    /// Whether the text is a diff.
    pub is_diff: bool,
    /// The call's input, which some replies must repeat.
    pub(super) input: Value,
}

impl HookInput {
    /// Reads what `agent` wrote to its hook. `None` unless that names a session.
    pub fn read(agent: HookedAgent, payload: &[u8]) -> Option<Self> {
        let mut input = None;
        json::for_each_record(payload, |hook| input = Self::of(agent, hook)).ok().and(input)
    }

    fn of(agent: HookedAgent, hook: &Json) -> Option<Self> {
        let id = json::ident(hook.non_empty("session_id")?);
        let session = SessionId::derive(agent.name(), &id, None);
        let caller = match (hook.non_empty("agent_id").map(json::ident), agent) {
            (Some(own), HookedAgent::ClaudeCode) => {
                SessionId::derive(agent.name(), &id, Some(&own))
            }
            (Some(own), _) => SessionId::derive(agent.name(), &own, None),
            (None, _) => session,
        };
        let tool = || ToolUse::of(agent, caller, hook);
        let event = match hook.str("hook_event_name") {
            "UserPromptSubmit" | "BeforeAgent" => HookEvent::Prompt,
            "PreToolUse" | "BeforeTool" => HookEvent::BeforeCall(tool()),
            "PermissionRequest" => {
                let tool = tool();
                let request = Request::of(&tool.call, hook.get("tool_input"));
                HookEvent::Asking(tool, request)
            }
            "Notification" if hook.str("notification_type") == "ToolPermission" => {
                gemini_dialog(hook.get("details"))
            }
            "PostToolUse" | "PostToolUseFailure" | "AfterTool" => HookEvent::AfterCall(tool()),
            "Stop" | "StopFailure" | "Interrupt" | "AfterAgent" => HookEvent::TurnOver,
            "SessionEnd" => HookEvent::SessionOver,
            _ => HookEvent::Other,
        };
        let transcript = hook.non_empty("transcript_path").map(Path::new);
        let status_folder =
            transcript.filter(|_| agent == HookedAgent::ClaudeCode).and_then(status::folder_beside);
        Some(Self { agent, session, caller, folder: hook.str("cwd").into(), status_folder, event })
    }
}

impl ToolUse {
    fn of(agent: HookedAgent, caller: SessionId, hook: &Json) -> Self {
        let (name, input) = (hook.str("tool_name"), hook.get("tool_input"));
        let call = match agent {
            HookedAgent::ClaudeCode => live::claude_code::hooked_call(hook),
            HookedAgent::Codex => live::codex::hooked_call(hook),
            HookedAgent::Gemini => gemini_call(name, input),
        };
        // Codex adds its reason to a command's input when it asks, and Claude Code adds the plan.
        let arguments = match call.action {
            Action::Other if WaitingFor::of_tool(name).is_none() => json::to_text(input),
            _ => call.subject.clone(),
        };
        let digest = RecordKey::derive(&[&caller.to_string(), name, &arguments]);
        Self { id: hook.non_empty("tool_use_id").map(json::ident), digest, call }
    }
}

fn gemini_call(tool: &str, input: &Json) -> Call {
    let mut call = live::describe(tool, gemini::tools::action(tool), input);
    if tool == "read_many_files" {
        let patterns = ["include", "paths"].into_iter().flat_map(|field| input.get(field).items());
        call.paths.extend(patterns.filter_map(Json::as_str).map(Into::into));
    }
    call
}

/// Gemini CLI describes its dialog, and not the call.
fn gemini_dialog(dialog: &Json) -> HookEvent {
    let (tool, action) = match dialog.str("type") {
        "exec" => ("run_shell_command", Action::RunCommand),
        "edit" => ("the edit", Action::Edit),
        "mcp" => (dialog.str("toolName"), Action::Other),
        "info" => ("web_fetch", Action::Other),
        other => (other, Action::Other),
    };
    let request = Request {
        wants: WaitingFor::of_tool(tool).unwrap_or(WaitingFor::Permission),
        text: shown(json::first_of(dialog, &["fileDiff", "prompt"])),
        options: Vec::new(),
        parts: Vec::new(),
        is_diff: action == Action::Edit,
        input: Value::Null,
    };
    let call = live::describe(tool, action, dialog);
    HookEvent::Asking(ToolUse { id: None, digest: RecordKey::derive(&[]), call }, request)
}

impl Request {
    fn of(call: &Call, input: &Json) -> Self {
        let wants = WaitingFor::of_tool(&call.tool).unwrap_or(WaitingFor::Permission);
        let (questions, diff) = (input.get("questions").items(), proposed_diff(call, input));
        let is_diff = diff.is_some();
        let text = match wants {
            WaitingFor::Permission => diff.unwrap_or_else(|| arguments(call, input)),
            WaitingFor::Plan => input.str("plan").into(),
            WaitingFor::Question => Vec::from_iter(questions.iter().map(with_options)).join("\n"),
        };
        let (options, parts) = match questions {
            _ if wants != WaitingFor::Question => Default::default(),
            [only] => (labels(only), Vec::new()),
            several => (
                Vec::new(),
                several.iter().map(|it| (it.str("question").into(), labels(it))).collect(),
            ),
        };
        Self { wants, text, options, parts, is_diff, input: input.into() }
    }
}

/// The question, and what is said of each answer on offer.
fn with_options(question: &Json) -> String {
    let described = |option: &Json| {
        Some(format!("\n  {}: {}", option.str("label"), option.non_empty("description")?))
    };
    question.str("question").to_owned()
        + &String::from_iter(question.get("options").items().iter().filter_map(described))
}

/// The change that one of Claude Code's file tools would make, whose place in the file is not known.
fn proposed_diff(call: &Call, input: &Json) -> Option<String> {
    let new = ["new_string", "content"].into_iter().find_map(|field| input.get(field).as_str());
    let new = new.filter(|_| call.action == Action::Edit && !input.flag("replace_all"))?;
    let marked = |sign, text: &str| {
        String::from_iter(shown(text).lines().map(|line| format!("{sign}{line}\n")))
    };
    Some(format!("@@ @@\n{}{}", marked('-', input.str("old_string")), marked('+', new)))
}

fn shown(value: &str) -> String {
    let start = text::clip(value, MAX_ARGUMENT_BYTES);
    format!("{start}{}", if start.len() < value.len() { "… (cut short)" } else { "" })
}

fn labels(question: &Json) -> Vec<String> {
    question.get("options").items().iter().map(|option| option.str("label").into()).collect()
}

/// The arguments that the call's subject does not show already.
fn arguments(call: &Call, input: &Json) -> String {
    let fields = input.as_object().into_iter().flat_map(|object| object.iter());
    let line = |(name, value): (&str, &Json)| {
        let value = json::to_text(value);
        (value != call.subject).then(|| format!("{name}: {}", shown(&value)))
    };
    Vec::from_iter(fields.filter_map(line)).join("\n")
}
