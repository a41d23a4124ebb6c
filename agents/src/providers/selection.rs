//! Which provider serves a model, at what address, and with which key.

use std::collections::BTreeMap;

use annals_config::agents::Account;
use annals_sources::Environment;

use super::{
    endpoint::{
        BEARER_VARIABLE, Endpoint, MODEL_PROVIDERS, ModelProvider, names_provider, provider_of,
    },
    keys::check_base_url,
    model::Model,
};
use crate::{
    error::{Error, Result},
    util::{http, variable},
};

pub(crate) const NO_MODEL_MESSAGE: &str = "the built-in agent needs a model. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, run `annals keys add`, or name a local one: --model ollama/NAME";

/// The inputs from which a model is chosen.
#[derive(Clone, Copy)]
pub(crate) struct ModelSelection<'a> {
    /// Its name, which may start with its provider's and a slash.
    pub model: Option<&'a str>,
    pub account: Option<&'a str>,
    pub base_url: Option<&'a str>,
    pub accounts: &'a BTreeMap<String, Account>,
    pub environment: &'a Environment,
    pub is_offline: bool,
    /// The context window that the user has set.
    pub context_window: Option<u64>,
}

/// Whether there is a key that the built-in agent can use.
pub(crate) fn is_any_configured(
    accounts: &BTreeMap<String, Account>,
    environment: &Environment,
) -> bool {
    MODEL_PROVIDERS.iter().any(|provider| provider.is_configured(accounts, environment))
}

impl<'a> ModelSelection<'a> {
    pub fn choose(self) -> Result<Model> {
        let named = self.account.map(|name| {
            self.accounts.get(name).ok_or_else(|| {
                Error::Invalid("there is no such account. `annals keys list` shows them".into())
            })
        });
        let named = named.transpose()?;
        let (provider, name) = self.provider(named)?;
        let name = name.or(Some(provider.default_model)).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| {
            Error::Invalid(format!("name a model, as in --model {}/NAME", provider.name))
        })?;
        let in_environment = provider.in_environment(self.environment).filter(|_| named.is_none());
        let account =
            named.or(self.accounts.get(provider.name)).filter(|_| in_environment.is_none());
        let key = match (account, in_environment) {
            (Some(account), _) => Some((account.key.clone(), false)),
            (_, Some((variable, key))) => Some((key.into(), variable == BEARER_VARIABLE)),
            _ if provider.keys.is_empty() || self.base_url.is_some() => None,
            _ => {
                let (variable, provider) = (provider.keys.first().unwrap_or(&""), provider.name);
                return Err(Error::Refused(format!(
                    "{name} needs a key. Set {variable}, or run `annals keys add {provider}`"
                )));
            }
        };
        // A stored key is never sent to a base URL from the environment.
        let own = account
            .map_or(variable(self.environment, provider.url_variable), |it| it.base_url.as_deref());
        let base = self.base_url.or(own).or(Some(provider.url)).filter(|base| !base.is_empty());
        let base = base.ok_or_else(|| {
            Error::Invalid(
                "give the server's address, as in --base-url http://127.0.0.1:8080/v1".into(),
            )
        })?;
        check_base_url(base)?;
        let base = http::reachable(base, self.is_offline).map_err(Error::Refused)?;
        let client = http::client(&base).map_err(Error::Refused)?;
        Ok(Model::new(name, Endpoint { provider, base, key, client }, self.context_window))
    }

    /// Chooses a further model for the agent of `first`. It shares that account unless it names
    /// another provider.
    pub fn choose_beside(self, first: &Model, model: &'a str) -> Result<Model> {
        match model {
            _ if !first.shares_account_with(model) => {
                Self { model: Some(model), account: None, base_url: None, ..self }.choose()
            }
            _ if names_provider(model) => Self { model: Some(model), ..self }.choose(),
            _ => Ok(Model::new(model, first.endpoint.clone(), self.context_window)),
        }
    }

    fn provider(
        self,
        account: Option<&Account>,
    ) -> Result<(&'static ModelProvider, Option<&'a str>)> {
        let prefixed = self
            .model
            .and_then(|it| it.split_once('/'))
            .and_then(|(prefix, rest)| Some((ModelProvider::named(prefix)?, Some(rest))));
        if let Some(Account { provider, .. }) = account {
            let provider = ModelProvider::named(provider).ok_or_else(|| {
                Error::Invalid(format!(
                    "that account is for {provider}, which the built-in agent cannot use"
                ))
            })?;
            // At OpenRouter, the name of another provider is part of the model's name.
            return Ok(prefixed
                .filter(|(named, _)| named.name == provider.name)
                .unwrap_or((provider, self.model)));
        }
        let is_configured =
            |provider: &&ModelProvider| provider.is_configured(self.accounts, self.environment);
        let usual = match self.base_url {
            // A custom base URL is sent no key unless a provider was named.
            Some(_) => MODEL_PROVIDERS.last(),
            None => MODEL_PROVIDERS.iter().find(is_configured),
        };
        let provider = self.model.and_then(provider_of).or(usual);
        prefixed
            .or(provider.map(|provider| (provider, self.model)))
            .ok_or_else(|| Error::Refused(NO_MODEL_MESSAGE.into()))
    }
}
