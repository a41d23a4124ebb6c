//! Teammates' sessions, who is working now, and search.

use annals_api::{RequestApp, Result, params::Params};
use annals_app::{App, format};
use annals_domain::team::Access;
use annals_sync::wire::{
    GrantState, Me, Membership, SharedSession, SharedSessions, TeamHit, TeamQuery, TeamSearch,
};
use chrono::Utc;
use maud::{Markup, html};
use serde_json::json;

use super::{
    super::layout::{agent, empty_state},
    ACTIONS, RequestCaller, action_form, chosen, filters,
    grants::state_badge,
    or_problem, tab,
};
use crate::address::{encode, url};

pub(super) async fn page(
    app: RequestApp,
    caller: RequestCaller,
    Params(mut query): Params<TeamQuery>,
) -> Result<Markup> {
    let within = chosen(&caller, &mut query)?;
    let listed = caller.shared_sessions(&query).await.map(|SharedSessions { items, more }| {
        let (now, earlier): (Vec<_>, Vec<_>) = items.iter().partition(|session| session.status == "running");
        let skip = query.skip.unwrap_or(0).saturating_add(items.len() as u32);
        let older = url("/team", &[encode(&TeamQuery { skip: Some(skip), ..query.clone() })]);
        html! {
            div.stack data-refreshes {
                @if items.is_empty() {
                    (empty_state("No shared sessions here", html! {
                        p { "Sessions appear once a member allows a workspace on their machine, and chooses what to share:" }
                        pre.command { "annals share allow ~/code/shop\nannals share access metadata_only" }
                    }))
                }
                (list(&app, &caller.me, within, "Working now", &now, &items))
                (list(&app, &caller.me, within, "Sessions", &earlier, &items))
                @if more { p.note { a href=(older) { "Older sessions" } } }
            }
        }
    });
    let content = html! { (filters("/team", &query, html! {})) (or_problem(listed)?) };
    Ok(tab(&app, &caller, within, "/team", content))
}

pub(super) async fn search_page(
    app: RequestApp,
    caller: RequestCaller,
    Params(mut query): Params<TeamQuery>,
) -> Result<Markup> {
    let within = chosen(&caller, &mut query)?;
    let results = match &query.q {
        None => empty_state("Search what you may see", html! {
            p { "The titles, projects and branches of shared sessions, and everything in the replays that you were granted." }
        }),
        Some(text) => or_problem(caller.team_search(&query).await.map(|TeamSearch { sessions, hits, more }| html! {
            @if sessions.is_empty() && hits.is_empty() { (empty_state("No matches", html! { p { "Only replays that you were granted are searched." } })) }
            (list(&app, &caller.me, within, "Sessions", &Vec::from_iter(&sessions), &sessions))
            div.hits { @for run in hits.chunk_by(|a, b| a.replay == b.replay) { (found(run, text)) } }
            @if more { p.note { "There are more. Narrow the search." } }
        }))?,
    };
    let field = html! {
        input.query name="q" type="search" value=[&query.q] placeholder="Search the team" aria-label="Search the team" autofocus[query.q.is_none()] spellcheck="false";
        button { "Search" }
    };
    Ok(tab(
        &app,
        &caller,
        within,
        "/team/search",
        html! { (filters("/team/search", &query, field)) (results) },
    ))
}

fn found(hits: &[TeamHit], text: &str) -> Markup {
    html! {
        section.card {
            h2 { a href={ "/sessions/" (hits[0].replay) } { (hits[0].title) } span.about { (hits[0].owner_name) } }
            @for TeamHit { replay, step, snippet, matched, .. } in hits {
                a.hit href=(url(&format!("/sessions/{replay}"), &[format!("step={step}"), encode(&[("q", text)])])) {
                    span.scope { "step " (step) }
                    span.lines { span.snippet { (snippet[..matched.start]) mark { (snippet[matched.clone()]) } (snippet[matched.end..]) } }
                }
            }
        }
    }
}

fn list(
    app: &App,
    me: &Me,
    within: &Membership,
    heading: &str,
    sessions: &[&SharedSession],
    on_the_page: &[SharedSession],
) -> Markup {
    let names = format::ProjectNames::among(on_the_page.iter().map(|it| it.project.as_str()));
    html! {
        @if !sessions.is_empty() {
            section.card { h2 { (heading) } @for session in sessions { (row(app, me, within, session, &names)) } }
        }
    }
}

fn row(
    app: &App,
    me: &Me,
    within: &Membership,
    it: &SharedSession,
    names: &format::ProjectNames,
) -> Markup {
    let request = json!({"action": "request", "organisation": within.organisation, "owner": it.owner, "session": it.session});
    let may_ask = it.access == Access::FullReplay
        && it.owner != me.person
        && !it.grant.is_some_and(GrantState::is_open);
    let title = html! { @if let Some(title) = &it.title { (title) } @else { span.faint { "Title withheld" } } };
    html! {
        div.entry.shared {
            div {
                p.line { @if let Some(replay) = it.replay { a href={ "/sessions/" (replay) } { (title) } } @else { (title) } }
                p.faint.line {
                    strong { (it.owner_name) } " · " (agent(&it.agent)) " · " span title=(it.project) { (names.of(&it.project)) }
                    @if let Some(branch) = &it.branch { " on " (branch) }
                    " · " span title=(format::minute(it.updated_at, app.zone())) { (format::brief_time(it.updated_at, Utc::now(), app.zone())) }
                }
            }
            @if it.figures.risky_commands > 0 { span.badge.warn { (it.figures.risky_commands) " risky" } }
            @if matches!(&*it.status, "running" | "failed") { span class={ "badge " (it.status) } { (it.status) } }
            @if let Some(state) = it.grant { (state_badge(state)) }
            @if may_ask {
                details.ask.pop-up {
                    summary.button { "Request replay" }
                    div.card { (action_form(ACTIONS, request, html! {
                        input name="note" type="text" maxlength="500" placeholder="Why, if you like" aria-label="Reason" autocomplete="off";
                        button.primary { "Ask " (it.owner_name) }
                    })) }
                }
            }
            span.figure title=(format::counted(it.figures.tokens.total(), "token")) { (format::team_cost(&it.figures)) }
        }
    }
}
