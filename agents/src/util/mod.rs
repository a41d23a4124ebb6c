//! Small helpers that know nothing about agents.

pub(crate) mod disk;
pub(crate) mod http;
mod mutex;
pub(crate) mod os;

use std::path::Path;

use annals_domain::text;
use annals_sources::Environment;

pub(crate) use self::mutex::UnpoisonedMutex;
use crate::error::Result;

pub(crate) fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    environment.variables.get(name)?.to_str().map(str::trim).filter(|value| !value.is_empty())
}

/// `path`, quoted as one shell word.
pub(crate) fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text.chars().all(|c| c.is_ascii_alphanumeric() || "/@._-".contains(c)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// `name` in a form that is safe in the name of a file or a branch.
pub(crate) fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let slug = Vec::from_iter(words).join("-").to_lowercase();
    if slug.is_empty() { "agent".into() } else { text::clip(&slug, 60).into() }
}

pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|fault| fault.to_string())
}
