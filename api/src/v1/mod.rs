//! Version 1 of the JSON API. A handler's attribute declares its route, its parameters and its place
//! in the OpenAPI document.

mod audit;
mod diagnostics;
mod erasure;
mod events;
mod export;
mod files;
mod library;
mod overview;
mod policy;
mod proof;
mod reports;
mod review;
mod runs;
mod schedules;
mod sessions;
mod steps;
mod summaries;
mod workers;

use std::sync::LazyLock;

use annals_config::spelling::nearest;
use annals_domain::text;
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, MatchedPath, Request},
    middleware::{self, Next},
    response::Response,
    routing::get,
};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::{
    OpenApi, ToSchema,
    openapi::security::{Http, HttpAuthScheme, SecurityScheme},
};
use utoipa_axum::router::OpenApiRouter;

use crate::{Error, Result};

pub(crate) use diagnostics::measure;
pub use library::{LibraryScope, RequestedLibrary};

pub(crate) const MAX_BODY_BYTES: usize = 16 << 20;

#[derive(OpenApi)]
#[openapi(
    info(title = "Annals", description = "The record of what coding agents did."),
    servers((url = "/api/v1")),
    security(("token" = [])),
    components(schemas(Error))
)]
struct Preamble;

static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let mut document = Preamble::openapi().merge_from(all_routes().into_openapi());
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let mut document = json!(document);
    let error = json!({"description": "The request was refused.", "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}});
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|it| it.values_mut()) {
        operation["responses"]["4XX"] = error.clone();
    }
    document
});

/// One page of a longer list.
#[derive(Serialize, ToSchema)]
struct Paged<T> {
    items: Vec<T>,
    /// The `cursor` for the next page; null on the last.
    next: Option<String>,
}

/// The API of a person's own machine.
pub(crate) fn local() -> Router {
    finish(all_routes())
}

/// The API of the team server.
pub(crate) fn team() -> Router {
    finish(shared_routes())
}

fn all_routes() -> OpenApiRouter {
    let local = [
        audit::local,
        diagnostics::local,
        erasure::local,
        events::local,
        files::local,
        library::local,
        overview::local,
        proof::local,
        review::local,
        runs::local,
        schedules::local,
        summaries::local,
        workers::local,
    ];
    local.into_iter().fold(shared_routes(), |all, routes| all.merge(routes()))
}

/// The routes that need nothing but the store.
fn shared_routes() -> OpenApiRouter {
    let shared = [
        audit::shared,
        diagnostics::shared,
        events::shared,
        export::shared,
        files::shared,
        overview::shared,
        policy::shared,
        proof::shared,
        reports::shared,
        sessions::shared,
        steps::shared,
        summaries::shared,
    ];
    shared.into_iter().fold(OpenApiRouter::new(), |all, routes| all.merge(routes()))
}

fn finish(routes: OpenApiRouter) -> Router {
    Router::from(routes)
        .route_layer(middleware::from_fn(refuse_unknown_parameters))
        .route("/openapi.json", get(async || Json(&*DOCUMENT)))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

/// A filter that was ignored would give a wrong answer that looks right.
async fn refuse_unknown_parameters(
    route: MatchedPath,
    request: Request,
    next: Next,
) -> Result<Response> {
    let given = serde_urlencoded::from_str::<Vec<(String, String)>>(
        request.uri().query().unwrap_or_default(),
    );
    for (name, _) in given.unwrap_or_default().iter().filter(|(name, _)| name != "token") {
        let method = request.method().as_str().to_lowercase().replace("head", "get");
        let operation = &DOCUMENT["paths"][route.as_str().trim_start_matches("/api/v1")][method];
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        let known = Vec::from_iter(
            parameters.filter(|it| it["in"] == "query").filter_map(|it| it["name"].as_str()),
        );
        if operation.is_object() && !known.contains(&name.as_str()) {
            let near =
                nearest(name, known.iter().copied()).map(|near| format!(" Did you mean `{near}`?"));
            let takes = if known.is_empty() { "none".into() } else { known.join(", ") };
            let (name, near) = (text::one_line(name, 100), near.unwrap_or_default());
            return Err(Error::bad_request(format!(
                "There is no parameter `{name}`.{near} This address takes {takes}."
            )));
        }
    }
    Ok(next.run(request).await)
}
