//! Token counts, as Anthropic's API reports them.

use annals_domain::{Accuracy, Tokens, Usage};

use crate::json::{self, BadCount, Fields, Json, count};

/// The further calls that the provider made within a response, which its own figures leave out.
pub(super) fn side_calls(row: &Json) -> Result<Vec<Usage>, BadCount> {
    let message = row.get("message");
    let calls = message.get("usage").get("iterations").items().iter().filter_map(|call| {
        let usual_model = match call.str("type") {
            "advisor_message" => row.str("advisorModel"),
            "compaction" => message.str("model"),
            _ => return None,
        };
        read(call.non_empty("model").unwrap_or(usual_model), call).transpose()
    });
    calls.collect()
}

/// Anthropic's kinds of token already do not overlap.
pub(crate) fn read(model: &str, usage: &Json) -> Result<Option<Usage>, BadCount> {
    let for_an_hour = count(usage.get("cache_creation"), "ephemeral_1h_input_tokens")?;
    let tokens = Tokens {
        input: count(usage, "input_tokens")?,
        output: count(usage, "output_tokens")?,
        cache_read: count(usage, "cache_read_input_tokens")?,
        cache_write: count(usage, "cache_creation_input_tokens")?,
    };
    Ok(usage.is_object().then_some(Usage {
        accuracy: Accuracy::Exact,
        model: json::ident(model),
        tokens,
        cache_write_1h: for_an_hour.min(tokens.cache_write),
        web_searches: count(usage.get("server_tool_use"), "web_search_requests")?,
        fast: usage.str("speed") == "fast",
    }))
}
