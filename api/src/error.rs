//! How a request fails: as JSON for programs, and as a page for people.

use annals_app::ErrorKind;
use axum::{
    Extension, Json,
    body::to_bytes,
    extract::Request,
    http::{StatusCode, header},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::RequestPages;

/// The result of a handler.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed. Nothing was stored.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Error {
    /// The status of the response.
    #[serde(skip)]
    pub status: StatusCode,
    /// The cause, and what to do next.
    #[serde(rename = "error")]
    pub message: String,
}

impl Error {
    /// A failure with any status.
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    /// A 400.
    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// A 404.
    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.status, Extension(self.clone()), Json(self)).into_response()
    }
}

impl<E: Into<annals_app::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        let annals_app::Error { kind, message } = error.into();
        let status = match kind {
            ErrorKind::DatabaseDown => {
                tracing::warn!(message, "the database is not answering");
                let advice =
                    "The database is not answering. Annals is reconnecting; try again in a moment.";
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, advice);
            }
            ErrorKind::Invalid | ErrorKind::Unusable => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::ServerUnreachable => StatusCode::BAD_GATEWAY,
            ErrorKind::RefusedByServer(status) => {
                StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST)
            }
            ErrorKind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, as_sentence(message))
    }
}

/// A message that starts with a path, a key or an address keeps its case.
fn as_sentence(mut message: String) -> String {
    let first_word = message.split([' ', ',', '\'']).next().unwrap_or_default();
    if first_word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        message.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    }
    if !message.ends_with(['.', '?']) && !message.contains('\n') {
        message.push('.');
    }
    message
}

/// Whether a person is waiting for the answer, and not a script or a program.
pub(crate) fn wants_page(request: &Request) -> bool {
    let path = request.uri().path();
    let is_for_programs = ["/api/", "/ui/", "/auth/", "/sync/", "/team/v1/", "/readyz", "/metrics"];
    request.method().is_safe() && !is_for_programs.iter().any(|start| path.starts_with(start))
}

/// Gives every failure, the framework's own included, the form that suits who asked.
pub(crate) async fn present(pages: RequestPages, request: Request, next: Next) -> Response {
    let wants_page = wants_page(&request);
    let response = next.run(request).await;
    let status = response.status();
    if !status.is_client_error() && !status.is_server_error() {
        return response;
    }
    let extensions = response.extensions().clone();
    let allowed =
        response.headers().get(header::ALLOW).cloned().map(|methods| [(header::ALLOW, methods)]);
    let error = match (response.extensions().get::<Error>().cloned(), status) {
        (Some(error), _) => error,
        (None, StatusCode::NOT_FOUND) => Error::not_found(
            "There is nothing at this address. /api/v1/openapi.json lists the API.",
        ),
        (None, StatusCode::METHOD_NOT_ALLOWED) => Error::new(
            status,
            "This address does not take that method. /api/v1/openapi.json lists the API.",
        ),
        (None, StatusCode::PAYLOAD_TOO_LARGE) => Error::new(
            status,
            format_args!(
                "The request is over {} MB. Send it in smaller parts.",
                crate::v1::MAX_BODY_BYTES >> 20
            ),
        ),
        (None, _) => {
            let said = to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
            Error::new(status, annals_domain::text::one_line(&String::from_utf8_lossy(&said), 500))
        }
    };
    let wait = (status == StatusCode::TOO_MANY_REQUESTS).then_some([(header::RETRY_AFTER, "60")]);
    if wants_page {
        (status, wait, extensions, Html(pages.failure(&error))).into_response()
    } else {
        (allowed, wait, extensions, error).into_response()
    }
}
