//! A session as a file to download.

use axum::{
    Router,
    body::Body,
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use futures_util::stream;
use serde::Deserialize;
use utoipa::{IntoParams, OpenApi};

use crate::{
    Shared,
    error::{Error, Result},
    export::{self, Format, Options},
    format,
    params::{Params, Reveal},
};

#[derive(OpenApi)]
#[openapi(paths(download))]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new().route("/sessions/{session}/export", get(download))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// `markdown` (the default) or `html`.
    format: Option<String>,
}

/// A session and its sub-agents in full, as Markdown or as one HTML file.
#[utoipa::path(get, path = "/sessions/{session}/export", operation_id = "export_session", params(("session" = String, Path), Wanted, Reveal),
    responses((status = OK, content(("text/markdown"), ("text/html"))), (status = "4XX", body = Error)))]
async fn download(
    server: Shared,
    Path(name): Path<String>,
    Params(wanted): Params<Wanted>,
    Params(reveal): Params<Reveal>,
) -> Result<Response> {
    let (format, media_type, extension) =
        match wanted.format.map(|it| it.trim().to_lowercase()).as_deref() {
            None | Some("markdown" | "md") => (Format::Markdown, "text/markdown", "md"),
            Some("html") => (Format::Html, "text/html", "html"),
            Some(other) => {
                return Err(Error::bad_request(format_args!(
                    "`format` takes markdown or html, not `{other}`."
                )));
            }
        };
    let session = server.session(&name).await?;
    let id = session.id;
    let options = Options { format, reveal: reveal.is_asked(), zone: server.zone };
    let document = export::Document::new(server.store.clone(), session, options).await?;
    // A failure on the way breaks the connection, so that no one takes a part for the whole.
    let pieces = stream::try_unfold(document, |mut document| async move {
        document.next().await.map(|piece| piece.map(|piece| (piece, document)))
    });
    let file = format!("annals-{}.{extension}", format::short_id(id));
    let headers = [
        (header::CONTENT_TYPE, format!("{media_type}; charset=utf-8")),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{file}\"")),
    ];
    Ok((headers, Body::from_stream(pieces)).into_response())
}
