//! The commands that start agents, and that manage what they are started with.

mod asking;
mod choosing;
mod definitions;
mod keyboard;
mod keys;
mod list;
mod memory;
mod org;
mod presence;
mod run;
mod schedule;
mod skills;
mod steer;
mod teams;
mod transcript;
mod verdict;
mod view;

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use annals_agents::{Host, RUN_VARIABLE, RunRegistry, SupervisorDied};
use annals_eventstore::Store;
use clap::Subcommand;

use self::verdict::verdict;
use crate::{
    app::{App, environment, variable},
    args::{OutputOptions, SESSION_HELP},
    error::{Error, Result},
    term::style::PLAIN,
};

const RECOVER_EVERY: Duration = Duration::from_secs(30);
const RUN_DUE_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Start an agent on a task, and record it as it works
    Run(Box<run::Arguments>),
    /// List and define the agents that can be started, and steer those that are running
    Agents {
        #[command(subcommand)]
        command: Option<AgentsCommand>,
    },
    /// List, write and install the skills that agents load
    Skills(skills::Arguments),
    /// Manage the API keys that agents are started with
    Keys {
        #[command(subcommand)]
        command: Option<keys::Command>,
    },
    /// List the teams of agents, and see who in one can reach whom
    Teams {
        #[command(subcommand)]
        command: Option<teams::Command>,
    },
    /// Set up, inspect and resume orgs: agents that work together from run to run
    Org {
        #[command(subcommand)]
        command: Option<org::Command>,
    },
    /// Say whether you are there, which decides how long agents wait for you
    Presence(presence::Arguments),
    /// Run prompts at set times
    Schedule {
        #[command(subcommand)]
        command: Option<schedule::Command>,
    },
    /// Read and edit what agents remember of a project
    Memory(memory::Arguments),
}

#[derive(Debug, Subcommand)]
pub enum AgentsCommand {
    /// Show the defined agents, and which vendors' programs are installed
    List,
    #[command(flatten)]
    Definitions(definitions::Command),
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
        Command::Run(arguments) => return run::run(&App::new(output)?, *arguments).await,
        Command::Keys { command } => return keys::run(&App::new(output)?, command).await,
        Command::Skills(arguments) => return skills::run(&App::new(output)?, arguments).await,
        Command::Teams { command } => return teams::run(&App::new(output)?, command),
        Command::Org { command } => return org::run(&App::new(output)?, command).await,
        Command::Presence(given) => return presence::run(&App::new(output)?, given).await,
        Command::Schedule { command } => return schedule::run(&App::new(output)?, command).await,
        Command::Memory(given) => return memory::run(&App::new(output)?, given).await,
        Command::Agents { command } => command.unwrap_or(AgentsCommand::List),
    };
    let failed = |cause| Error::Failed(format!("the run's supervisor cannot be reached: {cause}"));
    match command {
        AgentsCommand::List => list::run(&App::new(output)?).await,
        AgentsCommand::Definitions(command) => definitions::run(&App::new(output)?, command),
        AgentsCommand::Answer(given) => steer::answer(&App::new(output)?, given).await,
        AgentsCommand::Cancel { session } => steer::cancel(&App::new(output)?, &session).await,
        AgentsCommand::Trust(given) => steer::trust(&App::new(output)?, &given).await,
        AgentsCommand::Guard { socket, folder, program, arguments } => {
            match annals_agents::run_guard(&socket, &folder, &program, &arguments)
                .await
                .map_err(failed)?
            {
                SupervisorDied(true) => record_abandonment(&App::new(output)?).await,
                SupervisorDied(false) => Ok(()),
            }
        }
        AgentsCommand::Hook { socket } => {
            let mut out = crate::term::Output::new(output);
            out.line(PLAIN, annals_agents::run_hook(&socket).map_err(failed)?)?;
            Ok(out.finish()?)
        }
    }
}

/// For the runs that the pages start. It also closes those that a power cut left open, takes up
/// those whose wait has a limit, and fires schedules.
pub fn supervisor(app: &App, store: &Store) -> Result<RunRegistry> {
    let runs = runs(app, store)?;
    if app.is_demo {
        return Ok(runs);
    }
    let (recovering, firing) = (runs.clone(), runs.clone());
    tokio::spawn(async move {
        loop {
            if let Err(error) = recovering.recover().await.and(recovering.revive().await) {
                tracing::info!(%error, "interrupted runs could not be looked for");
            }
            tokio::time::sleep(RECOVER_EVERY).await;
        }
    });
    tokio::spawn(async move {
        loop {
            if let Err(error) = firing.run_due().await {
                tracing::info!(%error, "schedules could not be looked at");
            }
            tokio::time::sleep(RUN_DUE_EVERY).await;
        }
    });
    Ok(runs)
}

fn runs(app: &App, store: &Store) -> Result<RunRegistry> {
    let program = env::current_exe()
        .map_err(|cause| Error::Failed(format!("cannot find Annals' own program: {cause}")))?;
    let (store, paths, environment) = (store.clone(), app.paths.clone(), environment());
    Ok(RunRegistry::new(Host { store, device: app.device()?, paths, environment, program }))
}

/// The dead supervisor's lock goes a moment after it does.
async fn record_abandonment(app: &App) -> Result {
    // A database that was stopped on purpose, as at shutdown, stays stopped.
    let Some(database) = app.open_if_running().await? else { return Ok(()) };
    let runs = runs(app, &database.store)?;
    for _ in 0..10 {
        if runs.recover().await? > 0 {
            break;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok(())
}

fn real_folder(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().ok().filter(|it| it.is_dir()).ok_or_else(|| {
        Error::Usage(format!("{} is not a folder. Give a project's", folder.display()))
    })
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
