//! One agent's definition, as a form.

use annals_agents::{
    Library,
    definitions::{
        BASE, DefinitionEntry, DefinitionField, DefinitionOrigin, EXPLORE, GENERAL, Isolation,
    },
    gate::{Rights, Tool},
};
use annals_api::{LibraryScope, RequestApp, RequestedLibrary, Result};
use axum::extract::Path;
use maud::{Markup, html};
use serde_json::Value;

use super::{
    Links,
    fields::{self, Control, Field, SECTIONS},
    frame, member, problems, save_bar,
};
use crate::layout::with_code;

pub(super) async fn page(
    app: RequestApp,
    requested: RequestedLibrary,
    Path(id): Path<String>,
) -> Result<Markup> {
    let place = requested.scope.clone();
    let page = requested.with(move |library| {
        let entry = library.definition(&id)?;
        Ok((entry.definition.name.clone(), content(library, &place, entry)))
    });
    let (title, content) = page.await?;
    Ok(frame(&app, &title, content))
}

fn content(library: &Library, place: &LibraryScope, entry: &DefinitionEntry) -> Markup {
    let DefinitionEntry { definition, origin, file, .. } = entry;
    let (address, here) =
        (member("definitions", &definition.id), place.link(&member("agents", &definition.id)));
    let post = |action: &str| place.send("POST", &format!("{address}/{action}"));
    let skills =
        LibraryScope { agent: Some(definition.id.clone()), ..place.clone() }.link("/skills");
    html! {
        div.toolbar {
            h1 { a href=(place.link("/agents")) { "Agents" } span.faint { " / " } (definition.name) " " span.badge { (origin.name()) } }
            a href=(skills) { "Its skills" }
            @match origin {
                DefinitionOrigin::BuiltIn => @if file.is_some() {
                    button type="button" data-send=(post("reset")) data-then=(here) data-confirm={ "Undo all your changes to " (definition.name) "?" } { "Reset" }
                },
                DefinitionOrigin::Custom => button.danger type="button" data-send=(place.send("DELETE", &address)) data-then=(place.link("/agents"))
                    data-confirm={ "Remove " (definition.name) "? Its sessions stay in the record." } { "Remove" },
                _ => button.primary type="button" data-send=(post("import")) data-then=(here) { "Import to edit" },
            }
        }
        @if let Some(file) = file.as_ref().filter(|_| !origin.is_editable()) {
            p.note { "Annals only reads " code { (library.shorten(file)) } ". Change that file, or import a copy." }
        }
        (problems(library.catalogue.warnings_of(&definition.id)))
        nav.segments.parts aria-label="Parts" { @for (title, _) in SECTIONS { a href={ "#" (title.to_lowercase()) } { (title) } } }
        form #definition data-send=(place.send("PATCH", &address)) data-then=(here) data-changes {
            @for (title, fields) in SECTIONS {
                fieldset.card id=(title.to_lowercase()) disabled[!origin.is_editable()] aria-label=(title) {
                    h2 { (title) }
                    @for field in fields { (row(library, entry, field)) }
                }
            }
            @if origin.is_editable() { (save_bar()) }
        }
    }
}

fn row(library: &Library, entry: &DefinitionEntry, field: &Field) -> Markup {
    let Field(path, label, about, _) = *field;
    let is_own = entry.own(path).is_some();
    let may_unset = is_own
        && entry.origin == DefinitionOrigin::Custom
        && !["name", "inheritsFrom"].contains(&path);
    html! {
        div.row {
            div {
                label for=(path) title=(path) { (label) }
                @if may_unset { " " label.unset title="Take this from its parent again" { input type="checkbox" data-unsets=(path); "inherit" } }
                @if !about.is_empty() { p.faint { (with_code(about)) } }
            }
            div { (control(library, entry, field)) }
        }
    }
}

