//! Who may use the server. Any web page can send requests to loopback, and so can other users.

use std::{
    collections::HashMap,
    future::ready,
    sync::{Arc, Mutex, PoisonError},
};

use annals_app::service::{Endpoint, Secret, random_hex, tokens};
use annals_config::Paths;
use axum::{
    body::Body,
    extract::{ConnectInfo, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use chrono::Utc;
use futures_util::StreamExt;

use crate::{
    ASSETS_PREFIX, Result,
    error::{self, Error},
    page_key::{self, PageKey, Proof},
    peer::Peer,
    read_only,
};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
/// The longest that browsers keep a cookie: 400 days.
const COOKIE_SECONDS: u32 = 400 * 24 * 60 * 60;
const TICKET_SECONDS: i64 = 300;

/// The ways in to one launch of a server. All derive from the home's [`Secret`], which is read for
/// each request, so replacing that ends them at once.
pub struct Access {
    paths: Paths,
    endpoint: Endpoint,
    /// Each with the time at which it would have lapsed.
    used_tickets: Mutex<HashMap<String, i64>>,
}

impl Access {
    /// For the server of the home at `paths`, which need not be this process.
    pub fn new(paths: &Paths, endpoint: Endpoint) -> Self {
        Self { paths: paths.clone(), endpoint, used_tickets: Mutex::default() }
    }

    /// The address that lets nobody in.
    pub fn address(&self) -> String {
        self.endpoint.address()
    }

    /// The address that lets in whoever has it, for as long as the server runs.
    pub fn url(&self) -> annals_app::Result<String> {
        Ok(format!("{}/?token={}", self.address(), self.token(&Secret::load(&self.paths)?)))
    }

    /// An address that works once, and soon. It is for opening the browser, since other users can
    /// read a program's arguments.
    pub fn single_use_url(&self) -> annals_app::Result<String> {
        let terms = format!("{}.{}", Utc::now().timestamp() + TICKET_SECONDS, random_hex()?);
        let signature = self.sign_ticket(&Secret::load(&self.paths)?, &terms);
        Ok(format!("{}/?token={terms}.{signature}", self.address()))
    }

    fn token(&self, secret: &Secret) -> String {
        secret.derive("token", &self.endpoint.launch)
    }

    fn sign_ticket(&self, secret: &Secret, terms: &str) -> String {
        secret.derive("ticket", &format!("{}.{terms}", self.endpoint.launch))
    }

    fn use_ticket(&self, secret: &Secret, ticket: &str, now: i64) -> bool {
        let lapses = ticket
            .rsplit_once('.')
            .filter(|(terms, signature)| same(signature, &self.sign_ticket(secret, terms)))
            .and_then(|(terms, _)| terms.split_once('.')?.0.parse::<i64>().ok());
        let mut used = self.used_tickets.lock().unwrap_or_else(PoisonError::into_inner);
        used.retain(|_, lapses| *lapses >= now);
        lapses.is_some_and(|lapses| lapses >= now && used.insert(ticket.into(), lapses).is_none())
    }

    /// Cookies do not tell ports apart, so two servers would otherwise sign each other out.
    fn cookie_name(&self) -> String {
        format!("annals_{}", self.endpoint.port)
    }

    /// Other local servers are sent the cookie too, so it counts only together with its page key.
    fn cookie_of(secret: &Secret, launch: &str) -> String {
        format!("{launch}.{}", secret.derive("cookie", launch))
    }

    fn page_key(secret: &Secret, cookie: &str) -> PageKey {
        PageKey::new(secret.derive("page key", "").as_bytes(), cookie)
    }

    /// The page key that goes with the request's cookie, if that is valid.
    ///
    /// Between two launches another user could have listened on the port, and taken both from a
    /// browser. So a cookie from an earlier launch counts only on a connection of our own user.
    async fn key_for(&self, secret: &Secret, request: &Parts) -> Option<PageKey> {
        let given = cookie(&request.headers, &self.cookie_name())?;
        let launch = given.split_once('.')?.0;
        let ConnectInfo(peer) = request.extensions.get::<ConnectInfo<Peer>>()?;
        let is_valid = same(given, &Self::cookie_of(secret, launch))
            && (launch == self.endpoint.launch || peer.is_own_user(self.endpoint.port).await);
        is_valid.then(|| Self::page_key(secret, given))
    }

    fn sign_in(&self, secret: &Secret, offered: &str, request: &Request) -> Option<Response> {
        let is_valid = same(offered, &self.token(secret))
            || self.use_ticket(secret, offered, Utc::now().timestamp());
        is_valid.then(|| {
            let (name, value) =
                (self.cookie_name(), Self::cookie_of(secret, &self.endpoint.launch));
            let cookie = format!(
                "{name}={value}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Strict"
            );
            let loader = page_key::loader(request, Some(&Self::page_key(secret, &value)));
            ([(header::SET_COOKIE, cookie)], loader).into_response()
        })
    }
}

pub(crate) fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut pairs =
        lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
    pairs.find_map(|(key, value)| (key == name).then_some(value))
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// Compares in constant time, as `Hash` does.
pub(crate) fn same(offered: &str, secret: &str) -> bool {
    blake3::hash(offered.as_bytes()) == blake3::hash(secret.as_bytes())
}

fn query_pairs(request: &Request) -> impl Iterator<Item = &str> {
    request.uri().query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty())
}

/// Any port, so that a forwarded one works. The name is what a rebinding page cannot forge.
fn is_our_host(host: &str) -> bool {
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

pub(crate) async fn guard(
    access: State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Result<Response, Error> {
    let headers = request.headers();
    let text =
        |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
    let forbidden = |message| Err(Error::new(StatusCode::FORBIDDEN, message));

    let Some(host) = text(header::HOST).filter(|host| is_our_host(host)) else {
        return forbidden(
            "Annals answers only as 127.0.0.1 or localhost. Use the address that it printed.",
        );
    };
    let origin = text(header::ORIGIN);
    if origin.is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
        return forbidden("Requests from other web pages are refused.");
    }
    let secret = &Secret::load(&access.paths)?;
    let is_read = request.method().is_safe();
    let offered =
        query_pairs(&request).find_map(|pair| pair.strip_prefix("token=")).filter(|_| is_read);
    let opens_page = page_key::is_visit(&request) && error::wants_page(&request);
    if let Some(signed_in) =
        offered.filter(|_| opens_page).and_then(|offered| access.sign_in(secret, offered, &request))
    {
        return Ok(signed_in);
    }

    let has_token = bearer(headers).or(offered).is_some_and(|it| same(it, &access.token(secret)));
    if has_token || request.uri().path().starts_with(ASSETS_PREFIX) {
        return Ok(until_signed_out(&access, secret, next.run(request).await));
    }
    if bearer(headers).is_some_and(|token| tokens::is_valid(&access.paths, token)) {
        read_only::check(&request)?;
        return Ok(next.run(request).await);
    }
    let (parts, body) = request.into_parts();
    let key = access.key_for(secret, &parts).await;
    let mut request = Request::from_parts(parts, body);
    match key.map(|key| key.check(&mut request)) {
        Some(Proof::Given) => Ok(until_signed_out(&access, secret, next.run(request).await)),
        Some(Proof::Pending) => Ok(page_key::loader(&request, None)),
        Some(Proof::Missing) | None => Err(Error::new(
            StatusCode::UNAUTHORIZED,
            "Run `annals` to sign this browser in. If it is signed in and another site linked here, paste the address into a new tab. A program sends `Authorization: Bearer TOKEN`, with a token from `annals service token create` or from the address that `annals` prints.",
        )),
    }
}

/// Ends a stream of events once `secret` has been replaced, since it is let in only once.
fn until_signed_out(access: &Arc<Access>, secret: &Secret, response: Response) -> Response {
    if response.headers().get(header::CONTENT_TYPE).is_none_or(|it| it != "text/event-stream") {
        return response;
    }
    let (token, access) = (access.token(secret), access.clone());
    let holds = move || Secret::load(&access.paths).is_ok_and(|now| access.token(&now) == token);
    response
        .map(|body| Body::from_stream(body.into_data_stream().take_while(move |_| ready(holds()))))
}

pub(crate) async fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_works_once_for_a_while_and_for_its_own_launch() {
        let home = tempfile::tempdir().unwrap();
        let paths = &Paths::at(home.path());
        let access = |launch: &str| Access::new(paths, Endpoint { port: 1, launch: launch.into() });
        let (server, secret) = (access("a"), &Secret::load(paths).unwrap());
        let (url, now) = (access("a").single_use_url().unwrap(), Utc::now().timestamp());
        let ticket = url.split_once("token=").unwrap().1;
        assert!(!access("b").use_ticket(secret, ticket, now));
        assert!(!server.use_ticket(secret, &format!("9{ticket}"), now));
        assert!(!server.use_ticket(secret, ticket, now + TICKET_SECONDS + 1));
        assert_eq!([(); 2].map(|()| server.use_ticket(secret, ticket, now)), [true, false]);
    }

    #[test]
    fn only_loopback_names_are_ours() {
        assert!(["127.0.0.1:4747", "LOCALHOST", "[::1]:80", "[::1]"].into_iter().all(is_our_host));
        assert!(
            !["example.test:4747", "localhost.example.test", "127.0.0.1:80@example.test", ""]
                .into_iter()
                .any(is_our_host)
        );
    }
}
