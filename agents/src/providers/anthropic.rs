//! Anthropic's Messages API.

use annals_domain::Outcome;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{
    abilities::Feature,
    error::ModelError,
    wire::{
        ModelRequest, ModelResponse, Recipient, WireFormat, arguments, output, text, without_nulls,
    },
};
use crate::conversation::{ConversationItem, PartKind, ResponsePart, ToolCall};

/// The longest reply of a model that is in no data.
const MAX_TOKENS: u64 = 32_000;
/// From this version on a model decides how long it thinks; before, it is given a budget.
const ADAPTIVE_SINCE: (u32, u32) = (4, 6);
const BUDGETS: [u64; 5] = [2048, 8192, 16_000, 24_000, 30_000];
const MIN_BUDGET: u64 = 1024;
const PROGRESS_NOTES_BETA: &str = "thinking-display-updates-2026-08-18";

pub(super) struct Messages;

impl WireFormat for Messages {
    fn path(&self) -> &'static str {
        "/v1/messages"
    }

    fn begin(
        &self,
        post: RequestBuilder,
        request: &ModelRequest,
        to: &Recipient,
        response: &mut ModelResponse,
    ) -> RequestBuilder {
        let post = post.header("anthropic-version", "2023-06-01");
        response.has_progress_notes = wants_progress_notes(request, to);
        match response.has_progress_notes {
            true => post.header("anthropic-beta", PROGRESS_NOTES_BETA),
            false => post,
        }
    }

    fn body(&self, request: &ModelRequest, to: &Recipient) -> Value {
        let model = to.model;
        let max_tokens = request.max_tokens.or(to.abilities.longest_reply).unwrap_or(MAX_TOKENS);
        let is_adaptive = version(model).is_some_and(|version| version >= ADAPTIVE_SINCE);
        let budget = request.effort.map(|effort| BUDGETS[effort as usize].min(max_tokens / 4 * 3));
        let thinking = match budget.filter(|budget| *budget >= MIN_BUDGET) {
            // Thinking and a temperature cannot be combined.
            _ if request.is_one_off || request.temperature.is_some() => Value::Null,
            _ if wants_progress_notes(request, to) => {
                json!({"type": "adaptive", "display": "updates"})
            }
            _ if is_adaptive => json!({"type": "adaptive", "display": "summarized"}),
            Some(budget) => json!({"type": "enabled", "budget_tokens": budget}),
            None => Value::Null,
        };
        // The cache marker on the system prompt survives compaction. The other follows the
        // conversation.
        let cached = (!request.is_one_off).then(|| json!({"type": "ephemeral"}));
        let tools = request.tools.iter().map(
            |it| json!({"name": it.name, "description": it.description, "input_schema": it.schema}),
        );
        without_nulls(json!({
            "model": model,
            "stream": true,
            "max_tokens": max_tokens,
            "system": [without_nulls(json!({"type": "text", "text": request.system, "cache_control": cached}))],
            "cache_control": cached,
            "tools": Value::from_iter(tools),
            "thinking": thinking,
            "output_config": request.effort.filter(|_| is_adaptive).map(|it| json!({"effort": it})),
            "temperature": request.temperature,
        }))
    }

    fn messages(&self, item: &ConversationItem, is_own: bool, to: &Recipient) -> Vec<Value> {
        let (parts, has_valid_reasoning) = match item {
            ConversationItem::User { text, images } => {
                return vec![
                    json!({"role": "user", "content": to.content((text, images), "text", image)}),
                ];
            }
            ConversationItem::Response { parts, has_valid_reasoning, .. } => {
                (parts, *has_valid_reasoning)
            }
        };
        let block = |ResponsePart { kind, provider_state }: &ResponsePart| match kind {
            PartKind::Reasoning(_) if !(is_own && has_valid_reasoning) => None,
            PartKind::Reasoning(_) if provider_state["data"].is_string() => {
                Some(json!({"type": "redacted_thinking", "data": provider_state["data"]}))
            }
            PartKind::Reasoning(text) => {
                let signature = provider_state["signature"].as_str().filter(|it| !it.is_empty())?;
                Some(json!({"type": "thinking", "thinking": text, "signature": signature}))
            }
            PartKind::Text(note)
                if is_own && has_valid_reasoning && provider_state["signature"].is_string() =>
            {
                let signature = &provider_state["signature"];
                Some(json!({"type": "thinking", "thinking": note, "signature": signature}))
            }
            PartKind::Text(text) => {
                (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
            }
            PartKind::Call(call) => Some(
                json!({"type": "tool_use", "id": id(call), "name": call.name, "input": arguments(call)}),
            ),
        };
        let result = |call: &ToolCall| {
            let is_error = !matches!(call.result, Some((Outcome::Ok, _)));
            json!({"type": "tool_result", "tool_use_id": id(call), "content": to.content(output(call), "text", image), "is_error": is_error})
        };
        let kind: [(_, Vec<Value>); 2] = [
            ("assistant", parts.iter().filter_map(block).collect()),
            ("user", item.calls().map(result).collect()),
        ];
        let kind = kind.into_iter().filter(|(_, content)| !content.is_empty());
        kind.map(|(role, content)| json!({"role": role, "content": content})).collect()
    }

    fn read<'e>(
        &self,
        event: &'e Value,
        response: &mut ModelResponse,
    ) -> Result<&'e str, ModelError> {
        let (block, delta, index) =
            (&event["content_block"], &event["delta"], super::wire::count(&event["index"]));
        // Each text is a reply of its own, so its last line ends where the next block starts.
        let ends_line = event["type"] == "content_block_start"
            && response.parts.last().is_some_and(|it| matches!(it.kind, PartKind::Text(_)));
        match text(&event["type"]) {
            "message_start" => count(&event["message"]["usage"], response),
            "content_block_start" => match text(&block["type"]) {
                "text" => response.push(PartKind::Text(text(&block["text"]).into()), Value::Null),
                "thinking" => {
                    response.push(PartKind::Reasoning(String::new()), json!({"signature": ""}))
                }
                "redacted_thinking" => response
                    .push(PartKind::Reasoning(String::new()), json!({"data": block["data"]})),
                "tool_use" => response.push_call(index, &block["id"], &block["name"], Value::Null),
                _ => {}
            },
            "content_block_delta" => match (text(&delta["type"]), response.parts.last_mut()) {
                ("text_delta", Some(ResponsePart { kind: PartKind::Text(so_far), .. })) => {
                    so_far.push_str(text(&delta["text"]));
                    return Ok(text(&delta["text"]));
                }
                ("thinking_delta", Some(ResponsePart { kind, .. })) => {
                    let piece = text(&delta["thinking"]);
                    if let PartKind::Reasoning(so_far) | PartKind::Text(so_far) = kind {
                        so_far.push_str(piece);
                        if response.has_progress_notes && !so_far.trim().is_empty() {
                            *kind = PartKind::Text(std::mem::take(so_far));
                            return Ok(piece);
                        }
                    }
                }
                ("signature_delta", Some(ResponsePart { provider_state, .. })) => {
                    *provider_state = json!({"signature": delta["signature"]})
                }
                ("input_json_delta", _) => {
                    response.add_arguments(index, text(&delta["partial_json"]))
                }
                _ => {}
            },
            "message_delta" => {
                count(&event["usage"], response);
                match text(&delta["stop_reason"]) {
                    "max_tokens" | "model_context_window_exceeded" => response.is_truncated = true,
                    "refusal" => {
                        return Err(ModelError::permanent("the model refused to continue".into()));
                    }
                    _ => {}
                }
            }
            "message_stop" => response.is_complete = true,
            _ => {}
        }
        Ok(if ends_line { "\n" } else { "" })
    }
}

