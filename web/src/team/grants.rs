//! Requests, grants, and the access log.

use annals_api::{RequestApp, Result, params::Params};
use annals_app::{App, format};
use annals_sync::wire::{Grant, GrantState, OrganisationEvent, TeamQuery};
use maud::{Markup, html};
use serde_json::json;

use super::{ACTIONS, RequestCaller, action_form, chosen, tab};

pub(super) async fn page(
    app: RequestApp,
    caller: RequestCaller,
    Params(mut query): Params<TeamQuery>,
) -> Result<Markup> {
    let within = chosen(&caller, &mut query)?;
    let mut grants = caller.grants().await?;
    grants.retain(|grant| grant.organisation == within.organisation);
    let how = |grant: &Grant| {
        html! {
            span.faint title="A replay leaves your machine only once you have seen it there" {
                "Approve on your machine: " code { "annals requests approve " (format!("{:.8}", grant.id.to_string())) }
            }
        }
    };
    let content = html! {
        (lists(&app, &grants, ListPlace { actions: ACTIONS, origin: "", approve: &how }))
        (log(&app, "Access log", &caller.organisation_events(within.organisation, true).await?))
    };
    Ok(tab(&app, &caller, within, "/team/requests", content))
}

/// What differs between the server's list and a machine's.
pub(crate) struct ListPlace<'a> {
    pub actions: &'a str,
    /// Of the server, or empty if this is it.
    pub origin: &'a str,
    pub approve: &'a dyn Fn(&Grant) -> Markup,
}

pub(crate) fn lists(app: &App, grants: &[Grant], place: ListPlace) -> Markup {
    let list = |heading: &str, is_incoming: bool, none: &str| {
        let mut listed =
            Vec::from_iter(grants.iter().filter(|grant| grant.is_incoming == is_incoming));
        listed.sort_by_key(|grant| (grant.state != GrantState::Requested, !grant.state.is_open()));
        html! {
            section.card data-refreshes {
                h2 { (heading) }
                @for grant in &listed { (row(app, grant, &place)) }
                @if listed.is_empty() { p.entry.faint { (none) } }
            }
        }
    };
    html! {
        (list("Replays of your sessions", true, "Nobody has asked for one."))
        (list("Replays of teammates' sessions", false, "You have asked for none."))
    }
}

fn row(app: &App, grant: &Grant, ListPlace { actions, origin, approve }: &ListPlace) -> Markup {
    let is_asked = grant.state == GrantState::Requested;
    let ending = match (grant.is_incoming, is_asked) {
        (true, true) => "Deny",
        (true, false) => "Revoke",
        (false, true) => "Cancel",
        (false, false) => "Give up",
    };
    let title = grant
        .title
        .clone()
        .unwrap_or_else(|| format!("Session {}", format::short_id(grant.session)));
    html! {
        div.entry.grant {
            div {
                @if let Some(replay) = grant.replay { a href={ (origin) "/sessions/" (replay) } { (title) } } @else { (title) }
                p.faint {
                    @if grant.is_incoming { "For " (grant.reader_name) } @else { "From " (grant.owner_name) }
                    " · " (format::minute(grant.created_at, app.zone()))
                    @if let Some(at) = grant.expires_at.filter(|_| grant.state.is_open()) { " · until " (format::minute(at, app.zone())) }
                }
                @if !grant.note.is_empty() { p.verbatim { "“" (grant.note) "”" } }
            }
            @if grant.is_incoming && is_asked { (approve(grant)) } @else { (state_badge(grant.state)) }
            @if grant.state.is_open() { (action_form(actions, json!({"action": "end", "grant": grant.id}), html! { button { (ending) } })) }
        }
    }
}

pub(super) fn state_badge(state: GrantState) -> Markup {
    let name =
        if state == GrantState::Approved { "uploading".into() } else { format::variant(&state) };
    html! { span.badge.running[state == GrantState::Granted].warn[state == GrantState::Requested] { (name) } }
}

pub(crate) fn log(app: &App, heading: &str, happenings: &[OrganisationEvent]) -> Markup {
    html! {
        section.card.happenings {
            h2 { (heading) }
            @for it in happenings {
                p.entry {
                    span.faint.when { (format::minute(it.at, app.zone())) }
                    span { (it.describe()) @if let Some(session) = it.session { ": " (it.title.clone().unwrap_or_else(|| format::short_id(session))) } }
                }
            }
            @if happenings.is_empty() { p.entry.faint { "Nothing yet." } }
        }
    }
}

/// Says whose shared copy is on show, if one is.
pub(crate) fn copy_notice(app: &App) -> Markup {
    let Some(grant) = app.visitor.as_ref().and_then(|visitor| visitor.grant.as_ref()) else {
        return html! {};
    };
    html! {
        p #shared-copy {
            span {
                @if grant.is_incoming { "The copy that " (grant.reader_name) " sees" } @else { "Shared by " (grant.owner_name) ", who sees that you viewed it" }
                @if let Some(at) = grant.expires_at { ", until " (format::minute(at, app.zone())) }
                ". Secrets are marked " code { "[redacted]" } ", and images are left out."
            }
            @if let Some(copy) = grant.copy { button type="button" data-verify={ "/team/v1/copies/" (copy) "/verify" } { "Verify" } }
            output {}
        }
    }
}
