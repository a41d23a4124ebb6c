//! The providers that the built-in agent can call, and a model at one of them.

use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use annals_config::{agents::Account, is_loopback};
use annals_domain::{Usage, pricing};
use annals_sources::Environment;
use futures_util::future::BoxFuture;
use reqwest::{Client, RequestBuilder, Url};

use super::{
    anthropic::Messages,
    chat::Chat,
    error::ModelError,
    responses::Responses,
    wire::{ModelRequest, ModelResponse, WireFormat, reply_text},
};
use crate::{conversation::ConversationItem, error::Result, util::variable};

pub(super) const BEARER_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";

pub(super) struct ModelProvider {
    pub(super) name: &'static str,
    pub(super) wire: &'static dyn WireFormat,
    /// The variables that can hold its key. Empty if it needs no key.
    pub(super) keys: &'static [&'static str],
    pub(super) url_variable: &'static str,
    pub(super) url: &'static str,
    pub(super) default_model: &'static str,
    /// The prefixes of its own models' names.
    pub(super) families: &'static [&'static str],
}

/// In order of preference, for when nothing else decides.
pub(super) static MODEL_PROVIDERS: [ModelProvider; 6] = [
    ModelProvider {
        name: "anthropic",
        wire: &Messages,
        keys: &["ANTHROPIC_API_KEY", BEARER_VARIABLE],
        url_variable: "ANTHROPIC_BASE_URL",
        url: "https://api.anthropic.com",
        default_model: "claude-sonnet-5-6",
        families: &["claude"],
    },
    ModelProvider {
        name: "openai",
        wire: &Responses,
        keys: &["OPENAI_API_KEY"],
        url_variable: "OPENAI_BASE_URL",
        url: "https://api.openai.com/v1",
        default_model: "gpt-6.2-sol",
        families: &["gpt-", "o1", "o3", "o4"],
    },
    ModelProvider {
        name: "google",
        wire: &Chat,
        keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        url_variable: "",
        url: "https://generativelanguage.googleapis.com/v1beta/openai",
        default_model: "gemini-3.8-flash",
        families: &["gemini"],
    },
    ModelProvider {
        name: "openrouter",
        wire: &Chat,
        keys: &["OPENROUTER_API_KEY"],
        url_variable: "",
        url: "https://openrouter.ai/api/v1",
        default_model: "openrouter/auto",
        families: &[],
    },
    ModelProvider {
        name: "ollama",
        wire: &Chat,
        keys: &[],
        url_variable: "",
        url: "http://127.0.0.1:11434/v1",
        default_model: "",
        families: &[],
    },
    ModelProvider {
        name: pricing::OTHER_SERVER,
        wire: &Chat,
        keys: &[],
        url_variable: "",
        url: "",
        default_model: "default",
        families: &[],
    },
];

/// A model at a provider, ready for requests.
pub(crate) struct Model {
    pub name: String,
    pub(super) url: Url,
    pub(super) provider: &'static ModelProvider,
    /// The key, and whether it is sent as a bearer token.
    pub(super) key: Option<(String, bool)>,
    pub(super) client: Client,
}

impl ModelProvider {
    pub fn named(name: &str) -> Option<&'static Self> {
        MODEL_PROVIDERS.iter().find(|provider| provider.name.eq_ignore_ascii_case(name))
    }

    pub fn in_environment<'a>(
        &self,
        environment: &'a Environment,
    ) -> Option<(&'static str, &'a str)> {
        self.keys.iter().find_map(|name| Some((*name, variable(environment, name)?)))
    }

    pub fn is_configured(
        &self,
        accounts: &BTreeMap<String, Account>,
        environment: &Environment,
    ) -> bool {
        self.in_environment(environment).is_some() || accounts.contains_key(self.name)
    }
}

/// Whether `model` starts with a provider's name and a slash.
pub(crate) fn names_provider(model: &str) -> bool {
    model.split_once('/').is_some_and(|(prefix, _)| ModelProvider::named(prefix).is_some())
}