/// They come in place of summaries of the reasoning: with both, nothing tells one from the other.
fn wants_progress_notes(request: &ModelRequest, to: &Recipient) -> bool {
    to.abilities.has(Feature::ProgressNotes) && !request.is_one_off
}

fn image(media_type: &str, data: String) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}})
}

/// Each figure is a running total, and a later event may leave it out.
fn count(usage: &Value, response: &mut ModelResponse) {
    if !usage.is_object() {
        return;
    }
    let tokens = response.tokens.get_or_insert_default();
    for (name, total) in [
        ("input_tokens", &mut tokens.input),
        ("output_tokens", &mut tokens.output),
        ("cache_read_input_tokens", &mut tokens.cache_read),
        ("cache_creation_input_tokens", &mut tokens.cache_write),
    ] {
        *total = usage[name].as_u64().unwrap_or(*total);
    }
}

/// Another provider's ids may have characters that this one refuses.
fn id(call: &ToolCall) -> String {
    call.id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// The version in a name such as `claude-sonnet-4-5-20250929`, `claude-3-7-sonnet` or
/// `claude-opus-5`.
fn version(model: &str) -> Option<(u32, u32)> {
    let parts = model.split_once("claude")?.1.split(['-', '.', '@']).filter(|part| part.len() <= 2);
    let mut numbers = parts.filter_map(|part| part.parse().ok());
    Some((numbers.next()?, numbers.next().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_date_is_no_part_of_a_version() {
        let names = ["claude-sonnet-4-20250514", "claude-3-7-sonnet", "claude-opus-4-6", "glm-5"];
        assert_eq!(names.map(super::version), [Some((4, 0)), Some((3, 7)), Some((4, 6)), None]);
    }
}
