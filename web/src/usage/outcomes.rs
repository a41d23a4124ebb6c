//! What spending led to: commits, pull requests and lines that last.

use annals_api::{RequestApp, Result, params::PageFilters};
use annals_app::{
    ErrorKind,
    format::{self, count},
    review::{self, Outcomes, Share, outcome_notes, outcome_summary, share_cost, survival_figures},
};
use maud::{Markup, html};

use crate::{
    address::{encode, url},
    files::review_address,
    layout::{
        self, Section, agent, empty_state, filter_box, is_more_than_a_period, periods,
        wrong_filters,
    },
};

const PATH: &str = "/usage/outcomes";
const MAX_ROWS: usize = 200;

pub(crate) async fn page(app: RequestApp, PageFilters(filters): PageFilters) -> Result<Markup> {
    let position = app.status().position;
    let outcomes = match review::outcomes(&app, &filters).await {
        Err(error) if error.kind == ErrorKind::Invalid => {
            return Ok(wrong_filters(&app, PATH, &filters, error));
        }
        outcomes => outcomes?,
    };
    let content = html! {
        div.report.outcomes {
            form.toolbar action=(PATH) {
                h1 { "What it bought" }
                (periods(&filters, |period| url(PATH, &[encode(period)])))
                (filter_box(&filters, is_more_than_a_period(&filters)))
            }
            @if outcomes.total.sessions.is_empty() {
                (empty_state("No usage here", html! { p { "Nothing recorded matches these filters." } }))
            } @else {
                p { (outcome_summary(&outcomes)) "." }
                @if !outcomes.lines.is_empty() { (lines(&outcomes)) }
                @if !outcomes.pull_requests.is_empty() { (pull_requests(&outcomes)) }
                (commits(&outcomes))
                @for note in outcome_notes(&outcomes) { p.note { (note) } }
            }
        }
    };
    Ok(layout::page(&app, Section::Usage, "What it bought", position, content))
}

fn lines(outcomes: &Outcomes) -> Markup {
    html! {
        section.card {
            h2 { "Agents' lines" }
            table.sessions {
                tr { th { "Model" } th.minor { "Agent" } @for name in ["Written", "Committed", "Merged", "Surviving"] { th.number { (name) } } }
                @for it in &outcomes.lines { tr {
                    td.title { (it.model.as_deref().unwrap_or("(not recorded)")) }
                    td.minor { (agent(&it.agent)) }
                    @for figure in survival_figures(it) { td.number { (figure) } }
                } }
            }
        }
    }
}

fn pull_requests(outcomes: &Outcomes) -> Markup {
    let rows = html! {
        @for it in outcomes.pull_requests.iter().take(MAX_ROWS) {
            @let link = html! { a href=(review_address(it.project.as_deref(), &it.pull_request)) { (it.pull_request) } };
            (row(link, it.project.as_deref(), &count(it.commits), &it.share))
        }
        (row(html! { span.faint { "No pull request" } }, None, "", &outcomes.no_pull_request))
    };
    cost_table(["Pull requests", "Commits"], outcomes.pull_requests.len(), rows)
}

fn commits(outcomes: &Outcomes) -> Markup {
    let rows = html! {
        @for it in outcomes.commits.iter().take(MAX_ROWS) {
            @let link = html! { a href=(review_address(it.project.as_deref(), &it.hash)) { code { (format::short_hash(&it.hash)) } " " (it.subject) } };
            (row(link, it.project.as_deref(), &format::variant(&it.state), &it.share))
        }
        (row(html! { span.faint { "No commit" } }, None, "", &outcomes.no_commit))
        (row(html! { strong { "Total" } }, None, "", &outcomes.total))
    };
    cost_table(["Commits", "State"], outcomes.commits.len(), rows)
}

fn cost_table([heading, about]: [&str; 2], all_rows: usize, rows: Markup) -> Markup {
    html! {
        section.card {
            h2 { (heading) @if all_rows > MAX_ROWS { span.about { "the costliest " (MAX_ROWS) " of " (count(all_rows)) } } }
            table.sessions {
                tr { th { "Change" } th.minor { "Project" } th.minor { (about) } th.number { "Sessions" } th.number { "Cost" } }
                (rows)
            }
        }
    }
}

fn row(name: Markup, project: Option<&str>, about: &str, share: &Share) -> Markup {
    html! { tr {
        td.title { (name) }
        td.minor title=[project] { (project.map_or("", format::folder_name)) }
        td.minor { (about) }
        td.number { (count(share.sessions.len())) }
        td.number { (share_cost(share)) }
    } }
}
