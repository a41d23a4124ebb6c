//! The team server's own pages, and the parts that a machine's sharing page has in common with them.

mod account;
pub(super) mod grants;
mod sessions;
pub(super) mod sharing;
mod sign_in;
mod usage;

use annals_api::{RequestApp, Result, params::Params, team::RequestTeam};
use annals_app::App;
use annals_sync::{
    server::Caller,
    wire::{Membership, Role, TeamQuery},
};
use axum::{
    Extension, Router,
    routing::{get, post},
};
use maud::{Markup, html};
use serde_json::Value;

use super::layout::{self, Section};
use crate::address::{encode, url};

pub(super) use grants::copy_notice;
pub(crate) use sign_in::callback_page;

/// Where the server's pages send what a person does.
const ACTIONS: &str = "/team/v1/actions";

type RequestCaller = Extension<Caller>;

pub(crate) fn routes() -> Router {
    Router::new()
        .route("/team", get(sessions::page))
        .route("/team/search", get(sessions::search_page))
        .route("/team/usage", get(usage::page))
        .route("/team/requests", get(grants::page))
        .route("/team/sharing", get(sharing::page))
        .route("/ui/team/sharing", post(sharing::withdraw))
        .route("/team/members", get(account::members_page))
        .route("/team/fleet", get(fleet_page))
        .route("/devices", get(account::devices_page))
}

pub(crate) fn open_routes() -> Router {
    Router::new().route("/signin", get(sign_in::page))
}

async fn fleet_page(
    team: RequestTeam,
    app: RequestApp,
    caller: RequestCaller,
    Params(mut query): Params<TeamQuery>,
) -> Result<Markup> {
    let within = chosen(&caller, &mut query)?;
    let report =
        super::diagnostics::fleet(&caller.fleet(within.organisation).await?, &team.hub.url);
    Ok(tab(&app, &caller, within, "/team/fleet", report))
}

/// The organisation that the query names, or else the first. The query names it from then on.
fn chosen<'a>(caller: &'a Caller, query: &mut TeamQuery) -> Result<&'a Membership> {
    let all = &caller.me.organisations;
    let name = query.organisation.clone().or_else(|| all.first().map(|first| first.name.clone()));
    let membership = caller.me.organisation(name.as_deref())?;
    query.organisation = (all.len() > 1).then(|| membership.name.clone());
    Ok(membership)
}

/// One of an organisation's tabs.
fn tab(app: &App, caller: &Caller, within: &Membership, path: &str, content: Markup) -> Markup {
    let all = &caller.me.organisations;
    let address = |path, it: &Membership| {
        url(path, &[encode(&[("organisation", (all.len() > 1).then_some(&it.name))])])
    };
    let tabs = [
        ("/team", "Sessions", Role::Member),
        ("/team/usage", "Usage", Role::Member),
        ("/team/search", "Search", Role::Member),
        ("/team/requests", "Requests", Role::Member),
        ("/team/sharing", "Sharing", Role::Member),
        ("/team/members", "Members", Role::Member),
        ("/team/fleet", "Fleet", Role::Admin),
    ];
    let content = html! {
        div.report.team {
            div.toolbar {
                h1 { (within.name) }
                @if all.len() > 1 {
                    nav.segments aria-label="Organisation" {
                        @for it in all { a href=(address(path, it)) aria-current=[(it.organisation == within.organisation).then_some("true")] { (it.name) } }
                    }
                }
                nav.segments aria-label="Team" {
                    @for (to, name, _) in tabs.into_iter().filter(|(.., least)| within.role >= *least) {
                        a href=(address(to, within)) aria-current=[(to == path).then_some("page")] {
                            (name) @if to == "/team/requests" && caller.me.waiting > 0 { " " span.badge.warn { (caller.me.waiting) } }
                        }
                    }
                }
            }
            (content)
        }
    };
    layout::page(app, Section::Team, &within.name, caller.position, content)
}

/// A form that posts `body`, with its own fields added, and then shows the page afresh.
pub(super) fn action_form(address: &str, body: Value, controls: Markup) -> Markup {
    html! { form.action-form data-post=(address) data-body=(body) { (controls) } }
}

/// One option of a [`drop_down`].
pub(super) struct Alternative {
    /// What is posted.
    pub value: Value,
    pub label: String,
    pub is_selected: bool,
    /// What must be confirmed before it is posted.
    pub question: Option<String>,
}

/// The field `name` of a [`action_form`].
pub(super) fn drop_down(
    name: &str,
    label: &str,
    alternatives: impl IntoIterator<Item = Alternative>,
) -> Markup {
    html! {
        select name=(name) data-json aria-label=(label) {
            @for it in alternatives { option value=(it.value) selected[it.is_selected] data-question=[it.question] { (it.label) } }
        }
    }
}

/// A drop-down that shows a stored choice, and the button that saves another.
pub(super) fn saved_drop_down(
    name: &str,
    label: &str,
    alternatives: impl IntoIterator<Item = Alternative>,
) -> Markup {
    html! { (drop_down(name, label, alternatives)) (layout::save_button(label)) }
}

/// A button that does so once `question` has been answered.
pub(super) fn confirmed_button(address: &str, body: Value, label: &str, question: &str) -> Markup {
    action_form(address, body, html! { button.danger data-question=(question) { (label) } })
}

/// The inputs that narrow a team report.
fn filters(action: &str, query: &TeamQuery, controls: Markup) -> Markup {
    let TeamQuery { person, project, model, until, .. } = query;
    html! {
        form.toolbar action=(action) {
            @if let Some(name) = &query.organisation { input type="hidden" name="organisation" value=(name); }
            (controls)
            details.filters open[[person, project, model, until].iter().any(|it| it.is_some())] {
                summary { "Filters" }
                div.fields {
                    (layout::field("person", "Person", "name or address", person.as_ref()))
                    (layout::field("project", "Project", "shop", project.as_ref()))
                    (layout::field("model", "Model", "opus", model.as_ref()))
                    (layout::field("since", "Since", "7d", query.since.as_ref()))
                    (layout::field("until", "Until", "2026-03-01", until.as_ref()))
                    button { "Apply" }
                }
            }
        }
    }
}

/// In place of a report whose filters are wrong, so that they can be corrected.
fn or_problem(outcome: annals_sync::Result<Markup>) -> Result<Markup> {
    match outcome {
        Err(annals_sync::Error::Refused(400, reason)) => {
            Ok(html! { p.problem role="alert" { (layout::with_code(&reason)) } })
        }
        other => Ok(other?),
    }
}
