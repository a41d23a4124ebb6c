//! Health, readiness, metrics and the log of requests. None of them holds anything recorded.

use std::time::{Duration, Instant};

use annals_domain::TenantId;
use axum::{
    Router,
    extract::{MatchedPath, Request},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
    routing::get,
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::RequestTeam;
use crate::{
    ASSETS_PREFIX, access,
    error::{Error, Result},
};

const READY_WITHIN: Duration = Duration::from_secs(5);

type Labels<const N: usize> = [(&'static str, String); N];

/// Who a response was for.
#[derive(Clone, Copy)]
pub(super) struct Person(pub TenantId);

pub(super) struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    pub events: Counter,
    pub rewrites: Counter,
    pub unprojected: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let mut made = Self {
            registry: Registry::with_prefix("annals"),
            requests: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.002, 2.5, 11))
            }),
            events: Counter::default(),
            rewrites: Counter::default(),
            unprojected: Gauge::default(),
        };
        let registry = &mut made.registry;
        registry.register("requests", "Requests answered", made.requests.clone());
        registry.register(
            "request_seconds",
            "Time until a request is answered",
            made.durations.clone(),
        );
        registry.register("events_accepted", "New events stored", made.events.clone());
        registry.register(
            "rewritten_histories",
            "Seals that contradicted what came before",
            made.rewrites.clone(),
        );
        registry.register(
            "unprojected_logs",
            "Logs that the last upkeep could not project",
            made.unprojected.clone(),
        );
        made
    }
}

pub(super) fn routes() -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
}

async fn ready(team: RequestTeam) -> (StatusCode, &'static str) {
    match tokio::time::timeout(READY_WITHIN, team.hub.check()).await {
        Ok(Ok(())) => (StatusCode::OK, "ready\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "The database is not answering."),
    }
}

async fn metrics(team: RequestTeam, request: Request) -> Result<Response> {
    let is_proxied =
        team.options.is_behind_proxy || request.headers().contains_key("x-forwarded-for");
    let is_allowed = match &team.options.metrics_token {
        Some(token) => {
            access::bearer(request.headers()).is_some_and(|given| access::same(given, token))
        }
        None => !is_proxied && team.client(&request).is_some_and(|client| client.is_loopback()),
    };
    if !is_allowed {
        let advice = "Start the server with ANNALS_METRICS_TOKEN, and send that as `Authorization: Bearer TOKEN`.";
        return Err(Error::new(StatusCode::FORBIDDEN, advice));
    }
    let mut text = String::new();
    encode(&mut text, &team.metrics.registry)
        .map_err(|cause| Error::new(StatusCode::INTERNAL_SERVER_ERROR, cause))?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    )
        .into_response())
}

/// By the route's pattern: an address can hold what someone searched for.
pub(super) async fn note(team: RequestTeam, request: Request, next: Next) -> Response {
    let matched = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str);
    let route = if matched.starts_with(ASSETS_PREFIX) { ASSETS_PREFIX } else { matched }.to_owned();
    let (method, client, started) =
        (request.method().clone(), team.client(&request), Instant::now());
    let response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), started.elapsed().as_secs_f64());

    team.metrics
        .requests
        .get_or_create(&[("route", route.clone()), ("status", status.to_string())])
        .inc();
    team.metrics.durations.get_or_create(&[("route", route.clone())]).observe(seconds);
    let person = response.extensions().get::<Person>().map(|person| person.0.to_string());
    let (client, ms) = (client.map(|client| client.to_string()), (seconds * 1e4).round() / 10.0);
    if status >= 500 {
        let error = response.extensions().get::<Error>().map(|error| error.message.as_str());
        tracing::error!(%method, route, status, ms, client, person, error, "request");
    } else if person.is_some() || status >= 400 || route.starts_with("/auth/") {
        tracing::info!(%method, route, status, ms, client, person, "request");
    }
    response
}
