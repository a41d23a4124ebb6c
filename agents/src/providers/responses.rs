//! OpenAI's Responses API. Nothing is stored there, so reasoning goes back and forth encrypted.

use serde_json::{Value, json};

use super::{
    error::ModelError,
    wire::{
        ModelRequest, ModelResponse, Recipient, WireFormat, arguments, count, data_url,
        inclusive_tokens, output, text, without_nulls,
    },
};
use crate::conversation::{ConversationItem, PartKind, ResponsePart, ToolCall};

pub(super) struct Responses;

impl WireFormat for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn list(&self) -> &'static str {
        "input"
    }

    fn body(&self, request: &ModelRequest, to: &Recipient) -> Value {
        let reasons = to.abilities.reasons.unwrap_or(!to.model.starts_with("gpt-4"));
        let tools = request.tools.iter().map(|it| {
            json!({"type": "function", "name": it.name, "description": it.description, "parameters": it.schema, "strict": false})
        });
        without_nulls(json!({
            "model": to.model,
            "stream": true,
            "store": false,
            "instructions": request.system,
            "tools": Value::from_iter(tools),
            "include": reasons.then_some(["reasoning.encrypted_content"]),
            "reasoning": request.effort.map(|effort| json!({"effort": effort, "summary": "auto"})),
            "max_output_tokens": request.max_tokens,
            "temperature": request.temperature,
        }))
    }

    fn messages(&self, item: &ConversationItem, is_own: bool, to: &Recipient) -> Vec<Value> {
        let (parts, has_valid_reasoning) = match item {
            ConversationItem::User { text, images } => {
                let content = to.content((text, images), "input_text", image);
                return vec![json!({"role": "user", "content": content})];
            }
            ConversationItem::Response { parts, has_valid_reasoning, .. } => {
                (parts, *has_valid_reasoning)
            }
        };
        let kind = |ResponsePart { kind, provider_state }: &ResponsePart| match kind {
            PartKind::Reasoning(text)
                if is_own
                    && has_valid_reasoning
                    && provider_state["encrypted_content"].is_string() =>
            {
                let summary =
                    (!text.is_empty()).then(|| json!({"type": "summary_text", "text": text}));
                let (id, sealed) = (&provider_state["id"], &provider_state["encrypted_content"]);
                Some(
                    json!({"type": "reasoning", "id": id, "summary": Value::from_iter(summary), "encrypted_content": sealed}),
                )
            }
            PartKind::Reasoning(_) => None,
            PartKind::Text(text) => Some(without_nulls(
                json!({"type": "message", "role": "assistant", "content": text, "phase": provider_state["phase"]}),
            )),
            PartKind::Call(call) => {
                let arguments = arguments(call).to_string();
                Some(
                    json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}),
                )
            }
        };
        let result = |call: &ToolCall| json!({"type": "function_call_output", "call_id": call.id, "output": to.content(output(call), "input_text", image)});
        parts.iter().filter_map(kind).chain(item.calls().map(result)).collect()
    }

    fn read<'e>(
        &self,
        event: &'e Value,
        response: &mut ModelResponse,
    ) -> Result<&'e str, ModelError> {
        match text(&event["type"]) {
            "response.output_text.delta" => return Ok(text(&event["delta"])),
            "response.output_item.done" => take(&event["item"], response),
            "response.completed" | "response.incomplete" => {
                let usage = &event["response"]["usage"];
                response.tokens = usage.is_object().then(|| {
                    inclusive_tokens(
                        &usage["input_tokens"],
                        &usage["input_tokens_details"],
                        count(&usage["output_tokens"]),
                    )
                });
                response.is_complete = true;
                match text(&event["response"]["incomplete_details"]["reason"]) {
                    "content_filter" => {
                        return Err(ModelError::permanent(
                            "the provider's filter stopped the response".into(),
                        ));
                    }
                    reason => response.is_truncated = !reason.is_empty(),
                }
            }
            "response.failed" => return Err(ModelError::in_stream(&event["response"]["error"])),
            "error" => return Err(ModelError::in_stream(event)),
            _ => {}
        }
        Ok("")
    }
}

fn image(media_type: &str, data: String) -> Value {
    json!({"type": "input_image", "image_url": data_url(media_type, &data), "detail": "auto"})
}

fn take(item: &Value, response: &mut ModelResponse) {
    let joined = |list: &str| {
        let pieces = item[list].as_array().into_iter().flatten();
        Vec::from_iter(pieces.filter_map(|it| it["text"].as_str().or(it["refusal"].as_str())))
            .join("\n\n")
    };
    match text(&item["type"]) {
        "message" => response.push(
            PartKind::Text(joined("content")),
            without_nulls(json!({"phase": item["phase"]})),
        ),
        "reasoning" => {
            let provider_state =
                json!({"id": item["id"], "encrypted_content": item["encrypted_content"]});
            response.push(PartKind::Reasoning(joined("summary")), provider_state);
        }
        "function_call" => {
            response.push_call(0, &item["call_id"], &item["name"], Value::Null);
            response.add_arguments(0, text(&item["arguments"]));
        }
        _ => {}
    }
}
