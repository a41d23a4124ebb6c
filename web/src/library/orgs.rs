//! The orgs that there are, and the teams that can be started.

use annals_agents::definitions::{AgentTeam, Teams};
use annals_api::{LibraryScope, RequestApp, Result, params::Params};
use annals_app::{
    App, format,
    workers::{self, AgentTree},
};
use chrono::Utc;
use maud::{Markup, html};

use super::{frame, heading, problems};
use crate::{
    address::{encode, url},
    workers::state,
};

pub(super) async fn page(app: RequestApp, Params(place): Params<LibraryScope>) -> Result<Markup> {
    let trees = AgentTree::of_orgs(&app).await?;
    let teams = workers::teams(&app.home);
    let content = html! {
        (heading(&place, "/orgs", html! {}))
        section.card #orgs data-live {
            h2 { "Orgs" span.about { "Agents that work together from run to run" } }
            @if trees.is_empty() {
                p.note { "There are none yet. Name one when you " a href="/new" { "start an agent" } ", or run " code { "annals run --org NAME" } "." }
            } @else { (orgs(&app, &trees)) }
        }
        (problems(&teams.faults))
        @for roster in &teams.teams { (team(roster)) }
        p.note { "Teams are written in " code { (Teams::file(&app.home.paths).display()) } "." @if teams.teams.is_empty() { " " code { "annals teams" } " prints an example." } }
    };
    Ok(frame(&app, "Teams and orgs", content))
}

fn orgs(app: &App, trees: &[AgentTree]) -> Markup {
    html! {
        table.sessions.shelf {
            thead { tr { th { "Org" } th { "State" } th.number { "Members" } th.number { "Cost" } th.minor { "Founded" } } }
            tbody { @for tree in trees { @if let (Some(org), Some(root)) = (&tree.org, tree.members.first()) {
                tr {
                    td.title { a href={ "/orgs/" (org.id) } { (org.name) } p.faint { (format::title(&root.session)) } }
                    td { (state(&tree.state(Utc::now()))) }
                    td.number { (format::count(org.members.len() + 1)) }
                    td.number { (format::cost(&tree.totals)) }
                    td.minor { (format::minute(org.created_at, app.zone())) }
                }
            } } }
        }
    }
}

fn team(roster: &AgentTeam) -> Markup {
    html! {
        section.card.roster {
            h2 {
                span { (roster.name) " " span.tag { (format::variant(&roster.hierarchy)) " team" } " " span.about { (roster.description) } }
                a href=(url("/new", &[encode(&[("team", &roster.id)])])) { "Start it" }
            }
            table.sessions {
                thead { tr { th { "Member" } th.minor { "Agent" } th.minor { "Role" } th { "Can message" } } }
                tbody { @for (post, branch) in roster.members.iter().zip(format::tree_lines(&workers::team_depths(roster))) {
                    tr {
                        td.member { span.branch aria-hidden="true" { (branch) } (post.name) }
                        td.minor { (post.agent) }
                        td.minor title=(post.role) { (post.role) }
                        td.reach { (Vec::from_iter(roster.reachable(post).iter().map(|to| to.name.as_str())).join(", ")) }
                    }
                } }
            }
        }
    }
}
