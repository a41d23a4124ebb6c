//! Where agents waste time and money.

use annals_api::{RequestApp, Result, params::PageFilters};
use annals_app::{
    ErrorKind, Filters, Zone,
    diagnostics::{
        self, Change, Figures, Finding, Named, Report, SessionCounts, ToolCalls, ToolRow,
    },
    format::{self, count},
};
use annals_diagnostics::wording::{self, Comparison, percent, time, total_time};
use chrono::Utc;
use maud::{Markup, html};

use super::parts::{cells, faults, over_time, table, tiles};
use crate::{
    address::{encode, url},
    layout::{self, Section, empty_state, filter_box, is_more_than_a_period, periods, problem},
};

const PATH: &str = "/diagnostics";
const FINDINGS_SHOWN: usize = 4;
const FINDINGS_LISTED: usize = 200;

pub(super) async fn page(app: RequestApp, PageFilters(filters): PageFilters) -> Result<Markup> {
    let position = app.status().position;
    let body = match diagnostics::report(&app, &filters).await {
        Err(error) if error.kind == ErrorKind::Invalid => problem(error),
        report => body(&report?, &filters, filters.zone(&app)?),
    };
    let content = html! {
        div.report.diagnostics {
            form.toolbar action=(PATH) {
                (super::heading(&app, PATH))
                (periods(&filters, address))
                (filter_box(&filters, is_more_than_a_period(&filters)))
            }
            (body)
        }
    };
    Ok(layout::page(&app, Section::Diagnostics, "Diagnostics", position, content))
}

fn address(filters: &Filters) -> String {
    url(PATH, &[encode(filters)])
}

fn body(report: &Report, filters: &Filters, zone: Zone) -> Markup {
    if report.totals.sessions.total == 0 {
        return empty_state(
            "No sessions here",
            html! { p { "Nothing recorded matches these filters. " a href=(PATH) { "Show all time" } } },
        );
    }
    let calls = report
        .days
        .iter()
        .map(|it| (it.date, [it.failed, it.refused, it.tool_calls - it.failed - it.refused]));
    let setbacks =
        report.days.iter().map(|it| (it.date, [it.api_errors, it.interruptions, it.compactions]));
    let model = |name: &str| {
        let narrowed = Filters { model: Some(format!("={name}")), ..filters.clone() };
        html! { a href=(address(&narrowed)) title=(name) { @if name.is_empty() { "(not recorded)" } @else { (name) } } }
    };
    let agent = |name: &str| {
        html! { a href=(address(&Filters { agent: Some(name.into()), ..filters.clone() })) { (layout::agent(name)) } }
    };
    html! {
        (summary(&report.totals))
        div.pair {
            (over_time("Tool calls", [("failed", "worse"), ("refused", "series-5"), ("the others", "series-6")], &Vec::from_iter(calls), Some(filters)))
            (over_time("Setbacks", [("API errors", "worse"), ("interruptions", "series-5"), ("compactions", "series-0")], &Vec::from_iter(setbacks), Some(filters)))
        }
        div.pair { @for alike in report.findings.chunk_by(|a, b| a.kind == b.kind) { (findings(alike, zone)) } }
        @if report.findings.is_empty() { p.note { "No session stands out: no command kept failing, no file went back and forth, none cost far more than most, and none ended on an error." } }
        (change(&report.change, zone))
        (table("By tool", "Times include any wait for permission", &["Tool", "Calls", "Failed", "Rate", "Median", "p95", "Refused", "Total time"], report.tools.iter().map(tool).collect()))
        (named("By model", "Model", &report.models, model))
        (named("By agent", "Agent", &report.agents, agent))
        (categories(report))
    }
}

fn summary(totals: &Figures) -> Markup {
    let Figures { sessions, tool_calls, responses, .. } = totals;
    tiles([
        (
            "Sessions",
            count(sessions.total),
            format!(
                "{} failed · {} interrupted",
                count(sessions.failed),
                count(sessions.interrupted)
            ),
        ),
        (
            "Tool failure rate",
            percent(tool_calls.failure_rate),
            format!(
                "{} of {}",
                count(tool_calls.failed),
                format::counted(tool_calls.total, "call")
            ),
        ),
        ("API errors", count(totals.api_errors), format!("{} retried", count(totals.retries))),
        ("Median response", time(responses.median_ms), format!("p95 {}", time(responses.p95_ms))),
        (
            "Interruptions",
            count(totals.interruptions),
            format!("of {}", format::counted(totals.turns.total, "turn")),
        ),
        (
            "Cache hit rate",
            percent(totals.cache_hit_rate),
            format::counted(totals.compactions, "compaction"),
        ),
    ])
}

