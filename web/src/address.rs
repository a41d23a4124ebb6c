//! Making addresses.

use serde::Serialize;

/// `path` with the query string that `parts` make together.
pub(crate) fn url(path: &str, parts: &[String]) -> String {
    let parts: Vec<_> = parts.iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
    format!("{path}{}{}", if parts.is_empty() { "" } else { "?" }, parts.join("&"))
}

pub(crate) fn encode(params: &impl Serialize) -> String {
    serde_urlencoded::to_string(params).unwrap_or_default()
}
