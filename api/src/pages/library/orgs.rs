//! The orgs that there are, and the teams that can be started.

use annals_agents::{
    RunRegistry,
    definitions::{AgentTeam, Teams},
};
use axum::Extension;
use chrono::Utc;
use maud::{Markup, html};

use super::{frame, heading, problems};
use crate::{
    Server, Shared,
    crew::{Crew, depths},
    error::Result,
    format,
    pages::crew::state,
    params::{Params, encode, url},
    v1::Place,
};

pub(super) async fn page(
    server: Shared,
    runs: Extension<RunRegistry>,
    Params(place): Params<Place>,
) -> Result<Markup> {
    let crews = Crew::of_orgs(&server.store, server.device, &server.prices).await?;
    let teams = Teams::load(&server.paths, runs.host().environment.home.as_deref());
    let content = html! {
        (heading(&place, "/orgs", html! {}))
        section.card #orgs data-live {
            h2 { "Orgs" span.about { "Agents that work together from run to run" } }
            @if crews.is_empty() {
                p.note { "There are none yet. Name one when you " a href="/new" { "start an agent" } ", or run " code { "annals run --org NAME" } "." }
            } @else { (orgs(&server, &crews)) }
        }
        (problems(&teams.faults))
        @for roster in &teams.teams { (team(roster)) }
        p.note { "Teams are written in " code { (Teams::file(&server.paths).display()) } "." @if teams.teams.is_empty() { " " code { "annals teams" } " prints an example." } }
    };
    Ok(frame(&server, "Teams and orgs", content))
}

fn orgs(server: &Server, crews: &[Crew]) -> Markup {
    html! {
        table.sessions.shelf {
            thead { tr { th { "Org" } th { "State" } th.number { "Members" } th.number { "Cost" } th.minor { "Founded" } } }
            tbody { @for crew in crews { @if let (Some(org), Some(root)) = (&crew.org, crew.members.first()) {
                tr {
                    td.title { a href={ "/orgs/" (org.id) } { (org.name) } p.faint { (format::title(&root.session)) } }
                    td { (state(&crew.state(Utc::now()))) }
                    td.number { (format::count(org.members.len() + 1)) }
                    td.number { (format::cost(&crew.totals)) }
                    td.minor { (format::minute(org.created_at, server.zone)) }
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
                tbody { @for (post, branch) in roster.members.iter().zip(format::branches(&depths(roster))) {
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
