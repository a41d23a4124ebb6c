//! `annals agents mcp`.

use annals_agents::McpStatus;
use annals_app::library;
use serde_json::json;

use crate::{
    context::Cli,
    error::{Error, Result},
    term::{
        style::{ID, PLAIN, WARN},
        tell,
    },
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Start or reach each server, and show its tools or why it fails
    List,
    /// Sign in to a remote server in the browser
    Login {
        /// Its name in mcp.json
        server: String,
        /// Only print the address to open
        #[arg(long)]
        no_open: bool,
    },
    /// Delete the stored tokens of a remote server
    Logout {
        /// Its name in mcp.json
        server: String,
    },
}

pub async fn run(cli: &Cli, command: Option<Command>) -> Result {
    // Even a check starts programs outside the sandbox.
    super::refuse_agents("use MCP servers this way")?;
    let setup = library::mcp_setup(&cli.home, super::real_folder(".".as_ref())?)?;
    match command.unwrap_or(Command::List) {
        Command::List => list(cli, &setup.check().await?),
        Command::Login { server, no_open } => {
            let show = |address: &str| {
                tell(format_args!("Sign in with a browser on this machine:\n{address}"));
                _ = (!no_open).then(|| open::that_detached(address));
            };
            setup.login(&server, show).await?;
            cli.say(&json!({"signed_in": true}), format!("Signed in to {server}."))
        }
        Command::Logout { server } => {
            let verb =
                if setup.logout(&server).await? { "Signed out of" } else { "Not signed in to" };
            cli.say(&json!({"signed_in": false}), format!("{verb} {server}."))
        }
    }
}

fn list(cli: &Cli, servers: &[McpStatus]) -> Result {
    let mut out = cli.output();
    if cli.options.json {
        out.json(&servers)?;
    } else {
        if servers.is_empty() {
            let file = cli.home.paths.home().join("mcp.json");
            tell(format_args!("There are no MCP servers. List them in {}.", file.display()));
        }
        for McpStatus { name, tools, error } in servers {
            out.put(ID, name)?.put(PLAIN, ": ")?;
            match error {
                Some(error) => error.lines().try_for_each(|line| out.line(WARN, line))?,
                None if tools.is_empty() => out.line(PLAIN, "it has no tools")?,
                None => out.line(PLAIN, tools.join(", "))?,
            }
        }
        out.finish()?;
    }
    if servers.iter().any(|it| it.error.is_some()) { Err(Error::AlreadyReported) } else { Ok(()) }
}
