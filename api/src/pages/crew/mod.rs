//! The page of an org, or of any session that has workers: who they are, and all that they did.

mod timeline;

use annals_domain::SessionId;
use axum::{Router, extract::Path, routing::get};
use chrono::Utc;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, Section};
use crate::{
    Server, Shared,
    crew::Crew,
    error::{Error, Result},
    format,
    params::{self, Params},
};

/// As many as the style sheet has colours.
const COLOURS: usize = 6;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/orgs/{org}", get(of_org))
        .route("/sessions/{session}/workers", get(of_session))
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct View {
    /// Only what was said, and no calls.
    messages: bool,
    /// From 0, which has the latest.
    page: u16,
}

async fn of_org(
    server: Shared,
    Path(name): Path<String>,
    Params(view): Params<View>,
) -> Result<Markup> {
    let org = annals_agents::teamwork::org::named(&server.store, &name).await?;
    let org =
        org.ok_or_else(|| Error::not_found("There is no such org. `annals org list` shows them."))?;
    page(&server, org.root, &format!("/orgs/{}", org.id), view).await
}

async fn of_session(
    server: Shared,
    Path(name): Path<String>,
    Params(view): Params<View>,
) -> Result<Markup> {
    let root = params::session(&server, &name).await?;
    page(&server, root, &format!("/sessions/{root}/workers"), view).await
}

async fn page(server: &Server, root: SessionId, address: &str, view: View) -> Result<Markup> {
    let position = server.position();
    let crew = Crew::of(&server.store, server.device, root, &server.prices).await?;
    let waiting = crew.members.iter().filter(|it| it.question.is_some()).count();
    let content = html! {
        div.report.crew data-live {
            div.toolbar {
                h1 { (crew.title()) }
                @if crew.org.is_some() { span.tag { "org" } }
                (state(&crew.state(Utc::now())))
                span.faint.sums { (format::counted(crew.members.len(), "agent")) " · " (format::tokens(&crew.totals)) " tokens · " (format::cost(&crew.totals)) }
                a.action href={ "/sessions/" (root) } { "Open the root session" }
            }
            @if waiting > 0 {
                p.problem { (format::counted(waiting, "agent")) " waiting for you. " a href={ "/sessions/" (root) } { "Answer" } }
            }
            (tree(&crew))
            (timeline::timeline(server, &crew, address, view).await?)
        }
    };
    Ok(layout::page(server, Section::Library, crew.title(), position, content))
}

pub(super) fn state(word: &str) -> Markup {
    html! { span class={ "badge " (word) } { (word) } }
}

fn tree(crew: &Crew) -> Markup {
    let depths = Vec::from_iter(crew.members.iter().map(|it| it.depth));
    html! {
        div.card { table.sessions #tree {
            thead { tr { th { "Member" } th.minor { "Agent" } th { "State" } th.task { "Task" } th.number.minor { "Calls" } th.number.minor { "Tokens" } th.number { "Cost" } } }
            tbody { @for (index, (it, branch)) in crew.members.iter().zip(format::branches(&depths)).enumerate() {
                @let totals = &it.session.totals;
                tr {
                    td.member {
                        span.branch aria-hidden="true" { (branch) }
                        a href={ "/sessions/" (it.session.id) } { (name(&it.name, Some(index))) }
                        @if crew.org.is_some() && !it.in_org { " " span.tag title="A member started it, but not in the org" { "outside the org" } }
                    }
                    td.minor { (it.agent) }
                    td { (state(&it.state(Utc::now()))) }
                    td.title.task title=(it.session.title) { (format::title(&it.session)) }
                    td.number.minor { (format::count(totals.tool_calls)) }
                    td.number.minor { (format::tokens(totals)) }
                    td.number { (format::cost(totals)) }
                }
            } }
        } }
    }
}

/// A name, after a spot in the colour of the member at `index`.
fn name(name: &str, index: Option<usize>) -> Markup {
    let colour = index.map_or(COLOURS, |index| index % COLOURS);
    html! { span.name { i class={ "series-" (colour) } {} (name) } }
}
