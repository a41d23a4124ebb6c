//! Diagnostics: the report, Annals' health, the settings, and what is sent to a collector.

mod collector;
mod health;
mod privacy;
mod report;
mod sending;
mod settings;

use chrono::{TimeDelta, Utc};

/// Snapshots count only recent sessions.
fn hours_ago(hours: i64) -> String {
    (Utc::now() - TimeDelta::hours(hours)).to_rfc3339()
}
