//! The page of an org, or of any session that has workers: who they are, and all that they did.

mod timeline;

use annals_api::{Error, RequestApp, Result, params::Params};
use annals_app::{
    App, format, sessions,
    workers::{self, AgentTree},
};
use annals_domain::SessionId;
use axum::{Router, extract::Path, routing::get};
use chrono::Utc;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, Section};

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
    app: RequestApp,
    Path(name): Path<String>,
    Params(view): Params<View>,
) -> Result<Markup> {
    let org = workers::find_org(&app, &name).await?;
    let org =
        org.ok_or_else(|| Error::not_found("There is no such org. `annals org list` shows them."))?;
    page(&app, org.root, &format!("/orgs/{}", org.id), view).await
}

async fn of_session(
    app: RequestApp,
    Path(name): Path<String>,
    Params(view): Params<View>,
) -> Result<Markup> {
    let root = sessions::find(&app, &name).await?;
    page(&app, root, &format!("/sessions/{root}/workers"), view).await
}

async fn page(app: &App, root: SessionId, address: &str, view: View) -> Result<Markup> {
    let position = app.status().position;
    let tree = AgentTree::of(app, root).await?;
    let waiting = tree.members.iter().filter(|it| it.question.is_some()).count();
    let content = html! {
        div.report.worker-tree data-live {
            div.toolbar {
                h1 { (tree.title()) }
                @if tree.org.is_some() { span.tag { "org" } }
                (state(&tree.state(Utc::now())))
                span.faint.sums { (format::counted(tree.members.len(), "agent")) " · " (format::tokens(&tree.totals)) " tokens · " (format::cost(&tree.totals)) }
                a.action href={ "/sessions/" (root) } { "Open the root session" }
            }
            @if waiting > 0 {
                p.problem { (format::counted(waiting, "agent")) " waiting for you. " a href={ "/sessions/" (root) } { "Answer" } }
            }
            (table(&tree))
            (timeline::timeline(app, &tree, address, view).await?)
        }
    };
    Ok(layout::page(app, Section::Library, tree.title(), position, content))
}

pub(super) fn state(word: &str) -> Markup {
    html! { span class={ "badge " (word) } { (word) } }
}

fn table(tree: &AgentTree) -> Markup {
    let depths = Vec::from_iter(tree.members.iter().map(|it| it.depth));
    html! {
        div.card { table.sessions #tree {
            thead { tr { th { "Member" } th.minor { "Agent" } th { "State" } th.task { "Task" } th.number.minor { "Calls" } th.number.minor { "Tokens" } th.number { "Cost" } } }
            tbody { @for (index, (it, branch)) in tree.members.iter().zip(format::tree_lines(&depths)).enumerate() {
                @let totals = &it.session.totals;
                tr {
                    td.member {
                        span.branch aria-hidden="true" { (branch) }
                        a href={ "/sessions/" (it.session.id) } { (name(&it.name, Some(index))) }
                        @if tree.org.is_some() && !it.in_org { " " span.tag title="A member started it, but not in the org" { "outside the org" } }
                    }
                    td.minor { (it.agent) }
                    td { (state(&it.state(Utc::now()))) }
                    td.title.task title=(it.session.title) { (format::title(&it.session)) }
                    td.number.minor { (format::count(totals.tool_calls)) }
                    td.number.minor { (format::tokens(totals)) }
                    td.number { (format::session_cost(totals, it.session.with_sub_agents.as_ref())) }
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
