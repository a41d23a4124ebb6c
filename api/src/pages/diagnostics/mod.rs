//! Diagnostics, health and settings.

use axum::Router;

pub(super) fn routes() -> Router {
    Router::new()
}

/// What the team server serves too.
pub(super) fn reports() -> Router {
    Router::new()
}
