//! How Annals itself is doing.

use annals_api::{RequestApp, Result};
use annals_app::{
    Zone, diagnostics,
    format::{self, bytes, count, counted},
};
use annals_diagnostics::{Health, ServeProcess, wording::time};
use chrono::Utc;
use maud::{Markup, html};

use super::parts::{cells, faults, shares, table, tiles};
use crate::{
    layout::{self, Section, with_code},
    usage::plot::round_up,
};

const PATH: &str = "/diagnostics/health";
const CHART_TOP: f64 = 12.0;
const CHART_HEIGHT: f64 = 120.0;

pub(super) async fn page(app: RequestApp) -> Result<Markup> {
    let position = app.status().position;
    let health = diagnostics::health(&app).await?;
    let Health { projections, operations, serving, machine, snapshots, .. } = &health;
    let operations = operations.iter().map(|it| {
        let counts = vec![
            html! { code title=(it.name) { (it.name) } },
            html! { (count(it.succeeded)) },
            faults(it.failed),
        ];
        [counts, cells([it.median_ms, it.p95_ms, it.max_ms].map(|millis| time(Some(millis))))]
            .concat()
    });
    let processes = machine.processes.iter().map(|it| {
        let name = "\u{2003}".repeat(it.depth) + &it.name;
        cells([name, it.pid.to_string(), bytes(it.memory_bytes), format!("{:.0}%", it.cpu_percent)])
    });
    let lags = projections.iter().map(|lag| cells([lag.name.into(), count(lag.behind)]));
    let cores =
        machine.cores.iter().zip(1..).map(|(busy, number)| {
            (format!("Core {number}"), f64::from(*busy), format!("{busy:.0}%"))
        });
    let content = html! {
        div.report.diagnostics #health {
            div.toolbar { (super::heading(&app, PATH)) }
            @if let Some(reason) = serving.as_ref().and_then(|it| it.pressure.reason()) {
                p.problem role="alert" { "Background work is paused, because " (reason) ". New history is read once it resumes. " a href="/settings" { "Change the limits" } }
            }
            @for problem in health.faults.iter().chain(&snapshots.warnings).chain(&snapshots.failure) { p.problem { (with_code(problem)) } }
            (summary(&health))
            @if let Some(serving) = serving { (memory(serving, app.zone())) }
            (table("Operations", "Since Annals was installed", &["Operation", "Succeeded", "Failed", "Median", "p95", "Longest"], operations.collect()))
            div.columns {
                div.cores { (shares("Processor", 100.0, cores)) }
                (table("Processes", "", &["Program", "Id", "Memory", "CPU"], processes.collect()))
                (table("Read models", "", &["Name", "Events behind"], lags.collect()))
            }
        }
    };
    Ok(layout::page(&app, Section::Diagnostics, "Health", position, content))
}

fn summary(
    Health { events, store_bytes, projections, serving, machine, snapshots, .. }: &Health,
) -> Markup {
    let own = serving
        .as_ref()
        .and_then(|serving| machine.processes.iter().find(|it| it.pid == serving.pid));
    let left = machine.available_bytes.map(|left| format!("{} available", bytes(left)));
    let lag = projections.iter().map(|lag| lag.behind).max().unwrap_or_default();
    let is_paused = serving.as_ref().is_some_and(|it| it.pressure.reason().is_some());
    let uptime = serving
        .as_ref()
        .map(|it| format!("up for {}", format::duration(Utc::now() - it.started_at)));
    let sending = match snapshots.held_back {
        Some(_) => format!("sending is off · {} waiting", count(snapshots.waiting)),
        None => format!("{} waiting", count(snapshots.waiting)),
    };
    tiles([
        (
            "Background work",
            if is_paused { "paused" } else { "running" }.into(),
            uptime.unwrap_or_default(),
        ),
        (
            "Memory",
            own.map(|own| bytes(own.memory_bytes)).unwrap_or_default(),
            left.unwrap_or_default(),
        ),
        ("Store", bytes(store_bytes.unsigned_abs()), counted(events, "event")),
        ("Lag", count(lag), "events not yet indexed".into()),
        ("Snapshots sent", count(snapshots.sent), sending),
    ])
}

fn memory(ServeProcess { history, .. }: &ServeProcess, zone: Zone) -> Markup {
    let (Some(first), Some(last)) = (history.front(), history.back()) else { return html! {} };
    let top = round_up(history.iter().map(|sample| sample.memory_bytes as f64).fold(1e6, f64::max));
    let y_of = |amount: f64| CHART_TOP + CHART_HEIGHT * (1.0 - amount / top);
    // Each sample is a step, so that a single one shows.
    let steps = history.iter().map(|sample| format!("V{:.1}h1", y_of(sample.memory_bytes as f64)));
    let (bottom, height) = (y_of(0.0), y_of(0.0) + 22.0);
    html! {
        section.card {
            h2 { "Memory" span.about { "The last hour" } }
            svg.bars height=(height) role="img" aria-label={ "Memory over time, last " (bytes(last.memory_bytes)) } {
                @for amount in [0.0, top / 2.0, top] {
                    line x1="0" x2="100%" y1=(y_of(amount)) y2=(y_of(amount)) {}
                    text x="-8" y=(y_of(amount) + 4.0) text-anchor="end" { (bytes(amount as u64)) }
                }
                svg viewBox={ "0 0 " (history.len()) " " (height) } preserveAspectRatio="none" {
                    path.area d={ "M0 " (bottom) (String::from_iter(steps)) "V" (bottom) "z" } {}
                }
                @for (x, anchor, sample) in [("0", "start", first), ("100%", "end", last)] {
                    text x=(x) y=(bottom + 17.0) text-anchor=(anchor) { (zone.local(sample.at).format("%H:%M:%S")) }
                }
            }
        }
    }
}
