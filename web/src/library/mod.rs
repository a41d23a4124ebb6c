//! The pages on which agents are defined, and their skills, orgs, schedules and memory kept.
//!
//! A form or button with `data-send="METHOD path"` is sent to the JSON API by `library.js`, which
//! then goes to `data-then`, with each `{field}` in that taken from the answer.

mod agent;
mod agents;
mod fields;
mod memory;
mod orgs;
mod schedules;
mod skill;
mod skills;

use annals_agents::Library;
use annals_api::LibraryScope;
use annals_app::App;
use axum::{
    Router,
    routing::{get, post},
};
use maud::{Markup, html};

use super::layout::{self, Section, with_code};
use crate::address::{encode, url};

pub(super) fn routes() -> Router {
    Router::new()
        .route("/agents", get(agents::page))
        .route("/agents/{id}", get(agent::page))
        .route("/memory", get(memory::page))
        .route("/orgs", get(orgs::page))
        .route("/schedules", get(schedules::page))
        .route("/skills", get(skills::page))
        .route("/skills/{skill}", get(skill::page))
        .route("/ui/skills/{skill}/preview", post(skill::preview_piece))
}

fn frame(app: &App, title: &str, content: Markup) -> Markup {
    let position = app.status().position;
    layout::page(app, Section::Library, title, position, html! { div.report.library { (content) } })
}

/// Makes addresses that stay in the same project, and with the same agent.
trait Links: serde::Serialize + Sized {
    fn link(&self, path: &str) -> String {
        url(path, &[encode(self)])
    }

    /// What `data-send` takes.
    fn send(&self, method: &str, path: &str) -> String {
        format!("{method} {}", self.link(path))
    }
}

impl Links for LibraryScope {}

/// The address of `name` in `collection`.
fn member(collection: &str, name: &str) -> String {
    format!("/{collection}/{}", encode(&[("", name)])[1..].replace('+', "%20"))
}

/// What heads each list.
fn heading(place: &LibraryScope, current: &str, buttons: Markup) -> Markup {
    let lists = [
        ("/agents", "Agents"),
        ("/skills", "Skills"),
        ("/orgs", "Teams and orgs"),
        ("/schedules", "Schedules"),
        ("/memory", "Memory"),
    ];
    let own = lists[2..].iter().find(|(address, _)| *address == current);
    html! {
        div.toolbar {
            h1 { (own.map_or("Agents and skills", |(_, name)| name)) }
            (buttons)
            nav.segments aria-label="Agents and skills" {
                @for (address, name) in lists {
                    a href=(place.link(address)) aria-current=[(address == current).then_some("page")] { (name) }
                }
            }
        }
    }
}

fn project_field(library: &Library, projects: &[String]) -> Markup {
    html! {
        label.project { span.faint { "Project" } input name="project" type="text" list="projects" value=(library.project.display()) autocomplete="off" spellcheck="false"; }
        datalist #projects { @for project in projects { option value=(project) {} } }
    }
}

fn problems(all: impl IntoIterator<Item = impl ToString>) -> Markup {
    html! { @for problem in all { p.problem { (with_code(&problem.to_string())) } } }
}

/// A button, and the small form that it opens.
fn dialog(id: &str, (title, verb): (&str, &str), send: &str, then: &str, fields: Markup) -> Markup {
    html! {
        button type="button" data-opens=(id) { (title) }
        dialog id=(id) aria-label=(title) closedby="closerequest" {
            form data-send=(send) data-then=(then) {
                h2 { (title) }
                (fields)
                p.problem.refusal role="alert" {}
                div.buttons { button type="button" data-closes { "Cancel" } button.primary { (verb) } }
            }
        }
    }
}

fn input(name: &str, label: &str, example: &str, is_required: bool) -> Markup {
    html! { label.field { span { (label) } input name=(name) type="text" placeholder=(example) required[is_required] autocomplete="off" spellcheck="false"; } }
}

/// Ends a form of which only the changes are sent.
fn save_bar() -> Markup {
    html! {
        div.save {
            p.problem.refusal role="alert" {}
            div.buttons { span.faint.unsaved role="status" {} button type="reset" { "Undo" } button.primary { "Save" } }
        }
    }
}
