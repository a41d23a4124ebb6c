//! OpenAI's chat completions, as llama.cpp, DeepSeek, Kimi, OpenRouter and Gemini speak them.

use serde_json::{Value, json};

use super::{
    error::ModelError,
    schema,
    wire::{
        ModelRequest, ModelResponse, Recipient, WireFormat, arguments, count, data_url,
        inclusive_tokens, output, reasoning, reply_text, text, without_nulls,
    },
};
use crate::conversation::{ConversationItem, PartKind, ResponsePart, ToolCall};

/// The names that servers give to reasoning. It goes back under the name that it came in.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// These models' servers refuse a call that comes back without reasoning.
const NEED_REASONING: [&str; 2] = ["deepseek", "kimi"];
/// OpenRouter caches a prompt for these makers only if it is asked to.
const CACHE_ON_REQUEST: [&str; 3] = ["anthropic/", "qwen/", "openrouter/"];
/// What Gemini takes as the signature of a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// The format, with what one provider adds to it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Chat {
    Plain,
    Gemini,
    OpenRouter,
}

impl WireFormat for Chat {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn body(&self, request: &ModelRequest, to: &Recipient) -> Value {
        let caches = *self == Self::OpenRouter
            && !request.is_one_off
            && CACHE_ON_REQUEST.iter().any(|maker| to.model.contains(maker));
        let fit = if to.model.contains("gemini") { schema::for_gemini } else { Value::clone };
        without_nulls(json!({
            "model": to.model,
            "stream": true,
            "stream_options": {"include_usage": true},
            "tools": tools(request, fit),
            "cache_control": caches.then(|| json!({"type": "ephemeral"})),
            "reasoning_effort": request.effort,
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
        }))
    }

    fn opening(&self, system: &str) -> Option<Value> {
        Some(json!({"role": "system", "content": system}))
    }

    fn messages(&self, item: &ConversationItem, is_own: bool, to: &Recipient) -> Vec<Value> {
        let user = |shown| json!({"role": "user", "content": to.content(shown, "text", image)});
        let (parts, has_valid_reasoning) = match item {
            ConversationItem::User { text, images } => return vec![user((text, images))],
            ConversationItem::Response { parts, has_valid_reasoning, .. } => {
                (parts, *has_valid_reasoning)
            }
        };
        let calls = self.calls(parts, is_own);
        let mut reply = json!({"role": "assistant", "content": reply_text(parts)});
        let is_strict = NEED_REASONING.iter().any(|it| to.model.to_lowercase().contains(it));
        match reasoning(parts).filter(|_| is_own) {
            Some((_, Value::Array(details))) if has_valid_reasoning && !details.is_empty() => {
                reply["reasoning_details"] = details.iter().filter(is_signed).cloned().collect();
            }
            Some((thought, Value::String(field))) if !thought.is_empty() => {
                reply[field] = thought.into();
            }
            // Kimi takes an empty one for none.
            _ if is_strict && !calls.is_empty() => reply[REASONING_FIELDS[0]] = " ".into(),
            _ => {}
        }
        reply["tool_calls"] = calls.into();
        let result = |call: &ToolCall| json!({"role": "tool", "tool_call_id": call.id, "content": output(call).0});
        // A tool's message can hold only text.
        let images = item.calls().filter(|call| !call.images.is_empty());
        let images = images.map(|call| {
            let shown = (&*format!("The images from the call {}:", call.id), &call.images[..]);
            json!({"role": "user", "content": to.content(shown, "text", image)})
        });
        [without_nulls(reply)].into_iter().chain(item.calls().map(result)).chain(images).collect()
    }

    fn read<'e>(
        &self,
        event: &'e Value,
        response: &mut ModelResponse,
    ) -> Result<&'e str, ModelError> {
        let (choice, usage) = (&event["choices"][0], &event["usage"]);
        if usage.is_object() {
            // Gemini includes reasoning tokens only in the total.
            let unprompted =
                count(&usage["total_tokens"]).saturating_sub(count(&usage["prompt_tokens"]));
            let output = count(&usage["completion_tokens"]).max(unprompted);
            response.tokens = Some(inclusive_tokens(
                &usage["prompt_tokens"],
                &usage["prompt_tokens_details"],
                output,
            ));
        }
        // The name is stored as a fact, which can never be erased.
        if let Some(model) = event["model"].as_str().filter(|it| is_model_name(it)) {
            response.model = Some(model.into());
        }
        let delta = &choice["delta"];
        reason(delta, response);
        response.add_text(text(&delta["content"]));
        delta["tool_calls"].as_array().into_iter().flatten().for_each(|it| call(it, response));
        finish(text(&choice["finish_reason"]), response);
        Ok(text(&delta["content"]))
    }
}

