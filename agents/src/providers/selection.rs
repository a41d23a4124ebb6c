//! Which provider serves a model, at what address, and with which key.

use std::collections::BTreeMap;

use annals_config::agents::Account;
use annals_sources::Environment;
use reqwest::{Client, RequestBuilder, Url};

use super::{
    WireFormat, anthropic::Messages, chat::Chat, keys::check_base_url, responses::Responses,
};
use crate::{
    error::{Error, Result},
    util::{http, variable},
};

pub(crate) const NEEDS_MODEL: &str = "the built-in agent needs a model. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, run `annals keys add`, or name a local one: --model ollama/NAME";
const BEARER_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";

struct ModelProvider {
    name: &'static str,
    wire: &'static dyn WireFormat,
    /// The variables for its key; none if it needs no key.
    keys: &'static [&'static str],
    url_variable: &'static str,
    url: &'static str,
    usual_model: &'static str,
    /// How the names of its own models start.
    families: &'static [&'static str],
}

/// In the order in which one is chosen when nothing else decides.
static MODEL_PROVIDERS: [ModelProvider; 6] = [
    ModelProvider {
        name: "anthropic",
        wire: &Messages,
        keys: &["ANTHROPIC_API_KEY", BEARER_VARIABLE],
        url_variable: "ANTHROPIC_BASE_URL",
        url: "https://api.anthropic.com",
        usual_model: "claude-sonnet-5-6",
        families: &["claude"],
    },
    ModelProvider {
        name: "openai",
        wire: &Responses,
        keys: &["OPENAI_API_KEY"],
        url_variable: "OPENAI_BASE_URL",
        url: "https://api.openai.com/v1",
        usual_model: "gpt-6.2-sol",
        families: &["gpt-", "o1", "o3", "o4"],
    },
    ModelProvider {
        name: "google",
        wire: &Chat,
        keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        url_variable: "",
        url: "https://generativelanguage.googleapis.com/v1beta/openai",
        usual_model: "gemini-3.8-flash",
        families: &["gemini"],
    },
    ModelProvider {
        name: "openrouter",
        wire: &Chat,
        keys: &["OPENROUTER_API_KEY"],
        url_variable: "",
        url: "https://openrouter.ai/api/v1",
        usual_model: "openrouter/auto",
        families: &[],
    },
    ModelProvider {
        name: "ollama",
        wire: &Chat,
        keys: &[],
        url_variable: "",
        url: "http://127.0.0.1:11434/v1",
        usual_model: "",
        families: &[],
    },
    ModelProvider {
        name: "openai-compatible",
        wire: &Chat,
        keys: &[],
        url_variable: "",
        url: "",
        usual_model: "default",
        families: &[],
    },
];

/// A model that can be asked.
pub(crate) struct Model {
    pub name: String,
    pub(super) url: Url,
    seller: &'static ModelProvider,
    /// With whether it is sent as a bearer token.
    key: Option<(String, bool)>,
    client: Client,
}

/// What a model is chosen by.
#[derive(Clone, Copy)]
pub(crate) struct ModelSelection<'a> {
    /// Its name, which may start with its provider's and a slash.
    pub model: Option<&'a str>,
    pub account: Option<&'a str>,
    pub base_url: Option<&'a str>,
    pub accounts: &'a BTreeMap<String, Account>,
    pub environment: &'a Environment,
    pub is_offline: bool,
}

/// Whether there is a key that the built-in agent can use.
pub(crate) fn is_any_configured(
    accounts: &BTreeMap<String, Account>,
    environment: &Environment,
) -> bool {
    MODEL_PROVIDERS.iter().any(|seller| seller.is_configured(accounts, environment))
}

impl ModelProvider {
    fn named(name: &str) -> Option<&'static Self> {
        MODEL_PROVIDERS.iter().find(|seller| seller.name.eq_ignore_ascii_case(name))
    }

    fn in_environment<'a>(&self, environment: &'a Environment) -> Option<(&'static str, &'a str)> {
        self.keys.iter().find_map(|name| Some((*name, variable(environment, name)?)))
    }

    fn is_configured(
        &self,
        accounts: &BTreeMap<String, Account>,
        environment: &Environment,
    ) -> bool {
        self.in_environment(environment).is_some() || accounts.contains_key(self.name)
    }
}

