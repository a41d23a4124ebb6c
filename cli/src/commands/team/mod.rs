//! The team server, sync and sharing.

use annals_eventstore::Store;
use clap::Subcommand;

use crate::{app::App, args::OutputOptions, error::Result};

#[derive(Debug, Subcommand)]
pub enum Command {}

pub async fn run(_output: OutputOptions, command: Command) -> Result {
    match command {}
}

/// Syncs for as long as Annals serves.
pub async fn in_background(_app: App, _store: Store, _monitor: annals_diagnostics::Monitor) {}

pub fn logs_as_json(_arguments: &crate::args::Arguments) -> bool {
    false
}
