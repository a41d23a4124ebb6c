//! Requests, streamed responses, and what the wire formats have in common.

use annals_domain::{Accuracy, Image, Tokens, Usage};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{Stream, StreamExt, TryStreamExt};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use sse_stream::SseStream;
use tokio_util::{
    bytes::Bytes,
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use super::{
    abilities::{Abilities, Feature},
    error::ModelError,
};
use crate::{
    conversation::{ConversationItem, PartKind, ResponsePart, ToolCall},
    definitions::Effort,
    util::http,
};

const MAX_RESPONSE_BYTES: usize = 64 << 20;

/// The server decides how many parts there are, so they need a limit.
const MAX_PARTS: usize = 4096;

/// A tool's name, description and schema, as sent to a model.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Default)]
pub(crate) struct ModelRequest<'a> {
    pub system: &'a str,
    pub items: &'a [ConversationItem],
    /// Changes whenever earlier items do, which invalidates their cached encoding.
    pub generation: u64,
    pub tools: &'a [ToolSpec],
    pub effort: Option<Effort>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    /// A one-off question, which is worth neither caching nor thinking about.
    pub is_one_off: bool,
}

impl ModelRequest<'_> {
    pub(super) fn has_images(&self) -> bool {
        self.items.iter().any(|item| item.images().next().is_some())
    }
}

/// The model that a request is for.
pub(super) struct Recipient<'a> {
    pub model: &'a str,
    pub abilities: Abilities,
}

impl Recipient<'_> {
    /// `text`, and the type and Base64 of each image. A model that takes none is told so.
    pub fn shown<'i>(&self, text: &str, images: &'i [Image]) -> (String, Vec<(&'i str, String)>) {
        if !images.is_empty() && !self.abilities.has(Feature::Images) {
            return (
                format!("{text}\n[An image is left out, since you cannot see images.]"),
                vec![],
            );
        }
        let encoded = images.iter().map(|it| (&*it.media_type, BASE64_STANDARD.encode(&it.bytes)));
        (text.into(), encoded.collect())
    }

    /// The same as a message's content: plain text, or else a `text_kind` block and one for each
    /// image.
    pub fn content(
        &self,
        (text, images): (&str, &[Image]),
        text_kind: &str,
        image: fn(&str, String) -> Value,
    ) -> Value {
        let (text, images) = self.shown(text, images);
        if images.is_empty() {
            return text.into();
        }
        let images = images.into_iter().map(|(media_type, data)| image(media_type, data));
        [json!({"type": text_kind, "text": text})].into_iter().chain(images).collect()
    }
}

/// A response, complete or still streaming.
#[derive(Debug, Default)]
pub(crate) struct ModelResponse {
    pub parts: Vec<ResponsePart>,
    pub tokens: Option<Tokens>,
    pub is_complete: bool,
    /// Whether it reached the limit on its length.
    pub is_truncated: bool,
    /// How the request was changed to suit the model, in words for the user.
    pub changes: Vec<String>,
    /// The model that answered, if the provider names it.
    pub(super) model: Option<String>,
    /// Why it ended badly. This waits for the end of the stream, which has the tokens.
    pub(super) failure: Option<ModelError>,
    /// Whether thinking that has any text is addressed to the user.
    pub(super) has_progress_notes: bool,
    /// The arguments of calls, which arrive in pieces: the server's index, the part's index and the
    /// text.
    pub(super) arguments: Vec<(u64, usize, String)>,
}

/// The request and stream format of one API.
pub(super) trait WireFormat: Send + Sync {
    /// Its path, as [`Endpoint`](super::endpoint::Endpoint) takes it.
    fn path(&self) -> &'static str;
    /// The name of the list of messages.
    fn list(&self) -> &'static str {
        "messages"
    }
    /// The request body, without that list.
    fn body(&self, request: &ModelRequest, to: &Recipient) -> Value;
    /// Adds its own headers to `post`, and readies `response` for what they ask.
    fn begin(
        &self,
        post: RequestBuilder,
        _request: &ModelRequest,
        _to: &Recipient,
        _response: &mut ModelResponse,
    ) -> RequestBuilder {
        post
    }
    /// Whether each line of the stream is an event, in place of server-sent events.
    fn streams_lines(&self) -> bool {
        false
    }
    /// The messages that come before the conversation.
    fn opening(&self, _system: &str) -> Option<Value> {
        None
    }
    /// Encodes one item. `is_own` says whether its provider state came from this model.
    fn messages(&self, item: &ConversationItem, is_own: bool, to: &Recipient) -> Vec<Value>;
    /// Applies one event of the stream, and returns any new text of the reply.
    fn read<'e>(
        &self,
        event: &'e Value,
        response: &mut ModelResponse,
    ) -> Result<&'e str, ModelError>;
}

