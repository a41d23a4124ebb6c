//! Talking to a model, in whichever of three wire formats its provider has.

mod anthropic;
mod chat;
mod error;
pub(crate) mod keys;
mod responses;
mod selection;

use std::{fmt::Write, sync::Arc};

use annals_domain::{Accuracy, Tokens, Usage};
use futures_util::{Stream, StreamExt};
use serde_json::{Value, json};
use sse_stream::SseStream;
use tokio_util::bytes::Bytes;

pub(crate) use self::{
    error::{ModelError, ModelErrorKind},
    selection::{Model, ModelSelection, NEEDS_MODEL, is_any_configured, names_provider},
};
use crate::{
    conversation::{ConversationItem, PartKind, ResponsePart, ToolCall},
    definitions::Effort,
    util::http,
};

const MAX_RESPONSE_BYTES: usize = 64 << 20;
/// A part's index comes from the server.
const MAX_PARTS: usize = 4096;

/// A tool, as a model is told of it.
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
    /// See [`Conversation::generation`](annals_domain::agent::conversation::Conversation).
    pub generation: u64,
    pub tools: &'a [ToolSpec],
    pub effort: Option<Effort>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    /// A one-off question, which is worth neither caching nor thinking about.
    pub is_aside: bool,
}

/// A response, as far as it has come.
#[derive(Debug, Default)]
pub(crate) struct ModelResponse {
    pub parts: Vec<ResponsePart>,
    pub tokens: Option<Tokens>,
    pub is_whole: bool,
    /// Whether it reached the limit on its length.
    pub is_clipped: bool,
    /// The arguments of calls, which come in pieces, by the server's index.
    arguments: Vec<(u64, usize, String)>,
}

/// A conversation as it was last sent, so that a step costs no more for coming late.
#[derive(Default)]
pub(crate) struct EncodedHistory {
    key: (u64, String),
    items: usize,
    json: String,
}

/// A wire format.
trait WireFormat: Send + Sync {
    /// After the base URL.
    fn path(&self) -> &'static str;
    /// The name of the list of messages.
    fn list(&self) -> &'static str;
    /// The body without that list.
    fn body(&self, model: &Model, request: &ModelRequest) -> Value;
    /// The messages that come before the conversation.
    fn opening(&self, _system: &str) -> Option<Value> {
        None
    }
    /// `is_own` says whether the state that its parts carry is this model's.
    fn messages(&self, item: &ConversationItem, is_own: bool) -> Vec<Value>;
    /// Takes in one event of the stream, and gives any new text of the reply.
    fn read<'e>(
        &self,
        event: &'e Value,
        response: &mut ModelResponse,
    ) -> Result<&'e str, ModelError>;
}

impl Model {
    /// Sends one request. `response` keeps what came even if it fails, or is given up.
    pub async fn ask(
        &self,
        request: &ModelRequest<'_>,
        encoded: &mut EncodedHistory,
        response: &mut ModelResponse,
        on_text: impl FnMut(&str),
    ) -> Result<(), ModelError> {
        let sent = self.post().body(self.encode(request, encoded)).send().await;
        let sent = sent.map_err(|error| ModelError::unreachable(&self.url, &error))?;
        let is_json =
            sent.headers().get("content-type").is_some_and(|it| it.as_bytes().ends_with(b"/json"));
        if !sent.status().is_success() || is_json {
            return Err(ModelError::of_refusal(sent).await);
        }
        response.receive(self.wire(), sent.bytes_stream(), on_text).await
    }

    /// The answer to one question, outside any conversation.
    pub async fn aside(
        self: Arc<Self>,
        system: &str,
        question: String,
        max_tokens: u64,
    ) -> (Result<String, ModelError>, Option<Usage>) {
        let (items, mut response) = ([ConversationItem::User(question)], ModelResponse::default());
        let request = ModelRequest {
            system,
            items: &items,
            max_tokens: Some(max_tokens),
            is_aside: true,
            ..ModelRequest::default()
        };
        let asked = self.ask(&request, &mut EncodedHistory::default(), &mut response, |_| {}).await;
        (asked.map(|()| texts(&response.parts)), response.usage(&self))
    }

    fn encode(&self, request: &ModelRequest, encoded: &mut EncodedHistory) -> String {
        let (wire, key) = (self.wire(), (request.generation, self.origin()));
        if encoded.key != key || encoded.items > request.items.len() {
            *encoded = EncodedHistory { key, ..EncodedHistory::default() };
        }
        for item in &request.items[encoded.items..] {
            let is_own = matches!(item, ConversationItem::Response { origin, .. } if *origin == encoded.key.1);
            wire.messages(item, is_own).iter().for_each(|it| _ = write!(encoded.json, ",{it}"));
        }
        encoded.items = request.items.len();
        let (body, list) = (wire.body(self, request).to_string(), wire.list());
        let fields = &body[1..];
        match wire.opening(request.system) {
            Some(opening) => format!("{{\"{list}\":[{opening}{}],{fields}", encoded.json),
            None => format!("{{\"{list}\":[{}],{fields}", encoded.json.trim_start_matches(',')),
        }
    }
}

impl ModelResponse {
    /// What it used, if the provider said.
    pub fn usage(&self, model: &Model) -> Option<Usage> {
        let accuracy = if self.is_whole { Accuracy::Exact } else { Accuracy::Incomplete };
        Some(Usage {
            model: model.name.clone(),
            tokens: self.tokens?,
            accuracy,
            ..Usage::default()
        })
    }

