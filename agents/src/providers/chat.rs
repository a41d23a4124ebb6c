//! OpenAI's chat completions, as Ollama, llama.cpp, OpenRouter and Gemini speak them.

use serde_json::{Value, json};

use super::{
    error::ModelError,
    wire::{
        ModelRequest, ModelResponse, WireFormat, arguments, count, inclusive_tokens, output,
        reply_text, text, without_nulls,
    },
};
use crate::{
    conversation::{ConversationItem, PartKind, ResponsePart, ToolCall},
    definitions::Effort,
};

pub(super) struct Chat;

impl WireFormat for Chat {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn list(&self) -> &'static str {
        "messages"
    }

    fn body(&self, model: &str, request: &ModelRequest) -> Value {
        let tools = request.tools.iter().map(|it| {
            json!({"type": "function", "function": {"name": it.name, "description": it.description, "parameters": it.schema}})
        });
        without_nulls(json!({
            "model": model,
            "stream": true,
            "stream_options": {"include_usage": true},
            "tools": Value::from_iter(tools),
            // Not every server knows the higher levels.
            "reasoning_effort": request.effort.map(|effort| effort.min(Effort::High)),
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
        }))
    }

    fn opening(&self, system: &str) -> Option<Value> {
        Some(json!({"role": "system", "content": system}))
    }

    fn messages(&self, item: &ConversationItem, is_own: bool) -> Vec<Value> {
        let parts = match item {
            ConversationItem::User(text) => return vec![json!({"role": "user", "content": text})],
            ConversationItem::Response { parts, .. } => parts,
        };
        let carried = |part: &ResponsePart| Some(part.provider_state.clone()).filter(|_| is_own);
        let call = |part: &ResponsePart| {
            let PartKind::Call(call) = &part.kind else { return None };
            let function = json!({"name": call.name, "arguments": arguments(call).to_string()});
            // Gemini refuses a call of its own that comes back without its signature.
            Some(without_nulls(
                json!({"id": call.id, "type": "function", "function": function, "extra_content": carried(part)}),
            ))
        };
        let reasoning = parts.iter().find(|part| matches!(part.kind, PartKind::Reasoning(_)));
        let kind = without_nulls(json!({
            "role": "assistant",
            "content": reply_text(parts),
            "tool_calls": Value::from_iter(parts.iter().filter_map(call)),
            "reasoning_details": reasoning.and_then(carried),
        }));
        let result = |call: &ToolCall| json!({"role": "tool", "tool_call_id": call.id, "content": output(call)});
        [kind].into_iter().chain(item.calls().map(result)).collect()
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
        let delta = &choice["delta"];
        reason(delta, response);
        let piece = text(&delta["content"]);
        match response.parts.iter_mut().find(|part| matches!(part.kind, PartKind::Text(_))) {
            Some(ResponsePart { kind: PartKind::Text(so_far), .. }) => so_far.push_str(piece),
            _ if piece.is_empty() => {}
            _ => response.push(PartKind::Text(piece.into()), Value::Null),
        }
        delta["tool_calls"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|piece| call(piece, response));
        match text(&choice["finish_reason"]) {
            "" => {}
            "content_filter" => {
                return Err(ModelError::permanent(
                    "the provider's filter stopped the response".into(),
                ));
            }
            reason => (response.is_complete, response.is_truncated) = (true, reason == "length"),
        }
        Ok(piece)
    }
}

fn reason(delta: &Value, response: &mut ModelResponse) {
    let piece = delta["reasoning_content"].as_str().unwrap_or(text(&delta["reasoning"]));
    let details = delta["reasoning_details"].as_array().map_or(&[][..], Vec::as_slice);
    if piece.is_empty() && details.is_empty() {
        return;
    }
    match response.parts.iter_mut().find(|part| matches!(part.kind, PartKind::Reasoning(_))) {
        Some(ResponsePart {
            kind: PartKind::Reasoning(so_far),
            provider_state: Value::Array(carried),
        }) => {
            so_far.push_str(piece);
            carried.extend_from_slice(details);
        }
        _ => response.push(PartKind::Reasoning(piece.into()), details.into()),
    }
}

/// Some servers give every call the same index, or none, so a new id or name starts a call too.
fn call(piece: &Value, response: &mut ModelResponse) {
    let (index, function) = (count(&piece["index"]), &piece["function"]);
    let open = response.arguments.iter().rfind(|(own, ..)| *own == index);
    let is_new = match open.and_then(|(_, part, _)| response.parts.get(*part)) {
        Some(ResponsePart { kind: PartKind::Call(open), .. }) => match text(&piece["id"]) {
            "" => open.id.is_empty() && !text(&function["name"]).is_empty(),
            id => id != open.id,
        },
        _ => true,
    };
    if is_new {
        response.push_call(index, &piece["id"], &function["name"], piece["extra_content"].clone());
    }
    match &function["arguments"] {
        whole @ Value::Object(_) => response.add_arguments(index, &whole.to_string()),
        piece => response.add_arguments(index, text(piece)),
    }
}
