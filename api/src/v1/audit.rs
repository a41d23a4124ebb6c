//! Routes for audit.

use std::sync::Arc;

use axum::Router;
use utoipa::OpenApi;

use crate::Server;

#[derive(OpenApi)]
#[openapi(paths())]
pub(super) struct Document;

pub(super) fn routes() -> Router<Arc<Server>> {
    Router::new()
}
