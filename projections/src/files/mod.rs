//! What sessions did to files.

use annals_eventstore::{Recorded, Result, Store, sql::Transaction};

/// Raising it has the projection rebuilt.
pub(crate) const VERSION: i32 = 1;
/// Each has `tenant` and `session` columns.
pub(crate) const TABLES: &[&str] = &[];

/// Takes events in the order of the log. After an erasure, a session's come again by themselves.
pub(crate) async fn fold(
    _store: &Store,
    _db: &Transaction<'_>,
    _events: &[Recorded],
) -> Result<()> {
    Ok(())
}
