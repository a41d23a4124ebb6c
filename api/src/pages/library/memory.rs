//! What agents remember of a project.

use annals_agents::memory::Memory;
use maud::{Markup, html};

use super::{frame, heading, project_field, recent_folders};
use crate::{Shared, error::Result, format, unattended::remembered, v1::Opener};

pub(super) async fn page(server: Shared, opener: Opener) -> Result<Markup> {
    // A page that is told of an erasure can get here before the erasure does.
    annals_agents::memory::sweep(&server.paths, &server.store).await?;
    let projects = recent_folders(&server).await?;
    let opened = opener.with(move |library| {
        let memory = Memory::of(&library.paths, &library.project);
        Ok((
            project_field(library, &projects),
            library.shorten(&memory.file()),
            memory.state(),
            memory,
        ))
    });
    let (project, file, state, memory) = opened.await?;
    let entries = remembered(&server.store, &memory).await?;
    let masker = server.masker(false).await?;
    let content = html! {
        (heading(&opener.place, "/memory", html! {}))
        form.toolbar action="/memory" { (project) }
        @if !state.is_empty() {
            section.card #state { h2 { "Where things stand" span.about { "As the supervisor last wrote" } } p.verbatim { (masker.text(&state)) } }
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
    Ok(frame(&server, "Memory", content))
}
