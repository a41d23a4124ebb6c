//! Launching agents.

use annals_eventstore::Store;
use clap::Subcommand;

use crate::{app::App, args::OutputOptions, error::Result};

#[derive(Debug, Subcommand)]
pub enum Command {}

pub async fn run(_output: OutputOptions, command: Command) -> Result {
    match command {}
}

/// For the runs that the pages start.
pub fn supervisor(_app: &App, _store: &Store) -> Result<annals_agents::Runs> {
    Ok(annals_agents::Runs)
}
