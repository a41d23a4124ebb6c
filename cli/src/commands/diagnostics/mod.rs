//! `annals diagnostics`.

mod health;
mod report;

mod snapshots;

use annals_diagnostics::{Monitor, Outbox};
use annals_eventstore::Store;
use clap::{Args, Subcommand};

use super::import;
use crate::{
    app::App,
    args::Filters,
    error::{Error, Result},
    term::{tell, warn},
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
    app: &App,
    store: &Store,
    Arguments { command, limit, filters }: &Arguments,
) -> Result {
    // Catching up first would hide the lag that health is to show.
    if !matches!(command, Some(Command::Health)) {
        import::before_report(app, store).await?;
    }
    match command {
        None => report::run(app, store, filters, *limit).await,
        Some(Command::Health) => health::run(app, store).await,
        Some(Command::Show | Command::Send) if app.is_demo => {
            Err(Error::Usage("no snapshot is made of sample sessions. Leave out `demo`".into()))
        }
        Some(Command::Show) => snapshots::show(app, Outbox::new(&app.paths, store)).await,
        Some(Command::Send) => snapshots::send(app, Outbox::new(&app.paths, store)).await,
    }
}

/// Watches this process while it serves.
pub fn monitor(app: &App) -> Monitor {
    Monitor::start(&app.paths, |news| tell(news))
}

/// Sends snapshots on schedule, for ever, if the person has named a collector.
pub async fn keep_sending(app: &App, store: &Store, monitor: Monitor) {
    if !app.is_demo {
        Outbox::new(&app.paths, store).keep_sending(monitor, |problem| warn(problem)).await;
    }
}

/// Keeps what this command has counted. Nothing that it did depends on that.
pub fn save_counts(app: &App) {
    if let Err(error) = annals_diagnostics::save_counts(&app.paths) {
        tracing::warn!(%error, "cannot keep the counts of operations");
    }
}

impl From<annals_diagnostics::Error> for Error {
    fn from(error: annals_diagnostics::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
