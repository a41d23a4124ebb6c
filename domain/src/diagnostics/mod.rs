//! The diagnostics snapshot, the allowlist that it is checked against, and a collector's totals.
//!
//! Nothing recorded is ever copied into a snapshot. Its only strings are words from the closed
//! lists in [`allowlist`], version numbers, and model names as the shipped price table spells them.

pub mod allowlist;
mod fleet;
mod snapshot;
#[cfg(test)]
mod tests;
mod validate;

pub use fleet::{Fleet, FleetModel, FleetOperation};
pub use snapshot::{
    Calls, Envelope, ExternalTool, LanguageUse, Level, LongSession, MAX_LIST, ModelName, ModelRuns,
    ModelUse, Operation, PERIOD_DAYS, ResourceUse, SCHEMA_VERSION, Sessions, Snapshot,
    SystemProfile, Version, Workspaces,
};
pub use validate::{InvalidSnapshot, MAX_ENVELOPE_BYTES};
