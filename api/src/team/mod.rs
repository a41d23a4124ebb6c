//! The team server.

/// Who is looking.
pub struct Visitor {
    pub(crate) writer: annals_eventstore::Store,
}
