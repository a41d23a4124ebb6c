//! Diagnostics, health and settings.

use axum::Router;
use utoipa::OpenApi;

#[derive(OpenApi)]
#[openapi(paths())]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new()
}

/// Counts and times every request.
pub(crate) async fn measure(
    request: axum::extract::Request,
    next: axum::middleware::Next,
) -> axum::response::Response {
    next.run(request).await
}

/// What the team server serves too.
pub(super) fn reports() -> Router {
    Router::new()
}
