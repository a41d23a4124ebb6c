//! The diagnostics of agents, of Annals itself and of a fleet, and the settings page.

mod agents;
mod fleet;
mod health;
mod parts;
mod settings;

use annals_app::App;
use axum::{Router, routing::get};
use maud::{Markup, html};

pub(crate) use fleet::fleet;

const TABS: [(&str, &str); 2] = [("/diagnostics", "Agents"), ("/diagnostics/health", "Annals")];

pub(super) fn routes() -> Router {
    Router::new()
        .route("/diagnostics/health", get(health::page))
        .route("/settings", get(settings::page))
}

/// What the team server serves too.
pub(super) fn reports() -> Router {
    Router::new().route("/diagnostics", get(agents::page))
}

/// A visitor to the team server has no Annals of their own there.
fn heading(app: &App, current: &str) -> Markup {
    html! {
        h1 { "Diagnostics" }
        @if app.is_local() {
            nav.segments aria-label="Diagnostics" {
                @for (address, name) in TABS { a href=(address) aria-current=[(address == current).then_some("page")] { (name) } }
            }
        }
    }
}
