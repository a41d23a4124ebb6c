//! `annals cat`, `diff` and `blame`.

use annals_eventstore::Store;

use crate::{app::App, error::Result};

#[derive(Debug, clap::Subcommand)]
pub enum Command {}

pub async fn run(_app: &App, _store: &Store, _given: &Command) -> Result {
    Ok(())
}