impl ModelResponse {
    pub(super) fn usage(&self, model: String) -> Option<Usage> {
        let accuracy = if self.is_complete { Accuracy::Exact } else { Accuracy::Incomplete };
        Some(Usage { model, tokens: self.tokens?, accuracy, ..Usage::default() })
    }

    pub(super) async fn receive(
        &mut self,
        wire: &dyn WireFormat,
        bytes: impl Stream<Item = reqwest::Result<Bytes>>,
        mut on_text: impl FnMut(&str),
    ) -> Result<(), ModelError> {
        let mut received = 0;
        let bytes = bytes.take_while(move |chunk| {
            received += chunk.as_ref().map_or(0, |chunk| chunk.len());
            std::future::ready(received <= MAX_RESPONSE_BYTES)
        });
        let mut events = std::pin::pin!(if wire.streams_lines() {
            let reader = StreamReader::new(bytes.map_err(std::io::Error::other));
            FramedRead::new(reader, LinesCodec::new()).map_err(|it| http::cause(&it)).left_stream()
        } else {
            let events = SseStream::from_bytes_stream(bytes.flat_map(lines));
            let data = events.map_ok(|event| event.data.unwrap_or_default());
            data.map_err(|it| http::cause(&it)).right_stream()
        });
        while let Some(event) = events.next().await {
            let data = match event {
                Ok(data) => data,
                Err(_) if self.is_complete => break,
                Err(cause) => {
                    return Err(ModelError::transient(format!("the stream broke off: {cause}")));
                }
            };
            if data.trim().is_empty() || data.trim() == "[DONE]" {
                continue;
            }
            let event: Value = serde_json::from_str(&data).map_err(|error| {
                ModelError::transient(format!("an event of the stream is not JSON: {error}"))
            })?;
            if !event["error"].is_null() {
                return Err(ModelError::in_stream(&event["error"]));
            }
            on_text(wire.read(&event, self)?);
            if self.parts.len() > MAX_PARTS {
                return Err(ModelError::permanent(format!(
                    "the response has over {MAX_PARTS} parts"
                )));
            }
        }
        self.finish()
    }

    pub(super) fn push(&mut self, kind: PartKind, provider_state: Value) {
        self.parts.push(ResponsePart { kind, provider_state });
    }

    /// Adds `piece` to the reply, for a format that has only one text.
    pub(super) fn add_text(&mut self, piece: &str) {
        match self.parts.iter_mut().find(|part| matches!(part.kind, PartKind::Text(_))) {
            Some(ResponsePart { kind: PartKind::Text(so_far), .. }) => so_far.push_str(piece),
            _ if piece.is_empty() => {}
            _ => self.push(PartKind::Text(piece.into()), Value::Null),
        }
    }

    /// The same for reasoning. Returns its provider state.
    pub(super) fn add_reasoning(&mut self, piece: &str) -> &mut Value {
        let found = self.parts.iter().position(|it| matches!(it.kind, PartKind::Reasoning(_)));
        let index = found.unwrap_or_else(|| {
            self.push(PartKind::Reasoning(String::new()), Value::Null);
            self.parts.len() - 1
        });
        let ResponsePart { kind, provider_state } = &mut self.parts[index];
        if let PartKind::Reasoning(so_far) = kind {
            so_far.push_str(piece);
        }
        provider_state
    }

    pub(super) fn push_call(
        &mut self,
        index: u64,
        id: &Value,
        name: &Value,
        provider_state: Value,
    ) {
        self.arguments.push((index, self.parts.len(), String::new()));
        let (id, name) = (text(id).into(), text(name).into());
        self.push(PartKind::Call(ToolCall { id, name, ..ToolCall::default() }), provider_state);
    }

