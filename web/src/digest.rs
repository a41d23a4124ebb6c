//! What was done in a period and what is left open, by project.

use annals_api::{RequestApp, Result, params::PageFilters};
use annals_app::{
    ErrorKind, Filters,
    digest::{DigestSession, ProjectDigest, digest},
    format,
};
use maud::{Markup, html};

use crate::{
    address::{encode, url},
    files::review_address,
    layout::{self, Section, agent, empty_state, filter_box, wrong_filters},
};

const SESSIONS_SHOWN: usize = 6;
/// Each with its start and its end.
const PERIODS: [(&str, Option<&str>, Option<&str>); 5] = [
    ("Today", Some("today"), None),
    ("Yesterday", Some("yesterday"), Some("yesterday")),
    ("7 days", None, None),
    ("This week", Some("this week"), None),
    ("Last week", Some("last week"), Some("last week")),
];

pub(super) async fn page(app: RequestApp, PageFilters(filters): PageFilters) -> Result<Markup> {
    let position = app.status().position;
    let digest = match digest(&app, &filters).await {
        Err(error) if error.kind == ErrorKind::Invalid => {
            return Ok(wrong_filters(&app, "/digest", &filters, error));
        }
        digest => digest?,
    };
    let zone = filters.zone(&app)?;
    let content = html! {
        div.report.digest {
            form.toolbar action="/digest" {
                h1 { (digest.period(zone)) }
                nav.segments aria-label="Period" {
                    @for (label, since, until) in PERIODS {
                        @let period = Filters { since: since.map(Into::into), until: until.map(Into::into), ..filters.clone() };
                        a href=(url("/digest", &[encode(&period)])) aria-current=[(period == filters).then_some("true")] { (label) }
                    }
                }
                button type="button" data-action="copy" data-text=(digest.markdown(zone)) { "Copy as Markdown" }
                (filter_box(&filters, Filters { since: None, until: None, ..filters.clone() } != Filters::default()))
            }
            @if digest.projects.is_empty() {
                (empty_state("Nothing in this period", html! { p { "No session was active in it. Choose an earlier one." } }))
            } @else {
                p.note { "Cost: " (digest.cost.summary()) }
                @for project in &digest.projects { (card(project, app.is_local())) }
            }
        }
    };
    Ok(layout::page(&app, Section::Digest, "Digest", position, content))
}

fn asked(sessions: &[DigestSession]) -> Markup {
    html! { ul { @for session in sessions.iter().rev() {
        li { a href={ "/sessions/" (session.id) } { (session.title) } span.faint { (agent(&session.agent)) } }
    } } }
}

fn card(project: &ProjectDigest, can_review: bool) -> Markup {
    let review = |target: &str| html! { @if can_review { " " a.faint href=(review_address(project.path.as_deref(), target)) { "Review" } } };
    let (earlier, latest) =
        project.sessions.split_at(project.sessions.len().saturating_sub(SESSIONS_SHOWN));
    html! {
        section.card {
            h2 title=[&project.path] { (project.name) span.about { (project.summary()) } }
            @if !project.open.is_empty() {
                h3 { "Unfinished" }
                ul.unfinished { @for item in &project.open {
                    li { a href={ "/sessions/" (item.session) } { (item.title) } span.faint { (item.detail) } }
                } }
            }
            @if !project.commits.is_empty() {
                h3 { "Commits" }
                ul { @for commit in &project.commits {
                    li { a href={ "/sessions/" (commit.session) "?step=" (commit.step) } { (commit.subject) } code.faint { (format::short_hash(&commit.hash)) } (review(&commit.hash)) }
                } }
            }
            @if !project.pull_requests.is_empty() {
                h3 { "Pull requests" }
                ul { @for address in &project.pull_requests {
                    li { @if address.starts_with("https://") { a href=(address) rel="noreferrer" target="_blank" { (address) } } @else { (address) } (review(address)) }
                } }
            }
            h3 { "Asked" }
            (asked(latest))
            @if !earlier.is_empty() { details { summary.faint { (earlier.len()) " earlier" } (asked(earlier)) } }
        }
    }
}
