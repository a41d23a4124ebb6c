//! `annals prices`.

use annals_app::{format, prices};

use crate::{context::Cli, error::Result};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Download the current list prices from the genai-prices project
    Update {
        /// Take its data.json from this address or file instead
        #[arg(long, value_name = "URL_OR_FILE")]
        from: Option<String>,
    },
}

pub async fn run(cli: &Cli, Command::Update { from }: Command) -> Result {
    let updated = prices::update(&cli.home, from.as_deref()).await?;
    let models = format::counted(updated.models, "model");
    cli.say(&updated, format!("Updated the prices of {models}. If Annals is serving, restart it."))
}
