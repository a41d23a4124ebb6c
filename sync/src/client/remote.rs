//! The server, over HTTP.

use std::time::Duration;

use annals_config::{Paths, Settings, is_loopback};
use annals_domain::{TenantId, text};
use annals_eventstore::{
    DeviceKey,
    replica::{Batch, BatchRequest, SyncCursor, Window},
};
use reqwest::{Certificate, Method, RequestBuilder, Url, header, redirect};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Error, Result,
    exchange::{self, LogSource},
    wire::{Action, ActionResult, Grant, SIGNATURE_HEADER, VerifiedCopy, upload_digest},
};

const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// An upload is answered once it is projected, and an erasure once it is done.
const ANSWER_WITHIN: Duration = Duration::from_secs(300);

/// A team server.
#[derive(Clone)]
pub struct Remote {
    http: reqwest::Client,
    /// Its origin.
    pub url: String,
    pub(super) token: Option<String>,
    /// The shared copy that is read or written, in place of the person's own log.
    copy: Option<TenantId>,
}

/// The origin of a server's address. Plain HTTP is refused, except to loopback.
pub fn origin_of(address: &str) -> Result<String> {
    let address = address.trim();
    let whole = if address.contains("://") { address.into() } else { format!("https://{address}") };
    match Url::parse(&whole) {
        Ok(url) if url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url) => {
            Ok(url.origin().ascii_serialization())
        }
        Ok(url) if url.scheme() == "http" => Err(Error::invalid(format!(
            "{} is plain HTTP, over which anyone on the way could read your history. Use https://",
            url.origin().ascii_serialization()
        ))),
        _ => Err(Error::invalid(
            "that is not a server's address. Give one such as https://annals.example.com",
        )),
    }
}

impl Remote {
    /// The server that this machine is signed in to.
    pub fn of(paths: &Paths) -> Result<Self> {
        let account = super::account(paths)?;
        Ok(Self {
            token: account.token,
            ..Self::new(paths, &account.server, account.authority.as_deref())?
        })
    }

    pub(super) fn new(paths: &Paths, address: &str, authority: Option<&str>) -> Result<Self> {
        if Settings::load(paths)?.offline_mode {
            return Err(Error::Offline);
        }
        let url = origin_of(address)?;
        // A redirect could lead to plain HTTP, or take the body to another host.
        let mut builder = reqwest::Client::builder().redirect(redirect::Policy::none());
        if url.starts_with("http:") {
            // Loading the system's certificates is slow, and fails where there are none.
            builder = builder.tls_certs_only([]);
        }
        if Url::parse(&url).is_ok_and(|url| is_loopback(&url)) {
            builder = builder.no_proxy();
        }
        if let Some(pem) = authority {
            let certificates =
                Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
            builder = builder.tls_certs_only(certificates.ok_or_else(|| {
                Error::invalid("the file given as --ca holds no certificate in PEM")
            })?);
        }
        let http = builder.connect_timeout(CONNECT_WITHIN).read_timeout(ANSWER_WITHIN).build();
        let http = http.map_err(|cause| {
            Error::invalid(format!("cannot set HTTPS up: {}", cause_of(&cause)))
        })?;
        Ok(Self { http, url, token: None, copy: None })
    }

    /// Reads `/team/v1/NAME`.
    pub async fn get<T: DeserializeOwned>(&self, name: &str, query: &impl Serialize) -> Result<T> {
        let query = serde_urlencoded::to_string(query).map_err(Error::invalid)?;
        self.decode(
            &self.send(self.request(Method::GET, &format!("/team/v1/{name}?{query}"))).await?,
        )
    }

    /// Reads `/api/v1/PATH`, which is as on a person's own machine.
    pub async fn report(&self, path: &str) -> Result<String> {
        let body = self.send(self.request(Method::GET, &format!("/api/v1/{path}"))).await?;
        Ok(String::from_utf8_lossy(&body).into())
    }

    /// Asks the server to carry out `action`.
    pub async fn act(&self, action: &Action) -> Result<ActionResult> {
        self.post("/team/v1/actions", action).await
    }

    /// Downloads the copy of `grant` and checks it here, so that the server need not be trusted.
    pub async fn verify(&self, grant: &Grant) -> Result<VerifiedCopy> {
        exchange::verify_copy(&self.for_copy(grant.copy), grant).await
    }

