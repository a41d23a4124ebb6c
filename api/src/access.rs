//! Who may use the server. Any web page can send requests to loopback, and so can other users.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};

use crate::{
    ASSETS_PREFIX, Result,
    error::{self, Error},
    page_key::{self, PageKey, Proof},
};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The secrets of one launch.
pub struct Access {
    port: u16,
    token: String,
    /// For opening the browser: other users can read a program's arguments.
    ticket: String,
    ticket_used: AtomicBool,
    /// Other local servers are sent this too, so it counts only together with the page key.
    cookie: String,
    page_key: PageKey,
}

impl Access {
    /// New secrets, for a server on `port` of the loopback address.
    pub fn new(port: u16) -> std::io::Result<Self> {
        let secret = || {
            let mut bytes = [0; 32];
            getrandom::fill(&mut bytes)
                .map_err(|error| std::io::Error::other(error.to_string()))?;
            Ok::<_, std::io::Error>(blake3::Hash::from(bytes).to_hex()[..32].to_owned())
        };
        let (token, ticket, cookie) = (secret()?, secret()?, secret()?);
        let page_key = PageKey::new(token.as_bytes(), &cookie);
        Ok(Self { port, token, ticket, ticket_used: AtomicBool::new(false), cookie, page_key })
    }

    /// The address that lets in whoever has it, for as long as the server runs.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    /// An address that works once.
    pub fn single_use_url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.ticket)
    }

    /// Cookies do not tell ports apart, so two servers would otherwise sign each other out.
    fn cookie_name(&self) -> String {
        format!("annals_{}", self.port)
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        cookie(headers, &self.cookie_name()).is_some_and(|value| same(value, &self.cookie))
    }

    fn sign_in(&self, offered: &str, request: &Request) -> Option<Response> {
        let is_ticket =
            same(offered, &self.ticket) && !self.ticket_used.swap(true, Ordering::Relaxed);
        (is_ticket || same(offered, &self.token)).then(|| {
            let cookie = format!(
                "{}={}; Path=/; HttpOnly; SameSite=Strict",
                self.cookie_name(),
                self.cookie
            );
            let loader = page_key::loader(request, Some(&self.page_key));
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
    mut request: Request,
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
    let is_read = request.method().is_safe();
    let offered =
        query_pairs(&request).find_map(|pair| pair.strip_prefix("token=")).filter(|_| is_read);
    let opens_page = page_key::is_visit(&request) && error::wants_page(&request);
    if let Some(signed_in) =
        offered.filter(|_| opens_page).and_then(|offered| access.sign_in(offered, &request))
    {
        return Ok(signed_in);
    }

    let has_token = bearer(headers).or(offered).is_some_and(|token| same(token, &access.token));
    if has_token || request.uri().path().starts_with(ASSETS_PREFIX) {
        return Ok(next.run(request).await);
    }
    match access.has_cookie(headers).then(|| access.page_key.check(&mut request)) {
        Some(Proof::Given) => Ok(next.run(request).await),
        Some(Proof::Pending) => Ok(page_key::loader(&request, None)),
        Some(Proof::Missing) | None => Err(Error::new(
            StatusCode::UNAUTHORIZED,
            "Open the address that `annals` printed when it started, or send its token as `Authorization: Bearer TOKEN`. Each start has a new one.",
        )),
    }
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
    fn only_loopback_names_are_ours() {
        assert!(["127.0.0.1:4747", "LOCALHOST", "[::1]:80", "[::1]"].into_iter().all(is_our_host));
        assert!(
            !["example.test:4747", "localhost.example.test", "127.0.0.1:80@example.test", ""]
                .into_iter()
                .any(is_our_host)
        );
    }
}
