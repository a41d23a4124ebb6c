//! The transport of MCP's first version, which the SDK has dropped and many servers still use: a
//! stream of server-sent events, whose first one names the address to post requests to.

use std::future::ready;

use futures_util::{Sink, Stream, StreamExt, sink};
use reqwest::{Client, Url, header::HeaderMap};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use sse_stream::SseStream;

use super::connection::Fault;

pub(super) async fn open(
    client: Client,
    url: Url,
    headers: HeaderMap,
) -> Result<
    (
        impl Sink<ClientJsonRpcMessage, Error = reqwest::Error> + Send + Unpin + 'static,
        impl Stream<Item = ServerJsonRpcMessage> + Send + Unpin + 'static,
    ),
    Fault,
> {
    let get =
        client.get(url.clone()).headers(headers.clone()).header("accept", "text/event-stream");
    let bytes = get.send().await?.error_for_status()?.bytes_stream();
    let mut events = Box::pin(SseStream::from_bytes_stream(bytes));
    let first =
        events.next().await.transpose()?.filter(|it| it.event.as_deref() == Some("endpoint"));
    let endpoint = url.join(&first.and_then(|it| it.data).ok_or("it named no endpoint")?)?;
    if endpoint.origin() != url.origin() {
        return Err("its endpoint is on another site, which must not get its headers".into());
    }
    let requests = sink::unfold((), move |(), message: ClientJsonRpcMessage| {
        let post = client.post(endpoint.clone()).headers(headers.clone()).json(&message);
        async { post.send().await?.error_for_status().map(drop) }
    });
    let replies = events
        .take_while(|event| ready(event.is_ok()))
        .filter_map(|event| ready(event.ok().and_then(|it| serde_json::from_str(&it.data?).ok())));
    Ok((Box::pin(requests), replies))
}
