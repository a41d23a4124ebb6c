//! Events in, from another program, and updates out, as server-sent events.

use annals_app::{
    background::{self, Update},
    external::{self, Batch, Stored},
    json::Live,
};
use annals_domain::Position;
use axum::{
    Json,
    http::HeaderMap,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::StreamExt;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{RequestApp, Result, params::Params};

pub(super) fn shared() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(status)).routes(routes!(follow))
}

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(append))
}

const RECONNECT_AFTER: std::time::Duration = std::time::Duration::from_millis(500);

/// The state of recording.
#[utoipa::path(get, path = "/status", responses((status = OK, body = Live)))]
async fn status(app: RequestApp) -> Json<Live> {
    Json(app.status())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Resume {
    /// The last position seen. The `Last-Event-ID` header overrides it.
    #[param(value_type = Option<i64>)]
    after: Option<Position>,
}

/// An update at once, and then one whenever something changes. Each has its position as its id,
/// so a client that reconnects is told what it missed.
#[utoipa::path(get, path = "/events", operation_id = "follow_events", params(Resume),
    responses((status = OK, content_type = "text/event-stream", body = Update)))]
async fn follow(
    app: RequestApp,
    headers: HeaderMap,
    Params(resume): Params<Resume>,
) -> impl IntoResponse {
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let updates = background::updates(app.0, resumed.or(resume.after)).map(|update| {
        Event::default()
            .id(update.live.position.to_string())
            .retry(RECONNECT_AFTER)
            .json_data(update)
    });
    Sse::new(updates).keep_alive(KeepAlive::default())
}

/// Appends events to a session of the caller's own, creating it if it is new.
#[utoipa::path(post, path = "/events", operation_id = "append_events", request_body = Batch, responses((status = OK, body = Stored)))]
async fn append(app: RequestApp, Json(batch): Json<Batch>) -> Result<Json<Stored>> {
    Ok(Json(external::append(&app, batch).await?))
}
