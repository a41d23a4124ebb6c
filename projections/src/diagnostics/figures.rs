//! The figures of a report, and how samples add up to them.

use annals_domain::{Outcome, TurnOutcome};
use serde::Serialize;
use utoipa::ToSchema;

use super::sample::SampleKind;
use crate::{sessions::Status, usage::Totals};

/// Sessions, sub-agents included, by how they stand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct SessionCounts {
    /// All of them.
    pub total: u64,
    /// The last turn was finished.
    pub completed: u64,
    /// It ended in an error.
    pub failed: u64,
    /// It was stopped, or breaks off.
    pub interrupted: u64,
    /// It is still open.
    pub running: u64,
    /// Nothing was asked of the model.
    pub empty: u64,
}

/// How long something took, where that was recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Durations {
    /// The median, in milliseconds.
    pub median_ms: Option<u32>,
    /// The 95th percentile.
    pub p95_ms: Option<u32>,
    /// All of them together.
    pub total_ms: u64,
}

/// Tool calls, by how they ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct ToolCalls {
    /// All of them.
    pub total: u64,
    /// Did what was asked.
    pub ok: u64,
    /// Ran and failed.
    pub failed: u64,
    /// Were not allowed to run.
    pub refused: u64,
    /// Were stopped while running.
    pub interrupted: u64,
    /// The record does not say.
    pub unknown: u64,
    /// `failed` over `total`.
    pub failure_rate: Option<f64>,
    /// From the call to its result, with any wait for permission.
    #[serde(flatten)]
    pub durations: Durations,
}

/// Turns: each is a prompt and the work on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Turns {
    /// All of them, also those that break off.
    pub total: u64,
    /// Were finished.
    pub completed: u64,
    /// Ended in an error.
    pub failed: u64,
    /// Were stopped by a person.
    pub interrupted: u64,
}

/// How some sessions went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
#[schema(as = DiagnosticFigures)]
pub struct Figures {
    /// The sessions.
    pub sessions: SessionCounts,
    /// Their turns.
    pub turns: Turns,
    /// Their tool calls.
    pub tool_calls: ToolCalls,
    /// The calls to a model that reported their tokens.
    pub model_calls: i64,
    /// From a prompt or a tool's result to the end of the model's answer.
    pub responses: Durations,
    /// Requests to a model that failed, as far as the agent wrote them down.
    pub api_errors: u64,
    /// `api_errors` over those and `model_calls` together.
    pub api_error_rate: Option<f64>,
    /// The errors after which the agent tried again by itself.
    pub retries: u64,
    /// The turns that a person stopped.
    pub interruptions: u64,
    /// How often context was replaced by a summary.
    pub compactions: u64,
    /// The share of the tokens sent that were read from the cache.
    pub cache_hit_rate: Option<f64>,
    /// Of the use that has a price.
    pub cost_usd: Option<f64>,
}

/// [`Figures`] that are still being added up.
#[derive(Default)]
pub(super) struct FiguresBuilder {
    figures: Figures,
    tool_millis: Vec<u32>,
    response_millis: Vec<u32>,
}

impl SessionCounts {
    /// Counts one more.
    pub fn add(&mut self, status: Status) {
        self.total += 1;
        *match status {
            Status::Completed => &mut self.completed,
            Status::Failed => &mut self.failed,
            Status::Interrupted => &mut self.interrupted,
            Status::Running | Status::Waiting => &mut self.running,
            Status::Empty => &mut self.empty,
        } += 1;
    }
}

impl ToolCalls {
    pub(super) fn add(&mut self, outcome: Outcome) {
        self.total += 1;
        *match outcome {
            Outcome::Ok => &mut self.ok,
            Outcome::Failed => &mut self.failed,
            Outcome::Refused => &mut self.refused,
            Outcome::Interrupted => &mut self.interrupted,
            Outcome::Unknown => &mut self.unknown,
        } += 1;
    }
}

impl Turns {
    pub(super) fn add(&mut self, ending: Option<TurnOutcome>) {
        self.total += 1;
        match ending {
            Some(TurnOutcome::Completed) => self.completed += 1,
            Some(TurnOutcome::Failed) => self.failed += 1,
            Some(TurnOutcome::Interrupted) => self.interrupted += 1,
            None => {}
        }
    }
}

impl Durations {
    /// Percentiles are by nearest rank, so each is a time that something took. They are left out
    /// if under a tenth were timed, since those few say nothing of the rest.
    fn of(mut millis: Vec<u32>) -> Self {
        let all = millis.len();
        millis.retain(|millis| *millis > 0);
        let are_enough = millis.len() * 10 >= all;
        let mut percentile = |percent: usize| {
            let rank =
                (millis.len() * percent).div_ceil(100).checked_sub(1).filter(|_| are_enough)?;
            Some(*millis.select_nth_unstable(rank).1)
        };
        let (median_ms, p95_ms) = (percentile(50), percentile(95));
        Self { median_ms, p95_ms, total_ms: millis.into_iter().map(u64::from).sum() }
    }
}

impl FiguresBuilder {
    pub fn add_session(&mut self, status: Status) {
        self.figures.sessions.add(status);
    }

    pub fn add(&mut self, kind: SampleKind) {
        let figures = &mut self.figures;
        match kind {
            SampleKind::ToolCall { outcome, millis, .. } => {
                figures.tool_calls.add(outcome);
                self.tool_millis.push(millis);
            }
            SampleKind::Response { millis } => self.response_millis.push(millis),
            SampleKind::Turn { ending, .. } => figures.turns.add(ending),
            SampleKind::ApiError { retried } => {
                figures.api_errors += 1;
                figures.retries += u64::from(retried);
            }
            SampleKind::Compaction => figures.compactions += 1,
            SampleKind::Edit { .. } => {}
        }
    }

    /// `used` is what the same sessions used.
    pub fn finish(self, used: Option<&Totals>) -> Figures {
        let Self { mut figures, tool_millis, response_millis } = self;
        let calls = &mut figures.tool_calls;
        calls.failure_rate = rate(calls.failed, calls.total);
        calls.durations = Durations::of(tool_millis);
        figures.responses = Durations::of(response_millis);
        figures.interruptions = figures.turns.interrupted;
        if let Some(used) = used {
            figures.model_calls = used.model_calls;
            figures.cache_hit_rate = rate(used.tokens.cache_read, used.tokens.context());
            figures.cost_usd = used.cost_usd();
        }
        let requests = figures.api_errors + figures.model_calls.unsigned_abs();
        figures.api_error_rate = rate(figures.api_errors, requests);
        figures
    }
}

fn rate(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_timed_calls_among_many_give_no_percentiles() {
        let median = |untimed| Durations::of([vec![0; untimed], vec![30]].concat()).median_ms;
        assert_eq!([median(9), median(10)], [Some(30), None]);
    }
}
