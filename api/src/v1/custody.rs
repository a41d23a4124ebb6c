//! Verifying, sealing, bundles, and writing a vendor's files back.

use annals_eventstore::{BundleError, DeviceKey, Seal};
use annals_projections::erasure;
use axum::{
    Json, Router,
    body::Bytes,
    extract::Path,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use chrono::Utc;
use utoipa::OpenApi;

use crate::{
    Server, Shared,
    custody::{Bundle, Verified},
    error::{Error, Result},
    format,
    params::{self, Params, Reveal},
};

#[derive(OpenApi)]
#[openapi(paths(verify, verify_against, seal, bundle, import_bundle, restore))]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/seal", get(seal))
        .route("/bundles", post(import_bundle))
        .route("/sessions/{session}/bundle", get(bundle))
        .route("/sessions/{session}/restore", post(restore))
}

pub(super) fn reports() -> Router {
    Router::new().route("/verify", get(verify).post(verify_against))
}

fn key(server: &Server) -> Result<DeviceKey> {
    Ok(DeviceKey::new(&annals_config::device_key(&server.paths)?))
}

fn attachment(name: &str) -> [(header::HeaderName, String); 1] {
    [(header::CONTENT_DISPOSITION, format!("attachment; filename={name}"))]
}

/// Checks that the log is as it was written.
#[utoipa::path(get, path = "/verify", responses((status = OK, body = Verified), (status = "4XX", body = Error)))]
async fn verify(server: Shared) -> Result<Json<Verified>> {
    Ok(Json(Verified::check(&server.store, &[]).await?))
}

/// The same, and that it still holds everything that the seal in the body vouches for.
#[utoipa::path(post, path = "/verify", request_body = Object,
    responses((status = OK, body = Verified), (status = "4XX", body = Error)))]
async fn verify_against(server: Shared, seal: String) -> Result<Json<Verified>> {
    let seal = Seal::parse(&seal).map_err(Error::bad_request)?;
    Ok(Json(Verified::check(&server.store, &[seal]).await?))
}

/// This device's signature over the head of every stream, to be kept elsewhere.
#[utoipa::path(get, path = "/seal", responses((status = OK, body = Object), (status = "4XX", body = Error)))]
async fn seal(server: Shared) -> Result<Response> {
    if !Verified::check(&server.store, &[]).await?.ok {
        let refusal = "The log has faults, so it was not sealed. Verifying it lists them.";
        return Err(Error::new(StatusCode::CONFLICT, refusal));
    }
    let seal = server.store.seal(server.device, &key(&server)?, Utc::now()).await?;
    let name = format!("annals-{}.seal.json", server.zone.local(seal.at).format("%Y-%m-%d"));
    Ok((attachment(&name), Json(seal)).into_response())
}

/// A session and its sub-agents as a signed file, for another Annals to import.
#[utoipa::path(get, path = "/sessions/{session}/bundle", params(("session" = String, Path), Reveal),
    responses((status = OK, body = String, content_type = "application/jsonl"), (status = "4XX", body = Error)))]
async fn bundle(
    server: Shared,
    Path(name): Path<String>,
    Params(reveal): Params<Reveal>,
) -> Result<Response> {
    let session = params::session(&server, &name).await?;
    let what = erasure::bundling(&server.store, session, reveal.is_asked()).await?;
    let (signer, mut bundle) = ((server.device, &key(&server)?), Vec::new());
    let written = server.store.export_bundle(&what, signer, Utc::now(), &mut bundle).await?;
    written.map_err(|cause| Error::new(StatusCode::INTERNAL_SERVER_ERROR, cause))?;
    let name = format!("{}.annals", format::short_id(session));
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], attachment(&name), bundle).into_response())
}

/// Verifies the bundle in the body and imports it. `annals import FILE` takes larger ones.
#[utoipa::path(post, path = "/bundles", request_body(content = String, content_type = "application/jsonl"),
    responses((status = OK, body = Bundle), (status = "4XX", body = Error)))]
async fn import_bundle(server: Shared, bundle: Bytes) -> Result<Json<Bundle>> {
    let lock = server.store.await_import_lock(server.device).await?;
    let imported = match server.store.import_bundle(&lock, &bundle[..], Utc::now()).await {
        Err(BundleError::Store(error)) => return Err(error.into()),
        other => other.map_err(Error::bad_request)?,
    };
    annals_projections::catch_up(&server.store).await?;
    Ok(Json(imported.into()))
}

/// Writes the vendor's files of a session back where they are missing. Gives each file's `path`,
/// its `outcome` (written, present or failed) and the `reason` for a failure.
#[utoipa::path(post, path = "/sessions/{session}/restore", params(("session" = String, Path)),
    responses((status = OK, body = Vec<Object>), (status = "4XX", body = Error)))]
async fn restore(
    server: Shared,
    Path(name): Path<String>,
) -> Result<Json<Vec<annals_ingest::Restored>>> {
    let (store, session) = (&server.store, params::session(&server, &name).await?);
    let files = erasure::kept_files(store, server.device, session).await?;
    Ok(Json(annals_ingest::restore(store, &files, &server.locations).await?))
}
