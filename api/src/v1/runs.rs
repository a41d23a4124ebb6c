//! Starting and steering runs.

use axum::Router;
use utoipa::OpenApi;

#[derive(OpenApi)]
#[openapi(paths())]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new()
}
