//! What an import needs of the store: its lock, large appends, and the cursors, originals and files
//! that it keeps beside the events.

mod batch;
mod lock;
mod original_files;
pub(crate) mod originals;
mod progress;
mod withheld;

pub use batch::{ImportBatch, append, append_and_return};
pub(crate) use lock::{BEGIN_HOLDING_LOCKS, is_true};
pub use lock::{ImportLock, lock, lock_or_give_up};
pub use original_files::{OriginalFile, original_files};
pub use originals::read_original;
pub use progress::{
    Cursor, Revision, SeenFile, add_exclusion_verdicts, exclusion_verdicts, first_events,
    lengths_read, outdated_sources, paths_of, revisions, seen_files, sessions_of, source_notes,
    vacuum_cursors,
};
pub use withheld::{add_withheld, forgotten_secrets, mark_forgotten, withhold};
