//! Tokens: a record per response in newer files, a running total in all of them.

use annals_domain::{Content, Fact, Tokens, Usage};
use serde::{Deserialize, Serialize};

use super::thread::Thread;
use crate::{
    json::{self, BadCount, Fields, Json, count},
    sink::Sink,
};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct UsageMeter {
    model: String,
    fast: bool,
    total: Option<Tokens>,
    /// Once there are records, the running total only repeats them.
    has_records: bool,
    has_responses: bool,
}

impl UsageMeter {
    pub fn configure(&mut self, settings: &Json) {
        if let Some(model) = settings.non_empty("model") {
            self.model = json::ident(model);
        }
        if let Some(tier) = settings.non_empty("service_tier") {
            self.fast = matches!(tier, "fast" | "priority");
        }
    }

    pub fn saw_response_item(&mut self) {
        self.has_responses = true;
    }

    /// Tracks a line replayed from the parent, so that the next total is measured from it.
    pub fn skip(&mut self, payload: &Json) {
        self.configure(payload);
        let total = payload.get("info").get("total_token_usage");
        if total.is_object() {
            self.total = tokens(total).ok();
        }
    }

    pub fn record(&mut self, record: &Json, thread: &mut Thread, sink: &mut Sink) {
        self.has_records = true;
        let model = record.non_empty("model").map_or_else(|| self.model.clone(), json::ident);
        match (tokens(record.get("usage")), record.non_empty("response_id")) {
            (Ok(tokens), Some(response)) => {
                thread.emit(response, self.fact(model, tokens), Content::default(), sink)
            }
            (Ok(tokens), None) => {
                thread.emit_next(self.fact(model, tokens), Content::default(), sink)
            }
            (Err(bad), _) => sink.problem(bad.to_string()),
        }
    }

    pub fn running_total(&mut self, info: &Json, thread: &mut Thread, sink: &mut Sink) {
        if self.has_records || !info.is_object() {
            return;
        }
        match self.spent(info) {
            Ok(_) if thread.continues_totals && !self.has_responses => {}
            Ok(tokens) if tokens.total() > 0 => {
                thread.emit_next(self.fact(self.model.clone(), tokens), Content::default(), sink);
            }
            Ok(_) => {}
            Err(bad) => sink.problem(bad.to_string()),
        }
    }

    /// What was used since the total was last seen.
    fn spent(&mut self, info: &Json) -> Result<Tokens, BadCount> {
        let (total, last) = (info.get("total_token_usage"), info.get("last_token_usage"));
        let (total, last) = match (total.is_object(), last.is_object()) {
            (false, _) => return tokens(last),
            (true, true) => (tokens(total)?, Some(tokens(last)?)),
            (true, false) => (tokens(total)?, None),
        };
        Ok(match self.total.replace(total) {
            Some(before) if before == total => Tokens::default(),
            // A total that is only the last call, or has fallen, was restarted.
            Some(before) if last != Some(total) => since(before, total).or(last).unwrap_or(total),
            _ => last.unwrap_or(total),
        })
    }

    fn fact(&self, model: String, tokens: Tokens) -> Fact {
        Fact::UsageReported(Usage { model, tokens, fast: self.fast, ..Usage::default() })
    }
}

/// Codex's input includes both caches.
pub(crate) fn tokens(usage: &Json) -> Result<Tokens, BadCount> {
    let cache_read = count(usage, "cached_input_tokens")?;
    let cache_write = count(usage, "cache_write_input_tokens")?;
    let input = count(usage, "input_tokens")?.saturating_sub(cache_read + cache_write);
    Ok(Tokens { input, output: count(usage, "output_tokens")?, cache_read, cache_write })
}

fn since(before: Tokens, now: Tokens) -> Option<Tokens> {
    Some(Tokens {
        input: now.input.checked_sub(before.input)?,
        output: now.output.checked_sub(before.output)?,
        cache_read: now.cache_read.checked_sub(before.cache_read)?,
        cache_write: now.cache_write.checked_sub(before.cache_write)?,
    })
}
