//! Ollama's own chat API. Its OpenAI-compatible one cannot set the size of the context, and drops
//! the oldest messages without a word when that is full.

use annals_domain::Tokens;
use serde_json::{Value, json};

use super::{
    chat,
    error::ModelError,
    wire::{
        ModelRequest, ModelResponse, Recipient, WireFormat, arguments, count, output, reasoning,
        reply_text, text, without_nulls,
    },
};
use crate::{
    conversation::{ConversationItem, ToolCall},
    definitions::Effort,
};

pub(super) struct Ollama;

impl WireFormat for Ollama {
    fn path(&self) -> &'static str {
        "/api/chat"
    }

    fn streams_lines(&self) -> bool {
        true
    }

    fn body(&self, request: &ModelRequest, to: &Recipient) -> Value {
        let options = json!({
            "num_ctx": to.abilities.context_window,
            "num_predict": request.max_tokens,
            "temperature": request.temperature,
        });
        without_nulls(json!({
            "model": to.model,
            "stream": true,
            "tools": chat::tools(request, Value::clone),
            "think": request.effort.map(|effort| effort.min(Effort::High)),
            "options": without_nulls(options),
            // A full context must be an error, which leads to a summary.
            "truncate": false,
            "shift": false,
        }))
    }

    fn opening(&self, system: &str) -> Option<Value> {
        Some(json!({"role": "system", "content": system}))
    }

    fn messages(&self, item: &ConversationItem, is_own: bool, to: &Recipient) -> Vec<Value> {
        let message = |role: &str, (text, images)| {
            let (text, images) = to.shown(text, images);
            let images = Value::from_iter(images.into_iter().map(|(_, data)| data));
            without_nulls(json!({"role": role, "content": text, "images": images}))
        };
        let parts = match item {
            ConversationItem::User { text, images } => {
                return vec![message("user", (text, images))];
            }
            ConversationItem::Response { parts, .. } => parts,
        };
        let call = |call: &ToolCall| json!({"id": call.id, "function": {"name": call.name, "arguments": arguments(call)}});
        let reply = without_nulls(json!({
            "role": "assistant",
            "content": reply_text(parts),
            "thinking": reasoning(parts).filter(|_| is_own).map(|(thought, _)| thought),
            "tool_calls": Value::from_iter(item.calls().map(call)),
        }));
        let results = item.calls().map(|call| {
            let mut result = message("tool", output(call));
            (result["tool_name"], result["tool_call_id"]) = (json!(call.name), json!(call.id));
            result
        });
        [reply].into_iter().chain(results).collect()
    }

    fn read<'e>(
        &self,
        event: &'e Value,
        response: &mut ModelResponse,
    ) -> Result<&'e str, ModelError> {
        let message = &event["message"];
        if let Some(thought) = message["thinking"].as_str().filter(|it| !it.is_empty()) {
            response.add_reasoning(thought);
        }
        response.add_text(text(&message["content"]));
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            response.push_call(0, &call["id"], &call["function"]["name"], Value::Null);
            response.add_arguments(0, &call["function"]["arguments"].to_string());
        }
        if event["done"] == true {
            let (input, output) = (count(&event["prompt_eval_count"]), count(&event["eval_count"]));
            response.tokens = Some(Tokens { input, output, ..Tokens::default() });
            chat::finish(event["done_reason"].as_str().unwrap_or("stop"), response);
        }
        Ok(text(&message["content"]))
    }
}
