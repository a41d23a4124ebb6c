//! What a read-only token opens.

use axum::{
    extract::{MatchedPath, Request},
    http::StatusCode,
};

use crate::{Error, Result};

/// A route is closed until it is listed. Left out on purpose are search and the audit, which a
/// dashboard does not need; those that read files or settings; and `/events`, which would outlast
/// a revocation.
const ROUTES: [&str; 17] = [
    "/openapi.json",
    "/status",
    "/usage",
    "/limits",
    "/budgets",
    "/overview",
    "/projects",
    "/presence",
    "/diagnostics",
    "/diagnostics/health",
    "/sessions",
    "/sessions/{session}",
    "/sessions/{session}/outline",
    "/sessions/{session}/steps",
    "/sessions/{session}/steps/{step}",
    "/sessions/{session}/timeline",
    "/sessions/{session}/workers",
];

pub(crate) fn check(request: &Request) -> Result<()> {
    let route = request.extensions().get::<MatchedPath>();
    let route = route.and_then(|route| route.as_str().strip_prefix("/api/v1"));
    let parameters = form_urlencoded::parse(request.uri().query().unwrap_or("").as_bytes());
    let refusal = if !request.method().is_safe() {
        "A read-only token cannot change anything.".into()
    } else if !route.is_some_and(|route| ROUTES.contains(&route)) {
        format!("A read-only token opens only these, under /api/v1: {}.", ROUTES.join(", "))
    } else if parameters.clone().any(|(name, value)| name == "reveal" && value != "false") {
        "A read-only token cannot reveal secrets.".into()
    } else if parameters.into_iter().any(|(name, _)| ["pr", "commit", "file"].contains(&&*name)) {
        "A read-only token cannot look into repositories or at the paths of files.".into()
    } else {
        return Ok(());
    };
    Err(Error::new(StatusCode::FORBIDDEN, refusal))
}