impl<'a> ModelSelection<'a> {
    pub fn choose(self) -> Result<Model> {
        let named = self.account.map(|name| {
            self.accounts.get(name).ok_or_else(|| {
                Error::Invalid("there is no such account. `annals keys list` shows them".into())
            })
        });
        let named = named.transpose()?;
        let (seller, name) = self.seller(named)?;
        let name = name.or(Some(seller.usual_model)).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| {
            Error::Invalid(format!("name a model, as in --model {}/NAME", seller.name))
        })?;
        let in_environment = seller.in_environment(self.environment).filter(|_| named.is_none());
        let account = named.or(self.accounts.get(seller.name)).filter(|_| in_environment.is_none());
        let key = match (account, in_environment) {
            (Some(account), _) => Some((account.key.clone(), false)),
            (_, Some((variable, key))) => Some((key.into(), variable == BEARER_VARIABLE)),
            _ if seller.keys.is_empty() || self.base_url.is_some() => None,
            _ => {
                let (variable, provider) = (seller.keys.first().unwrap_or(&""), seller.name);
                return Err(Error::Refused(format!(
                    "{name} needs a key. Set {variable}, or run `annals keys add {provider}`"
                )));
            }
        };
        // A stored key does not go to an address that the environment names.
        let own = account
            .map_or(variable(self.environment, seller.url_variable), |it| it.base_url.as_deref());
        let base = self.base_url.or(own).or(Some(seller.url)).filter(|base| !base.is_empty());
        let base = base.ok_or_else(|| {
            Error::Invalid(
                "give the server's address, as in --base-url http://127.0.0.1:8080/v1".into(),
            )
        })?;
        check_base_url(base)?;
        let (base, path) = (base.trim_end_matches('/'), seller.wire.path());
        let base = base.strip_suffix("/v1").filter(|_| path.starts_with("/v1")).unwrap_or(base);
        let url =
            http::reachable(&format!("{base}{path}"), self.is_offline).map_err(Error::Refused)?;
        let client = http::client(&url).map_err(Error::Refused)?;
        Ok(Model { name: name.into(), url, seller, key, client })
    }

    /// Another model beside `first`. One that names another provider does not share its account.
    pub fn choose_beside(self, first: &Model, model: &'a str) -> Result<Model> {
        match model {
            _ if !first.shares_account_with(model) => {
                Self { model: Some(model), account: None, base_url: None, ..self }.choose()
            }
            _ if names_provider(model) => Self { model: Some(model), ..self }.choose(),
            _ => Ok(Model {
                name: model.into(),
                url: first.url.clone(),
                key: first.key.clone(),
                client: first.client.clone(),
                ..*first
            }),
        }
    }

    fn seller(
        self,
        account: Option<&Account>,
    ) -> Result<(&'static ModelProvider, Option<&'a str>)> {
        let prefixed = self
            .model
            .and_then(|it| it.split_once('/'))
            .and_then(|(prefix, rest)| Some((ModelProvider::named(prefix)?, Some(rest))));
        if let Some(Account { provider, .. }) = account {
            let seller = ModelProvider::named(provider).ok_or_else(|| {
                Error::Invalid(format!(
                    "that account is with {provider}, which the built-in agent cannot use"
                ))
            })?;
            // At OpenRouter, another provider's name is part of the model's.
            return Ok(prefixed
                .filter(|(named, _)| named.name == seller.name)
                .unwrap_or((seller, self.model)));
        }
        let is_configured =
            |seller: &&ModelProvider| seller.is_configured(self.accounts, self.environment);
        let usual = match self.base_url {
            // No key goes to an address unless its provider was named.
            Some(_) => MODEL_PROVIDERS.last(),
            None => MODEL_PROVIDERS.iter().find(is_configured),
        };
        let seller = self.model.and_then(maker).or(usual);
        prefixed
            .or(seller.map(|seller| (seller, self.model)))
            .ok_or_else(|| Error::Refused(NEEDS_MODEL.into()))
    }
}

/// Whether `model` starts with a provider's name and a slash.
pub(crate) fn names_provider(model: &str) -> bool {
    model.split_once('/').is_some_and(|(prefix, _)| ModelProvider::named(prefix).is_some())
}

fn maker(model: &str) -> Option<&'static ModelProvider> {
    MODEL_PROVIDERS
        .iter()
        .find(|seller| seller.families.iter().any(|start| model.starts_with(start)))
}

impl Model {
    /// Its provider and its name.
    pub fn origin(&self) -> String {
        format!("{}/{}", self.seller.name, self.name)
    }

    /// Whether `other` is served by the same provider.
    pub fn shares_account_with(&self, other: &str) -> bool {
        let named = other.split_once('/').and_then(|(prefix, _)| ModelProvider::named(prefix));
        let is_direct = !self.seller.families.is_empty();
        named.or(maker(other).filter(|_| is_direct)).is_none_or(|it| it.name == self.seller.name)
    }

    /// Its context in tokens, at a cautious guess.
    pub fn window(&self) -> u64 {
        if self.seller.keys.is_empty() { 32_000 } else { 200_000 }
    }

    pub(super) fn wire(&self) -> &'static dyn WireFormat {
        self.seller.wire
    }

    pub(super) fn post(&self) -> RequestBuilder {
        let request = self.client.post(self.url.clone()).header("content-type", "application/json");
        let is_anthropic = self.seller.name == "anthropic";
        let request =
            if is_anthropic { request.header("anthropic-version", "2023-06-01") } else { request };
        match &self.key {
            Some((key, false)) if is_anthropic => request.header("x-api-key", key),
            Some((key, _)) => request.bearer_auth(key),
            None => request,
        }
    }
}
