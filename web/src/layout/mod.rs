//! The frame around every page.

mod forms;
mod parts;

use annals_api::Error;
use annals_app::{App, Filters};
use annals_domain::Position;
use axum::http::StatusCode;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::sidebar;
use crate::assets;

pub(super) use self::{
    forms::{
        field, filter_box, filter_fields, is_more_than_a_period, periods, recent_folders,
        save_button, select,
    },
    parts::{agent, button, chunk, empty_state, icon, problem, status_badge, with_code},
};

const KEYS: [(&[&str], &str); 17] = [
    (&["j", "k"], "Next and previous step, or search result"),
    (&["J", "K"], "Next and previous prompt"),
    (&["]", "["], "Next and previous session"),
    (&["Home", "End"], "First and last step"),
    (&["Enter"], "Open or close the step"),
    (&["Space"], "Play or pause"),
    (&["+", "-"], "Faster and slower"),
    (&["/"], "Find in this session"),
    (&["Ctrl K"], "Search everything"),
    (&["c"], "Copy the step's link"),
    (&["r"], "Show or hide reasoning"),
    (&["s", "e", "a"], "Star, rename, archive"),
    (&["f"], "Filter the sidebar"),
    (&["b", "i"], "Sidebar and side panel"),
    (&["u"], "Usage"),
    (&["t"], "Light or dark"),
    (&["?"], "This help"),
];

/// The kinds of page, which the scripts tell apart.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Home,
    Overview,
    Replay,
    /// A replay whose scripts wait until the linked step is on screen.
    LinkedStep,
    Search,
    Digest,
    Usage,
    Audit,
    Files,
    Diagnostics,
    Settings,
    Library,
    Compose,
    Team,
    Account,
}

pub(super) fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Annals" }
                link rel="icon" href=(assets::address("icon.svg"));
                link rel="stylesheet" href=(assets::address(assets::SHEET));
                script src=(assets::address("start.js")) {}
                // A frame of half the page would only hold up the whole one.
                link rel="expect" href="#end" blocking="render";
            }
            body { (PreEscaped(include_str!("../../assets/icons.svg"))) (body) template #end {} }
        }
    }
}

/// `position` is how far the read models were before the page was read from them.
pub(super) fn page(
    app: &App,
    section: Section,
    title: &str,
    position: Position,
    content: Markup,
) -> Markup {
    let name = match section {
        Section::Home => "home",
        Section::Overview => "overview",
        Section::Replay | Section::LinkedStep => "replay",
        Section::Search => "search",
        Section::Digest => "digest",
        Section::Usage => "usage",
        Section::Audit => "audit",
        Section::Files => "files",
        Section::Diagnostics => "diagnostics",
        Section::Settings => "settings",
        Section::Library => "library",
        Section::Compose => "compose",
        Section::Team => "team",
        Section::Account => "account",
    };
    let team = html! {
        @if !app.is_local() {
            a href="/team" data-section="team" { "Team" }
        } @else if annals_sync::client::account(&app.home.paths).is_ok() {
            a href="/sharing" data-section="team" { "Sharing " span #waiting.badge.warn title="Requests for replays" hidden {} }
        }
    };
    let library =
        html! { @if app.is_local() { a href="/agents" data-section="library" { "Agents" } } };
    let place =
        app.visitor.as_ref().map(|visitor| if visitor.grant.is_some() { "copy" } else { "server" });
    let scripts = html! {
        @for (module, _) in assets::MODULES { link rel="modulepreload" href=(assets::address(module)); }
        script type="module" src=(assets::address("main.js")) {}
    };
    document(
        title,
        html! {
            a.skip href="#main" { "Skip to the content" }
            header.top {
                (button("sidebar", "menu", "Show or hide the sidebar (b)"))
                a.brand href="/" { img src=(assets::address("icon.svg")) alt="" width="18" height="18"; "Annals" }
                @if app.home.is_demo() { span.badge.warn title="Made-up sessions, kept apart from your own history" { "Sample data" } }
                nav { a href="/" data-section="home overview replay" { "Sessions" } a href="/digest" data-section="digest" { "Digest" } a href="/usage" data-section="usage" { "Usage" } a href="/audit" data-section="audit files" { "Audit" } a href="/diagnostics" data-section="diagnostics" { "Diagnostics" } (library) (team) }
                a #needs-you.badge.waiting href="/" hidden {}
                div #live role="status" {}
                button.open-palette type="button" data-action="palette" aria-label="Search everything" { (icon("search")) span { "Search everything" } kbd { "Ctrl K" } }
                @if let Some(visitor) = &app.visitor {
                    a.account href="/devices" title="Your devices" { (visitor.caller.me.name) }
                } @else {
                    @if !app.home.is_demo() { (super::presence::control()) }
                    a.icon-button href="/new" title="Start an agent" aria-label="Start an agent" { (icon("plus")) }
                    a.icon-button href="/settings" title="Settings" aria-label="Settings" { (icon("settings")) }
                }
                (button("theme", "theme", "Light or dark (t)"))
                (button("help", "help", "Keys (?)"))
            }
            @if section == Section::LinkedStep { template #scripts { (scripts) } }
            (sidebar::frame())
            main #main tabindex="-1" data-page=(name) data-place=[place] data-position=(position) { (content) }
            dialog #palette aria-label="Search" closedby="any" {
                form action="/search" {
                    (icon("search"))
                    input name="q" type="text" placeholder="Search prompts, replies, commands, output…" autocomplete="off" spellcheck="false"
                        aria-label="Search everything" role="combobox" aria-expanded="true" aria-controls="palette-results";
                }
                div #palette-results role="listbox" aria-label="Results" {}
            }
            dialog #help aria-label="Keys" closedby="any" {
                h2 { "Keys" }
                dl { @for (keys, does) in KEYS { dt { @for key in keys { kbd { (key) } } } dd { (does) } } }
                p.marks-legend { "On the scrubber: " span.prompts { "prompts" } ", " span.edits { "edits" } " and " span.failures { "failures" } "." }
            }
            div #toast role="alert" {}
            @if section != Section::LinkedStep { (scripts) }
        },
    )
}

/// Stands by itself, since whoever sees it may not be signed in.
pub(super) fn failure(error: &Error) -> Markup {
    let title = match error.status {
        StatusCode::UNAUTHORIZED => "Not signed in",
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::SERVICE_UNAVAILABLE => "Reconnecting",
        _ => "That did not work",
    };
    document(
        title,
        html! {
            main #main tabindex="-1" data-page="failure" {
                (empty_state(title, html! {
                    p.verbatim { (with_code(&error.message)) }
                    @if error.status != StatusCode::UNAUTHORIZED { p { a href="" { "Try again" } " · " a href="/" { "Go to the sessions" } } }
                }))
            }
        },
    )
}

/// In place of a report whose filters are wrong: what was typed, to be corrected.
pub(super) fn wrong_filters(
    app: &App,
    action: &str,
    filters: &Filters,
    error: annals_app::Error,
) -> Markup {
    let position = app.status().position;
    page(
        app,
        Section::Usage,
        "Usage",
        position,
        html! {
            div.report {
                form.toolbar action=(action) { (filter_box(filters, true)) }
                (problem(error))
            }
        },
    )
}
