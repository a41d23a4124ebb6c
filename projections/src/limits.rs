//! The latest figure of each subscription window.

use annals_domain::{Fact, Timestamp, limits::LimitReading};
use annals_eventstore::{Result, Store, sql};

use crate::{Standing, ledger::decode_fact};

/// The ledger's label for a reading: its time and then its window. The latest of each window is
/// then found without reading every event.
pub(crate) fn label(reading: &LimitReading, at: Timestamp) -> String {
    let LimitReading { agent, scope, window_minutes, .. } = reading;
    let window = format!("{agent} {window_minutes} {}", scope.as_deref().unwrap_or_default());
    format!("{} {}", sortable(at), annals_domain::text::without_nul(&window))
}

fn sortable(at: Timestamp) -> String {
    format!("{:020}", at.timestamp_micros())
}

/// The last reading of each window before `until`, with its time.
pub async fn latest(store: &Store, until: Timestamp) -> Result<Vec<(Timestamp, LimitReading)>> {
    let query = r#"select e.at, e.facts::text from (
            select distinct on (substr(label, 21) collate "C") position from ledger_notes
            where tenant = $1 and landmark = 'limit_reported' and standing = $2 and label collate "C" < $3
            order by substr(label, 21) collate "C", label collate "C" desc, position desc) latest,
        lateral (select at, facts from log_events where tenant = $1 and position = latest.position limit 1) e"#;
    let values: sql::Values = &[&store.tenant(), &(Standing::Own as i16), &sortable(until)];
    let rows = store.query(query, values).await?;
    let readings = rows.all()?.into_iter().filter_map(|(at, facts)| match decode_fact(facts) {
        Fact::LimitReported(reading) => Some((at, reading)),
        _ => None,
    });
    Ok(readings.collect())
}
