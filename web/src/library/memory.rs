//! What agents remember of a project.

use annals_agents::memory::Memory;
use annals_api::{RequestApp, RequestedLibrary, Result};
use annals_app::{format, memory};
use maud::{Markup, html};

use super::{frame, heading, project_field};
use crate::layout::recent_folders;

pub(super) async fn page(app: RequestApp, requested: RequestedLibrary) -> Result<Markup> {
    let projects = recent_folders(&app).await?;
    let opened = requested.with(move |library| {
        let memory = Memory::of(&library.paths, &library.project);
        Ok((project_field(library, &projects), library.shorten(&memory.file()), memory))
    });
    let (project, file, memory) = opened.await?;
    let (entries, state) = memory::read(&app, &memory).await?;
    let content = html! {
        (heading(&requested.scope, "/memory", html! {}))
        form.toolbar action="/memory" { (project) }
        @if !state.is_empty() {
            section.card #state { h2 { "Where things stand" span.about { "As the supervisor last wrote" } } p.verbatim { (state) } }
        }
        section.card #memories {
            h2 { "Remembered" span.about { "Newest first" } }
            @if entries.is_empty() { p.note { "Nothing is remembered of this project yet." } }
            ul { @for entry in entries.iter().rev() {
                li {
                    span.verbatim { (entry.text) }
                    span.origins {
                        @if entry.sources.is_empty() { "your own" }
                        @for it in &entry.sources { @match it.step {
                            Some(step) => a href={ "/steps/" (it.stream) "/" (it.version) } { (format::short_id(it.session)) " step " (step) },
                            None => span title="This log does not have that step" { (format::short_id(it.session)) },
                        } }
                    }
                }
            } }
        }
        p.note { "These are the lines of " code { (file) } ", which " code { "annals memory edit" } " opens. Forgetting a session erases what was drawn from it." }
    };
    Ok(frame(&app, "Memory", content))
}
