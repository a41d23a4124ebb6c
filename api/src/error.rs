//! How a request fails: as JSON for programs, and as a page for people.

use annals_eventstore::Error as StoreError;
use annals_projections::{
    search::PatternError,
    sessions::{CurationError, LookupError},
};
use axum::{
    Extension, Json,
    body::to_bytes,
    extract::Request,
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::pages;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed. Nothing was stored.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Error {
    #[serde(skip)]
    pub status: StatusCode,
    /// The cause, and what to do next.
    #[serde(rename = "error")]
    pub message: String,
}

impl Error {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.status, Extension(self.clone()), Json(self)).into_response()
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unavailable(cause) => {
                tracing::warn!(cause, "the database is not answering");
                Self::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "The database is not answering. Annals is reconnecting; try again in a moment.",
                )
            }
            StoreError::Conflict { .. } | StoreError::IdReused(_) => {
                Self::new(StatusCode::CONFLICT, error)
            }
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }
}

impl From<annals_config::Error> for Error {
    fn from(error: annals_config::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl From<LookupError> for Error {
    fn from(error: LookupError) -> Self {
        match error {
            LookupError::Unknown(name) => Self::not_found(format_args!(
                "No session matches `{name}`. It may not have been imported yet."
            )),
            LookupError::Ambiguous { .. } => Self::bad_request(error),
            LookupError::Store(error) => error.into(),
        }
    }
}

impl From<CurationError> for Error {
    fn from(error: CurationError) -> Self {
        match error {
            CurationError::Refused(refusal) => Self::bad_request(refusal),
            CurationError::Store(error) => error.into(),
        }
    }
}

impl From<PatternError> for Error {
    fn from(error: PatternError) -> Self {
        Self::bad_request(error)
    }
}

/// Whether a person is waiting for the answer, and not a script or a program.
pub(crate) fn wants_page(request: &Request) -> bool {
    let path = request.uri().path();
    let is_for_programs = ["/api/", "/ui/", "/auth/", "/sync/", "/team/v1/", "/readyz", "/metrics"];
    request.method().is_safe() && !is_for_programs.iter().any(|start| path.starts_with(start))
}

/// Gives every failure, the framework's own included, the form that suits who asked.
pub(crate) async fn present(request: Request, next: Next) -> Response {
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
        (status, wait, extensions, pages::failure(&error)).into_response()
    } else {
        (allowed, wait, extensions, error).into_response()
    }
}
