//! Sync between a person's machines, sharing with an organisation, and the team server's rules.
//!
//! [`client`] is a machine's side and [`server`] the other; [`wire`] is what passes between them.
//! There is no routing and no markup here.

pub mod client;
pub mod erasure;
mod error;
mod exchange;
mod secret;
pub mod server;
pub mod wire;

pub use error::{Error, Result};
pub use exchange::packed_batch;
