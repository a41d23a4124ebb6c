//! The log: append, read, subscribe, verify, erase, copy to another.
//!
//! There is one log per tenant, with gapless positions. Its events belong to streams, each with
//! one writer and its own hash chain. The store knows no vendor and no read model.

mod append;
mod blockers;
mod bulk;
mod bundle;
mod chain;
mod commit;
mod connection;
mod copy;
mod erase;
mod error;
mod import_lock;
mod kept;
mod optimistic;
mod progress;
mod read;
mod replica;
mod seal;
mod session_locks;
mod signing;
pub mod sql;
mod store;
mod stream;
mod stream_reader;
mod subscribe;
mod tenants;
mod verify;

pub use annals_cluster::Endpoint;
pub use append::{Append, Appended};
pub use bulk::Bulk;
#[cfg(fuzzing)]
pub use bundle::read_bundle;
pub use bundle::{BundleError, Bundling, ImportedBundle, is_bundle, travels};
pub use erase::{
    Erasure, ErasureStage, Forgetting, Forgotten, Reclaimed, Redacted, UnfinishedErasure,
};
pub use error::{Error, Result};
pub use import_lock::ImportLock;
pub use kept::Kept;
pub use progress::{Cursor, Original, Revision, SeenFile};
pub use read::Recorded;
pub use replica::{
    Accepted, Batch, BatchError, Checked, Cleaner, Mark, Owed, Refusal, StreamHead, Wanted, Window,
};
pub use seal::{Sealed, seal};
pub use session_locks::SessionLocks;
pub use signing::{DeviceKey, is_signed};
pub use store::Store;
pub use stream::Stream;
pub use stream_reader::{StreamReader, adopt_restored_streams};
pub use subscribe::Subscription;
pub use tenants::Route;
pub use verify::{Fault, Seal, SealError, Verification};
