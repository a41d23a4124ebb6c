//! `annals service …`. Only starting needs valid settings.

use annals_app::{
    Home, Reporter,
    service::{self, Secret, Status, supervisor, tokens},
};
use annals_config::Paths;
use clap::Subcommand;
use serde_json::json;

use crate::{
    args::OutputOptions,
    context::{Cli, REPORTER},
    error::Result,
    stops::StopSignals,
    term::{Output, tell, warn},
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Start it, unless it runs
    Start {
        /// The port on 127.0.0.1 from now on; 0 picks a free one
        #[arg(long, value_name = "N")]
        port: Option<u16>,
    },
    /// Stop it, with the runs that were started from its pages or schedules
    Stop,
    /// Stop it and start it again, as after changing prices
    Restart,
    /// Say whether it runs, and at which address
    Status,
    /// Sign every browser out, and end the token in the printed address
    SignOut,
    /// Manage read-only API tokens, for dashboards
    #[command(subcommand)]
    Token(TokenCommand),
    /// Run it without detaching, for a service manager
    Run,
    /// Be the server of `annals service run`, which starts this itself
    #[command(hide = true)]
    Serve,
}

#[derive(Debug, Subcommand)]
pub enum TokenCommand {
    /// Make a token, and print it once
    Create {
        /// What it is for, such as grafana
        name: String,
    },
    /// List the tokens' names
    List,
    /// End a token at once
    Revoke {
        /// Its name
        name: String,
    },
}

pub async fn run(
    options: OutputOptions,
    cli: impl FnOnce() -> Result<Cli>,
    command: Command,
) -> Result {
    let paths = &Paths::from_env()?;
    let (json, text) = match command {
        Command::Start { port } => {
            cli()?.home.download_postgres();
            let was_running = service::address(paths).is_some();
            if let Some(port) = port.filter(|port| *port != 0 || !was_running) {
                service::remember_port(paths, port)?;
            }
            let status = service::start(paths).await?;
            if was_running {
                tell("Annals was already running.");
            }
            status.warning.iter().for_each(warn);
            let actual = service::endpoint(paths).map(|it| it.port);
            if let Some(port) = service::preferred_port(paths).filter(|it| Some(*it) != actual) {
                warn(format_args!("port {port} is not used until a start at which it is free"));
            }
            (json!(status), describe(&status))
        }
        Command::Stop => {
            let stopped = service::stop(paths).await?;
            let status = service::status(paths);
            let text = match (stopped, status.starts_at_login) {
                (false, _) => "Annals was not running.",
                (true, false) => "Stopped Annals.",
                (true, true) => "Stopped Annals. It starts again at your next login.",
            };
            (json!(status), text.into())
        }
        Command::Restart => {
            // Faulty settings must not take a running service down.
            cli()?;
            service::stop(paths).await?;
            let status = service::start(paths).await?;
            (json!(status), describe(&status))
        }
        Command::Status => {
            let status = service::status(paths);
            (json!(status), describe(&status))
        }
        Command::SignOut => {
            Secret::replace(paths)?;
            let text = "Signed every browser out. `annals` signs one in again.";
            (json!({ "signed_out": true }), text.into())
        }
        Command::Token(command) => token(paths, command)?,
        Command::Run => {
            let mut stops = StopSignals::listen()?;
            return Ok(supervisor::run(paths, stops.next()).await?);
        }
        Command::Serve => {
            let reporter = Reporter { notice: |text| tell(service::log_line(text)), ..REPORTER };
            let home = Home::load(None, reporter)?;
            return super::serve::run_for_service(&Cli { home, ..cli()? }).await;
        }
    };
    Ok(Output::new(options).say(&json, &text)?)
}

fn token(paths: &Paths, command: TokenCommand) -> Result<(serde_json::Value, String)> {
    Ok(match command {
        TokenCommand::Create { name } => {
            let token = tokens::create(paths, &name)?;
            tell("This token is not shown again. Send it as `Authorization: Bearer TOKEN`.");
            (json!({ "name": name.trim(), "token": token }), token)
        }
        TokenCommand::List => {
            let all = tokens::list(paths)?;
            let rows = all.iter().map(|it| format!("{}  {}", it.created_at.date_naive(), it.name));
            let text = match all.is_empty() {
                true => "There are no tokens. `annals service token create NAME` makes one.".into(),
                false => Vec::from_iter(rows).join("\n"),
            };
            (json!(all), text)
        }
        TokenCommand::Revoke { name } => {
            tokens::revoke(paths, &name)?;
            (json!({ "revoked": name }), format!("Revoked the token `{name}`."))
        }
    })
}

fn describe(status: &Status) -> String {
    let state = match (status.running, status.in_foreground, status.supervisor_pid) {
        (true, false, _) => "running".into(),
        (true, true, None) => "running in a terminal, until that `annals serve` ends".into(),
        (true, true, Some(_)) => "running in a terminal; the service takes over after that".into(),
        (false, _, None) if status.pid.is_none() => {
            "stopped; `annals service start` starts it".into()
        }
        (false, ..) => match &status.problem {
            Some(problem) => format!("failing to start, and trying again: {problem}"),
            None => "starting".to_owned(),
        },
    };
    let address = status.url.as_ref().map(|url| format!("\nAddress   {url} (`annals` opens it)"));
    let at_login = match status.starts_at_login {
        true => "starts",
        false => "does not start; `annals setup --service` changes that",
    };
    format!(
        "State     {state}{}\nAt login  {at_login}\nLog       {}",
        address.unwrap_or_default(),
        status.log
    )
}
