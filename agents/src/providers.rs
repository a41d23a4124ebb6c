//! Which key a run uses, and the variables through which its CLI gets it.

use std::collections::BTreeMap;

use annals_config::agents::Account;
use annals_sources::Environment;

use crate::{Agent, Choices, Error, Result};

/// A seller of models.
pub struct Provider {
    /// Its name in Annals.
    pub name: &'static str,
    /// The variables in which people keep its key.
    pub variables: &'static [&'static str],
}

/// Every provider.
pub const PROVIDERS: [Provider; 10] = [
    Provider {
        name: "anthropic",
        variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
    },
    Provider {
        name: "openai",
        variables: &["OPENAI_API_KEY", "CODEX_API_KEY", "COPILOT_PROVIDER_API_KEY"],
    },
    Provider {
        name: "google",
        variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
    },
    Provider { name: "github", variables: &["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"] },
    Provider { name: "cursor", variables: &["CURSOR_API_KEY"] },
    Provider { name: "kiro", variables: &["KIRO_API_KEY", "KIRO_ACCESS_TOKEN"] },
    Provider { name: "opencode", variables: &["OPENCODE_API_KEY"] },
    Provider {
        name: "moonshot",
        variables: &["KIMI_MODEL_API_KEY", "MOONSHOT_API_KEY", "KIMI_API_KEY"],
    },
    Provider { name: "openrouter", variables: &["OPENROUTER_API_KEY"] },
    Provider { name: "openai-compatible", variables: &[] },
];

/// The variables from which one CLI reads one provider's key and address.
#[derive(Debug)]
pub(crate) struct Wiring {
    pub provider: &'static str,
    key: &'static [&'static str],
    base_url: &'static [&'static str],
}

impl Wiring {
    pub const fn new(
        provider: &'static str,
        key: &'static [&'static str],
        base_url: &'static [&'static str],
    ) -> Self {
        Self { provider, key, base_url }
    }
}

impl Provider {
    /// The variable that has its key, and the key.
    pub fn in_environment<'a>(
        &self,
        environment: &'a Environment,
    ) -> Option<(&'static str, &'a str)> {
        self.variables.iter().find_map(|name| Some((*name, variable(environment, name)?)))
    }
}

pub(crate) fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    environment.variables.get(name)?.to_str().map(str::trim).filter(|value| !value.is_empty())
}

/// Refuses an address that is none, or that holds a secret: it is recorded, and shown.
pub fn check_base_url(url: &str) -> Result<()> {
    let rest = url.strip_prefix("https://").or(url.strip_prefix("http://")).unwrap_or_default();
    let is_plain = |c: char| c.is_ascii_graphic() && !"@?#\"\\".contains(c);
    if rest.is_empty() || rest.starts_with('/') || !rest.chars().all(is_plain) {
        return Err(Error::Invalid(
            "a base URL is like https://gateway.example.com/v1, with no password and no query"
                .into(),
        ));
    }
    Ok(())
}

/// Variables to set, or with `None` to take away.
pub(crate) type Variables = BTreeMap<&'static str, Option<String>>;

/// What to change in the environment of `agent`. With no account chosen it has the environment's
/// key, or else that of the account named after its provider, or else its own login.
pub(crate) fn variables(
    agent: &Agent,
    choices: &Choices,
    accounts: &BTreeMap<String, Account>,
    environment: &Environment,
) -> Result<Variables> {
    let usual = agent.wirings.first();
    let provider = |name: &str| PROVIDERS.iter().find(|provider| provider.name == name);
    let account = match &choices.account {
        Some(name) => Some(accounts.get(name).ok_or_else(|| {
            Error::Invalid("there is no such account. `annals keys list` shows them".into())
        })?),
        None => usual
            .filter(|it| {
                provider(it.provider).is_some_and(|it| it.in_environment(environment).is_none())
            })
            .and_then(|usual| accounts.get(usual.provider)),
    };
    let mut variables = Variables::new();
    let mut wiring = agent.wirings.iter().find(|wiring| !wiring.base_url.is_empty());
    if let Some(account) = account {
        wiring = agent.wirings.iter().find(|wiring| wiring.provider == account.provider);
        let Some(wiring) = wiring else {
            let takes = if usual.is_some() { agent.providers().join(", ") } else { "none".into() };
            return Err(Error::Invalid(format!(
                "that account is with {}, and the keys that {} takes are: {takes}",
                account.provider, agent.title
            )));
        };
        // The environment's key would outrank it, and its address would be sent the account's key.
        // GitHub's tokens stay, for `gh`.
        let rivals = provider(wiring.provider).filter(|it| it.name != "github");
        let rivals = rivals.into_iter().flat_map(|it| it.variables).chain(wiring.base_url);
        variables.extend(rivals.map(|name| (*name, None)));
        variables.extend(wiring.key.iter().map(|name| (*name, Some(account.key.clone()))));
    }
    if let Some(url) = choices.base_url.as_ref().or(account.and_then(|it| it.base_url.as_ref())) {
        check_base_url(url)?;
        let names = wiring.map(|wiring| wiring.base_url).filter(|names| !names.is_empty());
        let names = names.ok_or_else(|| {
            Error::Invalid(format!("{} takes no base URL for that provider", agent.title))
        })?;
        variables.extend(names.iter().map(|name| (*name, Some(url.clone()))));
    }
    Ok(variables)
}

/// Every key that an agent could come across. One that is only a word, as local servers take, is
/// no secret, and hiding it would spoil the record.
pub(crate) fn known_keys(
    accounts: &BTreeMap<String, Account>,
    environment: &Environment,
) -> Vec<String> {
    let names = PROVIDERS.iter().flat_map(|provider| provider.variables);
    let keys = names.filter_map(|name| variable(environment, name));
    let keys = keys.chain(accounts.values().map(|account| account.key.as_str()));
    let is_secret = |key: &&str| {
        key.len() >= 12 || key.len() >= 8 && key.contains(|c: char| c.is_ascii_digit())
    };
    keys.filter(is_secret).map(Into::into).collect()
}
