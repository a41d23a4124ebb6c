//! The commands that start agents, and that manage what they are started with.

mod check;
mod definitions;
mod keyboard;
mod keys;
mod list;
mod mcp;
mod memory;
mod options;
mod org;
mod presence;
mod questions;
mod run;
mod schedule;
mod skills;
mod steer;
mod teams;
mod transcript;
mod view;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use annals_agents::{RUN_VARIABLE, SupervisorDied};
use annals_app::{runs, variable};
use clap::Subcommand;

use crate::{
    args::{OutputOptions, SESSION_HELP},
    context::Cli,
    error::{Error, Result},
    term::style::PLAIN,
};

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
    /// Show or answer the question that a session is waiting on
    Answer(steer::AnswerArguments),
    /// Stop a running session
    Cancel {
        #[arg(help = SESSION_HELP)]
        session: String,
    },
    /// Show this project's permission rules, and trust those that came with the repository
    Trust(steer::TrustArguments),
    /// Check the MCP servers in mcp.json, and sign in to those that need it
    Mcp {
        #[command(subcommand)]
        command: Option<mcp::Command>,
    },
    #[command(hide = true)]
    Guard { socket: PathBuf, folder: PathBuf, program: PathBuf, arguments: Vec<OsString> },
    #[command(hide = true)]
    Hook { socket: PathBuf },
}

/// `cli` loads the settings, which the guard and the hook must do without.
pub async fn run(output: OutputOptions, cli: impl Fn() -> Result<Cli>, command: Command) -> Result {
    let command = match command {
        Command::Run(arguments) => return Box::pin(run::run(&cli()?, *arguments)).await,
        Command::Keys { command } => return Box::pin(keys::run(&cli()?, command)).await,
        Command::Skills(arguments) => return Box::pin(skills::run(&cli()?, arguments)).await,
        Command::Teams { command } => return teams::run(&cli()?, command),
        Command::Org { command } => return Box::pin(org::run(&cli()?, command)).await,
        Command::Presence(given) => return Box::pin(presence::run(&cli()?, given)).await,
        Command::Schedule { command } => return Box::pin(schedule::run(&cli()?, command)).await,
        Command::Memory(given) => return Box::pin(memory::run(&cli()?, given)).await,
        Command::Agents { command } => command.unwrap_or(AgentsCommand::List),
    };
    let failed = |cause| Error::Failed(format!("the run's supervisor cannot be reached: {cause}"));
    match command {
        AgentsCommand::List => list::run(&cli()?).await,
        AgentsCommand::Definitions(command) => definitions::run(&cli()?, command),
        AgentsCommand::Answer(given) => steer::answer(&cli()?, given).await,
        AgentsCommand::Cancel { session } => steer::cancel(&cli()?, &session).await,
        AgentsCommand::Trust(given) => steer::trust(&cli()?, &given).await,
        AgentsCommand::Mcp { command } => Box::pin(mcp::run(&cli()?, command)).await,
        AgentsCommand::Guard { socket, folder, program, arguments } => {
            match annals_agents::run_guard(&socket, &folder, &program, &arguments)
                .await
                .map_err(failed)?
            {
                SupervisorDied(true) => Ok(runs::record_abandonment(&cli()?.home).await?),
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

fn real_folder(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().ok().filter(|it| it.is_dir()).ok_or_else(|| {
        Error::Usage(format!("{} is not a folder. Give a project's", folder.display()))
    })
}

/// Stops an agent from granting itself what it was refused by running Annals.
pub(super) fn refuse_agents(what: &str) -> Result {
    match variable(RUN_VARIABLE) {
        Some(_) => {
            Err(Error::Failed(format!("an agent may not {what}. Do it in a terminal of your own")))
        }
        None => Ok(()),
    }
}
