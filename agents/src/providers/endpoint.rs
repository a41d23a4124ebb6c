//! The providers that the built-in agent can call, and the address and key of one.

use std::collections::BTreeMap;

use annals_config::agents::Account;
use annals_domain::pricing;
use annals_sources::Environment;
use reqwest::{Client, Method, RequestBuilder, Url};

use super::{anthropic::Messages, chat::Chat, responses::Responses, wire::WireFormat};
use crate::util::variable;

pub(super) const OPENROUTER: &str = "openrouter";
pub(super) const OLLAMA: &str = "ollama";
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
        wire: &Chat::Gemini,
        keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        url_variable: "",
        url: "https://generativelanguage.googleapis.com/v1beta/openai",
        default_model: "gemini-3.8-flash",
        families: &["gemini"],
    },
    ModelProvider {
        name: OPENROUTER,
        wire: &Chat::OpenRouter,
        keys: &["OPENROUTER_API_KEY"],
        url_variable: "",
        url: "https://openrouter.ai/api/v1",
        default_model: "openrouter/auto",
        families: &[],
    },
    ModelProvider {
        name: OLLAMA,
        wire: &Chat::Plain,
        keys: &[],
        url_variable: "",
        url: "http://127.0.0.1:11434/v1",
        default_model: "",
        families: &[],
    },
    ModelProvider {
        name: pricing::OTHER_SERVER,
        wire: &Chat::Plain,
        keys: &[],
        url_variable: "",
        url: "",
        default_model: "default",
        families: &[],
    },
];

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

/// Where a provider is reached, and with what.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub provider: &'static ModelProvider,
    pub base: Url,
    /// The key, and whether it is sent as a bearer token.
    pub key: Option<(String, bool)>,
    pub client: Client,
}

impl Endpoint {
    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str, json: String) -> RequestBuilder {
        self.request(Method::POST, path).header("content-type", "application/json").body(json)
    }

    /// A path that starts with a slash is beside the base's `/v1`, and any other is below the base.
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let base = self.base.as_str().trim_end_matches('/');
        let url = match path.starts_with('/') {
            true => format!("{}{path}", base.strip_suffix("/v1").unwrap_or(base)),
            false => format!("{base}/{path}"),
        };
        let request = self.client.request(method, url);
        match &self.key {
            Some((key, false)) if self.provider.name == "anthropic" => {
                request.header("x-api-key", key)
            }
            Some((key, _)) => request.bearer_auth(key),
            None => request,
        }
    }
}
