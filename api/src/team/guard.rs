//! Finds out who is asking, and gives the handlers a store that sees what that person may.

use std::{
    net::{IpAddr, SocketAddr},
    str::FromStr,
    sync::Arc,
    time::Duration,
};

use annals_app::{App, json::Live};
use annals_sync::server::Caller;
use axum::{
    extract::{ConnectInfo, Request},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use tokio::sync::watch;

use super::{RequestTeam, Team, observe::Person};
use crate::{
    access,
    error::{self, Error, Result},
    page_key::{self, PageKey, Proof},
};

/// How often an open page learns of new history, and of having been signed out.
const POLL: Duration = Duration::from_secs(2);
const COOKIE_SECONDS: u32 = 30 * 24 * 3600;

impl Team {
    fn is_https(&self) -> bool {
        self.hub.url.starts_with("https:")
    }

    /// The prefix keeps other hosts of the same domain from setting it.
    fn cookie_name(&self) -> &'static str {
        if self.is_https() { "__Host-annals" } else { "annals_team" }
    }

    pub(super) fn cookie(&self, token: &str) -> String {
        let secure = if self.is_https() { "; Secure" } else { "" };
        format!(
            "{}={token}; Path=/; HttpOnly; SameSite=Lax; Max-Age={COOKIE_SECONDS}{secure}",
            self.cookie_name()
        )
    }

    /// On loopback, what a browser must show together with the cookie that holds `token`.
    pub(super) fn page_key(&self, token: &str) -> Option<PageKey> {
        self.page_secret.map(|secret| PageKey::new(&secret, token))
    }

    /// Whoever has a browser signed in, if anyone does.
    pub async fn signed_in(&self, headers: &HeaderMap) -> Option<Caller> {
        self.hub.identify(access::cookie(headers, self.cookie_name())?).await.ok()
    }

    /// A proxy appends the address that it saw; those before it are the client's own claim.
    pub(super) fn client(&self, request: &Request) -> Option<IpAddr> {
        let forwarded = request.headers().get_all("x-forwarded-for").iter().next_back();
        let forwarded =
            forwarded.and_then(|line| line.to_str().ok()?.rsplit(',').next()?.trim().parse().ok());
        let peer = request.extensions().get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip());
        forwarded
            .filter(|_| self.options.is_behind_proxy)
            .or(peer)
            .map(|ip: IpAddr| ip.to_canonical())
    }
}

/// Refuses what another web page has a browser send.
pub(super) async fn check_origin(
    team: RequestTeam,
    request: Request,
    next: Next,
) -> Result<Response> {
    let origin = request.headers().get(header::ORIGIN);
    if origin.is_some_and(|origin| origin != team.hub.url.as_str()) {
        let refusal = format!(
            "Requests from other web pages are refused. This server is at {}.",
            team.hub.url
        );
        return Err(Error::new(StatusCode::FORBIDDEN, refusal));
    }
    let mut response = next.run(request).await;
    if team.is_https() {
        response.headers_mut().insert(
            header::STRICT_TRANSPORT_SECURITY,
            header::HeaderValue::from_static("max-age=31536000"),
        );
    }
    Ok(response)
}

/// On loopback, takes a request that has the cookie but not its page key for a stranger's.
pub(super) async fn check_page_key(
    team: RequestTeam,
    mut request: Request,
    next: Next,
) -> Response {
    let token = access::cookie(request.headers(), team.cookie_name());
    match token.and_then(|token| team.page_key(token)).map(|key| key.check(&mut request)) {
        Some(Proof::Pending) => return page_key::loader(&request, None),
        Some(Proof::Missing) => drop(request.headers_mut().remove(header::COOKIE)),
        Some(Proof::Given) | None => {}
    }
    next.run(request).await
}

pub(super) async fn identify(
    team: RequestTeam,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let (headers, is_read) = (request.headers(), request.method().is_safe());
    let bearer = access::bearer(headers);
    let token = bearer.or_else(|| access::cookie(headers, team.cookie_name())).map(str::to_owned);
    // A browser adds the cookie by itself, so a change must also show that it came from us.
    if token.is_some() && bearer.is_none() && !is_read && !headers.contains_key(header::ORIGIN) {
        let refusal =
            "A change needs an `Origin` header, or a token as `Authorization: Bearer TOKEN`.";
        return Err(Error::new(StatusCode::FORBIDDEN, refusal));
    }
    let (client, wants_page) =
        (team.client(&request), error::wants_page(&request) && bearer.is_none());
    let identified = match &token {
        Some(token) => team.hub.identify(token).await.map_err(Error::from),
        None => Err(Error::new(StatusCode::UNAUTHORIZED, "You are not signed in. Sign in.")),
    };
    let caller = match identified {
        Err(refusal) if refusal.status == StatusCode::UNAUTHORIZED && wants_page => {
            let here =
                request.uri().path_and_query().map(|it| it.as_str()).filter(|here| *here != "/");
            let next = here.and_then(|here| serde_urlencoded::to_string([("next", here)]).ok());
            return Ok(Redirect::to(
                &next.map_or("/signin".into(), |next| format!("/signin?{next}")),
            )
            .into_response());
        }
        Err(refusal) if refusal.status == StatusCode::UNAUTHORIZED && token.is_some() => {
            team.limiter.admit_stranger(client)?;
            return Err(refusal);
        }
        identified => identified?,
    };
    // Any local server that the browser has visited could send its cookie's value this way.
    if bearer.is_some() && team.page_secret.is_some() && !caller.is_machine() {
        let refusal = "That is a browser's cookie, not a token. `annals login` gets one.";
        return Err(Error::new(StatusCode::UNAUTHORIZED, refusal));
    }
    team.limiter.admit_member(caller.me.person)?;

    let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
    let session = after(path, "/sessions/").or_else(|| after(&format!("&{query}"), "&session="));
    let grant = match is_read && !path.starts_with("/team") {
        true => {
            caller
                .grant_behind(session, after(path.strip_prefix("/steps").unwrap_or_default(), "/"))
                .await?
        }
        false => None,
    };
    let (updates, live) = watch::channel(Live { position: caller.position, ..Live::default() });
    if let Some(token) = token.filter(|_| path == "/api/v1/events") {
        tokio::spawn(follow(Arc::clone(&team), token, updates));
    }
    let (person, home) = (Person(caller.me.person), team.options.home.clone());
    request.extensions_mut().insert(caller.clone());
    request.extensions_mut().insert(App::for_visitor(home, &team.hub, caller, grant, live).await?);
    let mut response = next.run(request).await;
    response.extensions_mut().insert(person);
    Ok(response)
}

/// The id that follows `lead` in `text`.
fn after<T: FromStr>(text: &str, lead: &str) -> Option<T> {
    text.split_once(lead)?.1.split(['/', '&']).next()?.parse().ok()
}

/// Ends, and the page's connection with it, when the token no longer counts or the server stops.
async fn follow(team: Arc<Team>, token: String, updates: watch::Sender<Live>) {
    let mut is_stopping = team.is_stopping.clone();
    loop {
        tokio::select! {
            () = updates.closed() => return,
            _ = is_stopping.changed() => return,
            () = tokio::time::sleep(POLL) => {}
        }
        let Ok(Caller { position, .. }) = team.hub.identify(&token).await else { return };
        updates
            .send_if_modified(|live| std::mem::replace(&mut live.position, position) != position);
    }
}
