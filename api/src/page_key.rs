//! The page key, which a browser must send on loopback in addition to its cookie.
//!
//! A browser sends a cookie to every port of a host, so any other local server gets ours. The page
//! key is kept in `localStorage`, which belongs to one port, and `page-key.js` sends it in a header.
//! Where a script cannot set a header, as for an image or a download, the address ends in a
//! signature that opens that address alone. A visit to a page can carry neither, so it is answered
//! with a loader that asks again with the key.

use axum::{
    extract::Request,
    http::{HeaderName, Method, header},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::hmac;

use crate::{Pages, access::same, error};

pub(crate) const HEADER: HeaderName = HeaderName::from_static("annals-key");
const SIGNATURE: &str = "signature=";

pub(crate) struct PageKey(String);

/// What a request that has the cookie shows of the key.
pub(crate) enum Proof {
    Given,
    /// The browser is opening an address, and can be sent the [`loader`].
    Pending,
    Missing,
}

impl PageKey {
    /// The one that goes with `cookie`, on the server that has `secret`.
    pub fn new(secret: &[u8], cookie: &str) -> Self {
        Self(sign(secret, cookie))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Takes a valid signature out of the request's address, since it is not for the handlers.
    pub fn check(&self, request: &mut Request) -> Proof {
        let offered = request.headers().get(HEADER).and_then(|key| key.to_str().ok());
        if offered.is_some_and(|key| same(key, &self.0)) {
            return Proof::Given;
        }
        let target = request.uri().path_and_query().map_or("", |it| it.as_str());
        let signed = target.rsplit_once(SIGNATURE);
        let Some((address, signature)) =
            signed.and_then(|(start, end)| Some((start.strip_suffix(['?', '&'])?, end)))
        else {
            return if is_visit(request) { Proof::Pending } else { Proof::Missing };
        };
        let is_valid =
            request.method().is_safe() && same(signature, &sign(self.0.as_bytes(), address));
        match address.parse() {
            Ok(address) if is_valid => {
                *request.uri_mut() = address;
                Proof::Given
            }
            _ => Proof::Missing,
        }
    }
}

fn sign(key: &[u8], text: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key);
    BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&key, text.as_bytes()))
}

/// Whether a browser is opening the address in a tab.
pub(crate) fn is_visit(request: &Request) -> bool {
    let accepted = request.headers().get(header::ACCEPT).and_then(|types| types.to_str().ok());
    request.method() == Method::GET && accepted.is_some_and(|types| types.contains("text/html"))
}

/// A page with nothing in it but `loader.js`. It hands the browser `key` when that signs in.
pub(crate) fn loader(request: &Request, key: Option<&PageKey>) -> Response {
    let pages = request.extensions().get::<&dyn Pages>();
    let page =
        pages.map(|pages| pages.loader(error::wants_page(request), key.map(PageKey::as_str)));
    axum::response::Html(page.unwrap_or_default()).into_response()
}
