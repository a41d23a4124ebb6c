//! The pages, and under `/ui` the pieces of them that load as they are needed.
//!
//! They are rendered from templates that escape by default, and every asset is in the binary.

mod address;
mod assets;
mod audit;
mod diagnostics;
mod digest;
mod export;
mod files;
mod home;
mod layout;
mod library;
mod overview;
mod presence;
mod render;
mod replay;
mod runs;
mod search;
mod sharing;
mod sidebar;
mod team;
mod usage;
mod workers;

use annals_api::Error;
use axum::{
    Router,
    response::{IntoResponse, Response},
    routing::get,
};
use maud::{Markup, html};

#[cfg(fuzzing)]
pub use render::render_every_way;

/// The pages, for `annals_api` to serve.
pub struct Web;

impl annals_api::Pages for Web {
    fn local(&self) -> Router {
        let local = [
            audit::routes,
            diagnostics::routes,
            files::routes,
            library::routes,
            runs::routes,
            sharing::routes,
            workers::routes,
        ];
        let own = reports().route("/usage/outcomes", get(usage::outcomes::page));
        local.into_iter().fold(own, |all, routes| all.merge(routes()))
    }

    fn team(&self) -> Router {
        reports().merge(team::routes())
    }

    fn sign_in(&self) -> Router {
        team::open_routes()
    }

    fn assets(&self) -> Router {
        assets::routes()
    }

    fn failure(&self, error: &Error) -> String {
        layout::failure(error).into()
    }

    fn loader(&self, is_page: bool, new_key: Option<&str>) -> String {
        let page = html! {
            (maud::DOCTYPE)
            meta charset="utf-8";
            link rel="icon" href=(assets::address("icon.svg"));
            noscript { "Annals needs JavaScript." }
            script src=(assets::address("loader.js")) data-page[is_page] data-key=[new_key] {}
        };
        page.into()
    }

    fn login_callback(&self) -> String {
        team::callback_page().into()
    }

    fn export(&self) -> &'static dyn annals_app::export::Renderer {
        &export::Html
    }
}

/// The pages that only read the store, which the team server serves too.
fn reports() -> Router {
    // Loading grammars takes long enough to be felt on the first page.
    std::thread::spawn(render::warm_up);
    Router::new()
        .route("/", get(home::page))
        .route("/sessions", get(usage::sessions_page))
        .route("/sessions/{session}", get(replay::page))
        .route("/steps/{stream}/{version}", get(replay::follow_link))
        .route("/search", get(search::page))
        .route("/digest", get(digest::page))
        .route("/usage", get(usage::page))
        .route("/ui/overview", get(overview::piece))
        .route("/ui/sidebar", get(sidebar::piece))
        .route("/ui/palette", get(search::palette))
        .route("/ui/hits", get(search::more_hits))
        .route("/ui/sessions/{session}/header", get(replay::header_piece))
        .route("/ui/sessions/{session}/steps", get(replay::rows_piece))
        .route("/ui/sessions/{session}/steps/{step}", get(replay::detail_piece))
        .merge(audit::reports())
        .merge(diagnostics::reports())
        .merge(files::reports())
}

/// A piece of a list, with the address of the piece that follows it.
struct Piece(Markup, Option<String>);

impl IntoResponse for Piece {
    fn into_response(self) -> Response {
        (self.1.map(|next| [("annals-next", next)]), self.0).into_response()
    }
}
