//! Fetching a page as text.

use std::{sync::Arc, time::Duration};

use annals_domain::text;
use reqwest::{Url, header};
use serde::Deserialize;

use super::{
    call::PreparedCall,
    context::ToolContext,
    output::{ToolOutput, ToolResult},
};
use crate::{
    gate::Tool,
    util::{http, off_thread},
};

const MAX_BYTES: usize = 2 << 20;
const MAX_REDIRECTS: usize = 5;
const FETCH_TIMEOUT: Duration = Duration::from_secs(60);
const COLUMNS: usize = 160;

#[derive(Deserialize)]
pub(super) struct FetchArgs {
    url: String,
}

pub(super) fn fetch(
    context: Arc<ToolContext>,
    FetchArgs { url }: FetchArgs,
) -> ToolResult<PreparedCall> {
    let url = http::reachable(&url, context.config.is_offline).map_err(ToolOutput::refused)?;
    let (subject, warning) =
        (url.to_string(), format!("it sends a request to {}", url.origin().ascii_serialization()));
    let mut prepared = PreparedCall::new(Tool::WebFetch, &subject, async move {
        let page = async {
            tokio::time::timeout(FETCH_TIMEOUT, page(url))
                .await
                .map_err(|_| format!("No answer within {} s.", FETCH_TIMEOUT.as_secs()))?
        };
        context.unless_stopped(page).await
    });
    (prepared.request.call.is_opaque, prepared.request.warning) = (true, Some(warning));
    Ok(prepared)
}

async fn page(mut url: Url) -> ToolResult {
    let (client, fault) = (http::client(&url)?, |error: reqwest::Error| {
        format!("It could not be fetched: {}.", http::cause(&error))
    });
    for _ in 0..=MAX_REDIRECTS {
        let mut response = client.get(url.clone()).send().await.map_err(fault)?;
        let field = |name| response.headers().get(name).and_then(|it| it.to_str().ok());
        let status = response.status();
        if let Some(next) = field(header::LOCATION)
            .and_then(|it| url.join(it).ok())
            .filter(|_| status.is_redirection())
        {
            // Permission was given for this host only.
            if next.origin() != url.origin() {
                return Ok(ToolOutput::ok(format!(
                    "This address leads to another site. Fetch that one if you want it: {next}"
                )));
            }
            url = next;
            continue;
        }
        let (kind, mut body) =
            (field(header::CONTENT_TYPE).unwrap_or("text/plain").to_lowercase(), Vec::new());
        if !["text/", "json", "xml", "javascript", "yaml"].iter().any(|it| kind.contains(it)) {
            return Err(format!("It is not text, but {kind}.").into());
        }
        while body.len() <= MAX_BYTES
            && let Some(chunk) = response.chunk().await.map_err(fault)?
        {
            body.extend(chunk);
        }
        let ending = if body.len() > MAX_BYTES { "\n[Only the first 2 MB were read.]" } else { "" };
        let text = off_thread(move || {
            let rendered = kind
                .contains("html")
                .then(|| html2text::from_read(&body[..], COLUMNS).ok())
                .flatten();
            text::without_nul(&rendered.unwrap_or_else(|| String::from_utf8_lossy(&body).into()))
        });
        let text = text.await? + ending;
        return Ok(if status.is_success() {
            ToolOutput::ok(text)
        } else {
            ToolOutput::failed(format!("{status}\n{text}"))
        });
    }
    Err(format!("It redirects over {MAX_REDIRECTS} times.").into())
}
