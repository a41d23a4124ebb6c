//! The usage page, and the list of sessions that each of its figures leads to.

pub(super) mod charts;
pub(super) mod outcomes;
pub(super) mod plot;

use annals_api::{
    RequestApp, Result,
    params::{PageFilters, Params},
};
use annals_app::{
    ErrorKind, Filters,
    format::{self, ProjectNames},
    sessions::project_names,
    usage::{self, Certainty, Dimension, Group, Overview, Ranking, Report, Rows, Totals, Usage},
};
use annals_domain::Relation;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::layout::{
    self, Section, empty_state, filter_box, is_more_than_a_period, periods, select, wrong_filters,
};
use crate::address::{encode, url};

const TOP_ROWS: usize = 10;
const SESSIONS_A_PAGE: usize = 200;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Measure {
    #[default]
    Cost,
    Tokens,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Split {
    #[default]
    Model,
    Project,
    Agent,
}

/// What one bar covers. Over a long span, days are drawn as weeks or months.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Interval {
    #[default]
    Day,
    Hour,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct View {
    measure: Measure,
    split: Split,
    by: Interval,
}

impl Measure {
    fn of(self, totals: &Totals) -> f64 {
        match self {
            Self::Cost => totals.cost_usd().unwrap_or_default(),
            Self::Tokens => totals.tokens.total() as f64,
        }
    }

    fn show(self, amount: f64) -> String {
        match self {
            Self::Cost => format::dollars(amount),
            Self::Tokens => format::abbreviated(amount as u64),
        }
    }
}

impl Split {
    const ALL: [Self; 3] = [Self::Model, Self::Project, Self::Agent];

    fn dimension(self) -> Dimension {
        match self {
            Self::Model => Dimension::Model,
            Self::Project => Dimension::Project,
            Self::Agent => Dimension::Agent,
        }
    }

    /// `filters`, narrowed to exactly `key`.
    fn narrow(self, filters: &Filters, key: &str) -> Filters {
        match self {
            Self::Model => Filters { model: Some(format!("={key}")), ..filters.clone() },
            Self::Project => Filters { project: Some(format!("={key}")), ..filters.clone() },
            Self::Agent => Filters { agent: Some(key.into()), ..filters.clone() },
        }
    }

    fn label<'a>(self, key: &'a str, names: &ProjectNames) -> &'a str {
        match self {
            Self::Model if key.is_empty() => "(not recorded)",
            _ if key.is_empty() => "(none)",
            Self::Project => names.of(key),
            Self::Model | Self::Agent => key,
        }
    }
}

fn sessions_address(filters: &Filters) -> String {
    url("/sessions", &[encode(filters)])
}

