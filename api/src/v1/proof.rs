//! Verifying, sealing, bundles, and writing a vendor's files back.

use annals_app::{
    bundles::{self, Bundle},
    format,
    proof::{self, Seal, Verified},
};
use axum::{
    Json,
    body::Bytes,
    extract::Path,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    RequestApp,
    error::{Error, Result},
    params::{Params, Reveal},
};

pub(super) fn shared() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(verify, verify_against))
}

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(seal))
        .routes(routes!(bundle))
        .routes(routes!(import_bundle))
        .routes(routes!(restore))
}

fn attachment(name: &str) -> [(header::HeaderName, String); 1] {
    [(header::CONTENT_DISPOSITION, format!("attachment; filename={name}"))]
}

/// Checks that the log is as it was written.
#[utoipa::path(get, path = "/verify", responses((status = OK, body = Verified)))]
async fn verify(app: RequestApp) -> Result<Json<Verified>> {
    Ok(Json(proof::verify(&app, &[]).await?))
}

/// The same, and that it still holds everything that the seal in the body vouches for.
#[utoipa::path(post, path = "/verify", request_body = Object,
    responses((status = OK, body = Verified)))]
async fn verify_against(app: RequestApp, seal: String) -> Result<Json<Verified>> {
    let seal = Seal::parse(&seal).map_err(Error::bad_request)?;
    Ok(Json(proof::verify(&app, &[seal]).await?))
}

/// This device's signature over the head of every stream, to be kept elsewhere.
#[utoipa::path(get, path = "/seal", responses((status = OK, body = Object)))]
async fn seal(app: RequestApp) -> Result<Response> {
    let seal = proof::seal(&app).await?;
    let name = format!("annals-{}.seal.json", app.zone().local(seal.at).format("%Y-%m-%d"));
    Ok((attachment(&name), Json(seal)).into_response())
}

/// A session and its sub-agents as a signed file, for another Annals to import.
#[utoipa::path(get, path = "/sessions/{session}/bundle", params(("session" = String, Path), Reveal),
    responses((status = OK, body = String, content_type = "application/jsonl")))]
async fn bundle(
    app: RequestApp,
    Path(name): Path<String>,
    Params(reveal): Params<Reveal>,
) -> Result<Response> {
    let mut bundle = Vec::new();
    let written = bundles::export(&app, &name, reveal.is_asked(), &mut bundle).await?;
    let session = written.map_err(|cause| Error::new(StatusCode::INTERNAL_SERVER_ERROR, cause))?;
    let name = format!("{}.annals", format::short_id(session));
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], attachment(&name), bundle).into_response())
}

/// Verifies the bundle in the body and imports it. `annals import FILE` takes larger ones.
#[utoipa::path(post, path = "/bundles", request_body(content = String, content_type = "application/jsonl"),
    responses((status = OK, body = Bundle)))]
async fn import_bundle(app: RequestApp, bundle: Bytes) -> Result<Json<Bundle>> {
    Ok(Json(bundles::import(&app, &mut &bundle[..]).await?))
}

/// Writes the vendor's files of a session back where they are missing. Gives each file's `path`,
/// its `outcome` (written, present or failed) and the `reason` for a failure.
#[utoipa::path(post, path = "/sessions/{session}/restore", params(("session" = String, Path)),
    responses((status = OK, body = Vec<Object>)))]
async fn restore(
    app: RequestApp,
    Path(name): Path<String>,
) -> Result<Json<Vec<bundles::RestoredFile>>> {
    Ok(Json(bundles::restore_files(&app, &name).await?.1))
}
