//! What an organisation's shared sessions used, by person, project and model.

use annals_api::{RequestApp, Result, params::Params};
use annals_app::format;
use annals_sync::wire::{TeamQuery, TeamUsage, UsageGroup};
use maud::{Markup, html};

use super::{super::layout::empty_state, RequestCaller, chosen, filters, or_problem, tab};
use crate::address::{encode, url};

const PATH: &str = "/team/usage";
const USUAL_SPAN: &str = "30d";
const ALL_TIME: &str = "1970-01";
const TOP_ROWS: usize = 10;
/// `annals shared usage` gives the rest.
const MAX_ROWS: usize = 500;
const PLOT_HEIGHT: f64 = 140.0;

pub(super) async fn page(
    app: RequestApp,
    caller: RequestCaller,
    Params(mut query): Params<TeamQuery>,
) -> Result<Markup> {
    let within = chosen(&caller, &mut query)?;
    if query.until.is_none() {
        query.since.get_or_insert(USUAL_SPAN.into());
    }
    let spans = html! {
        nav.segments aria-label="Period" {
            @for (label, since) in [("7 days", "7d"), ("30 days", USUAL_SPAN), ("90 days", "90d"), ("All time", ALL_TIME)] {
                @let span = TeamQuery { since: Some(since.into()), until: None, ..query.clone() };
                a href=(url(PATH, &[encode(&span)])) aria-current=[(span == query).then_some("true")] { (label) }
            }
        }
    };
    let report = or_problem(caller.team_usage(&query).await.map(|usage| report(&usage, &query)))?;
    Ok(tab(&app, &caller, within, PATH, html! { (filters(PATH, &query, spans)) (report) }))
}

fn report(
    TeamUsage { totals, periods, people, projects, models }: &TeamUsage,
    query: &TeamQuery,
) -> Markup {
    if periods.is_empty() {
        return empty_state(
            "No usage here",
            html! { p { "No shared session matches these filters." } },
        );
    }
    let tiles = [
        ("Cost", format::team_cost(totals)),
        ("Tokens", format::abbreviated(totals.tokens.total())),
        ("Sessions", format::count(totals.sessions)),
        ("Risky commands", format::count(totals.risky_commands)),
    ];
    html! {
        div.tiles { @for (name, figure) in tiles { a.card href=(url("/team", &[encode(query)])) { (name) strong { (figure) } } } }
        section.card { h2 { "Cost over time" output.about {} } (bars(periods, query)) }
        (table("Person", people, |key| TeamQuery { person: Some(key), ..query.clone() }))
        (table("Project", projects, |key| TeamQuery { project: Some(key), ..query.clone() }))
        (table("Model", models, |key| TeamQuery { model: Some(key), ..query.clone() }))
        p.note {
            "Only shared sessions count. Days are those of UTC. Costs are list prices, as each member's machine knows them"
            @if totals.is_partial { "; ≥ marks one that leaves out use without a price" } "."
        }
    }
}

fn bars(periods: &[UsageGroup], query: &TeamQuery) -> Markup {
    let number = |share: &UsageGroup| match share.key.parse::<chrono::NaiveDate>() {
        Ok(day) => chrono::Datelike::num_days_from_ce(&day),
        Err(_) => share
            .key
            .split('-')
            .flat_map(str::parse::<i32>)
            .fold(0, |months, part| months * 12 + part),
    };
    let (first, last) = (&periods[0], &periods[periods.len() - 1]);
    let slot = 100.0 / f64::from((number(last) - number(first) + 1).max(7));
    let top = periods.iter().map(|share| share.figures.cost_usd).fold(0.01, f64::max);
    let x = |share: &UsageGroup, inset: f64| {
        format!("{:.2}%", slot * (f64::from(number(share) - number(first)) + inset))
    };
    html! {
        svg.bars.chart height=(PLOT_HEIGHT + 32.0) role="group" aria-label="Cost over time" {
            @for (y, amount) in [(8.0, top), (8.0 + PLOT_HEIGHT, 0.0)] {
                line x1="0" x2="100%" y1=(y) y2=(y) {}
                text x="-8" y=(y + 4.0) text-anchor="end" { (format::dollars(amount)) }
            }
            @for share in periods {
                @let height = (PLOT_HEIGHT * share.figures.cost_usd / top).max(1.0);
                @let span = TeamQuery { since: Some(share.key.clone()), until: Some(share.key.clone()), ..query.clone() };
                a href=(url("/team", &[encode(&span)])) tabindex="-1" {
                    rect.series-0 x=(x(share, 0.12)) width=(format!("{:.2}%", slot * 0.76)) y=(8.0 + PLOT_HEIGHT - height) height=(height) {
                        title { (share.key) ": " (format::team_cost(&share.figures)) }
                    }
                }
            }
            text x="0" y=(PLOT_HEIGHT + 24.0) { (first.key) }
            @if number(last) - number(first) > 3 { text x=(x(last, 1.0)) y=(PLOT_HEIGHT + 24.0) text-anchor="end" { (last.key) } }
        }
    }
}

fn table(heading: &str, shares: &[UsageGroup], narrow: impl Fn(String) -> TeamQuery) -> Markup {
    let rows = |shares: &[UsageGroup], has_headings: bool| {
        html! {
            table.sessions.shares {
                @if has_headings {
                    thead { tr { th { (heading) } th.number.minor { "Sessions" } th.number.minor { "Tokens" } th.number { "Risky" } th.number { "Cost" } } }
                }
                tbody {
                    @for UsageGroup { key, label, figures } in shares {
                        tr {
                            td.title { @if key.is_empty() { span.faint { "unknown" } } @else { a href=(url(PATH, &[encode(&narrow(key.clone()))])) title=(key) { (label) } } }
                            td.number.minor { (format::count(figures.sessions)) }
                            td.number.minor { (format::abbreviated(figures.tokens.total())) }
                            td.number { (format::count(figures.risky_commands)) }
                            td.number { (format::team_cost(figures)) }
                        }
                    }
                }
            }
        }
    };
    let (top, rest) = shares[..shares.len().min(MAX_ROWS)].split_at(shares.len().min(TOP_ROWS));
    html! {
        section.card {
            (rows(top, true))
            @if !rest.is_empty() {
                details.rest {
                    summary { (rest.len()) " more" @if shares.len() > MAX_ROWS { ", of " (format::count(shares.len() - TOP_ROWS)) } }
                    (rows(rest, false))
                }
            }
        }
    }
}