fn control(
    library: &Library,
    entry: &DefinitionEntry,
    &Field(path, _, _, control): &Field,
) -> Markup {
    let definition = &entry.definition;
    let value = DefinitionField(path).of(definition);
    let text = DefinitionField::print(&value);
    let items = |list: &Value| {
        Vec::from_iter(list.as_array().into_iter().flatten().map(DefinitionField::print))
    };
    let lines = |items: &[String], example: &str| {
        html! { textarea.code id=(path) name=(path) data-kind="lines" rows="1" placeholder=(example) spellcheck="false" { (items.join("\n")) } }
    };
    html! { @match control {
        Control::Text(example) => input id=(path) name=(path) type="text" value=(text) placeholder=(example) autocomplete="off" spellcheck="false";,
        Control::Number(example) => input id=(path) name=(path) type="text" inputmode="decimal" data-kind="number" value=(text) placeholder=(example) autocomplete="off";,
        Control::Prose => textarea id=(path) name=(path) rows="2" { "\n" (text) },
        Control::Lines(example) => (lines(&items(&value), example)),
        Control::AddedLines(example) => {
            @let own = items(entry.own(path).unwrap_or(&Value::Null));
            @let inherited = Vec::from_iter(items(&value).into_iter().filter(|it| !own.contains(it)));
            (lines(&own, example))
            @if !inherited.is_empty() { p.faint { "And from its parent: " (inherited.join(", ")) } }
        },
        Control::Switch => input id=(path) name=(path) type="checkbox" checked[value != false];,
        Control::Capability => input id=(path) name=(path) type="checkbox" checked[definition.can(path.trim_start_matches("capabilities."))];,
        Control::Choice(options) => select id=(path) name=(path) { @for (name, label) in options { option value=(name) selected[text == *name] { (label) } } },
        Control::Parent => select id=(path) name=(path) disabled[entry.origin == DefinitionOrigin::BuiltIn] {
            @for (id, name) in fields::parents(library, &definition.id) { option value=(id) selected[entry.parent() == Some(id)] { (name) } }
            @if entry.parent().is_none() { option selected { "Nothing" } }
        },
        Control::Workers => (workers(library, entry)),
        Control::Tools => {
            @let rights = Rights::from(definition);
            @let is_shell = |tool: Tool| matches!(tool, Tool::RunShell | Tool::AwaitOutput);
            @let is_barred = |tool: Tool| rights.read_only && (is_shell(tool) || tool.action() == annals_domain::Action::Edit);
            p.tools id=(path) { @for tool in fields::WORKING_TOOLS {
                @if rights.permit(tool) && !is_barred(tool) { code.tag { (tool.name()) } } @else { del.tag title="It does not have this" { code { (tool.name()) } } }
            } }
        },
    } }
}

/// A choice for each agent that it might delegate to, and for any that it names but is not defined.
fn workers(library: &Library, entry: &DefinitionEntry) -> Markup {
    let (own, catalogue) = (&entry.definition, &library.catalogue);
    let candidates = catalogue.all().filter(|it| it.id != own.id && it.id != BASE);
    let candidates = candidates.filter(|it| it.delegation_config.delegatable != Some(false));
    let mut rows = vec![("*", "Every agent")];
    rows.extend(candidates.map(|it| (it.id.as_str(), it.name.as_str())));
    let id_of = |name| catalogue.get(name).map_or(name, |it| it.id.as_str());
    for id in own.sub_agents.iter().map(|worker| id_of(&worker.agent_id)) {
        if rows.iter().all(|(known, _)| *known != id) {
            rows.push((id, id));
        }
    }
    html! { div.workers #subAgents { @for (id, name) in rows {
        @let chosen = own.sub_agents.iter().find(|it| id_of(&it.agent_id) == id).map(|it| it.isolation);
        label { span { (name) } select name="subAgents" data-kind="worker" data-agent-id=(id) aria-label=(name) {
            option value="" { @if [EXPLORE, GENERAL].contains(&id) { "Yes, as always" } @else { "No" } }
            option value="none" selected[chosen == Some(Isolation::None)] { "Yes, in the same folder" }
            option value="worktree" selected[chosen == Some(Isolation::Worktree)] { "Yes, in a git worktree" }
        } }
    } } }
}
