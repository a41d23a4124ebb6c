//! Picks up new history before a request changes, erases or audits the record. The file watcher
//! alone can be behind.

use std::sync::Arc;

use axum::{extract::Request, http::StatusCode, middleware::Next, response::Response};
use futures_util::future::BoxFuture;

use crate::{
    Server, Shared,
    error::{Error, Result},
};

/// Imports whatever the agents have written by now, or says why it cannot.
pub type ImportNow = Arc<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

impl Server {
    /// Returns once the read models have all history, however long that takes.
    pub(crate) async fn pick_up_history(&self) -> Result<()> {
        let Some(import) = &self.import_now else { return Ok(()) };
        let imported = crate::v1::to_the_end(import()).await?;
        imported.map_err(|problem| Error::new(StatusCode::SERVICE_UNAVAILABLE, problem))
    }

    /// The same, except during a long import, which the pages show and do not wait for. A failure
    /// is the recorder's to report.
    pub(crate) async fn try_to_pick_up_history(&self) {
        let is_busy = self.live.borrow().import.is_some();
        if !is_busy {
            let _ = self.pick_up_history().await;
        }
    }
}

/// A layer for the API's routes that audit or copy the record.
pub(crate) async fn before_answer(
    server: Shared,
    request: Request,
    next: Next,
) -> Result<Response> {
    server.pick_up_history().await?;
    Ok(next.run(request).await)
}

/// The same for pages. Their further pieces need no second look.
pub(crate) async fn before_page(server: Shared, request: Request, next: Next) -> Response {
    if crate::error::wants_page(&request) {
        server.try_to_pick_up_history().await;
    }
    next.run(request).await
}
