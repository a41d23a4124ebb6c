//! Files, diffs and blame.

use std::sync::Arc;

use axum::Router;

use crate::Server;

pub(super) fn routes() -> Router<Arc<Server>> {
    Router::new()
}