    pub(super) fn add_arguments(&mut self, index: u64, piece: &str) {
        if let Some((.., so_far)) = self.arguments.iter_mut().rfind(|(own, ..)| *own == index) {
            so_far.push_str(piece);
        }
    }

    fn finish(&mut self) -> Result<(), ModelError> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        if !self.is_complete {
            return Err(ModelError::transient("the stream ended before the response did".into()));
        }
        for (_, part, arguments) in self.arguments.drain(..) {
            if let Some(ResponsePart { kind: PartKind::Call(call), .. }) = self.parts.get_mut(part)
            {
                call.input = match serde_json::from_str(&arguments) {
                    Ok(object @ Value::Object(_)) => object,
                    _ if arguments.trim().is_empty() && !self.is_truncated => json!({}),
                    _ => arguments.into(),
                };
            }
        }
        Ok(())
    }
}

/// Splits a chunk into lines. On a bad line the parser drops the earlier events of the same chunk,
/// which could include the end of the response.
fn lines(chunk: reqwest::Result<Bytes>) -> impl Stream<Item = reqwest::Result<Bytes>> {
    futures_util::stream::iter(match chunk {
        Ok(chunk) => {
            let lines = chunk.split_inclusive(|byte| b"\r\n".contains(byte));
            lines.map(|line| Ok(chunk.slice_ref(line))).collect()
        }
        Err(error) => vec![Err(error)],
    })
}

/// The text of a reply, without its reasoning and calls.
pub(crate) fn reply_text(parts: &[ResponsePart]) -> String {
    let reply_text = parts.iter().filter_map(|it| {
        if let PartKind::Text(text) = &it.kind { Some(text.as_str()) } else { None }
    });
    Vec::from_iter(reply_text).join("\n\n")
}

/// The JSON array in a reply, which may have text or a code fence around it. Empty if there is
/// none.
pub(crate) fn parse_json_list<T: serde::de::DeserializeOwned>(reply: &str) -> Vec<T> {
    let list =
        reply.find('[').zip(reply.rfind(']')).and_then(|(start, end)| reply.get(start..=end));
    list.and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default()
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Servers reject a history that holds malformed arguments, even if they produced them.
pub(super) fn arguments(call: &ToolCall) -> Value {
    if call.input.is_object() { call.input.clone() } else { json!({}) }
}

/// What a call gave: its text and its images.
pub(super) fn output(call: &ToolCall) -> (&str, &[Image]) {
    let text = call.result.as_ref().map(|(_, text)| text.as_str()).filter(|it| !it.is_empty());
    (text.unwrap_or("(no output)"), &call.images)
}

/// The reasoning of a response, for a format that has only one, and its provider state.
pub(super) fn reasoning(parts: &[ResponsePart]) -> Option<(&str, &Value)> {
    parts.iter().find_map(|part| match &part.kind {
        PartKind::Reasoning(text) => Some((text.as_str(), &part.provider_state)),
        _ => None,
    })
}

pub(super) fn data_url(media_type: &str, base64: &str) -> String {
    format!("data:{media_type};base64,{base64}")
}

/// Token counts for a provider whose input count includes cached tokens.
pub(super) fn inclusive_tokens(input: &Value, details: &Value, output: u64) -> Tokens {
    let (cache_read, cache_write) =
        (count(&details["cached_tokens"]), count(&details["cache_write_tokens"]));
    Tokens {
        input: count(input).saturating_sub(cache_read).saturating_sub(cache_write),
        output,
        cache_read,
        cache_write,
    }
}

/// Removes unset fields, so that the provider's defaults apply.
pub(super) fn without_nulls(mut body: Value) -> Value {
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|_, it| !it.is_null() && *it != json!([]));
    }
    body
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, stream};

    use super::*;

    #[test]
    fn junk_that_arrives_with_a_whole_response_does_not_cost_it() {
        let event = json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]});
        let chunk = Bytes::from(format!("data: {event}\n\njunk\n"));
        let mut response = ModelResponse::default();
        let received = response.receive(
            &crate::providers::chat::Chat::Plain,
            stream::iter([Ok(chunk)]),
            |_| {},
        );
        received.now_or_never().unwrap().unwrap();
        assert_eq!(reply_text(&response.parts), "Hi");
    }
}
