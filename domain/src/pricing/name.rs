//! The ways in which tools and clouds decorate a model's name.
//!
//! Only decoration that leaves the model the same is removed. `gpt-5-mini` is not `gpt-5`, and
//! `ollama/gpt-5` is whatever its owner loaded under that name.

use std::{borrow::Cow, iter};

/// Outermost first, as in `openrouter/anthropic/…`.
const PROVIDERS: [&str; 23] = [
    "openrouter/",
    "github-copilot/",
    "github_copilot/",
    "copilot/",
    "azure/",
    "bedrock/",
    "vertex_ai/",
    "anthropic/",
    "openai/",
    "google/",
    "gemini/",
    "deepseek/",
    "moonshot/",
    "moonshotai/",
    "z-ai/",
    "zai/",
    "x-ai/",
    "xai/",
    "minimax/",
    "mistral/",
    "mistralai/",
    "dashscope/",
    "qwen/",
];
/// The names that agents give to programs that serve models on the person's own machine.
pub const LOCAL_SERVERS: [&str; 10] = [
    "ollama",
    "ollama-chat",
    "ollama_chat",
    "lmstudio",
    "lm-studio",
    "lm_studio",
    "llama.cpp",
    "llama-cpp",
    "llamacpp",
    "oss",
];
/// The built-in agent's provider for any other server. It is local if its address is.
pub const OTHER_SERVER: &str = "openai-compatible";
const BEDROCK_REGIONS: [&str; 9] =
    ["global.", "us.", "us-gov.", "eu.", "apac.", "au.", "ca.", "in.", "jp."];
const BEDROCK_VENDORS: [&str; 2] = ["anthropic.", "openai."];

/// In these suffixes `#` stands for a digit.
const BEDROCK_VERSIONS: [&str; 2] = ["-v#:#", "-v#"];
const DATES: [&str; 3] = ["-20######", "@20######", "-20##-##-##"];

/// Cursor adds how hard a model thinks to its name. For these families that leaves the rates alone.
const FAMILIES_WITH_EFFORT: [&str; 2] = ["claude-", "gpt-"];
const EFFORTS: [&str; 5] = ["-thinking", "-low", "-medium", "-high", "-xhigh"];

/// The name to record for `model` at `provider`. A local server's name goes in front, so that the
/// model is not priced as the hosted one of that name.
pub fn served_by(provider: &str, model: &str) -> String {
    match LOCAL_SERVERS.iter().find(|server| server.eq_ignore_ascii_case(provider)) {
        Some(server) if !model.is_empty() => format!("{server}/{model}"),
        _ => model.into(),
    }
}

/// `model` in lower case, without any decoration.
pub fn plainest_name(model: &str) -> String {
    spellings(&fold_case(model)).last().unwrap_or_default().into()
}

/// `name` in lower case, copied only if that changes it.
pub(super) fn fold_case(name: &str) -> Cow<'_, str> {
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        name.to_ascii_lowercase().into()
    } else {
        name.into()
    }
}

/// A lower-case `name`, then ever plainer forms of it. The date goes last, because a snapshot can
/// have a price of its own.
pub(super) fn spellings(name: &str) -> impl Iterator<Item = &str> {
    let steps: [fn(&str) -> &str; 5] =
        [without_window, without_provider, without_bedrock, without_effort, without_date];
    let plainer = steps.into_iter().scan(name, |name, step| {
        let before = std::mem::replace(name, step(name));
        Some((name.len() < before.len()).then_some(*name))
    });
    iter::once(name).chain(plainer.flatten())
}

fn without_window(name: &str) -> &str {
    name.strip_suffix("[1m]").unwrap_or(name)
}

fn without_provider(name: &str) -> &str {
    PROVIDERS.iter().fold(name, |name, provider| name.strip_prefix(provider).unwrap_or(name))
}

/// Outside Bedrock a `-v2` may well name another model, so it goes only with the vendor prefix.
fn without_bedrock(name: &str) -> &str {
    let regionless = strip_any_prefix(name, &BEDROCK_REGIONS).unwrap_or(name);
    match strip_any_prefix(regionless, &BEDROCK_VENDORS) {
        Some(model) => strip_any_suffix(model, &BEDROCK_VERSIONS).unwrap_or(model),
        None => name,
    }
}

fn without_effort(name: &str) -> &str {
    let plainer = iter::successors(Some(name), |name| strip_any_suffix(name, &EFFORTS));
    strip_any_prefix(name, &FAMILIES_WITH_EFFORT).and(plainer.last()).unwrap_or(name)
}

fn without_date(name: &str) -> &str {
    strip_any_suffix(name, &DATES).unwrap_or(name)
}

fn strip_any_prefix<'a>(name: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix))
}

fn strip_any_suffix<'a>(name: &'a str, patterns: &[&str]) -> Option<&'a str> {
    patterns.iter().find_map(|pattern| {
        let (rest, suffix) = name.split_at_checked(name.len().checked_sub(pattern.len())?)?;
        let matches = iter::zip(pattern.bytes(), suffix.bytes()).all(|pair| match pair {
            (b'#', found) => found.is_ascii_digit(),
            (expected, found) => found == expected,
        });
        matches.then_some(rest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoration_is_removed() {
        for (name, plain) in [
            ("claude-sonnet-4-5-20250929", "claude-sonnet-4-5"),
            ("claude-sonnet-4-5-20250929[1m]", "claude-sonnet-4-5"),
            ("claude-sonnet-4-5@20250929", "claude-sonnet-4-5"),
            ("bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5"),
            ("global.anthropic.claude-opus-4-6-v1[1m]", "claude-opus-4-6"),
            ("anthropic.claude-opus-5", "claude-opus-5"),
            ("openrouter/openai/gpt-5-2025-08-07", "gpt-5"),
            ("openrouter/google/gemini-3.8-flash", "gemini-3.8-flash"),
            ("claude-4.5-opus-high-thinking", "claude-4.5-opus"),
        ] {
            assert_eq!(spellings(name).last(), Some(plain));
        }
    }

    #[test]
    fn anything_else_is_kept() {
        for name in [
            "",
            "gpt-5-mini",
            "gpt-5-v2",
            "kimi-k2-thinking",
            "mistral-medium",
            "gpt-5-2025",
            "ollama/gpt-5",
            "us.gpt-5",
            "模型模型模型-é",
        ] {
            assert!(spellings(name).all(|spelling| spelling == name), "{name}");
        }
    }
}
