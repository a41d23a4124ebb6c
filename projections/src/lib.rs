//! The read models, and the runner that keeps them up with the log.
//!
//! Some fold events: the ledger, which decides what counts once, and the indexes of text, files
//! and secrets. The timeline, usage, audit, diagnostics and session cards are then folded
//! from the ledger for each session that changed. All are functions of the set of events,
//! so neither the order of import nor a rebuild changes an answer.

pub mod agents;
pub mod audit;
mod batch;
pub mod brief;
pub mod calendar;
pub mod diagnostics;
pub mod erasure;
pub mod files;
mod filter;
mod follow;
pub mod incidents;
mod ledger;
pub mod limits;
pub mod outline;
mod projection;
mod recompute;
mod runner;
pub mod search;
mod secrets;
pub mod sessions;
pub mod timeline;
pub mod usage;

pub use filter::Filter;
pub use follow::follow;
pub use ledger::Standing;
pub use projection::Projection;
pub use runner::{advance, catch_up, lag, rebuild};
pub use secrets::{known_secrets, last_secret_learned, masker};
