//! The log: append, read, subscribe, verify, erase.
//!
//! There is one log per tenant, with gapless positions. Its events belong to streams, each with
//! one writer and its own hash chain. The store knows no vendor and no read model.

mod append;
mod chain;
mod commit;
mod erase;
mod error;
mod progress;
mod read;
mod seal;
pub mod sql;
mod store;
mod stream;
mod subscribe;
mod tombstones;
mod verify;

pub use annals_cluster::Endpoint;
pub use append::{Append, Appended, Bulk};
pub use error::{Error, Result};
pub use progress::{Cursor, Original, Revision, SeenFile};
pub use read::Recorded;
pub use seal::{Sealed, seal};
pub use store::{ImportLock, Store};
pub use stream::Stream;
pub use subscribe::Subscription;
pub use verify::{Fault, Verification};
