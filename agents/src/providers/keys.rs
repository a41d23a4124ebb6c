//! The providers whose keys Annals knows, and the variables that hold them.

use std::collections::BTreeMap;

use annals_config::agents::Account;
use annals_sources::Environment;

use crate::{
    error::{Error, Result},
    util::variable,
};

/// A company or service that provides models.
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

impl Provider {
    /// The first of its variables that is set, with the key in it.
    pub fn in_environment<'a>(
        &self,
        environment: &'a Environment,
    ) -> Option<(&'static str, &'a str)> {
        self.variables.iter().find_map(|name| Some((*name, variable(environment, name)?)))
    }
}

/// Refuses a base URL that is malformed or holds a secret, since it is recorded and shown.
pub fn check_base_url(url: &str) -> Result<()> {
    let rest = url.strip_prefix("https://").or(url.strip_prefix("http://")).unwrap_or_default();
    let is_plain = |c: char| c.is_ascii_graphic() && !"@?#\"\\".contains(c);
    if rest.is_empty() || rest.starts_with('/') || !rest.chars().all(is_plain) {
        return Err(Error::Invalid(
            "a base URL looks like https://gateway.example.com/v1, with no password and no query"
                .into(),
        ));
    }
    Ok(())
}

/// Every key that an agent could come across. Short placeholder keys, as local servers accept, are
/// left out: they are no secret, and masking such a word would spoil the record.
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
