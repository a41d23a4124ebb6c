//! Keys and tokens that begin with their issuer's mark.

use std::ops::Range;

use super::{Secret, is_placeholder, run_end};

const MAX_TOKEN_BYTES: usize = 4096;

/// A prefix, what it marks, the bytes besides letters and digits that may follow, and how many do
/// at least.
type Issuer = (&'static str, &'static str, &'static str, usize);

const ISSUERS: &[Issuer] = &[
    ("sk-ant-", "Anthropic key", "_-", 20),
    ("sk-or-", "OpenRouter key", "_-", 20),
    ("sk-proj-", "OpenAI key", "_-", 20),
    ("sk-svcacct-", "OpenAI key", "_-", 20),
    ("sk-admin-", "OpenAI key", "_-", 20),
    ("sk-", "API key", "", 24),
    ("AIza", "Google API key", "_-", 30),
    ("ya29.", "Google access token", "_-.", 30),
    ("GOCSPX-", "Google client secret", "_-", 20),
    ("xai-", "xAI key", "", 40),
    ("gsk_", "Groq key", "", 40),
    ("pplx-", "Perplexity key", "", 40),
    ("hf_", "Hugging Face token", "", 30),
    ("AKIA", "AWS access key", "", 16),
    ("ASIA", "AWS access key", "", 16),
    ("ghp_", "GitHub token", "", 30),
    ("gho_", "GitHub token", "", 30),
    ("ghu_", "GitHub token", "", 30),
    ("ghs_", "GitHub token", "", 30),
    ("ghr_", "GitHub token", "", 30),
    ("github_pat_", "GitHub token", "_", 30),
    ("glpat-", "GitLab token", "_-.", 20),
    ("npm_", "npm token", "", 30),
    ("pypi-AgE", "PyPI token", "_-", 40),
    ("dckr_pat_", "Docker token", "_-", 20),
    ("xoxb-", "Slack token", "-", 20),
    ("xoxp-", "Slack token", "-", 20),
    ("xapp-", "Slack token", "-", 20),
    ("hooks.slack.com/services/", "Slack webhook", "/", 30),
    ("sk_live_", "Stripe key", "", 16),
    ("rk_live_", "Stripe key", "", 16),
    ("sk_test_", "Stripe key", "", 16),
    ("whsec_", "Stripe webhook secret", "", 24),
    ("SG.", "SendGrid key", "_-.", 60),
    ("shpat_", "Shopify token", "", 32),
    ("dop_v1_", "DigitalOcean token", "", 40),
    ("lin_api_", "Linear key", "", 30),
    ("hvs.", "Vault token", "_-", 24),
    ("AGE-SECRET-KEY-", "age key", "", 50),
    (JWT, "JSON web token", "_-.", 40),
];
/// `{"` in base64.
const JWT: &str = "eyJ";

pub(super) fn prefixes() -> impl Iterator<Item = &'static str> {
    ISSUERS.iter().map(|issuer| issuer.0)
}

pub(super) fn issued(text: &str, prefix: Range<usize>) -> Option<Secret> {
    if !starts_a_word(&text.as_bytes()[..prefix.start]) {
        return None;
    }
    starting_at(text, prefix.start)
}

/// The token that starts at `start`, whatever comes before.
pub(super) fn starting_at(text: &str, start: usize) -> Option<Secret> {
    let &(prefix, kind, others, least) =
        ISSUERS.iter().find(|issuer| text[start..].starts_with(issuer.0))?;
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || others.as_bytes().contains(&byte);
    let from = start + prefix.len();
    let body = text[from..run_end(text, from, MAX_TOKEN_BYTES, allowed)].trim_end_matches('.');
    let has = |class: fn(&u8) -> bool| body.as_bytes().iter().any(class);
    let has_shape = match prefix {
        JWT => body.contains(".eyJ") && body.matches('.').count() == 2,
        "AKIA" | "ASIA" => body.len() == least && !has(u8::is_ascii_lowercase),
        _ => has(u8::is_ascii_digit) || has(u8::is_ascii_uppercase),
    };
    // Any word turns up in a long enough random text.
    let is_example = is_placeholder(&body[..body.len().min(least + 10)]);
    (body.len() >= least && has_shape && !is_example)
        .then(|| Secret::new(kind, start..from + body.len(), prefix.len()))
}

/// Output quoted in JSON has `\n` for a line end, and a terminal's has colour codes.
fn starts_a_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b't' | b'r'] | [.., b'[' | b'0'..=b'9', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}
