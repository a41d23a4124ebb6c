//! Tokens. Newer versions record each call. Older ones record a response's output, and the rest
//! only as totals when the program shuts down.

use annals_domain::{Accuracy, Content, Fact, Tokens, Usage};
use serde::{Deserialize, Serialize};

use crate::{
    json::{self, BadCount, Fields, Json, count},
    recent_map::RecentMap,
    record::Record,
    sink::Sink,
};

/// Responses past these stay marked as incomplete, though the totals still count in full.
const MAX_AWAITING: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct UsageMeter {
    pub selected_model: String,
    records_calls: bool,
    models: RecentMap<ModelUsage, 16>,
}

/// What has been reported for one model.
#[derive(Default, Serialize, Deserialize)]
struct ModelUsage {
    session: Totals,
    launch: Totals,
    /// This launch's responses of which only the output is known, with that output.
    awaiting: Vec<(Record, u64)>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Totals {
    tokens: Tokens,
    calls: u64,
}

impl UsageMeter {
    pub fn launched(&mut self, model: &str) {
        self.select(model);
        self.records_calls = false;
        for (_, counted) in self.models.iter_mut() {
            counted.launch = Totals::default();
            counted.awaiting.clear();
        }
    }

    pub fn select(&mut self, model: &str) {
        self.selected_model = json::ident(model);
    }

    pub fn recorded(&mut self, usage: &Json, record: &Record, sink: &mut Sink) {
        self.records_calls = true;
        let model = json::ident(usage.non_empty("model").unwrap_or(&self.selected_model));
        match tokens(usage) {
            Ok(tokens) => {
                self.with(&model, |counted| counted.add(tokens, 1));
                report(record, "", &model, tokens, Accuracy::Exact, sink);
            }
            Err(bad) => sink.problem(bad.to_string()),
        }
    }

    pub fn responded(&mut self, message: &Json, record: &Record, sink: &mut Sink) {
        let model = json::ident(message.non_empty("model").unwrap_or(&self.selected_model));
        // Output under a name that the totals do not use would be counted twice.
        if self.records_calls || matches!(&model[..], "" | "auto") {
            return;
        }
        let output = match count(message, "outputTokens") {
            Ok(output) => output,
            Err(bad) => return sink.problem(bad.to_string()),
        };
        if output == 0 && message.get("chunkCount").as_u64() > Some(1) {
            return;
        }
        let tokens = Tokens { output, ..Tokens::default() };
        report(record, "", &model, tokens, Accuracy::Incomplete, sink);
        self.with(&model, |counted| {
            counted.add(tokens, 1);
            if counted.awaiting.len() < MAX_AWAITING {
                counted.awaiting.push((record.clone(), output));
            }
        });
    }

    pub fn shut_down(&mut self, metrics: &Json, record: &Record, sink: &mut Sink) {
        for (model, metrics) in metrics.iter_object().into_iter().flatten() {
            let calls = metrics.get("requests").get("count").as_u64().unwrap_or_default();
            let model = json::ident(model);
            match tokens(metrics.get("usage")) {
                Ok(tokens) => self.with(&model, |counted| {
                    counted.report_remainder(Totals { tokens, calls }, &model, record, sink);
                }),
                Err(bad) => sink.problem(bad.to_string()),
            }
        }
    }

    fn with(&mut self, model: &str, change: impl FnOnce(&mut ModelUsage)) {
        let mut counted = self.models.remove(model).unwrap_or_default();
        change(&mut counted);
        self.models.insert(model, counted);
    }
}

impl ModelUsage {
    fn add(&mut self, tokens: Tokens, calls: u64) {
        for tally in [&mut self.session, &mut self.launch] {
            tally.tokens += tokens;
            tally.calls += calls;
        }
    }

    /// Reports the tokens in `total` that have not been reported yet. They are divided among the
    /// responses, because a single call would be priced as a very long context and dated by the
    /// shutdown.
    fn report_remainder(&mut self, total: Totals, model: &str, shutdown: &Record, sink: &mut Sink) {
        // After a resume some versions carry their totals on, and others start again.
        let started_again = total.tokens.output < self.session.tokens.output
            || total.tokens.context() < self.session.tokens.context()
            || (1..=self.launch.calls).contains(&total.calls);
        if started_again {
            self.session = self.launch;
        }
        let (all, known) = (total.tokens, self.session.tokens);
        let rest = Tokens {
            input: all.input.saturating_sub(known.input),
            output: all.output.saturating_sub(known.output),
            cache_read: all.cache_read.saturating_sub(known.cache_read),
            cache_write: all.cache_write.saturating_sub(known.cache_write),
        };
        self.add(rest, 0);

        let awaiting = std::mem::take(&mut self.awaiting);
        if awaiting.is_empty() {
            return report(shutdown, model, model, rest, Accuracy::Exact, sink);
        }
        // The sum is exact, but not its division between a session and its sub-agents.
        let is_one_session = awaiting.iter().all(|(record, _)| record.session == shutdown.session);
        let accuracy = if is_one_session { Accuracy::Exact } else { Accuracy::Estimated };
        let shares = awaiting.len() as u64;
        for ((record, output), index) in awaiting.iter().zip(0..) {
            let share = |whole: u64| whole / shares + u64::from(index < whole % shares);
            let tokens = Tokens {
                input: share(rest.input),
                output: share(rest.output) + output,
                cache_read: share(rest.cache_read),
                cache_write: share(rest.cache_write),
            };
            report(record, "", model, tokens, accuracy, sink);
        }
    }
}

fn report(
    record: &Record,
    part: &str,
    model: &str,
    tokens: Tokens,
    accuracy: Accuracy,
    sink: &mut Sink,
) {
    if tokens.total() > 0 {
        let usage = Usage { model: model.into(), tokens, accuracy, ..Usage::default() };
        record.emit(part, Fact::UsageReported(usage), Content::default(), sink);
    }
}

/// Copilot's input includes both caches, and its output the reasoning.
fn tokens(usage: &Json) -> Result<Tokens, BadCount> {
    let (cache_read, cache_write) =
        (count(usage, "cacheReadTokens")?, count(usage, "cacheWriteTokens")?);
    let input = count(usage, "inputTokens")?.saturating_sub(cache_read + cache_write);
    Ok(Tokens { input, output: count(usage, "outputTokens")?, cache_read, cache_write })
}
