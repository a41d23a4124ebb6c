//! The routes that machines and the pages' scripts call. docs/protocol.md describes them.

use std::time::Duration;

use annals_domain::{OrganisationId, TenantId, diagnostics::MAX_ENVELOPE_BYTES};
use annals_eventstore::{
    Store, replica,
    replica::{Batch, BatchRequest, StreamHead, SyncCursor, Window},
};
use annals_sync::{
    server::Caller,
    wire::{self, Action, SIGNATURE_HEADER, SealVerdict, TeamQuery, Token, TokenRequest},
};
use axum::{
    Extension, Json, Router,
    body::{Body, Bytes, to_bytes},
    extract::{DefaultBodyLimit, Path, Request},
    http::{HeaderMap, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::RequestTeam;
use crate::{
    error::{Error, Result},
    params::Params,
};

const MAX_SIGN_IN_BYTES: usize = 4 << 10;
/// A seal takes 200 bytes for each of a machine's streams.
const MAX_SEAL_BYTES: usize = 64 << 20;
const UPLOAD_WITHIN: Duration = Duration::from_secs(240);

type RequestCaller = Extension<Caller>;

/// Those that need no token.
pub(super) fn open_routes() -> Router {
    Router::new()
        .route(
            "/auth/v1/start",
            post(async |team: RequestTeam, Json(it)| json(team.hub.start(it).await)),
        )
        .route(
            "/auth/v1/confirm",
            post(async |team: RequestTeam, Json(it)| json(team.hub.confirm(it).await)),
        )
        .route("/auth/v1/token", post(token))
        .layer(DefaultBodyLimit::max(MAX_SIGN_IN_BYTES))
        .route_layer(middleware::from_fn(limit_strangers))
}

pub(super) fn routes() -> Router {
    Router::new()
        .route("/sync/v1/window", post(window))
        .route("/sync/v1/batch", post(batch))
        .route("/sync/v1/heads", post(heads))
        .route("/sync/v1/events", post(upload))
        .route("/sync/v1/seal", post(seal).layer(DefaultBodyLimit::max(MAX_SEAL_BYTES)))
        .route(
            "/sync/v1/diagnostics",
            post(collect).layer(DefaultBodyLimit::max(MAX_ENVELOPE_BYTES)),
        )
        .route(
            "/team/v1/fleet",
            get(async |caller: RequestCaller, Organisation(it)| json(caller.fleet(it).await)),
        )
        .route("/team/v1/actions", post(act))
        .route("/team/v1/me", get(async |caller: RequestCaller| Json(caller.0.me)))
        .route("/team/v1/devices", get(async |caller: RequestCaller| json(caller.devices().await)))
        .route(
            "/team/v1/devices/{device}/seal",
            get(async |caller: RequestCaller, Path(it)| json(caller.seal(it).await)),
        )
        .route(
            "/team/v1/members",
            get(async |caller: RequestCaller, Organisation(it)| json(caller.members(it).await)),
        )
        .route(
            "/team/v1/invites",
            get(async |caller: RequestCaller, Organisation(it)| json(caller.invites(it).await)),
        )
        .route(
            "/team/v1/events",
            get(async |caller: RequestCaller, Organisation(it)| {
                json(caller.organisation_events(it, false).await)
            }),
        )
        .route(
            "/team/v1/access-log",
            get(async |caller: RequestCaller, Organisation(it)| {
                json(caller.organisation_events(it, true).await)
            }),
        )
        .route("/team/v1/published", get(published))
        .route(
            "/team/v1/overview",
            get(async |caller: RequestCaller, Organisation(it)| json(caller.overview(it).await)),
        )
        .route("/team/v1/grants", get(async |caller: RequestCaller| json(caller.grants().await)))
        .route("/team/v1/copies/{copy}/verify", get(verify))
        .route(
            "/team/v1/sessions",
            get(async |caller: RequestCaller, Params(it)| json(caller.shared_sessions(&it).await)),
        )
        .route(
            "/team/v1/usage",
            get(async |caller: RequestCaller, Params(it)| json(caller.team_usage(&it).await)),
        )
        .route(
            "/team/v1/search",
            get(async |caller: RequestCaller, Params(it)| json(caller.team_search(&it).await)),
        )
        .layer(DefaultBodyLimit::max(crate::v1::MAX_BODY_BYTES))
}

fn json<T: Serialize>(outcome: annals_sync::Result<T>) -> Result<Json<T>> {
    Ok(Json(outcome?))
}

async fn limit_strangers(team: RequestTeam, request: Request, next: Next) -> Result<Response> {
    team.limiter.admit_stranger(team.client(&request))?;
    Ok(next.run(request).await)
}

/// A browser's token goes in a cookie, out of the reach of scripts.
async fn token(team: RequestTeam, Json(exchange): Json<TokenRequest>) -> Result<Response> {
    let is_machine = exchange.machine.is_some();
    let token = team.hub.exchange(exchange).await?;
    let cookie = (!is_machine).then(|| [(header::SET_COOKIE, team.cookie(&token))]);
    let key = team.page_key(&token).filter(|_| !is_machine);
    let key = key.map(|key| [(crate::page_key::HEADER, key.as_str().to_owned())]);
    Ok((cookie, key, Json(Token { token: is_machine.then_some(token) })).into_response())
}

/// The caller's organisation that the query names, or their only one.
struct Organisation(OrganisationId);

impl<S: Send + Sync> axum::extract::FromRequestParts<S> for Organisation {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut axum::http::request::Parts, state: &S) -> Result<Self> {
        let Params(TeamQuery { organisation, .. }) =
            Params::from_request_parts(parts, state).await?;
        let caller = parts
            .extensions
            .get::<Caller>()
            .ok_or_else(|| Error::new(StatusCode::UNAUTHORIZED, "Sign in."))?;
        Ok(Self(caller.me.organisation(organisation.as_deref())?.organisation))
    }
}

#[derive(Deserialize)]
struct Log {
    /// A shared copy, in place of the caller's own log.
    copy: Option<TenantId>,
}

impl Log {
    async fn open(self, caller: &Caller) -> Result<Store> {
        Ok(match self.copy {
            Some(copy) => caller.view(&caller.grant_of(copy).await?).await?,
            None => caller.store.clone(),
        })
    }
}

async fn window(
    caller: RequestCaller,
    Params(log): Params<Log>,
    Json(after): Json<SyncCursor>,
) -> Result<Json<Option<Window>>> {
    Ok(Json(replica::window(&log.open(&caller).await?, &after).await?))
}

async fn batch(
    caller: RequestCaller,
    Params(log): Params<Log>,
    Json(wanted): Json<BatchRequest>,
) -> Result<Vec<u8>> {
    Ok(annals_sync::packed_batch(&log.open(&caller).await?, &wanted).await?)
}

async fn heads(
    caller: RequestCaller,
    Json(heads): Json<Vec<StreamHead>>,
) -> Result<Json<Vec<StreamHead>>> {
    Ok(Json(replica::heads_within(&caller.store, &heads).await?))
}

async fn upload(
    team: RequestTeam,
    caller: RequestCaller,
    Params(log): Params<Log>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<usize>> {
    let text =
        |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let limit = Batch::MAX_BYTES >> 20;
    if text("content-length").parse::<u64>().is_ok_and(|length| length > Batch::MAX_BYTES as u64) {
        return Err(Error::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format_args!("Nothing was stored: the batch is larger than {limit} MB."),
        ));
    }
    let received = tokio::time::timeout(UPLOAD_WITHIN, to_bytes(body, Batch::MAX_BYTES)).await;
    let packed = received.ok().and_then(Result::ok).ok_or_else(|| {
        Error::new(
            StatusCode::REQUEST_TIMEOUT,
            format_args!("Nothing was stored: the batch broke off, or ran past {limit} MB."),
        )
    })?;
    let _turn = team.limiter.uploads.acquire().await;
    let events = team.hub.upload(&caller, log.copy, packed, text(SIGNATURE_HEADER).into()).await?;
    team.metrics.events.inc_by(events as u64);
    Ok(Json(events))
}

async fn seal(
    team: RequestTeam,
    caller: RequestCaller,
    Json(witnessing): Json<wire::SealSubmission>,
) -> Result<Json<SealVerdict>> {
    let witnessed = team.hub.witness(&caller, witnessing).await?;
    team.metrics.rewrites.inc_by(matches!(witnessed, SealVerdict::Rewritten(_)).into());
    Ok(Json(witnessed))
}

async fn collect(caller: RequestCaller, body: Bytes) -> Result<()> {
    let envelope = annals_diagnostics::accept(&body)
        .map_err(|refusal| Error::new(StatusCode::UNPROCESSABLE_ENTITY, refusal))?;
    Ok(caller.file_snapshot(&envelope).await?)
}

#[derive(Deserialize)]
struct Applied {
    /// The number of the last change that the machine has applied.
    after: Option<i64>,
}

async fn published(
    caller: RequestCaller,
    Organisation(organisation): Organisation,
    Params(Applied { after }): Params<Applied>,
) -> Result<Json<wire::Published>> {
    json(caller.published(organisation, after.unwrap_or(0)).await)
}

async fn act(
    team: RequestTeam,
    caller: RequestCaller,
    Json(action): Json<Action>,
) -> Result<Json<wire::ActionResult>> {
    json(team.hub.act(&caller, action).await)
}

async fn verify(caller: RequestCaller, Path(copy): Path<Uuid>) -> Result<Json<wire::VerifiedCopy>> {
    json(caller.verify(&caller.grant_of(TenantId(copy)).await?).await)
}
