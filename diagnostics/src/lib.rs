//! The health of Annals, and the snapshots that report it.
//!
//! Operations are counted from `tracing` spans and resources by a [`Monitor`]. Both are added up in
//! the home's `diagnostics` folder, which every process shares. From there, and from the read
//! models, an [`Outbox`] makes snapshots and sends them, if the person has named a collector.

mod error;
mod folder;
mod health;
mod monitor;
mod operations;
mod outbox;
pub mod preferences;
mod pressure;
mod processes;
mod queue;
mod snapshot;
mod state;
mod upload;
pub mod wording;

pub use error::{Error, Result};
pub use health::{Health, Lag, OperationHealth, health};
pub use monitor::{Monitor, Sample, Serving};
pub use operations::{counting_layer, measured, measured_request, save_counts};
pub use outbox::{Outbox, Round, Status};
pub use pressure::Pressure;
pub use processes::{Machine, Process};
pub use snapshot::accept;
