//! Sends requests to a model, in whichever wire format its provider uses.

mod abilities;
mod anthropic;
mod chat;
mod endpoint;
mod error;
pub(crate) mod keys;
mod local;
mod model;
mod ollama;
mod responses;
pub(crate) mod schema;
mod selection;
mod wire;

pub(crate) use self::{
    endpoint::names_provider,
    error::{ModelError, ModelErrorKind},
    model::{EncodedHistory, Model},
    selection::{ModelSelection, NO_MODEL_MESSAGE, is_any_configured},
    wire::{ModelRequest, ModelResponse, ToolSpec, parse_json_list, reply_text},
};

/// Parses a response that arrives in `chunks` with each wire format, and encodes it again.
#[cfg(fuzzing)]
pub fn read_model_stream(chunks: &[&[u8]]) -> [Result<Vec<serde_json::Value>, String>; 4] {
    use self::wire::{ModelResponse, Recipient, WireFormat};
    use crate::conversation::ConversationItem;
    use futures_util::StreamExt;
    use tokio_util::bytes::Bytes;

    let to = Recipient { model: "", abilities: abilities::Abilities::unknown(1) };
    let wires: [&dyn WireFormat; 4] =
        [&anthropic::Messages, &chat::Chat::Plain, &responses::Responses, &ollama::Ollama];
    wires.map(|wire| {
        let mut response = ModelResponse::default();
        let bytes = futures_util::stream::iter(chunks).map(|it| Ok(Bytes::copy_from_slice(it)));
        let received = futures_util::FutureExt::now_or_never(response.receive(wire, bytes, |_| {}));
        received.expect("the chunks are all there").map_err(|fault| fault.to_string())?;
        let item = ConversationItem::Response {
            parts: response.parts,
            origin: String::new(),
            has_valid_reasoning: true,
        };
        Ok(wire.messages(&item, true, &to))
    })
}
