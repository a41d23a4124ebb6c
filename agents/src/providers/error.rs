//! Why a request failed, and whether trying again could help.

use std::{fmt, time::Duration};

use annals_domain::text;
use chrono::{DateTime, Utc};
use reqwest::Url;
use serde_json::Value;

use super::abilities::Feature;
use crate::util::http;

const MAX_BODY_BYTES: usize = 64 << 10;
const MAX_MESSAGE_CHARS: usize = 1000;
/// Providers have no common error code for a context that is too long.
const OVERFLOW_PHRASES: [&str; 8] = [
    "prompt is too long",
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "request_too_large",
    "exceeds the maximum number of tokens",
];
const PERMANENT_PHRASES: [&str; 4] =
    ["insufficient_quota", "invalid_request", "invalid_prompt", "authentication"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ModelErrorKind {
    /// A retry may succeed, after this pause if the provider names one.
    Transient(Option<Duration>),
    /// The conversation is too long for the model.
    Overflow,
    /// Earlier reasoning is no longer accepted.
    StaleReasoning,
    Permanent,
}

#[derive(Debug)]
pub(crate) struct ModelError {
    pub kind: ModelErrorKind,
    message: String,
}

impl ModelError {
    pub(super) fn transient(message: String) -> Self {
        Self { kind: ModelErrorKind::Transient(None), message }
    }

    pub(super) fn permanent(message: String) -> Self {
        Self { kind: ModelErrorKind::Permanent, message }
    }

    pub(super) fn unreachable(url: &Url, error: &reqwest::Error) -> Self {
        let message = format!(
            "{} cannot be reached: {}",
            url.origin().ascii_serialization(),
            http::cause(error)
        );
        if error.is_builder() { Self::permanent(message) } else { Self::transient(message) }
    }

    pub(super) fn in_stream(error: &Value) -> Self {
        let status = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        Self::new(status, error, None)
    }

    pub(super) async fn of_refusal(mut response: reqwest::Response) -> Self {
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        let after = retry_after(header("retry-after-ms"), header("retry-after"), Utc::now());
        let mut body = Vec::new();
        while body.len() < MAX_BODY_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        let body = serde_json::from_slice(&body)
            .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&body)));
        // Gemini wraps its error in a list.
        let error = [&body["error"], &body[0]["error"]].into_iter().find(|error| !error.is_null());
        Self::new(Some(response.status().as_u16()), error.unwrap_or(&body), after)
    }

    /// Whether the request failed for having `feature`. Providers say so only in words.
    pub(super) fn refuses(&self, feature: Feature) -> bool {
        let words: &[&str] = match feature {
            Feature::Effort(_) => &["effort", "does not support thinking", "think value"],
            Feature::Temperature => &["temperature"],
            Feature::Images => &["image", "multimodal"],
            Feature::ProgressNotes => &["display", "anthropic-beta"],
        };
        let message = self.message.to_lowercase();
        // llama.cpp refuses an image with a 500.
        let is_refusal = self.kind == ModelErrorKind::Permanent
            || message.contains("image input is not supported");
        is_refusal && words.iter().any(|word| message.contains(word))
    }

    fn new(status: Option<u16>, error: &Value, after: Option<Duration>) -> Self {
        let whole = error.to_string();
        let lower = whole.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let kind = match status {
            Some(429) if says(&["insufficient_quota", "spend_limit_reached"]) => {
                ModelErrorKind::Permanent
            }
            Some(408 | 409 | 429) => ModelErrorKind::Transient(after),
            Some(413) => ModelErrorKind::Overflow,
            _ if says(&OVERFLOW_PHRASES) => ModelErrorKind::Overflow,
            Some(400) if says(&["signature", "encrypted", "`thinking`"]) => {
                ModelErrorKind::StaleReasoning
            }
            Some(500..) => ModelErrorKind::Transient(after),
            None if !says(&PERMANENT_PHRASES) => ModelErrorKind::Transient(None),
            _ => ModelErrorKind::Permanent,
        };
        let advice = match status {
            Some(200) => " (the server did not stream its response)",
            Some(401 | 403) => " (check the key: `annals keys list`)",
            Some(300..=399 | 404) => " (check the model's name, and the base URL)",
            _ => "",
        };
        let words = text::one_line(
            error["message"].as_str().or(error.as_str()).unwrap_or(&whole),
            MAX_MESSAGE_CHARS,
        );
        let status = status.map(|status| format!("HTTP {status}: ")).unwrap_or_default();
        Self { kind, message: format!("{status}{words}{advice}") }
    }
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

fn retry_after(millis: Option<&str>, usual: Option<&str>, now: DateTime<Utc>) -> Option<Duration> {
    let seconds = |text: &str, unit: f64| {
        Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * unit).ok()
    };
    let date = || {
        Some(
            (DateTime::parse_from_rfc2822(usual?).ok()?.to_utc() - now)
                .to_std()
                .unwrap_or_default(),
        )
    };
    millis.and_then(|it| seconds(it, 1e-3)).or_else(|| seconds(usual?, 1.0)).or_else(date)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn retry_after_is_a_number_or_a_date() {
        let now = "2026-10-21T07:28:00Z".parse().unwrap();
        for (millis, usual, expected) in [
            (Some("1500"), Some("2"), Some(1500)),
            (None, Some(" 2 "), Some(2000)),
            (None, Some("Wed, 21 Oct 2026 07:28:30 GMT"), Some(30_000)),
            (None, Some("-1"), None),
            (None, Some("1e400"), None),
        ] {
            assert_eq!(retry_after(millis, usual, now), expected.map(Duration::from_millis));
        }
    }

    #[test]
    fn a_spent_quota_does_not_pass_and_a_full_context_is_told_by_its_words() {
        for (status, error, kind) in [
            (Some(429), json!({"code": "insufficient_quota"}), ModelErrorKind::Permanent),
            (
                Some(429),
                json!({"details": {"error_code": "enforced_spend_limit_reached"}}),
                ModelErrorKind::Permanent,
            ),
            (
                Some(429),
                json!({"message": "tokens per context window"}),
                ModelErrorKind::Transient(None),
            ),
            (
                Some(400),
                json!({"message": "the request exceeds the available context size"}),
                ModelErrorKind::Overflow,
            ),
            (None, json!({"type": "overloaded_error"}), ModelErrorKind::Transient(None)),
            (Some(401), json!("no"), ModelErrorKind::Permanent),
        ] {
            assert_eq!(ModelError::new(status, &error, None).kind, kind, "{error}");
        }
    }
}