    pub(super) fn for_copy(&self, copy: Option<TenantId>) -> Self {
        Self { copy, ..self.clone() }
    }

    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        self.decode(&self.post_for_bytes(path, body).await?)
    }

    /// Sends a packed batch, and returns the number of its events that were new.
    pub(super) async fn upload(&self, packed: Vec<u8>, key: &DeviceKey) -> Result<usize> {
        let request = self.request(Method::POST, "/sync/v1/events");
        let request = request.header(SIGNATURE_HEADER, key.sign(&upload_digest(&packed)));
        self.decode(&self.send(request.body(packed)).await?)
    }

    async fn post_for_bytes(&self, path: &str, body: &impl Serialize) -> Result<Vec<u8>> {
        let request =
            self.request(Method::POST, path).header(header::CONTENT_TYPE, "application/json");
        self.send(request.body(serde_json::to_vec(body).map_err(Error::invalid)?)).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let copy = self.copy.map(|copy| format!("?copy={copy}")).unwrap_or_default();
        let request = self.http.request(method, format!("{}{path}{copy}", self.url));
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Vec<u8>> {
        #[derive(Deserialize)]
        struct Failure {
            error: String,
        }
        let unreachable = |cause: reqwest::Error| match cause_of(&cause) {
            cause if cause.contains("certificate") => Error::invalid(format!(
                "{} is not trusted: {cause}. If it has a private authority, give that to `annals login --ca FILE`",
                self.url
            )),
            cause => Error::Unreachable(format!(
                "cannot reach {}: {cause}. Check the address and the network",
                self.url
            )),
        };
        let (mut response, mut body) = (request.send().await.map_err(unreachable)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend(chunk);
            if body.len() > Batch::MAX_BYTES {
                return Err(Error::Refused(
                    502,
                    format!("{} sent more than {} MB at once", self.url, Batch::MAX_BYTES >> 20),
                ));
            }
        }
        let status = response.status();
        if status.is_success() {
            return Ok(body);
        }
        let said =
            serde_json::from_slice(&body).map(|Failure { error }| text::one_line(&error, 1000));
        Err(match (status.as_u16(), said) {
            (408 | 429 | 500.., said) => {
                let said = said.unwrap_or_else(|_| status.to_string());
                Error::Unreachable(format!(
                    "{} cannot answer right now: {}",
                    self.url,
                    said.trim_end_matches('.')
                ))
            }
            (401, Ok(said)) => {
                Error::Refused(401, format!("{} with `annals login`", said.trim_end_matches('.')))
            }
            (status, Ok(said)) => Error::Refused(status, said),
            (413, _) => Error::Refused(
                413,
                format!(
                    "a proxy in front of {} refuses a request this large. Raise its limit to 128 MB",
                    self.url
                ),
            ),
            _ => self.not_an_annals_server(),
        })
    }

    fn decode<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T> {
        serde_json::from_slice(json).map_err(|_| self.not_an_annals_server())
    }

    fn not_an_annals_server(&self) -> Error {
        Error::Refused(
            502,
            format!(
                "{} did not answer like an Annals server of this version. Check the address",
                self.url
            ),
        )
    }
}

fn cause_of(error: &reqwest::Error) -> String {
    let causes =
        std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

impl LogSource for Remote {
    async fn window(&self, after: &SyncCursor) -> Result<Option<Window>> {
        self.post("/sync/v1/window", after).await
    }

    async fn batch(&self, wanted: &BatchRequest) -> Result<Vec<u8>> {
        self.post_for_bytes("/sync/v1/batch", wanted).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_only() {
        for (given, origin) in [
            (" Annals.Example.com/signin#link=x ", Some("https://annals.example.com")),
            ("http://127.0.0.1:4748/", Some("http://127.0.0.1:4748")),
            ("http://[::1]:1", Some("http://[::1]:1")),
            ("http://LOCALHOST", Some("http://localhost")),
            ("http://annals.example.com", None),
            ("http://127.0.0.1.example.com", None),
            ("http://127.0.0.1@example.com", None),
            ("ftp://127.0.0.1", None),
            ("", None),
        ] {
            assert_eq!(origin_of(given).ok().as_deref(), origin, "{given}");
        }
    }
}
