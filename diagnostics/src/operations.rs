//! Counts and times Annals' operations, from their `tracing` spans.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use tracing::{
    Instrument, Level, Subscriber,
    field::{Empty, Field, Visit},
    span::{Attributes, Id, Record},
};
use tracing_subscriber::{Layer, filter::Targets, layer::Context, registry::LookupSpan};

use crate::Result;

const TARGET: &str = "annals::operation";
/// Histogram buckets per doubling of the time, which puts a percentile within 9%.
const RESOLUTION: f64 = 4.0;

/// What this process has counted and not yet saved.
static UNSAVED: Mutex<Operations> = Mutex::new(Operations(BTreeMap::new()));

/// Timings by name: a word such as `import`, or a method and a route.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Operations(pub BTreeMap<String, OperationStats>);

/// The counts and timings of one operation. Histograms can be merged, unlike percentiles.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OperationStats {
    pub succeeded: u64,
    pub failed: u64,
    pub longest_micros: u64,
    /// Counts by the logarithm of the time.
    histogram: BTreeMap<u8, u64>,
}

impl OperationStats {
    pub fn once(took: Duration, failed: bool) -> Self {
        let micros = u64::try_from(took.as_micros()).unwrap_or(u64::MAX).max(1);
        let bucket = ((micros as f64).log2() * RESOLUTION) as u8;
        Self {
            succeeded: (!failed).into(),
            failed: failed.into(),
            longest_micros: micros,
            histogram: [(bucket, 1)].into(),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.succeeded = self.succeeded.saturating_add(other.succeeded);
        self.failed = self.failed.saturating_add(other.failed);
        self.longest_micros = self.longest_micros.max(other.longest_micros);
        for (bucket, count) in &other.histogram {
            let sum = self.histogram.entry(*bucket).or_default();
            *sum = sum.saturating_add(*count);
        }
    }

    pub fn total(&self) -> u64 {
        self.succeeded.saturating_add(self.failed)
    }

    /// The time in milliseconds within which the fraction `share` of the operations ended.
    pub fn percentile(&self, share: f64) -> f64 {
        let mut above =
            self.total() - (self.total() as f64 * share).ceil().min(self.total() as f64) as u64;
        let mut micros = self.longest_micros as f64;
        // Start from the slowest bucket, whose longest time is known exactly.
        for (place, (bucket, count)) in self.histogram.iter().rev().enumerate() {
            if place > 0 || above > 0 {
                micros = micros.min(((f64::from(*bucket) + 0.5) / RESOLUTION).exp2());
            }
            let Some(left) = above.checked_sub(*count) else { break };
            above = left;
        }
        micros / 1000.0
    }
}

impl Operations {
    pub fn merge(&mut self, other: &Self) {
        for (name, timing) in &other.0 {
            self.0.entry(name.clone()).or_default().merge(timing);
        }
    }
}

pub(crate) fn unsaved() -> MutexGuard<'static, Operations> {
    UNSAVED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` and counts it under `name`. Work that is cancelled is not counted.
pub async fn measured<T, E>(name: &str, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    measured_request(name, work, Result::is_err).await
}

/// Like [`measured`], for work whose failure is not an `Err`.
pub async fn measured_request<T>(
    name: &str,
    work: impl Future<Output = T>,
    has_failed: fn(&T) -> bool,
) -> T {
    let span = tracing::debug_span!(target: TARGET, "operation", name, failed = Empty);
    let outcome = work.instrument(span.clone()).await;
    span.record("failed", has_failed(&outcome));
    outcome
}

/// The `tracing` layer that counts operations, regardless of the log level.
pub fn counting_layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    CountingLayer.with_filter(Targets::new().with_target(TARGET, Level::DEBUG))
}

struct CountingLayer;

struct RunningOperation {
    name: String,
    started: Instant,
    failed: Option<bool>,
}

impl Visit for RunningOperation {
    fn record_str(&mut self, _: &Field, name: &str) {
        name.clone_into(&mut self.name);
    }

    fn record_bool(&mut self, _: &Field, failed: bool) {
        self.failed = Some(failed);
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for CountingLayer {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let mut operation =
            RunningOperation { name: String::new(), started: Instant::now(), failed: None };
        attributes.record(&mut operation);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(operation);
        }
    }

    // This cannot wait for the span to close, because a connection opened inside it keeps it open.
    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        let operation =
            context.span(id).and_then(|span| span.extensions_mut().remove::<RunningOperation>());
        let Some(mut operation) = operation else { return };
        values.record(&mut operation);
        let timing =
            OperationStats::once(operation.started.elapsed(), operation.failed == Some(true));
        unsaved().0.entry(operation.name).or_default().merge(&timing);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_of_merged_timings_are_within_a_tenth() {
        let mut timing = OperationStats::default();
        for millis in 1..=1000 {
            timing.merge(&OperationStats::once(Duration::from_millis(millis), millis % 10 == 0));
        }
        assert_eq!((timing.succeeded, timing.failed, timing.percentile(1.0)), (900, 100, 1000.0));
        for (share, exact) in [(0.01, 10.0), (0.5, 500.0), (0.95, 950.0)] {
            assert!((timing.percentile(share) / exact - 1.0).abs() < 0.1, "{share}");
        }
        assert_eq!(OperationStats::once(Duration::from_millis(7), false).percentile(0.5), 7.0);
    }
}
