//! What every page has around it, and the small parts that pages share.

use std::collections::HashMap;

use annals_projections::sessions::Status;
use axum::http::StatusCode;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::sidebar;
use crate::{Server, assets, error::Error, format, params::Filters};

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
    Replay,
    /// A replay whose scripts wait until the linked step is on screen.
    LinkedStep,
    Search,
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
    server: &Server,
    section: Section,
    title: &str,
    position: i64,
    content: Markup,
) -> Markup {
    let name = match section {
        Section::Home => "home",
        Section::Replay | Section::LinkedStep => "replay",
        Section::Search => "search",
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
        @if server.visitor.is_some() {
            a href="/team" data-section="team" { "Team" }
        } @else if annals_sync::client::account(&server.paths).is_ok() {
            a href="/sharing" data-section="team" { "Sharing " span #waiting.badge.warn title="Requests for replays" hidden {} }
        }
    };
    let library = html! { @if server.visitor.is_none() { a href="/agents" data-section="library" { "Agents" } } };
    let place = server
        .visitor
        .as_ref()
        .map(|visitor| if visitor.grant.is_some() { "copy" } else { "server" });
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
                @if server.is_demo { span.badge.warn title="Made-up sessions, kept apart from your own history" { "Sample data" } }
                nav { a href="/" data-section="home replay" { "Sessions" } a href="/usage" data-section="usage" { "Usage" } a href="/audit" data-section="audit files" { "Audit" } a href="/diagnostics" data-section="diagnostics" { "Diagnostics" } (library) (team) }
                div #live role="status" {}
                button.open-palette type="button" data-action="palette" aria-label="Search everything" { (icon("search")) span { "Search everything" } kbd { "Ctrl K" } }
                @if let Some(visitor) = &server.visitor {
                    a.account href="/devices" title="Your devices" { (visitor.caller.me.name) }
                } @else {
                    @if !server.is_demo { (super::presence::control()) }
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
pub(crate) fn failure(error: &Error) -> Markup {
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
    server: &Server,
    action: &str,
    filters: &Filters,
    error: &Error,
) -> Markup {
    let position = server.live.borrow().position;
    page(
        server,
        Section::Usage,
        "Usage",
        position,
        html! {
            div.report {
                form.toolbar action=(action) { details.filters open { summary { "Filters" } div.fields { (filter_fields(filters)) button { "Apply" } } } }
                p.problem role="alert" { (with_code(&error.message)) }
            }
        },
    )
}

pub(super) fn empty_state(heading: &str, body: Markup) -> Markup {
    html! { section.empty { h1 { (heading) } (body) } }
}

/// One of our messages, with what it has between backticks set as code.
pub(super) fn with_code(message: &str) -> Markup {
    html! { @for (index, part) in message.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// An agent's name, after a spot of its colour.
pub(super) fn agent(name: &str) -> Markup {
    html! { span.agent data-agent=(name) title=(format::agent_title(name)) { (name) } }
}

pub(super) fn icon(name: &str) -> Markup {
    html! { svg.icon aria-hidden="true" { use href={ "#i-" (name) } {} } }
}

pub(super) fn button(action: &str, picture: &str, label: &str) -> Markup {
    html! { button.icon-button type="button" data-action=(action) title=(label) aria-label=(label) { (icon(picture)) } }
}

pub(super) fn status_badge(status: Status) -> Markup {
    let name = format::variant(&status);
    html! { span class={ "badge " (name) } { (name) } }
}

/// How many of `folders` have each name.
pub(super) fn name_counts<'a>(folders: impl Iterator<Item = &'a str>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    folders.for_each(|folder| *counts.entry(format::folder_name(folder)).or_default() += 1);
    counts
}

/// The folder above `folder`, if another has the same name.
pub(super) fn namesake_hint(folder: &str, names: &HashMap<&str, usize>) -> Markup {
    let name = format::folder_name(folder);
    let above = folder.rsplit_once(name).filter(|_| names.get(name) > Some(&1));
    html! { @if let Some((above, _)) = above { span.faint { " in " (format::folder_name(above)) } } }
}

/// A place for a piece that is fetched when it comes into view.
pub(super) fn chunk(address: &str) -> Markup {
    html! { div.chunk data-src=(address) {} }
}

/// A drop-down that submits its form, from pairs of value and label.
pub(super) fn select(
    name: &str,
    label: &str,
    options: &[(&str, &str)],
    chosen: Option<&str>,
) -> Markup {
    html! {
        select name=(name) aria-label=(label) {
            @for (value, text) in options { option value=(value) selected[chosen == Some(value)] { (text) } }
        }
    }
}

pub(super) fn field(name: &str, label: &str, example: &str, value: Option<&String>) -> Markup {
    html! { label.field { span { (label) } input name=(name) type="text" placeholder=(example) value=[value] autocomplete="off" spellcheck="false"; } }
}

/// The inputs for the filters that every report shares.
pub(super) fn filter_fields(filters: &Filters) -> Markup {
    html! {
        (field("agent", "Agent", "codex", filters.agent.as_ref()))
        (field("project", "Project", "name or folder", filters.project.as_ref()))
        (field("branch", "Branch", "main", filters.branch.as_ref()))
        (field("model", "Model", "opus", filters.model.as_ref()))
        (field("since", "Since", "7d", filters.since.as_ref()))
        (field("until", "Until", "2026-03-01", filters.until.as_ref()))
    }
}
