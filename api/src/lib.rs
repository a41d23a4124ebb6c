//! The HTTP servers, the JSON API, MCP and the team server's protocol, as thin calls to `annals_app`.
//!
//! The pages are served from here, but are written elsewhere and handed in as [`Pages`]. So neither
//! this crate nor the command line is built again when a page changes.

mod access;
mod error;
pub mod mcp;
mod page_key;
pub mod params;
mod peer;
mod read_only;
pub mod team;
mod v1;

use std::sync::Arc;

use annals_app::{App, ImportWait, export::Renderer};
use axum::{
    Extension, Router,
    extract::{Request, State},
    middleware,
};
use tokio::net::TcpListener;

pub use access::Access;
pub use error::{Error, Result};
pub use v1::{LibraryScope, RequestedLibrary};

/// The start of the address of every style sheet, script and icon. They need no sign-in.
pub const ASSETS_PREFIX: &str = "/assets/";

/// The context of a request, which handlers take as an argument.
pub type RequestApp = Extension<App>;

/// All that is written in HTML.
pub trait Pages: Sync {
    /// The pages of a person's own machine.
    fn local(&self) -> Router;
    /// The pages of the team server, for someone who is signed in.
    fn team(&self) -> Router;
    /// The team server's sign-in page.
    fn sign_in(&self) -> Router;
    /// The style sheets, scripts and icon.
    fn assets(&self) -> Router;
    /// The page that reports `error`.
    fn failure(&self, error: &Error) -> String;
    /// The page that asks for its own address again with the page key, and stores `new_key` first.
    fn loader(&self, is_page: bool, new_key: Option<&str>) -> String;
    /// The page that ends `annals login` in a browser.
    fn login_callback(&self) -> String;
    /// What renders an export as HTML.
    fn export(&self) -> &'static dyn Renderer;
}

/// The pages, as a handler or a layer takes them.
type RequestPages = Extension<&'static dyn Pages>;

/// Answers a person's requests on `listener`, until dropped.
pub async fn serve(
    app: App,
    pages: &'static dyn Pages,
    access: Access,
    listener: TcpListener,
) -> std::io::Result<()> {
    let router = Router::new()
        .nest("/api/v1", v1::local())
        .merge(pages.local())
        .merge(pages.assets())
        .layer(middleware::map_request_with_state(app, add_context))
        .layer(middleware::from_fn_with_state(Arc::new(access), access::guard))
        .layer(middleware::from_fn(error::present))
        .layer(middleware::from_fn(v1::measure))
        .layer(middleware::map_response(access::harden))
        .layer(Extension(pages));
    axum::serve(listener, router.into_make_service_with_connect_info::<peer::Peer>()).await
}

async fn add_context(app: State<App>, mut request: Request) -> Request {
    let import_wait = match request.uri().path() {
        path if path.starts_with("/api/") => ImportWait::Always,
        _ if error::wants_page(&request) => ImportWait::IfShort,
        // A further piece of a page, which has just looked.
        _ => ImportWait::Never,
    };
    request.extensions_mut().insert(app.for_request(import_wait));
    request
}
