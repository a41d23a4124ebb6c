//! Writes a hook's reply in the form that each agent understands.

use annals_domain::WaitingFor;
use serde_json::{Map, Value, json};

use super::{HookEvent, HookInput, HookedAgent, Request};

/// What a hook tells its agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Carry on as if there were no hook.
    Pass,
    /// Ask the person about the call, for this reason.
    Ask(String),
    /// Do not make the call, for this reason.
    Deny(String),
    /// Do no more work, for this reason.
    Stop(String),
    /// The person allowed the call, or approved the plan.
    Allow,
    /// The person answered the question in these words.
    Answer(String),
}

impl Reply {
    /// The JSON to print in reply to `input`, with a `warning` for the person.
    pub fn to_json(&self, input: &HookInput, warning: Option<&str>) -> Value {
        let mut json = match (&input.event, self) {
            (_, Self::Pass) => json!({}),
            (HookEvent::Asking(_, request), _) => {
                let decision = self.decision_on(request);
                json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})
            }
            (HookEvent::Prompt, Self::Stop(reason)) => {
                json!({"decision": "block", "reason": reason})
            }
            (_, Self::Ask(reason)) => verdict(input.agent, "ask", reason),
            (_, Self::Deny(reason) | Self::Stop(reason)) => verdict(input.agent, "deny", reason),
            // Only the person allows a call, and only when the agent has asked.
            (_, Self::Allow | Self::Answer(_)) => json!({}),
        };
        // Codex takes `continue` for a broken hook, and would then make the call.
        if let (Self::Stop(reason), HookEvent::BeforeCall(_)) = (self, &input.event)
            && input.agent != HookedAgent::Codex
        {
            (json["continue"], json["stopReason"]) = (false.into(), reason.as_str().into());
        }
        if let Some(warning) = warning {
            json["systemMessage"] = warning.into();
        }
        json
    }

    fn decision_on(&self, request: &Request) -> Value {
        let mut input = request.input.clone();
        match self {
            Self::Allow if request.wants == WaitingFor::Permission => json!({"behavior": "allow"}),
            // A tool that asks the person is let through only with its input.
            Self::Allow => json!({"behavior": "allow", "updatedInput": input}),
            Self::Answer(words) => {
                let answers = answers(&input, words);
                input.as_object_mut().map(|fields| fields.insert("answers".into(), answers.into()));
                json!({"behavior": "allow", "updatedInput": input})
            }
            Self::Ask(reason) | Self::Deny(reason) | Self::Stop(reason) => {
                json!({"behavior": "deny", "message": reason})
            }
            Self::Pass => Value::Null,
        }
    }
}

fn verdict(agent: HookedAgent, verdict: &str, reason: &str) -> Value {
    match agent {
        HookedAgent::Gemini if verdict == "ask" => {
            json!({"decision": verdict, "systemMessage": reason})
        }
        HookedAgent::Gemini => json!({"decision": verdict, "reason": reason}),
        HookedAgent::ClaudeCode | HookedAgent::Codex => json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": verdict,
            "permissionDecisionReason": reason,
        }}),
    }
}

/// A single question gets all of `words`, and each of several its line.
fn answers(input: &Value, words: &str) -> Map<String, Value> {
    let questions = input["questions"].as_array().into_iter().flatten();
    let questions = Vec::from_iter(questions.filter_map(|it| it["question"].as_str()));
    let lines = words.splitn(questions.len(), '\n').map(str::trim);
    questions.into_iter().zip(lines).map(|(asked, line)| (asked.into(), line.into())).collect()
}