pub(super) fn provider_of(model: &str) -> Option<&'static ModelProvider> {
    MODEL_PROVIDERS
        .iter()
        .find(|provider| provider.families.iter().any(|start| model.starts_with(start)))
}

impl Model {
    /// Its provider and its name.
    pub fn origin(&self) -> String {
        format!("{}/{}", self.provider.name, self.name)
    }

    /// The name under which its tokens are recorded and priced.
    pub fn recorded_name(&self) -> String {
        recorded_name(self.provider.name, &self.url, &self.name)
    }

    /// Whether `other` is served by the same provider.
    pub fn shares_account_with(&self, other: &str) -> bool {
        let named = other.split_once('/').and_then(|(prefix, _)| ModelProvider::named(prefix));
        let is_direct = !self.provider.families.is_empty();
        named
            .or(provider_of(other).filter(|_| is_direct))
            .is_none_or(|it| it.name == self.provider.name)
    }

    /// A cautious estimate of its context window, in tokens.
    pub fn context_window(&self) -> u64 {
        if self.provider.keys.is_empty() { 32_000 } else { 200_000 }
    }

    fn wire(&self) -> &'static dyn WireFormat {
        self.provider.wire
    }

    fn post(&self) -> RequestBuilder {
        let request = self.client.post(self.url.clone()).header("content-type", "application/json");
        let is_anthropic = self.provider.name == "anthropic";
        let request =
            if is_anthropic { request.header("anthropic-version", "2023-06-01") } else { request };
        match &self.key {
            Some((key, false)) if is_anthropic => request.header("x-api-key", key),
            Some((key, _)) => request.bearer_auth(key),
            None => request,
        }
    }

    /// Sends one request. `response` keeps whatever arrived, even if the request fails or is
    /// dropped.
    pub fn ask<'a>(
        &'a self,
        request: &'a ModelRequest<'a>,
        encoded: &'a mut EncodedHistory,
        response: &'a mut ModelResponse,
        on_text: &'a mut (dyn FnMut(&str) + Send),
    ) -> BoxFuture<'a, Result<(), ModelError>> {
        Box::pin(async move {
            let sent = self.post().body(self.encode(request, encoded)).send().await;
            let sent = sent.map_err(|error| ModelError::unreachable(&self.url, &error))?;
            let is_json = sent
                .headers()
                .get("content-type")
                .is_some_and(|it| it.as_bytes().ends_with(b"/json"));
            if !sent.status().is_success() || is_json {
                return Err(ModelError::of_refusal(sent).await);
            }
            response.receive(self.wire(), sent.bytes_stream(), on_text).await
        })
    }

    /// The answer to one question, outside any conversation.
    pub async fn ask_once(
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
            is_one_off: true,
            ..ModelRequest::default()
        };
        let asked =
            self.ask(&request, &mut EncodedHistory::default(), &mut response, &mut |_| {}).await;
        (asked.map(|()| reply_text(&response.parts)), response.usage(&self.recorded_name()))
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
        let (body, list) = (wire.body(&self.name, request).to_string(), wire.list());
        let fields = &body[1..];
        match wire.opening(request.system) {
            Some(opening) => format!("{{\"{list}\":[{opening}{}],{fields}", encoded.json),
            None => format!("{{\"{list}\":[{}],{fields}", encoded.json.trim_start_matches(',')),
        }
    }
}

fn recorded_name(provider: &str, url: &Url, model: &str) -> String {
    if provider == pricing::OTHER_SERVER && is_loopback(url) {
        format!("{provider}/{model}")
    } else {
        pricing::served_by(provider, model)
    }
}

/// The conversation as it was last encoded, so that each step encodes only what is new.
#[derive(Default)]
pub(crate) struct EncodedHistory {
    key: (u64, String),
    items: usize,
    json: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_at_a_loopback_address_is_not_recorded_as_the_hosted_one() {
        let recorded =
            |url: &str| recorded_name("openai-compatible", &url.parse().unwrap(), "gpt-5");
        assert_eq!(recorded("http://127.0.0.1:8080/v1"), "openai-compatible/gpt-5");
        assert_eq!(recorded("https://gateway.example/v1"), "gpt-5");
    }
}
