//! `annals resume`.

use std::{os::unix::process::CommandExt, process::Command};

use annals_app::{continuing, format};
use clap::Args;

use crate::{
    args::SESSION_HELP,
    context::Cli,
    error::{Error, Result},
    term::tell,
};

#[derive(Debug, Args)]
pub struct Arguments {
    #[arg(help = SESSION_HELP)]
    session: String,
    /// Print the command instead of running it
    #[arg(long)]
    print: bool,
}

pub async fn run(cli: &Cli, given: &Arguments) -> Result {
    // The database is let go before the agent starts.
    let resumption = continuing::prepare(&cli.open().await?, &given.session).await?;
    if !resumption.restored.is_empty() {
        tell(format_args!(
            "Wrote back {} that the agent had deleted.",
            format::counted(resumption.restored.len(), "file")
        ));
    }
    if given.print || cli.options.json {
        return cli.say(&resumption, resumption.shell_line());
    }
    let mut words = resumption.command.split(' ');
    let program = words.next().unwrap_or_default();
    let own = std::env::current_exe().ok().filter(|_| program == "annals");
    let mut agent = Command::new(own.unwrap_or(program.into()));
    if let Some(folder) = &resumption.folder {
        agent.current_dir(folder).env("PWD", folder);
    }
    let cause = agent.args(words).exec();
    Err(Error::Failed(format!(
        "cannot start `{program}`: {cause}. Install it, and run `{}`",
        resumption.shell_line()
    )))
}
