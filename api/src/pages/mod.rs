//! The pages, and under `/ui` the pieces of them that load as they are needed.

mod audit;
mod crew;
mod diagnostics;
mod files;
mod home;
mod layout;
mod library;
mod presence;
mod replay;
mod runs;
mod search;
mod sharing;
mod sidebar;
pub(crate) mod team;
mod usage;

use axum::{
    Router,
    middleware::from_fn,
    response::{IntoResponse, Response},
    routing::get,
};
pub(crate) use layout::failure;
use maud::Markup;

use crate::new_history::before_page;

/// On a person's own machine.
pub(crate) fn routes() -> Router {
    reports()
        .merge(audit::routes().route_layer(from_fn(before_page)))
        .merge(crew::routes())
        .merge(diagnostics::routes())
        .merge(files::routes().route_layer(from_fn(before_page)))
        .merge(library::routes())
        .merge(runs::routes())
        .merge(sharing::routes())
}

/// Those that only read the store, which the team server serves too.
pub(crate) fn reports() -> Router {
    Router::new()
        .route("/", get(home::page))
        .route("/sessions", get(usage::sessions_page))
        .route("/sessions/{session}", get(replay::page))
        .route("/steps/{stream}/{version}", get(replay::follow_link))
        .route("/search", get(search::page))
        .route("/usage", get(usage::page))
        .route("/ui/sidebar", get(sidebar::piece))
        .route("/ui/palette", get(search::palette))
        .route("/ui/hits", get(search::more_hits))
        .route("/ui/sessions/{session}/header", get(replay::header_piece))
        .route("/ui/sessions/{session}/steps", get(replay::rows_piece))
        .route("/ui/sessions/{session}/steps/{step}", get(replay::detail_piece))
        .merge(audit::reports().route_layer(from_fn(before_page)))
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