fn findings(alike: &[Finding], zone: Zone) -> Markup {
    let row = |finding: &Finding| {
        let subject = format::finding_subject(finding);
        html! {
            a.finding href={ "/sessions/" (finding.session) "?step=" (finding.step) } title=[&subject] {
                code { (subject.as_deref().unwrap_or("(no message)")) }
                span.worse { (wording::extent(finding)) }
                span.faint { (layout::agent(&finding.agent)) " · " (finding.title) }
                span.faint { (format::brief_time(finding.at, Utc::now(), zone)) }
            }
        }
    };
    let (top, rest) = alike.split_at(FINDINGS_SHOWN.min(alike.len()));
    html! {
        section.card.findings {
            h2 { (alike[0].kind.title()) span.about { (count(alike.len())) } }
            @for finding in top { (row(finding)) }
            @if !rest.is_empty() {
                details.rest {
                    summary { (count(rest.len())) " more" }
                    @for finding in rest.iter().take(FINDINGS_LISTED) { (row(finding)) }
                    @if rest.len() > FINDINGS_LISTED { p.note { "Narrow the filters to see the others." } }
                }
            }
        }
    }
}

fn calls(name: Markup, calls: &ToolCalls) -> Vec<Markup> {
    let rest = cells([
        percent(calls.failure_rate),
        time(calls.durations.median_ms),
        time(calls.durations.p95_ms),
    ]);
    [vec![name, html! { (count(calls.total)) }, faults(calls.failed)], rest].concat()
}

fn tool(ToolRow { name, tool_calls }: &ToolRow) -> Vec<Markup> {
    let more = cells([count(tool_calls.refused), total_time(tool_calls.durations.total_ms)]);
    [calls(html! { span title=(name) { (name) } }, tool_calls), more].concat()
}

fn named(title: &str, heading: &str, rows: &[Named], link: impl Fn(&str) -> Markup) -> Markup {
    let row = |Named { name, figures }: &Named| {
        let model_calls = vec![html! { (count(figures.model_calls)) }, faults(figures.api_errors)];
        let more = cells([
            time(figures.responses.median_ms),
            time(figures.responses.p95_ms),
            percent(figures.cache_hit_rate),
        ]);
        [calls(link(name), &figures.tool_calls), model_calls, more].concat()
    };
    let headings = [
        heading,
        "Tool calls",
        "Failed",
        "Rate",
        "Median",
        "p95",
        "Model calls",
        "API errors",
        "Median",
        "p95",
        "Cached",
    ];
    table(title, "", &headings, rows.iter().map(row).collect())
}

fn categories(report: &Report) -> Markup {
    let rows = report.categories.iter().map(|(category, counts)| {
        let SessionCounts { total, completed, failed, interrupted, running, empty } = *counts;
        let start = cells([category.title().into(), count(total), count(completed)]);
        [start, vec![faults(failed)], cells([interrupted, running, empty].map(count))].concat()
    });
    let headings =
        ["Category", "Sessions", "Completed", "Failed", "Interrupted", "Running", "Empty"];
    table("Sessions", "Sub-agents included", &headings, rows.collect())
}

fn change(change: &Change, zone: Zone) -> Markup {
    let Change { current, previous } = change;
    let span = format!(
        "{} to {}",
        format::minute(current.since, zone),
        format::minute(current.until, zone)
    );
    if current.figures.sessions.total + previous.figures.sessions.total == 0 {
        return html! { p.note { "Nothing happened from " (span) ", or in as long before. The filter Since chooses the period." } };
    }
    let row = |compared: Comparison| {
        let verdict =
            compared.is_better().map(|is_better| if is_better { "better" } else { "worse" });
        let figures = cells(format::compared(&compared));
        [figures, vec![html! { span class=[verdict] title=[verdict] { (compared.difference()) } }]]
            .concat()
    };
    let rows = Comparison::all(change).into_iter().map(row).collect();
    table("Against the period before", &span, &["Figure", "Now", "Before", "Change"], rows)
}
