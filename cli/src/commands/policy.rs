//! `annals policy`.

use crate::{app::App, error::Result};

#[derive(Debug, clap::Subcommand)]
pub enum Command {}

pub fn run(_app: &App, _command: &Command) -> Result {
    Ok(())
}
