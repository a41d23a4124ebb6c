//! Live updates, as server-sent events.

use std::sync::Arc;

use annals_domain::SessionId;
use axum::{
    Json,
    http::HeaderMap,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::stream;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Server, Shared, error::Error, params::Params, wire::Live};

/// Past this many events it is quicker for a client to look at everything again.
const MAX_EVENTS_TRACED: i64 = 5000;
const RECONNECT_AFTER: std::time::Duration = std::time::Duration::from_millis(500);

/// How recording stands.
#[utoipa::path(get, path = "/status", responses((status = OK, body = Live), (status = "4XX", body = Error)))]
pub(super) async fn status(server: Shared) -> Json<Live> {
    Json(server.live.borrow().clone())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Resume {
    /// The last position seen. The `Last-Event-ID` header overrides it.
    after: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct Update {
    #[serde(flatten)]
    live: Live,
    /// The sessions that changed since the last update; null if it may be any of them.
    #[schema(value_type = Option<Vec<Uuid>>)]
    sessions: Option<Vec<SessionId>>,
    /// Whether anything was erased since the last update. Drop whatever you have kept, then.
    erased: bool,
}

/// An update at once, and then one whenever something changes. Each has its position as its id,
/// so a client that reconnects is told what it missed.
#[utoipa::path(get, path = "/events", operation_id = "follow_events", params(Resume),
    responses((status = OK, content_type = "text/event-stream", body = Update), (status = "4XX", body = Error)))]
pub(super) async fn follow(
    server: Shared,
    headers: HeaderMap,
    Params(resume): Params<Resume>,
) -> impl IntoResponse {
    let mut live = server.live.clone();
    live.mark_changed();
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let seen = resumed.or(resume.after).unwrap_or(live.borrow().position);
    let updates = stream::unfold(
        (server.0, live, seen),
        async |(server, mut live, seen): (Arc<Server>, _, i64)| {
            live.changed().await.ok()?;
            let now = live.borrow_and_update().clone();
            let position = now.position;
            let sessions = match position.checked_sub(seen) {
                Some(0) => Some(Vec::new()),
                Some(1..=MAX_EVENTS_TRACED) => {
                    server.store.sessions_between(seen, position).await.ok()
                }
                _ => None,
            };
            let erased =
                position != seen && !server.store.last_erasure().await.is_ok_and(|at| at <= seen);
            let event = Event::default()
                .id(position.to_string())
                .retry(RECONNECT_AFTER)
                .json_data(Update { live: now, sessions, erased });
            Some((event, (server, live, position)))
        },
    );
    Sse::new(updates).keep_alive(KeepAlive::default())
}
