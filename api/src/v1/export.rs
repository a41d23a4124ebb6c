//! A session as a file to download.

use annals_app::{
    export::{Document, Markdown, Renderer},
    format,
};
use axum::{
    body::Body,
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::stream;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    RequestApp, RequestPages,
    error::{Error, Result},
    params::{Params, Reveal},
};

pub(super) fn shared() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(download))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Format {
    /// `markdown` (the default) or `html`.
    format: Option<String>,
}

/// A session and its sub-agents in full, as Markdown or as one HTML file.
#[utoipa::path(get, path = "/sessions/{session}/export", operation_id = "export_session", params(("session" = String, Path), Format, Reveal),
    responses((status = OK, content(("text/markdown"), ("text/html")))))]
async fn download(
    app: RequestApp,
    pages: RequestPages,
    Path(name): Path<String>,
    Params(asked): Params<Format>,
    Params(reveal): Params<Reveal>,
) -> Result<Response> {
    let (renderer, media_type, extension): (&dyn Renderer, _, _) =
        match asked.format.map(|it| it.trim().to_lowercase()).as_deref() {
            None | Some("markdown" | "md") => (&Markdown, "text/markdown", "md"),
            Some("html") => (pages.export(), "text/html", "html"),
            Some(other) => {
                return Err(Error::bad_request(format_args!(
                    "`format` takes markdown or html, not `{other}`."
                )));
            }
        };
    let document = Document::new(&app, &name, renderer, reveal.is_asked()).await?;
    let id = document.root;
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
