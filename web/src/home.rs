//! The first page: the overview, or what to do without any session.

use annals_api::{RequestApp, Result};
use annals_app::{history, sessions};
use maud::{Markup, html};

use super::layout::{self, Section, empty_state};

pub(super) async fn page(app: RequestApp) -> Result<Markup> {
    let live = app.status();
    let content = match sessions::latest(&app).await? {
        Some(_) => {
            let content = html! { div #overview.report { (super::overview::parts(&app).await?) } };
            return Ok(layout::page(&app, Section::Overview, "Now", live.position, content));
        }
        None if live.import.is_some() => empty_state(
            "Reading your history",
            html! { p { "The newest sessions appear first. You can browse while the rest comes in." } },
        ),
        None if !app.is_local() => empty_state(
            "None of your history is here",
            html! {
                p { "To have it here and on your other machines, " a href="/devices" { "sign a machine in" } " and run " code { "annals sync on" } " there. No teammate or admin can read it." }
                p { a href="/team" { "Go to the team" } " to see what members share." }
            },
        ),
        None => empty_state(
            "No agent history yet",
            html! {
                p { "Start a session in any of these agents, and it appears here as it happens." }
                div.paths {
                    @for places in history::locations(&app.home).chunk_by(|a, b| a.vendor.name == b.vendor.name) {
                        details {
                            summary { span.agent data-agent=(places[0].vendor.name) { (places[0].vendor.title) } }
                            ul { @for place in places { li { code { (place.path.display()) } } } }
                        }
                    }
                }
                p { "If your history is elsewhere, run " code { "annals import PATH" } ". To look around with sample sessions, run " code { "annals demo" } "." }
            },
        ),
    };
    Ok(layout::page(&app, Section::Home, "Sessions", live.position, content))
}