pub(super) async fn page(
    app: RequestApp,
    Params(view): Params<View>,
    PageFilters(filters): PageFilters,
) -> Result<Markup> {
    let position = app.status().position;
    let period = if view.by == Interval::Hour { Dimension::Hour } else { Dimension::Day };
    let Overview { over_time, days, sessions, breakdowns, prices_as_of } =
        match usage::overview(&app, &filters, period, view.split.dimension(), TOP_ROWS).await {
            Err(error) if error.kind == ErrorKind::Invalid => {
                return Ok(wrong_filters(&app, "/usage", &filters, error));
            }
            overview => overview?,
        };
    let names = project_names(&app).await?;
    Ok(layout::page(
        &app,
        Section::Usage,
        "Usage",
        position,
        html! {
            div.report {
                form.toolbar action="/usage" {
                    h1 { "Usage" }
                    @if app.is_local() { a href=(url("/usage/outcomes", &[encode(&filters)])) { "What it bought" } }
                    (periods(&filters, |period| url("/usage", &[encode(&view), encode(period)])))
                    (select("measure", "Measure", &[("cost", "Cost"), ("tokens", "Tokens")], Some(&format::variant(&view.measure))))
                    (select("split", "Split by", &[("model", "By model"), ("project", "By project"), ("agent", "By agent")], Some(&format::variant(&view.split))))
                    (select("by", "Interval", &[("day", "Daily"), ("hour", "Hourly")], Some(&format::variant(&view.by))))
                    (filter_box(&filters, is_more_than_a_period(&filters)))
                }
                @if days.groups.is_empty() {
                    (empty_state("No usage here", html! { p { "Nothing recorded matches these filters. " a href="/usage" { "Show all time" } } }))
                } @else {
                    (tiles(&days.totals, &filters))
                    (caveats(&days.totals, &filters))
                    section.card { h2 { @if view.measure == Measure::Cost { "Cost" } @else { "Tokens" } " over time" output.about {} } (charts::bars(&over_time, view, &filters, &names)) }
                    div.columns { @for (split, report) in Split::ALL.into_iter().zip(&breakdowns) { (breakdown(split, report, view.measure, &filters, &names)) } }
                    section.card { h2 { "Activity" output.about { "prompts a day" } } (charts::heat_map(&days, &filters)) }
                    section.card { h2 { "Costliest sessions" a.about href=(sessions_address(&filters)) { "All of them" } } (session_table(&sessions, &names)) }
                    p.note { "Costs are list prices as of " (prices_as_of) ", not a subscription's bill." }
                }
            }
        },
    ))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Offset {
    skip: usize,
}

/// The sessions behind a figure, each with its own share of exactly that figure.
pub(super) async fn sessions_page(
    app: RequestApp,
    PageFilters(filters): PageFilters,
    Params(Offset { skip }): Params<Offset>,
) -> Result<Markup> {
    let position = app.status().position;
    let rows = Rows::Range { skip, take: SESSIONS_A_PAGE };
    let Usage { report, all_rows, .. } =
        match usage::report(&app, &filters, vec![Dimension::Session], rows, Ranking::WithSubAgents)
            .await
        {
            Err(error) if error.kind == ErrorKind::Invalid => {
                return Ok(wrong_filters(&app, "/sessions", &filters, error));
            }
            usage => usage?,
        };
    let names = project_names(&app).await?;
    let has_more = all_rows.saturating_sub(skip) > SESSIONS_A_PAGE;
    Ok(layout::page(
        &app,
        Section::Usage,
        "Sessions by cost",
        position,
        html! {
            div.report {
                form.toolbar action="/sessions" {
                    h1 { a href="/usage" { "Usage" } " › Sessions" }
                    (filter_box(&filters, true))
                }
                (tiles(&report.totals, &filters))
                (caveats(&report.totals, &filters))
                section.card { @if report.groups.is_empty() { p.note { "No session matches these filters." } } @else { (session_table(&report, &names)) } }
                @if has_more { p.note { a href=(url("/sessions", &[encode(&filters), format!("skip={}", skip + SESSIONS_A_PAGE)])) { "The next " (SESSIONS_A_PAGE) } } }
            }
        },
    ))
}

fn tiles(totals: &Totals, filters: &Filters) -> Markup {
    let tokens = totals.tokens;
    let (split, calls) = match totals.certainty() {
        Certainty::Unknown => ("not recorded".into(), "not recorded".into()),
        _ => (
            format!(
                "{} in · {} out · {} cached",
                format::abbreviated(tokens.input),
                format::abbreviated(tokens.output),
                format::abbreviated(tokens.cache_read + tokens.cache_write)
            ),
            format::counted(totals.model_calls, "model call"),
        ),
    };
    let tiles = [
        ("Cost", format::cost(totals), calls),
        ("Tokens", format::tokens(totals), split),
        ("Sessions", format::count(totals.sessions()), "sub-agents included".into()),
        ("Prompts", format::count(totals.prompts), format::counted(totals.tool_calls, "tool call")),
    ];
    html! { div.tiles { @for (name, figure, note) in tiles { a.card href=(sessions_address(filters)) { span { (name) } strong { (figure) } small { (note) } } } } }
}

/// What the figures leave out.
fn caveats(totals: &Totals, filters: &Filters) -> Markup {
    html! {
        @if let Some(doubts) = format::uncertainty_note(totals) { p.note.doubts { (doubts) } }
        @if !totals.unpriced_models.is_empty() {
            p.problem.unpriced {
                "Costs marked + leave out models that have no price: "
                @for (index, model) in totals.unpriced_models.iter().enumerate() {
                    @if index > 0 { ", " }
                    a href=(sessions_address(&Split::Model.narrow(filters, usage::model_of(model)))) { (model) }
                }
                ". Run " code { "annals prices update" } " or add them to " code { "prices.jsonc" } " in Annals' folder, and start Annals again."
            }
        }
    }
}

fn breakdown(
    split: Split,
    report: &Report,
    measure: Measure,
    filters: &Filters,
    names: &ProjectNames,
) -> Markup {
    let whole = measure.of(&report.totals).max(f64::MIN_POSITIVE);
    let row = |Group { keys, totals, .. }: &Group| {
        html! {
            a.share href=(sessions_address(&split.narrow(filters, &keys[0]))) title=(keys[0]) {
                span.name { @if split == Split::Agent { (layout::agent(&keys[0])) } @else { (split.label(&keys[0], names)) } }
                span.faint { (format::tokens(totals)) }
                span { (format::cost(totals)) }
                progress.share-bar value=(format!("{:.4}", measure.of(totals) / whole)) aria-hidden="true" {}
            }
        }
    };
    let is_used =
        |totals: &Totals| totals.tokens.total() > 0 || totals.certainty() != Certainty::Exact;
    let used: Vec<_> = report.groups.iter().filter(|group| is_used(&group.totals)).collect();
    let (top, rest) = used.split_at(TOP_ROWS.min(used.len()));
    html! {
        section.card {
            h2 { "By " (split.dimension().name()) }
            @for group in top { (row(group)) }
            @if !rest.is_empty() { details.rest { summary { (rest.len()) " more" } @for group in rest { (row(group)) } } }
        }
    }
}

fn session_table(report: &Report, names: &ProjectNames) -> Markup {
    html! {
        table.sessions {
            thead { tr { th { "Session" } th.minor { "Agent" } th.minor { "Project" } th.number.minor { "Prompts" } th.number { "Tokens" } th.number { "Cost" } } }
            tbody {
                @for (session, group) in report.groups.iter().filter_map(|group| Some((report.sessions.get(&group.keys[0])?, group))) {
                    tr {
                        td.title { @if matches!(session.parent, Some((_, Relation::SubAgent))) { span.tag title="Its parent's cost includes it" { "sub-agent" } " " } a href={ "/sessions/" (session.id) } { (format::title(session)) } }
                        td.minor { (layout::agent(&session.agent)) }
                        td.minor { (session.project.as_deref().map(|it| names.of(it)).unwrap_or_default()) }
                        td.number.minor { (format::count(group.totals.prompts)) }
                        td.number { (format::tokens(group.whole())) }
                        td.number { (format::session_cost(&group.totals, group.with_sub_agents.as_ref())) }
                    }
                }
            }
        }
    }
}
