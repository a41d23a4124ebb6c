//! Tokens. A row can state them three times: in the provider's form, and in two others.

use annals_domain::{Content, Fact, Tokens, Usage};
use serde::{Deserialize, Serialize};

use crate::{
    json::{self, BadCount, Fields, Json, any_of},
    response_ids::ResponseIds,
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

#[derive(Default, Serialize, Deserialize)]
pub(super) struct UsageMeter {
    responses: ResponseIds,
    /// The line of the last message from the user.
    turn: i64,
}

impl UsageMeter {
    pub fn read(&mut self, row: &Json, steps: &mut StepWriter) {
        if [row, row.get("message")].iter().any(|body| body.str("role") == "user") {
            self.turn = steps.sink.origin.line;
        }
        let Some(usage) = stated(row) else { return };
        let tokens = tokens(usage, row).unwrap_or_else(|bad| {
            steps.sink.problem(bad.to_string());
            Tokens::default()
        });
        let usage = Usage::of_call(json::ident(model(row)), tokens);
        let response = match row.get("providerData").non_empty("messageId") {
            // Zeros with no model are on rows that the program wrote itself.
            _ if tokens.total() == 0 && usage.model.is_empty() => return,
            Some(id) if tokens.total() == 0 => id.into(),
            Some(id) => self.responses.unique(id, &self.turn.to_string(), tokens.context()),
            None => row.str("id").into(),
        };
        let fact = Fact::UsageReported(usage);
        StepWriter::new(steps.session, &response, steps.sink).emit("", fact, Content::default());
    }
}

pub(super) fn model<'a>(row: &'a Json<'a>) -> &'a str {
    let fields = ["model", "requestModelId", "requestModelName"];
    any_of(row.get("providerData"), &fields).unwrap_or(row.get("message").str("model"))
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
