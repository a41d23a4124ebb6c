//! The list of agents' definitions.

use std::collections::HashMap;

use annals_agents::{
    Library,
    definitions::{Autonomy, BASE, SDE},
};
use annals_api::{LibraryScope, RequestApp, RequestedLibrary, Result};
use annals_app::{format, library};
use maud::{Markup, html};

use super::{Links, dialog, frame, heading, input, member, problems, project_field};
use crate::layout::recent_folders;

pub(super) async fn page(app: RequestApp, requested: RequestedLibrary) -> Result<Markup> {
    let counts = library::launches(&app).await?;
    let (place, projects) = (requested.scope.clone(), recent_folders(&app).await?);
    let content = requested.with(move |library| {
        let catalogue = &library.catalogue;
        Ok(html! {
            (heading(&place, "/agents", new_agent(library, &place)))
            form.toolbar action="/agents" { (project_field(library, &projects)) }
            (problems(catalogue.faults().iter().chain(catalogue.warnings())))
            (table(library, &place, &counts))
            p.note {
                "Every agent inherits from " a href=(place.link(&member("agents", BASE))) { "Base" } ". Those in "
                code { ".claude" } ", " code { ".codex" } ", " code { ".cursor" } ", " code { ".gemini" } " and " code { ".orgii" } " are read in place."
            }
        })
    });
    Ok(frame(&app, "Agents", content.await?))
}

fn table(library: &Library, place: &LibraryScope, sessions: &HashMap<String, i64>) -> Markup {
    html! {
        div.card { table.sessions.shelf {
            thead { tr { th { "Agent" } th.minor { "From" } th.minor { "Model" } th.number { "Sessions" } } }
            tbody { @for entry in library.catalogue.entries() {
                @let it = &entry.definition;
                tr {
                    td.title {
                        a href=(place.link(&member("agents", &it.id))) { (it.name) }
                        @if it.name != it.id { " " code.faint { (it.id) } }
                        @if it.agent_policy.autonomy == Autonomy::Readonly { " " span.badge { "read-only" } }
                        p.faint { (annals_domain::text::one_line(&it.description, 300)) }
                    }
                    @match &entry.file {
                        Some(file) if !entry.origin.is_editable() => td.minor title=(file.display()) { (library.shorten(file.parent().unwrap_or(file))) },
                        _ => td.minor { (entry.origin.name()) },
                    }
                    td.minor { (it.selected_model_id.as_deref().unwrap_or("default")) }
                    td.number { @match sessions.get(&it.id) {
                        Some(count) => (format::count(count)),
                        None => span.faint { "0" },
                    } }
                }
            } }
        } }
    }
}

fn new_agent(library: &Library, place: &LibraryScope) -> Markup {
    let fields = html! {
        (input("id", "Id", "reviewer", true))
        (input("description", "Description", "What it does, and when to give it work", false))
        label.field { span { "Inherits from" } select name="from" {
            @for (id, name) in super::fields::parents(library, "") { option value=(id) selected[id == SDE] { (name) } }
        } }
    };
    let (send, then) = (place.send("POST", "/definitions"), place.link("/agents/{id}"));
    dialog("new-agent", ("New agent", "Create"), &send, &then, fields)
}
