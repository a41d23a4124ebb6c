//! `annals diagnostics`.

mod health;
mod report;

mod snapshots;

use annals_app::{App, Filters, diagnostics};
use clap::{Args, Subcommand};

use crate::{
    context::Cli,
    error::{Error, Result},
};

#[derive(Debug, Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// At most this many rows in each table, and findings of each kind; 0 for all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10)]
    limit: usize,
    #[command(flatten)]
    filters: Filters,
}

impl Arguments {
    pub fn is_report(&self) -> bool {
        self.command.is_none()
    }
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Report on Annals itself: operations, lag, size, processor, memory and processes
    Health,
    /// Print exactly what would be sent to a collector. Nothing is sent
    Show,
    /// Make a snapshot, and send it and any that wait to the collector now
    Send,
}

pub async fn run(
    cli: &Cli,
    app: &App,
    Arguments { command, limit, filters }: &Arguments,
) -> Result {
    match command {
        None => report::run(cli, app, filters, *limit).await,
        Some(Command::Health) => health::run(cli, app).await,
        Some(Command::Show | Command::Send) if cli.home.is_demo() => {
            Err(Error::Usage("no snapshot is made of sample sessions. Leave out `demo`".into()))
        }
        Some(Command::Show) => snapshots::show(cli, diagnostics::outbox(app).await?).await,
        Some(Command::Send) => snapshots::send(cli, diagnostics::outbox(app).await?).await,
    }
}
