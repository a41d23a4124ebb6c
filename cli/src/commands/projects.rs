//! `annals projects`.

use annals_eventstore::Store;

use crate::{app::App, error::Result};

#[derive(Debug, clap::Args)]
pub struct Arguments {}

pub async fn run(_app: &App, _store: &Store, _given: &Arguments) -> Result {
    Ok(())
}
