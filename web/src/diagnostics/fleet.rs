//! What the admins of a team see of the snapshots that it has collected.

use std::{cmp::Reverse, collections::BTreeMap};

use annals_app::format::{count, counted};
use annals_diagnostics::wording::{NOT_KNOWN, percent};
use annals_domain::diagnostics::Fleet;
use maud::{Markup, html};

use super::parts::{cells, faults, over_time, shares, table, tiles};
use crate::layout::empty_state;

/// The report, to go inside a `div.report`.
pub(crate) fn fleet(fleet: &Fleet, server: &str) -> Markup {
    let Some(latest) = fleet.latest_at else {
        return empty_state(
            "No snapshots yet",
            html! {
                p { "An install reports once its owner names this server:" }
                pre.command { "annals settings set diagnostics.collector " (server) }
            },
        );
    };
    let (done, failed) = fleet
        .operations
        .values()
        .fold((0, 0), |(done, failed), it| (done + it.total, failed + it.failed));
    let days =
        Vec::from_iter(fleet.installs_by_day.iter().map(|(day, installs)| (*day, [*installs])));

    let mut operations = Vec::from_iter(&fleet.operations);
    operations.sort_by_key(|(_, it)| Reverse((it.failed, it.total)));
    let operations = operations.into_iter().map(|(name, it)| {
        let slowest = it.slowest.map_or(NOT_KNOWN.into(), |bucket| range(bucket.name()));
        [
            cells([name.name().into(), count(it.total)]),
            vec![faults(it.failed)],
            cells([rate(it.failed, it.total), slowest]),
        ]
        .concat()
    });
    let mut models = Vec::from_iter(&fleet.models);
    models.sort_by_key(|(_, it)| Reverse(it.turns));
    let models = models.into_iter().map(|(name, it)| {
        [
            cells([name.name().into(), count(it.sessions), count(it.turns)]),
            vec![faults(it.failed)],
            cells([rate(it.failed, it.turns)]),
        ]
        .concat()
    });
    html! {
        (tiles([
            ("Installs", count(fleet.installs), format!("{}, the last from {} UTC", counted(fleet.snapshots, "snapshot"), latest.format("%-d %b %H:%M"))),
            ("Sessions", count(fleet.sessions), "in each install's last 30 days".into()),
            ("Failed sessions", rate(fleet.sessions_failed, fleet.sessions), format!("{} completed · {} failed", count(fleet.sessions_completed), count(fleet.sessions_failed))),
            ("Failed operations", rate(failed, done), format!("{} of {}", count(failed), count(done))),
        ]))
        (over_time("Reports", [("installs that reported, summed by day", "series-0")], &days, None))
        (table("Operations of Annals", "", &["Operation", "Count", "Failed", "Rate", "Worst p95"], operations.collect()))
        (table("Models", "", &["Model", "Sessions", "Turns", "Failed", "Rate"], models.collect()))
        div.columns {
            (split("Sessions by agent", &fleet.tools, |it| it.name().into()))
            (split("Sessions by category", &fleet.categories, |it| it.title().into()))
            (split("Changes by language", &fleet.languages, |it| it.name().into()))
            (split("Installs by version", &fleet.versions, |it| it.name().into()))
            (split("Installs by level", &fleet.levels, |it| it.name().into()))
            (split("Installs by system", &fleet.systems, String::clone))
            (split("Installs by peak memory", &fleet.peak_memory, |it| range(it.name())))
            (split("Installs by processor use", &fleet.cpu, |it| range(it.name())))
        }
    }
}

fn rate(part: u64, whole: u64) -> String {
    percent((whole > 0).then(|| part as f64 / whole as f64))
}

/// A bucket as people read it: `under 1 GB`, `5 to 15%`.
fn range(bucket: &str) -> String {
    let words =
        [("lt_", "under "), ("_plus", " or more"), ("_", " to "), ("gb", " GB"), ("pct", "%")];
    words.into_iter().fold(bucket.into(), |text: String, (short, long)| text.replace(short, long))
}

fn split<K>(title: &str, counts: &BTreeMap<K, u64>, name: fn(&K) -> String) -> Markup {
    let mut rows = Vec::from_iter(counts);
    rows.sort_by_key(|(_, number)| Reverse(**number));
    let rows = rows.into_iter().map(|(key, number)| (name(key), *number as f64, count(number)));
    html! { @if !counts.is_empty() { (shares(title, counts.values().sum::<u64>() as f64, rows)) } }
}
