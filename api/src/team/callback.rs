//! The page on loopback to which a browser brings `annals login` its code.
//!
//! Anything on this machine can post to it. That does no harm: a code is of use only together with
//! the verifier that the command keeps to itself.

use std::{io, net::Ipv4Addr};

use axum::{Router, extract::DefaultBodyLimit, http::StatusCode, middleware, routing::get};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
};

use crate::{Pages, access, error::Error};

/// A code, and where to say why it did not work.
pub type Delivery = (String, oneshot::Sender<Option<String>>);

/// Listens on a free port, which it returns, for as long as the runtime runs.
pub async fn listen(
    pages: &'static dyn Pages,
    deliveries: mpsc::Sender<Delivery>,
) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    let deliver = async move |code: String| {
        let (reply, verdict) = oneshot::channel();
        drop(deliveries.send((code, reply)).await);
        match verdict.await {
            Ok(None) => Ok(()),
            Ok(Some(reason)) => Err(Error::bad_request(reason)),
            Err(_) => Err(Error::new(
                StatusCode::GONE,
                "`annals login` is no longer waiting. Run it again.",
            )),
        }
    };
    let router = Router::new()
        .route(
            "/callback",
            get(async move || axum::response::Html(pages.login_callback())).post(deliver),
        )
        .merge(pages.assets())
        .layer(DefaultBodyLimit::max(1024))
        .layer(middleware::map_response(access::harden));
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(port)
}
