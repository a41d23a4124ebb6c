//! The log: append, read, subscribe, verify, erase, copy to another.
//!
//! There is one log per tenant, with gapless positions. Its events belong to streams, each with
//! one writer and its own hash chain. The store knows no vendor and no read model.
//!
//! [`Store`] connects, appends and reads. Every other job has a module whose functions take one.
//! Only this crate names the log's tables; other SQL goes through the `log_*` views.

mod append;
mod blockers;
pub mod bundle;
mod chain;
mod commit;
mod encode;
pub mod erase;
mod error;
pub mod import;
mod optimistic;
mod read;
mod reader;
pub mod replica;
mod session_locks;
mod signing;
pub mod sql;
mod store;
mod stream;
mod stream_reader;
mod subscribe;
pub mod tenants;
pub mod verify;

pub use annals_cluster::Endpoint;
pub use append::{Append, Appended};
pub use blockers::watch_blockers;
pub use encode::{EncodedEvent, encode};
pub use error::{Error, Result};
pub use read::RecordedEvent;
pub use reader::provide_reader;
pub use session_locks::SessionLocks;
pub use signing::{DeviceKey, is_signed};
pub use store::{Route, Store};
pub use stream::Stream;
pub use stream_reader::{StreamReader, adopt_restored_streams};
pub use subscribe::Subscription;
