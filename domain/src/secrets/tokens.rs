//! Keys and tokens that begin with their issuer's prefix.
//!
//! These are the commonest in an agent's work. Unlike the rule set, this table also matches a key
//! that was cut short or has grown longer.

use std::ops::Range;

use super::{MAX_SECRET_BYTES, Secret, names, run_end, shape::is_placeholder};

/// A prefix, the kind of secret, the bytes besides letters and digits that may follow, and their
/// minimum number.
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
    ("bedrock-api-key-", "Amazon Bedrock key", "+/=", 60),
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
    ("discord.com/api/webhooks/", "Discord webhook", "/_-", 60),
    ("sk_live_", "Stripe key", "", 16),
    ("rk_live_", "Stripe key", "", 16),
    ("sk_test_", "Stripe key", "", 16),
    ("whsec_", "Stripe webhook secret", "", 24),
    ("SG.", "SendGrid key", "_-.", 60),
    ("hvs.", "Vault token", "_-", 24),
    (JWT, "JSON web token", "_-.", 40),
];
/// `{"` in base64.
const JWT: &str = "eyJ";
/// What follows the bot's number in a Telegram token.
pub(super) const TELEGRAM: &str = ":AA";

pub(super) fn prefixes() -> impl Iterator<Item = &'static str> {
    ISSUERS.iter().map(|issuer| issuer.0)
}

pub(super) fn issued(text: &str, prefix: Range<usize>) -> Option<Secret> {
    if !starts_a_word(&text.as_bytes()[..prefix.start]) {
        return None;
    }
    Some(starting_at(text, prefix.start)?.named(names::before(text, prefix.start)))
}

/// A bot's number, a colon and a key that starts with `AA`. In a URL, `bot` runs into the number.
pub(super) fn telegram(text: &str, colon: Range<usize>) -> Option<Secret> {
    let digits = text[..colon.start].bytes().rev().take(13).take_while(u8::is_ascii_digit).count();
    let key = &text[colon.start + 1..run_end(text, colon.end, 40, names::in_name)];
    let token = colon.start - digits..colon.start + 1 + key.len();
    let has_shape =
        (6..=12).contains(&digits) && key.starts_with("AA") && (34..=36).contains(&key.len());
    (has_shape && !is_placeholder(key)).then(|| {
        let name = names::before(text, token.start);
        Secret::new("Telegram bot token", token, 0).named(name)
    })
}

/// The token that starts at `start`, whatever comes before.
pub(super) fn starting_at(text: &str, start: usize) -> Option<Secret> {
    let digits = run_end(text, start, 12, |byte| byte.is_ascii_digit());
    if digits > start && text[digits..].starts_with(TELEGRAM) {
        return telegram(text, digits..digits + TELEGRAM.len())
            .filter(|it| it.span().start == start);
    }
    let &(prefix, kind, others, least) =
        ISSUERS.iter().find(|issuer| text[start..].starts_with(issuer.0))?;
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || others.as_bytes().contains(&byte);
    let from = start + prefix.len();
    let body = text[from..run_end(text, from, MAX_SECRET_BYTES, allowed)].trim_end_matches('.');
    let has = |class: fn(&u8) -> bool| body.as_bytes().iter().any(class);
    let has_shape = match prefix {
        JWT => body.contains(".eyJ") && body.matches('.').count() == 2,
        "AKIA" | "ASIA" => body.len() == least && !has(u8::is_ascii_lowercase),
        _ => has(u8::is_ascii_digit) || has(u8::is_ascii_uppercase),
    };
    (body.len() >= least && has_shape && !is_placeholder(body))
        .then(|| Secret::new(kind, start..from + body.len(), prefix.len()))
}

/// Output quoted in JSON has `\n` for a line end, and a terminal's has colour codes.
pub(super) fn starts_a_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b't' | b'r'] | [.., b'[' | b'0'..=b'9', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}
