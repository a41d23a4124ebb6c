//! A request's tokens: totals for each model where VS Code has them, and else those of its last call.

use annals_domain::{Accuracy, Content, Fact, Tokens, Usage};

use super::model;
use crate::{
    json::{self, BadCount, Fields, Json, count},
    record::Record,
    sink::Sink,
};

/// A total is reported in parts of at most this much input and this much cache, because as one call
/// it would be priced as a very long context.
const PART_TOKENS: u64 = 60_000;
const MAX_PARTS: u64 = 1000;

pub(super) fn report(request: &Json, record: &Record, sink: &mut Sink) -> Result<(), BadCount> {
    let mut emit = |key: &str, model: &str, tokens: Tokens, accuracy| {
        if tokens.total() > 0 {
            let usage = Usage { model: json::ident(model), tokens, accuracy, ..Usage::default() };
            record.emit(key, Fact::UsageReported(usage), Content::default(), sink);
        }
    };
    let totals = request.get("modelTotals").items();
    if totals.is_empty() {
        emit("", model(request), last_call(request)?, Accuracy::Incomplete);
    }
    for (index, total) in totals.iter().enumerate() {
        // It may be the name for display, such as `Claude Sonnet 4.5`.
        let model = total.str("model").to_lowercase().replace(' ', "-");
        for (part, tokens) in parts(total)?.enumerate() {
            // Writes to the cache cost more, and are not told apart from other input.
            emit(&format!("{index} {part}"), &model, tokens, Accuracy::Estimated);
        }
    }
    Ok(())
}

/// No part shrinks as the total grows, so a running request can be reported again.
fn parts(total: &Json) -> Result<impl Iterator<Item = Tokens>, BadCount> {
    let (cached, output) = (count(total, "cachedTokens")?, count(total, "outputTokens")?);
    let input = count(total, "inputTokens")?.saturating_sub(cached);
    let parts = input.max(cached).div_ceil(PART_TOKENS).clamp(1, MAX_PARTS);
    Ok((0..parts).map(move |part| {
        let most = if part + 1 == parts { u64::MAX } else { PART_TOKENS };
        let share = |whole: u64| whole.saturating_sub(part * PART_TOKENS).min(most);
        let output = if part == 0 { output } else { 0 };
        Tokens { input: share(input), output, cache_read: share(cached), cache_write: 0 }
    }))
}

/// This has the input of the last model call only, and nothing of the cache.
fn last_call(request: &Json) -> Result<Tokens, BadCount> {
    let (result, mut tokens) = (request.get("result"), Tokens::default());
    for counts in [request, result.get("usage"), result.get("metadata")] {
        let output = count(counts, "completionTokens")?.max(count(counts, "outputTokens")?);
        tokens.input = tokens.input.max(count(counts, "promptTokens")?);
        tokens.output = tokens.output.max(output);
    }
    Ok(tokens)
}
