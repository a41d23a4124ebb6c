//! Formats the figures of the diagnostics report, for both the terminal and the page.

use annals_projections::diagnostics::{Change, Figures, Finding, FindingKind};

/// Shown in place of a figure that is not known.
pub const NOT_KNOWN: &str = "-";

/// Formats a rate as `12.5%`. A rate above zero is never shown as zero.
pub fn percent(rate: Option<f64>) -> String {
    match rate {
        None => NOT_KNOWN.into(),
        Some(rate) if rate > 0.0 && rate < 0.0005 => "<0.1%".into(),
        Some(rate) => format!("{:.1}%", 100.0 * rate),
    }
}

/// `0.4 ms`, `37 ms`, `4.2 s`, `3m 05s`, `2h 10m`.
pub fn time(millis: Option<impl Into<f64>>) -> String {
    let Some(millis) = millis.map(Into::into) else { return NOT_KNOWN.into() };
    let seconds = (millis / 1000.0).round() as u64;
    match millis {
        ..0.95 => format!("{millis:.1} ms"),
        ..999.5 => format!("{millis:.0} ms"),
        ..59_950.0 => format!("{:.1} s", millis / 1000.0),
        _ if seconds < 3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// [`time`] for a sum, of which 0 means that nothing was timed.
pub fn total_time(millis: u64) -> String {
    time((millis > 0).then_some(millis as f64))
}

/// Describes the size of a finding, such as `failed 4 times`.
pub fn extent(finding: &Finding) -> String {
    let times = finding.times;
    match finding.kind {
        FindingKind::RepeatedFailure => format!("failed {times} times"),
        FindingKind::BackAndForth => format!("undone {times} times"),
        FindingKind::CostOutlier => format!("{times} times the median"),
        FindingKind::EndedOnError => String::new(),
    }
}

/// How a figure is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A whole number.
    Count,
    /// A share.
    Rate,
    /// Milliseconds.
    Time,
    /// Dollars.
    Cost,
}

/// One figure in two periods.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// What it is.
    pub title: &'static str,
    /// How it is formatted.
    pub unit: Unit,
    /// Its value in the current period.
    pub current: Option<f64>,
    /// Its value in the previous period.
    pub previous: Option<f64>,
    /// Whether a higher value is better, or `None` if neither is.
    more_is_better: Option<bool>,
}

impl Comparison {
    /// The figures that are compared.
    pub fn all(change: &Change) -> Vec<Self> {
        let of = |title, unit, more_is_better, read: fn(&Figures) -> Option<f64>| {
            let [current, previous] =
                [&change.current, &change.previous].map(|it| read(&it.figures));
            Self { title, unit, current, previous, more_is_better }
        };
        let (good, bad) = (Some(true), Some(false));
        vec![
            of("Sessions", Unit::Count, None, |it| Some(it.sessions.total as f64)),
            of("Failed sessions", Unit::Count, bad, |it| Some(it.sessions.failed as f64)),
            of("Tool calls", Unit::Count, None, |it| Some(it.tool_calls.total as f64)),
            of("Tool failure rate", Unit::Rate, bad, |it| it.tool_calls.failure_rate),
            of("Median tool call", Unit::Time, bad, |it| {
                it.tool_calls.durations.median_ms.map(Into::into)
            }),
            of("Median response", Unit::Time, bad, |it| it.responses.median_ms.map(Into::into)),
            of("API errors", Unit::Count, bad, |it| Some(it.api_errors as f64)),
            of("Retries", Unit::Count, bad, |it| Some(it.retries as f64)),
            of("Interruptions", Unit::Count, bad, |it| Some(it.interruptions as f64)),
            of("Compactions", Unit::Count, None, |it| Some(it.compactions as f64)),
            of("Cache hit rate", Unit::Rate, good, |it| it.cache_hit_rate),
            of("Cost", Unit::Cost, None, |it| it.cost_usd),
        ]
    }

    /// `+12%`; for a rate, `-1.5 points`.
    pub fn difference(&self) -> String {
        let Some((current, previous)) = self.current.zip(self.previous) else {
            return NOT_KNOWN.into();
        };
        let (points, percent) = (100.0 * (current - previous), 100.0 * (current / previous - 1.0));
        match self.unit {
            Unit::Rate if points.abs() >= 0.05 => format!("{points:+.1} points"),
            Unit::Rate => SAME.into(),
            _ if current == previous || percent.abs() <= 0.5 => SAME.into(),
            _ if previous == 0.0 => "new".into(),
            _ => format!("{percent:+.0}%"),
        }
    }

    /// Whether the change is an improvement, or `None` if it is neutral.
    pub fn is_better(&self) -> Option<bool> {
        let has_grown = self.current? > self.previous?;
        self.more_is_better.filter(|_| self.difference() != SAME).map(|more| more == has_grown)
    }
}

const SAME: &str = "same";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_round_into_the_next_unit() {
        let times = [0.42, 37.0, 999.7, 59_990.0, 185_000.0, 7_800_000.0].map(|it| time(Some(it)));
        assert_eq!(times, ["0.4 ms", "37 ms", "1.0 s", "1m 00s", "3m 05s", "2h 10m"]);
    }

    #[test]
    fn a_difference_never_divides_by_nothing() {
        let compare = |unit, previous, current| {
            let it = Comparison { title: "", unit, current, previous, more_is_better: Some(false) };
            (it.difference(), it.is_better())
        };
        assert_eq!(compare(Unit::Count, Some(4.0), Some(3.0)), ("-25%".into(), Some(true)));
        assert_eq!(compare(Unit::Count, Some(0.0), Some(3.0)), ("new".into(), Some(false)));
        assert_eq!(compare(Unit::Count, Some(0.0), Some(0.0)), ("same".into(), None));
        assert_eq!(
            compare(Unit::Rate, Some(0.1), Some(0.25)),
            ("+15.0 points".into(), Some(false))
        );
        assert_eq!(compare(Unit::Time, None, Some(9.0)), ("-".into(), None));
    }
}
