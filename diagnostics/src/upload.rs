//! Posts one snapshot to a collector.

use std::time::Duration;

use annals_config::Paths;
use annals_domain::{diagnostics::Envelope, text};
use reqwest::{Client, StatusCode, Url, header::CONTENT_TYPE, redirect::Policy};

use crate::folder::json;

const TIMEOUT: Duration = Duration::from_secs(20);

/// Why the collector did not accept a snapshot.
pub(crate) enum UploadError {
    /// It will never accept this snapshot, though it may accept others.
    Refused(String),
    /// A later attempt may succeed.
    Failed(String),
}

pub(crate) struct Collector {
    client: Client,
    pub url: Url,
    /// This device's token, if the collector is the team server that it is signed in to.
    token: Option<String>,
}

impl Collector {
    pub fn new(paths: &Paths, url: &Url) -> Result<Self, UploadError> {
        // A redirect would send the snapshot to an address that the user did not name.
        let builder = Client::builder()
            .user_agent(concat!("annals/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .timeout(TIMEOUT);
        let builder = if annals_config::is_loopback(url) { builder.no_proxy() } else { builder };
        let token = annals_config::team::token_for(paths, url.as_str());
        Ok(Self { client: builder.build().map_err(unreachable)?, url: url.clone(), token })
    }

    pub async fn post(&self, envelope: &Envelope) -> Result<(), UploadError> {
        let mut request = self.client.post(self.url.clone()).body(json(envelope));
        request = request.header(CONTENT_TYPE, "application/json");
        request = request.header("idempotency-key", envelope.id.to_string());
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let mut response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        // A conflict says that an earlier attempt got through.
        if status.is_success() || status == StatusCode::CONFLICT {
            return Ok(());
        }
        let start = response.chunk().await.ok().flatten().unwrap_or_default();
        let said = serde_json::from_slice::<serde_json::Value>(&start).unwrap_or_default();
        let why = said["error"].as_str().map(|why| format!(" ({})", text::one_line(why, 200)));
        let reason = format!("it answered {status}{}", why.unwrap_or_default());
        Err(match status {
            StatusCode::UNPROCESSABLE_ENTITY => UploadError::Refused(reason),
            _ => UploadError::Failed(reason),
        })
    }
}

fn unreachable(error: reqwest::Error) -> UploadError {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    UploadError::Failed(causes.last().map(ToString::to_string).unwrap_or_default())
}
