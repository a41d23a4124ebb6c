//! Tokens. A row can state them three times: in the provider's form, and in two others.

use annals_domain::{Content, Fact, Tokens, Usage};

use crate::{
    json::{self, BadCount, Fields, Json, first_of},
    steps::StepWriter,
};

fn stated<'a>(row: &'a Json<'a>) -> Option<&'a Json<'a>> {
    let provider = row.get("providerData");
    let forms = [provider.get("rawUsage"), provider.get("usage"), row.get("message").get("usage")];
    forms.into_iter().find(|usage| usage.as_object().is_some_and(|fields| !fields.is_empty()))
}

pub(super) fn is_in(row: &Json) -> bool {
    stated(row).is_some()
}

pub(super) fn report(row: &Json, steps: &mut StepWriter) {
    let tokens = match stated(row).map(|usage| tokens(usage, row)) {
        Some(Ok(tokens)) if tokens.total() > 0 => tokens,
        Some(Err(bad)) => return steps.sink.problem(bad.to_string()),
        _ => return,
    };
    let provider = row.get("providerData");
    let model = match first_of(provider, &["model", "requestModelId", "requestModelName"]) {
        "" => row.get("message").str("model"),
        model => model,
    };
    let fact = Fact::UsageReported(Usage { model: json::ident(model), tokens, ..Usage::default() });
    let response = provider.non_empty("messageId").unwrap_or(row.str("id"));
    StepWriter::new(steps.session, response, steps.sink).emit("", fact, Content::default());
}

/// Only a row in Claude's style, without `providerData`, leaves the caches out of its input.
fn tokens(usage: &Json, row: &Json) -> Result<Tokens, BadCount> {
    let largest = |of: &Json, fields: &[&'static str]| {
        fields.iter().try_fold(0, |most, field| Ok(json::count(of, field)?.max(most)))
    };
    let mut cache_read = largest(
        usage,
        &["cache_read_input_tokens", "cacheReadInputTokens", "prompt_cache_hit_tokens"],
    )?;
    for details in
        usage.get("inputTokensDetails").items().iter().chain([usage.get("prompt_tokens_details")])
    {
        cache_read = cache_read.max(json::count(details, "cached_tokens")?);
    }
    let cache_write = largest(
        usage,
        &["cache_creation_input_tokens", "cacheCreationInputTokens", "prompt_cache_write_tokens"],
    )?;
    let input = largest(usage, &["prompt_tokens", "inputTokens", "input_tokens"])?;
    let output = largest(usage, &["completion_tokens", "outputTokens", "output_tokens"])?;
    // Input normally includes the cached tokens. If it is smaller than they are, it excludes them.
    let cached = if row.get("providerData").is_null() { 0 } else { cache_read + cache_write };
    let input = input.checked_sub(cached).unwrap_or(input);
    Ok(Tokens { input, output, cache_read, cache_write })
}
