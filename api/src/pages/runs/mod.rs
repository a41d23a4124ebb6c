//! Starting and steering runs.

use axum::Router;

pub(super) fn routes() -> Router {
    Router::new()
}

/// Under a session's replay, on a person's own machine.
pub(super) fn dock(_session: annals_domain::SessionId) -> maud::Markup {
    maud::html! {}
}
