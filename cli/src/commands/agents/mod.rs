//! `annals run`, `annals agents` and `annals keys`.

mod keyboard;
mod keys;
mod list;
mod run;
mod steer;
mod view;

use std::{env, ffi::OsString, path::PathBuf, time::Duration};

use annals_agents::{Abandoned, Host, RUN_VARIABLE, Runs};
use annals_eventstore::Store;
use clap::Subcommand;

use crate::{
    app::{App, environment, variable},
    args::{OutputOptions, SESSION_HELP},
    error::{Error, Result},
    term::style::PLAIN,
};

const RECOVER_EVERY: Duration = Duration::from_secs(30);

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Start an agent on a task, and record it as it works
    Run(run::Arguments),
    /// List the agents that can be started, and steer those that are running
    Agents {
        #[command(subcommand)]
        command: Option<AgentsCommand>,
    },
    /// Manage the API keys that agents are started with
    Keys {
        #[command(subcommand)]
        command: Option<keys::Command>,
    },
}

#[derive(Debug, Subcommand)]
pub enum AgentsCommand {
    /// Show which agents are installed, and how to install or remove each
    List,
    /// Show or answer the question that a running session is waiting on
    Answer(steer::Answering),
    /// Stop a running session
    Cancel {
        #[arg(help = SESSION_HELP)]
        session: String,
    },
    /// Show this project's stored rules, and bring those that came with it into force
    Trust(steer::Trusting),
    #[command(hide = true)]
    Guard { socket: PathBuf, folder: PathBuf, program: PathBuf, arguments: Vec<OsString> },
    #[command(hide = true)]
    Hook { socket: PathBuf },
}

pub async fn run(output: OutputOptions, command: Command) -> Result {
    let command = match command {
        Command::Run(arguments) => return run::run(&App::new(output)?, arguments).await,
        Command::Keys { command } => return keys::run(&App::new(output)?, command).await,
        Command::Agents { command } => command.unwrap_or(AgentsCommand::List),
    };
    let failed = |cause| Error::Failed(format!("the run's supervisor cannot be reached: {cause}"));
    match command {
        AgentsCommand::List => list::run(&App::new(output)?).await,
        AgentsCommand::Answer(given) => steer::answer(&App::new(output)?, given).await,
        AgentsCommand::Cancel { session } => steer::cancel(&App::new(output)?, &session).await,
        AgentsCommand::Trust(given) => steer::trust(&App::new(output)?, &given).await,
        AgentsCommand::Guard { socket, folder, program, arguments } => {
            match annals_agents::guard(&socket, &folder, &program, &arguments)
                .await
                .map_err(failed)?
            {
                Abandoned(true) => record_abandonment(&App::new(output)?).await,
                Abandoned(false) => Ok(()),
            }
        }
        AgentsCommand::Hook { socket } => {
            let mut out = crate::term::Output::new(output);
            out.line(PLAIN, annals_agents::hook(&socket).map_err(failed)?)?;
            Ok(out.finish()?)
        }
    }
}

/// For the runs that the pages start. It also closes those that a power cut left open.
pub fn supervisor(app: &App, store: &Store) -> Result<Runs> {
    let runs = runs(app, store)?;
    let recovering = runs.clone();
    tokio::spawn(async move {
        loop {
            if let Err(error) = recovering.recover().await {
                tracing::info!(%error, "interrupted runs could not be looked for");
            }
            tokio::time::sleep(RECOVER_EVERY).await;
        }
    });
    Ok(runs)
}

fn runs(app: &App, store: &Store) -> Result<Runs> {
    let program = env::current_exe()
        .map_err(|cause| Error::Failed(format!("cannot find Annals' own program: {cause}")))?;
    let (store, paths, environment) = (store.clone(), app.paths.clone(), environment());
    Ok(Runs::new(Host { store, device: app.device()?, paths, environment, program }))
}

/// The dead supervisor's lock goes a moment after it does.
async fn record_abandonment(app: &App) -> Result {
    // A database that was stopped on purpose, as at shutdown, stays stopped.
    if app.database_url.is_none() && !app.cluster().status()?.running {
        return Ok(());
    }
    let database = app.open().await?;
    let runs = runs(app, &database.store)?;
    for _ in 0..10 {
        if runs.recover().await? > 0 {
            break;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok(())
}

/// Keeps an agent from plainly granting itself what it was refused.
fn refuse_agents(what: &str) -> Result {
    match variable(RUN_VARIABLE) {
        Some(_) => {
            Err(Error::Failed(format!("an agent may not {what}. Do it in a terminal of your own")))
        }
        None => Ok(()),
    }
}
