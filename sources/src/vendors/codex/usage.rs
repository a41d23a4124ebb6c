//! Tokens: a record per response in newer files, a running total in all of them.

use annals_domain::{Content, Fact, Tokens, Usage};
use serde::{Deserialize, Serialize};

use super::thread::Thread;
use crate::{
    json::{self, BadCount, Fields, Json, count},
    response_ids::ResponseIds,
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
    /// Whether the model has written something since tokens were last reported.
    is_report_due: bool,
    /// How often that has become so.
    #[serde(default)]
    responses_begun: u64,
    /// The id and model of the call that was last reported as unrecorded, until the total moves.
    unrecorded: Option<(String, String)>,
    responses: ResponseIds,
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

    /// Takes a snapshot of all the settings, so one that names no tier ends fast mode.
    pub fn replace_settings(&mut self, settings: &Json) {
        self.fast = false;
        self.configure(settings);
    }

    pub fn saw_response_item(&mut self, item: &Json, thread: &Thread) {
        self.has_responses = true;
        let kind = item.str("type");
        let is_output =
            kind == "reasoning" || kind.ends_with("_call") || item.str("role") == "assistant";
        let is_copy =
            thread.is_reviewing || thread.is_in_imported_turn() || thread.is_in_ancestors_turn();
        // Before turns had ids, a response was written after its tokens.
        let is_in_order = thread.has_turn_ids() || self.total.is_none();
        if is_output && is_in_order && !is_copy && !self.is_report_due {
            self.is_report_due = true;
            self.responses_begun += 1;
        }
    }

    /// Says so if the turn's last call reported no tokens, as when its stream was interrupted. A
    /// running total that comes late has the same key, and takes its place.
    pub fn end_turn(&mut self, thread: &Thread, sink: &mut Sink) {
        if std::mem::take(&mut self.is_report_due) {
            let fact = Fact::UsageReported(Usage::unrecorded(thread.model_name(&self.model)));
            let id = thread.peek_id(fact.kind(), sink);
            thread.emit(&id, fact, Content::default(), sink);
            self.unrecorded = Some((id, self.model.clone()));
        }
    }

    /// Says so if the file stops between a response and its tokens.
    pub fn pause(&self, thread: &Thread, sink: &mut Sink) {
        if self.is_report_due {
            let response = self.responses_begun.to_string();
            sink.describe(thread.tracker.id, &response, Fact::UsageAwaited, Content::default());
        }
    }

    /// Tracks a line replayed from the parent, so that the next total is measured from it.
    pub fn skip(&mut self, payload: &Json) {
        match payload.get("thread_settings") {
            Json::Null => self.configure(payload),
            settings => self.replace_settings(settings),
        }
        if self.spent(payload.get("info")).is_err() {
            self.total = None;
        }
    }

    pub fn record(&mut self, record: &Json, thread: &mut Thread, sink: &mut Sink) {
        self.has_records = true;
        let model = record.non_empty("model").map_or_else(|| self.model.clone(), json::ident);
        self.is_report_due = false;
        let tokens = tokens(record.get("usage")).unwrap_or_else(|bad| {
            sink.problem(bad.to_string());
            Tokens::default()
        });
        let fact = self.fact(thread, &model, tokens);
        match record.non_empty("response_id") {
            Some(response) => {
                let turn = thread.current_scope(sink);
                let id = self.responses.unique(response, &turn, tokens.context());
                thread.emit(&id, fact, Content::default(), sink);
            }
            None => thread.emit_next(fact, Content::default(), sink),
        }
    }

    pub fn running_total(&mut self, info: &Json, thread: &mut Thread, sink: &mut Sink) {
        if self.has_records || !info.is_object() {
            return;
        }
        match self.spent(info) {
            Ok(_) if thread.continues_totals && !self.has_responses => {}
            Ok(tokens) if tokens.total() > 0 => {
                self.is_report_due = false;
                let tokens = self.settle_unrecorded(tokens, info, thread, sink).unwrap_or(tokens);
                thread.emit_next(self.fact(thread, &self.model, tokens), Content::default(), sink);
            }
            Ok(_) => {}
            Err(bad) => sink.problem(bad.to_string()),
        }
    }

    /// A turn that is interrupted while a tool runs reports no tokens, but the next total includes
    /// them. Gives those to their own call, and returns the rest of `spent`.
    fn settle_unrecorded(
        &mut self,
        spent: Tokens,
        info: &Json,
        thread: &Thread,
        sink: &mut Sink,
    ) -> Option<Tokens> {
        let (id, model) = self.unrecorded.take()?;
        let last = tokens(info.get("last_token_usage")).ok().filter(|last| last.total() > 0)?;
        let fact = self.fact(thread, &model, since(last, spent).filter(|rest| rest.total() > 0)?);
        (id != thread.peek_id(fact.kind(), sink)).then(|| {
            thread.emit(&id, fact, Content::default(), sink);
            last
        })
    }

    /// What was used since the total was last seen.
    fn spent(&mut self, info: &Json) -> Result<Tokens, BadCount> {
        let (stated, last) = (info.get("total_token_usage"), info.get("last_token_usage"));
        let (total, last) = match (stated.is_object(), last.is_object()) {
            (false, _) => return tokens(last),
            (true, true) => (tokens(stated)?, Some(tokens(last)?)),
            (true, false) => (tokens(stated)?, None),
        };
        let total =
            with_missing_counts(stated, self.total.unwrap_or_default(), last)?.unwrap_or(total);
        Ok(match self.total.replace(total) {
            Some(before) if before == total => Tokens::default(),
            // A total that is only the last call, or has fallen, was restarted.
            Some(before) if last != Some(total) => since(before, total).or(last).unwrap_or(total),
            _ => last.unwrap_or(total),
        })
    }

    fn fact(&self, thread: &Thread, model: &str, tokens: Tokens) -> Fact {
        Fact::UsageReported(Usage {
            fast: self.fast,
            ..Usage::of_call(thread.model_name(model), tokens)
        })
    }
}

/// Codex's input includes both caches.
pub(crate) fn tokens(usage: &Json) -> Result<Tokens, BadCount> {
    let cache_read = count(usage, "cached_input_tokens")?;
    let cache_write = count(usage, "cache_write_input_tokens")?;
    let input = count(usage, "input_tokens")?.saturating_sub(cache_read + cache_write);
    Ok(Tokens { input, output: count(usage, "output_tokens")?, cache_read, cache_write })
}

/// What a running total must be, if `stated` lacks a count that is known not to be zero. Taking that
/// for zero would have the next total count everything again.
fn with_missing_counts(
    stated: &Json,
    before: Tokens,
    last: Option<Tokens>,
) -> Result<Option<Tokens>, BadCount> {
    let mut after = before;
    after += last.unwrap_or_default();
    let (mut is_lacking, mut has_moved) = (false, false);
    for (field, before, after) in [
        ("input_tokens", before.context(), after.context()),
        ("cached_input_tokens", before.cache_read, after.cache_read),
        ("output_tokens", before.output, after.output),
    ] {
        if stated.get(field).is_null() {
            is_lacking |= after > 0;
        } else {
            has_moved |= count(stated, field)? != before;
        }
    }
    Ok(is_lacking.then_some(if has_moved { after } else { before }))
}

fn since(before: Tokens, now: Tokens) -> Option<Tokens> {
    Some(Tokens {
        input: now.input.checked_sub(before.input)?,
        output: now.output.checked_sub(before.output)?,
        cache_read: now.cache_read.checked_sub(before.cache_read)?,
        cache_write: now.cache_write.checked_sub(before.cache_write)?,
    })
}
