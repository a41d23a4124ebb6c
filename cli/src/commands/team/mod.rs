//! The team server, and a machine's dealings with one.

mod account;
mod login;
mod members;
mod requests;
mod server;
mod share;
mod shared;
mod sync;

use annals_app::{App, sharing};
use annals_sync::{client::Client, wire::TeamQuery};
use clap::{Args, Subcommand};
use serde::Serialize;

use crate::{
    args,
    context::Cli,
    error::{Error, Result},
    term::{Table, tell},
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run or administer a team server
    Server(server::Arguments),
    /// Sign this machine in to a team server
    Login(login::Arguments),
    /// Sign this machine out. Its history and its settings stay
    Logout,
    /// Sync with the team server now, or turn the sync of your whole history on or off
    Sync {
        #[command(subcommand)]
        command: Option<sync::Command>,
    },
    /// Show or choose what you share with an organisation
    Share(share::Arguments),
    /// List, search and add up what teammates share
    Shared(shared::Arguments),
    /// List requests for replays, make one, or answer one
    Requests(requests::Arguments),
    /// List your signed-in devices, add one or revoke one
    Devices {
        #[command(subcommand)]
        command: Option<account::Command>,
    },
    /// List and manage an organisation's members and invites
    Members(members::Arguments),
}

pub async fn run(cli: &Cli, command: Command) -> Result {
    match command {
        Command::Server(given) => Box::pin(server::run(cli, given)).await,
        Command::Login(given) => Box::pin(login::run(cli, given)).await,
        Command::Logout => Box::pin(login::logout(cli)).await,
        Command::Sync { command } => Box::pin(sync::run(cli, command)).await,
        Command::Share(given) => Box::pin(share::run(cli, given)).await,
        Command::Shared(given) => Box::pin(shared::run(cli, given)).await,
        Command::Requests(given) => Box::pin(requests::run(cli, given)).await,
        Command::Devices { command } => Box::pin(account::run(cli, command)).await,
        Command::Members(given) => Box::pin(members::run(cli, given)).await,
    }
}

/// Whether this process is a server, whose log is for programs to read.
pub fn logs_as_json(arguments: &args::Arguments) -> bool {
    matches!(&arguments.command, Some(args::Command::Team(Command::Server(server))) if server.serves())
}

#[derive(Debug, Args)]
pub struct OrganisationOption {
    /// Which organisation, if you belong to several
    #[arg(long, short, global = true, value_name = "NAME")]
    organisation: Option<String>,
}

impl OrganisationOption {
    fn name(&self) -> Option<&str> {
        self.organisation.as_deref()
    }

    fn query(&self) -> TeamQuery {
        TeamQuery { organisation: self.organisation.clone(), ..TeamQuery::default() }
    }
}

/// Runs `work` on this machine's store, with any new history in it.
async fn with_client(cli: &Cli, work: impl AsyncFnOnce(&App, Client) -> Result) -> Result {
    annals_sync::client::account(&cli.home.paths)?;
    let app = &cli.open().await?;
    let worked = work(app, sharing::client(app).await?).await;
    sharing::finish_received_erasures(app).await;
    worked
}

/// Prints `items` as JSON or in `table`, or says that there are `none`.
fn list<T: Serialize>(cli: &Cli, items: &[T], table: &Table, none: &str) -> Result {
    if cli.options.json {
        return Ok(cli.output().json(&items)?);
    }
    if items.is_empty() {
        tell(none);
        return Ok(());
    }
    Ok(table.print(cli.output())?)
}

/// The one of `all` that `given` names: by one of its `names`, or the start of the first, its id.
/// `lister` is the command that lists them.
fn pick<T>(
    all: Vec<T>,
    given: &str,
    (what, lister): (&str, &str),
    names: impl Fn(&T) -> Vec<String>,
) -> Result<T> {
    let wanted = given.trim().to_lowercase();
    let mut found = all.into_iter().filter(|it| {
        let names = names(it);
        names.iter().any(|name| name.to_lowercase() == wanted)
            || wanted.len() >= 4 && names[0].starts_with(&wanted)
    });
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => Err(Error::Failed(format!(
            "there is no {what} `{given}`. `annals {lister}` lists them"
        ))),
        _ => Err(Error::Failed(format!("more than one {what} is called `{given}`. Give its id"))),
    }
}

fn short(id: impl ToString) -> String {
    format!("{:.8}", id.to_string())
}

/// A span such as `12h` or `7d`.
fn hours(text: &str) -> Result<i32, &'static str> {
    let seconds = annals_domain::duration::parse(text).map_or(0, |span| span.as_secs());
    let hours = i32::try_from(seconds / 3600).ok();
    hours
        .filter(|hours| *hours > 0 && seconds.is_multiple_of(3600))
        .ok_or("give hours, days or weeks, such as 12h, 7d or 2w")
}
