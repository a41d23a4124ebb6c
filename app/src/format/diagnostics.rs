//! The figures of the diagnostics that can be amounts of money.

use annals_diagnostics::wording::{Comparison, NOT_KNOWN, Unit, percent, time};
use annals_projections::diagnostics::Finding;

use super::{count, dollars};

/// What is compared, what it is now, and what it was before.
pub fn compared(comparison: &Comparison) -> [String; 3] {
    let shown = |figure: Option<f64>| match comparison.unit {
        Unit::Rate => percent(figure),
        Unit::Time => time(figure),
        Unit::Count => figure.map_or(NOT_KNOWN.into(), count),
        Unit::Cost => figure.map_or(NOT_KNOWN.into(), dollars),
    };
    [comparison.title.into(), shown(comparison.current), shown(comparison.previous)]
}

/// The cost, command, file or message that `finding` is about.
pub fn finding_subject(finding: &Finding) -> Option<String> {
    let Some(whole) = finding.total_cost_usd else { return finding.subject.clone() };
    Some(match finding.cost_usd.filter(|own| *own < whole) {
        Some(own) => format!("{} (own {})", dollars(whole), dollars(own)),
        None => dollars(whole),
    })
}
