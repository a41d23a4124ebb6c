//! Diagnostics and settings.

use annals_eventstore::Store;
use clap::Subcommand;

use crate::{app::App, args::OutputOptions, error::Result};

#[derive(Debug, Subcommand)]
pub enum Command {}

pub async fn run(_output: OutputOptions, command: Command) -> Result {
    match command {}
}

/// Watches this process while it serves.
pub fn monitor(_app: &App, _store: &Store) -> Result<annals_diagnostics::Monitor> {
    Ok(annals_diagnostics::Monitor)
}
