//! `keys.json`: accounts with model providers.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use jsonc_parser::cst::CstInputValue;

use super::stored;
use crate::{
    Error, Paths,
    jsonc::{self, Document, Field},
    spelling::{self, ProtectedKey},
};

/// An API key for a model provider.
#[derive(Clone, PartialEq, Eq)]
pub struct Account {
    /// Whose key it is: `anthropic`, `openai` and so on.
    pub provider: String,
    /// The key.
    pub key: String,
    /// The address to use in place of the provider's own.
    pub base_url: Option<String>,
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Account").field("provider", &self.provider).finish_non_exhaustive()
    }
}

/// The file of accounts, which only its owner can read.
pub struct Keys<'a>(pub &'a Paths);

impl Keys<'_> {
    /// Where it is.
    pub fn file(&self) -> PathBuf {
        self.0.home().join("keys.json")
    }

    /// The accounts, by name.
    pub fn load(&self) -> Result<BTreeMap<String, Account>, Error> {
        let file = self.file();
        let text = jsonc::read(&file)?;
        Document::parse(&file, &text)?.fields()?.into_iter().map(account).collect()
    }

    /// The keys themselves, so that they can be masked and withheld.
    pub fn values(&self) -> Result<Vec<String>, Error> {
        Ok(self.load()?.into_values().map(|account| account.key).collect())
    }

    /// Stores `account`, or removes it if that is `None`. Returns whether one of that name existed.
    pub fn set(&self, name: &str, account: Option<Account>) -> Result<bool, Error> {
        let _lock = stored::lock(self.0)?;
        let existed = self.load()?.contains_key(name);
        stored::edit(&self.file(), 0o600, |accounts| {
            if let Some(earlier) = accounts.get(name) {
                earlier.remove();
            }
            if let Some(Account { provider, key, base_url }) = account {
                let fields =
                    [("provider", Some(provider)), ("key", Some(key)), ("baseUrl", base_url)];
                let given =
                    fields.into_iter().filter_map(|(name, it)| Some((name.into(), it?.into())));
                accounts.append(name, CstInputValue::Object(given.collect()));
            }
        })?;
        Ok(existed)
    }
}

fn account(entry: Field) -> Result<(String, Account), Error> {
    let fields = entry.fields()?;
    // If `baseUrl` were misspelt, the key would be sent to the provider's default address.
    spelling::check(&fields, &[ProtectedKey::new("baseUrl", "url endpoint apiBase")])?;
    let text = |name: &str| {
        let field = fields.iter().find(|field| field.name == name);
        field.map(|field| field.string::<String>("text in quotes")).transpose()
    };
    let needed = |name| text(name)?.ok_or_else(|| entry.error(format_args!("give its {name:?}")));
    let (provider, key, base_url) = (needed("provider")?, needed("key")?, text("baseUrl")?);
    Ok((entry.name.into(), Account { provider, key, base_url }))
}