    async fn receive(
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
        let mut events = std::pin::pin!(SseStream::from_bytes_stream(bytes.flat_map(lines)));
        while let Some(event) = events.next().await {
            let data = match event {
                Ok(event) => event.data.unwrap_or_default(),
                Err(_) if self.is_whole => break,
                Err(error) => {
                    return Err(ModelError::passing(format!(
                        "the stream broke off: {}",
                        http::cause(&error)
                    )));
                }
            };
            if data.trim().is_empty() || data.trim() == "[DONE]" {
                continue;
            }
            let event: Value = serde_json::from_str(&data).map_err(|error| {
                ModelError::passing(format!("an event of the stream is not JSON: {error}"))
            })?;
            if !event["error"].is_null() {
                return Err(ModelError::in_stream(&event["error"]));
            }
            on_text(wire.read(&event, self)?);
            if self.parts.len() > MAX_PARTS {
                return Err(ModelError::lasting(format!(
                    "the response has over {MAX_PARTS} parts"
                )));
            }
        }
        self.finish()
    }

    fn push(&mut self, said: PartKind, carry: Value) {
        self.parts.push(ResponsePart { said, carry });
    }

    fn push_call(&mut self, index: u64, id: &Value, name: &Value, carry: Value) {
        self.arguments.push((index, self.parts.len(), String::new()));
        let (id, name) = (text(id).into(), text(name).into());
        self.push(PartKind::Call(ToolCall { id, name, ..ToolCall::default() }), carry);
    }

    fn add_arguments(&mut self, index: u64, piece: &str) {
        if let Some((.., so_far)) = self.arguments.iter_mut().rfind(|(own, ..)| *own == index) {
            so_far.push_str(piece);
        }
    }

    fn finish(&mut self) -> Result<(), ModelError> {
        if !self.is_whole {
            return Err(ModelError::passing("the stream ended before the response did".into()));
        }
        for (_, part, arguments) in self.arguments.drain(..) {
            if let Some(ResponsePart { said: PartKind::Call(call), .. }) = self.parts.get_mut(part)
            {
                call.input = match serde_json::from_str(&arguments) {
                    Ok(object @ Value::Object(_)) => object,
                    _ if arguments.trim().is_empty() && !self.is_clipped => json!({}),
                    _ => arguments.into(),
                };
            }
        }
        Ok(())
    }
}

/// At a bad line the parser drops the events before it in the same chunk, which may end the response.
fn lines(chunk: reqwest::Result<Bytes>) -> impl Stream<Item = reqwest::Result<Bytes>> {
    futures_util::stream::iter(match chunk {
        Ok(chunk) => {
            let lines = chunk.split_inclusive(|byte| b"\r\n".contains(byte));
            lines.map(|line| Ok(chunk.slice_ref(line))).collect()
        }
        Err(error) => vec![Err(error)],
    })
}

/// What each wire format makes of a response that arrives in `chunks`, and would send back of it.
#[cfg(fuzzing)]
pub fn read_model_stream(chunks: &[&[u8]]) -> [Result<Vec<Value>, String>; 3] {
    [&anthropic::Messages as &dyn WireFormat, &chat::Chat, &responses::Responses].map(|wire| {
        let mut response = ModelResponse::default();
        let bytes = futures_util::stream::iter(chunks).map(|it| Ok(Bytes::copy_from_slice(it)));
        let received = futures_util::FutureExt::now_or_never(response.receive(wire, bytes, |_| {}));
        received.expect("the chunks are all there").map_err(|fault| fault.to_string())?;
        let item = ConversationItem::Response {
            parts: response.parts,
            origin: String::new(),
            is_bound: true,
        };
        Ok(wire.messages(&item, true))
    })
}

/// All that was said in reply.
pub(crate) fn texts(parts: &[ResponsePart]) -> String {
    let texts = parts.iter().filter_map(|it| {
        if let PartKind::Text(text) = &it.said { Some(text.as_str()) } else { None }
    });
    Vec::from_iter(texts).join("\n\n")
}

/// The JSON array in a reply, which may have words or a fence around it. Empty if there is none.
pub(crate) fn list_in<T: serde::de::DeserializeOwned>(reply: &str) -> Vec<T> {
    let list =
        reply.find('[').zip(reply.rfind(']')).and_then(|(start, end)| reply.get(start..=end));
    list.and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Servers refuse a history that holds the malformed arguments which they themselves produced.
fn arguments(call: &ToolCall) -> Value {
    if call.input.is_object() { call.input.clone() } else { json!({}) }
}

fn output(call: &ToolCall) -> &str {
    call.result
        .as_ref()
        .map(|(_, text)| text.as_str())
        .filter(|it| !it.is_empty())
        .unwrap_or("(no output)")
}

/// Of a provider whose count of input includes the cache.
fn inclusive_tokens(input: &Value, details: &Value, output: u64) -> Tokens {
    let (cache_read, cache_write) =
        (count(&details["cached_tokens"]), count(&details["cache_write_tokens"]));
    Tokens {
        input: count(input).saturating_sub(cache_read).saturating_sub(cache_write),
        output,
        cache_read,
        cache_write,
    }
}

/// Leaves out what was not chosen, so that the provider's default holds.
fn without_nulls(mut body: Value) -> Value {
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
        let received = response.receive(&chat::Chat, stream::iter([Ok(chunk)]), |_| {});
        received.now_or_never().unwrap().unwrap();
        assert_eq!(texts(&response.parts), "Hi");
    }
}