impl Chat {
    fn calls(self, parts: &[ResponsePart], is_own: bool) -> Vec<Value> {
        let calls = parts.iter().filter_map(|part| {
            let PartKind::Call(call) = &part.kind else { return None };
            let function = json!({"name": call.name, "arguments": arguments(call).to_string()});
            let signature = is_own.then_some(&part.provider_state);
            Some(without_nulls(
                json!({"id": call.id, "type": "function", "function": function, "extra_content": signature}),
            ))
        });
        let mut calls = Vec::from_iter(calls);
        // Gemini refuses a response whose first call has no signature.
        if let Some(first) = calls.first_mut().filter(|it| it["extra_content"].is_null())
            && self == Self::Gemini
        {
            first["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}});
        }
        calls
    }
}

pub(super) fn tools(request: &ModelRequest, fit: fn(&Value) -> Value) -> Value {
    Value::from_iter(request.tools.iter().map(|it| {
        json!({"type": "function", "function": {"name": it.name, "description": it.description, "parameters": fit(&it.schema)}})
    }))
}

fn image(media_type: &str, data: String) -> Value {
    json!({"type": "image_url", "image_url": {"url": data_url(media_type, &data)}})
}

fn is_model_name(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.bytes().all(|it| it.is_ascii_graphic())
}

/// Its provider state is OpenRouter's list of details, or else the field that it came in.
fn reason(delta: &Value, response: &mut ModelResponse) {
    let field = REASONING_FIELDS.into_iter().find(|field| !text(&delta[field]).is_empty());
    let details = delta["reasoning_details"].as_array().filter(|it| !it.is_empty());
    if field.is_none() && details.is_none() {
        return;
    }
    let state = response.add_reasoning(field.map_or("", |field| text(&delta[field])));
    if !state.is_array() {
        *state = if details.is_some() { json!([]) } else { field.into() };
    }
    if let Value::Array(merged) = state {
        details.into_iter().flatten().filter(|it| it.is_object()).for_each(|it| merge(merged, it));
    }
}

/// A detail's text comes in pieces and its signature last. Only the whole is taken back.
fn merge(details: &mut Vec<Value>, piece: &Value) {
    let field = text(&piece["type"]).trim_start_matches("reasoning.");
    let open = details.last_mut().filter(|last| {
        ["text", "summary"].contains(&field)
            && (&last["type"], &last["index"]) == (&piece["type"], &piece["index"])
            && text(&last["signature"]).is_empty()
    });
    let Some(open) = open else { return details.push(piece.clone()) };
    for (name, value) in piece.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null()) {
        match &mut open[name] {
            Value::String(so_far) if name == field => so_far.push_str(text(value)),
            old => old.clone_from(value),
        }
    }
}

/// Claude and Gemini refuse their own reasoning if it comes back unsigned.
fn is_signed(detail: &&Value) -> bool {
    let format = detail["format"].as_str().unwrap_or("anthropic-claude-v1");
    detail["type"] != "reasoning.text"
        || !["anthropic-claude-v1", "google-gemini-v1"].contains(&format)
        || !text(&detail["signature"]).is_empty()
}

/// Some servers give every call the same index, or none, so a new id or name starts a call too.
fn call(piece: &Value, response: &mut ModelResponse) {
    let (index, function) = (count(&piece["index"]), &piece["function"]);
    let open = response.arguments.iter().rfind(|(own, ..)| *own == index);
    let open = open.and_then(|(_, part, _)| response.parts.get_mut(*part)).filter(|part| {
        let PartKind::Call(open) = &part.kind else { return false };
        match text(&piece["id"]) {
            "" => !open.id.is_empty() || text(&function["name"]).is_empty(),
            id => id == open.id,
        }
    });
    match (open, piece["extra_content"].clone()) {
        (None, signature) => response.push_call(index, &piece["id"], &function["name"], signature),
        (Some(_), Value::Null) => {}
        (Some(open), signature) => open.provider_state = signature,
    }
    match &function["arguments"] {
        whole @ Value::Object(_) => response.add_arguments(index, &whole.to_string()),
        piece => response.add_arguments(index, text(piece)),
    }
}

/// Only the reasons known to be good complete a turn, since servers have many for a bad end.
pub(super) fn finish(reason: &str, response: &mut ModelResponse) {
    const PASSING: [&str; 4] =
        ["malformed", "unexpected_tool_call", "error", "insufficient_system"];
    let stopped = || format!("the provider stopped the response: {reason:.200}");
    match reason.to_lowercase().as_str() {
        "" => return,
        "stop" | "tool_calls" | "function_call" | "tool_use" | "end_turn" | "stop_sequence"
        | "eos" | "eos_token" => {}
        "length" | "max_tokens" | "model_length" => response.is_truncated = true,
        other if PASSING.iter().any(|it| other.contains(it)) => {
            response.failure = Some(ModelError::transient(stopped()));
        }
        _ => response.failure = Some(ModelError::permanent(stopped())),
    }
    response.is_complete = true;
}
