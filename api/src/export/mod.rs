//! A session as a document.

use std::io;

use annals_eventstore::Store;
use annals_projections::{calendar::Zone, sessions::Session};

/// The kinds of document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Markdown.
    Markdown,
    /// One HTML file that needs nothing else.
    Html,
}

/// How to export.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// As what.
    pub format: Format,
    /// Whether to leave secrets unmasked.
    pub reveal: bool,
    /// The zone of the times shown.
    pub zone: Zone,
}

/// Writes `session` to `out`. The outer error is the store's, the inner one the writer's.
pub async fn write(
    _store: &Store,
    _session: &Session,
    _options: Options,
    _out: &mut (impl io::Write + Send),
) -> annals_eventstore::Result<io::Result<()>> {
    Ok(Ok(()))
}
