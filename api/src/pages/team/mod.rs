//! The team server's own pages.

/// Says whose shared copy is on show, if one is.
pub(super) fn copy_notice(_server: &crate::Server) -> maud::Markup {
    maud::html! {}
}
