//! Read-only API tokens. Only their hashes are stored, and the file is read for each request, so a
//! change takes effect at once.

use annals_config::{Paths, jsonc};
use annals_domain::Timestamp;
use chrono::{SubsecRound, Utc};
use serde::{Deserialize, Serialize};

use super::cannot;
use crate::{Error, Result};

const FILE: &str = "tokens.json";
const PREFIX: &str = "annals_ro_";
const MAX_NAME_CHARS: usize = 60;

/// What is known of a token.
#[derive(Serialize, Deserialize)]
pub struct Token {
    /// What the person called it.
    pub name: String,
    /// When it was made.
    pub created_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct StoredToken {
    #[serde(flatten)]
    token: Token,
    hash: String,
}

/// Makes a token called `name`, and returns its text, which cannot be shown again.
pub fn create(paths: &Paths, name: &str) -> Result<String> {
    let name = name.trim();
    if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || name.contains(char::is_control) {
        return Err(Error::invalid(format!(
            "a token's name is one line of 1 to {MAX_NAME_CHARS} characters, such as `grafana`"
        )));
    }
    let text = format!("{PREFIX}{}", super::random_hex()?);
    change(paths, |tokens| {
        if tokens.iter().any(|it| it.token.name == name) {
            return Err(Error::conflict(format!(
                "there is a token `{name}` already. Revoke it first, or choose another name"
            )));
        }
        let token = Token { name: name.into(), created_at: Utc::now().trunc_subsecs(0) };
        tokens.push(StoredToken { token, hash: hash(&text) });
        Ok(())
    })?;
    Ok(text)
}

/// Every token, the oldest first.
pub fn list(paths: &Paths) -> Result<Vec<Token>> {
    Ok(load(paths)?.into_iter().map(|stored| stored.token).collect())
}

/// Ends the token called `name`.
pub fn revoke(paths: &Paths, name: &str) -> Result {
    change(paths, |tokens| {
        let at = tokens.iter().position(|it| it.token.name == name.trim()).ok_or_else(|| {
            Error::not_found(format!(
                "there is no token `{name}`. `annals service token list` lists them"
            ))
        })?;
        tokens.remove(at);
        Ok(())
    })
}

/// Whether `text` is a token that has not been revoked.
pub fn is_valid(paths: &Paths, text: &str) -> bool {
    let offered = hash(text);
    text.starts_with(PREFIX) && load(paths).is_ok_and(|all| all.iter().any(|it| it.hash == offered))
}

fn hash(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_string()
}

fn load(paths: &Paths) -> Result<Vec<StoredToken>> {
    let file = super::file(paths, FILE);
    match jsonc::read(&file)?.trim() {
        "" => Ok(Vec::new()),
        text => serde_json::from_str(text).map_err(|cause| {
            let file = file.display();
            Error::failed(format!(
                "{file} is damaged: {cause}. Delete it, and create the tokens again"
            ))
        }),
    }
}

fn change(paths: &Paths, edit: impl FnOnce(&mut Vec<StoredToken>) -> Result) -> Result {
    let file = super::file_to_write(paths, FILE)?;
    let _lock = jsonc::lock(&file)?;
    let mut tokens = load(paths)?;
    edit(&mut tokens)?;
    let text = serde_json::to_string_pretty(&tokens).map_err(Error::failed)?;
    jsonc::publish(&file, &text, 0o600).map_err(cannot("write", &file))
}
