//! The health of Annals, and the snapshots that report it.
//!
//! Operations are counted from `tracing` spans, and resources by a [`Monitor`]. Both are added up
//! in the home's `diagnostics` folder, which every process shares. An [`Outbox`] makes snapshots
//! from that folder and the read models, and sends them if the user has named a collector.

mod error;
mod folder;
mod health;
mod monitor;
mod operations;
mod outbox;
mod pressure;
mod processes;
mod queue;
mod serving;
pub mod settings;
mod snapshot;
mod state;
mod upload;
pub mod wording;

pub use error::{Error, Result};
pub use health::{Health, OperationHealth, ProjectionLag, health};
pub use monitor::Monitor;
pub use operations::{counting_layer, measured, measured_request};
pub use outbox::{Outbox, SnapshotsSent, Status};
pub use pressure::Pressure;
pub use processes::{Machine, Process};
pub use serving::{Sample, ServeProcess};
pub use snapshot::accept;
pub use state::save_counts;
