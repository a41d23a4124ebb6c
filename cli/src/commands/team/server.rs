//! `annals server`.

use std::{net::SocketAddr, num::NonZeroU32, path::PathBuf, time::Duration};

use annals_api::team::{self, Limits, Options, Tls};
use annals_app::{Home, database, format::counted, variable};
use annals_cluster::Lease;
use annals_sync::{
    client::origin_of,
    server::{Mailer, TeamServer},
};
use clap::{Args, Subcommand};
use serde_json::json;
use tokio::net::TcpListener;

use crate::{
    args::DbCommand,
    context::Cli,
    error::{Error, Result},
    stops::StopSignals,
    term::confirm,
};

const REVIVE_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug, Args)]
#[command(
    after_help = "ANNALS_DATABASE_URL names a PostgreSQL to use in place of a private one, and ANNALS_METRICS_TOKEN opens /metrics to others than this machine."
)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The address to listen on
    #[arg(
        long,
        global = true,
        env = "ANNALS_SERVER_LISTEN",
        value_name = "IP:PORT",
        default_value = "127.0.0.1:4748"
    )]
    listen: SocketAddr,
    /// The address at which people reach it, such as https://annals.example.com
    #[arg(long, global = true, env = "ANNALS_SERVER_URL")]
    url: Option<String>,
    /// The name of the first organisation
    #[arg(long, env = "ANNALS_SERVER_ORGANISATION", value_name = "NAME", default_value = "Team")]
    organisation: String,
    /// Speak TLS with this certificate chain, in PEM
    #[arg(long, env = "ANNALS_SERVER_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The key of that certificate, in PEM
    #[arg(long, env = "ANNALS_SERVER_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// A proxy in front speaks TLS, and names each client in X-Forwarded-For
    #[arg(long, env = "ANNALS_SERVER_BEHIND_PROXY", value_parser = clap::builder::BoolishValueParser::new())]
    behind_proxy: bool,
    /// Mail links through this server: smtps://USER:PASSWORD@HOST
    #[arg(
        long,
        env = "ANNALS_SERVER_SMTP_URL",
        value_name = "URL",
        hide_env_values = true,
        requires = "mail_from"
    )]
    smtp_url: Option<String>,
    /// The sender of that mail
    #[arg(long, env = "ANNALS_SERVER_MAIL_FROM", value_name = "ADDRESS")]
    mail_from: Option<String>,
    /// Serve through this PostgreSQL role, in place of one that the server makes
    #[arg(
        long,
        global = true,
        env = "ANNALS_SERVER_SERVING_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    serving_url: Option<String>,
    /// Requests a minute from one person
    #[arg(long, env = "ANNALS_SERVER_RATE_LIMIT", value_name = "N", default_value = "6000")]
    rate_limit: NonZeroU32,
    /// Requests a minute to sign in, from one address
    #[arg(long, env = "ANNALS_SERVER_SIGN_IN_LIMIT", value_name = "N", default_value = "60")]
    sign_in_limit: NonZeroU32,
}

#[derive(Debug, Subcommand)]
enum Command {
    #[command(flatten)]
    Admin(Admin),
    /// Manage the server's PostgreSQL
    #[command(subcommand)]
    Db(DbCommand),
}

#[derive(Debug, Subcommand)]
enum Admin {
    /// Create an organisation if it is new, and print a link that makes someone its owner
    Organisation {
        /// Its name
        name: String,
    },
    /// Print a sign-in link for someone who has lost all their devices
    Link {
        /// Their address
        email: String,
        /// Also make them a member of this organisation again
        #[arg(long, value_name = "NAME")]
        organisation: Option<String>,
    },
    /// Erase someone's synced history from the server
    Erase {
        /// Their address
        email: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Check every log, also against the seals of people's machines
    Verify,
}

impl Arguments {
    pub fn serves(&self) -> bool {
        self.command.is_none()
    }

    fn url(&self, address: SocketAddr) -> Result<String> {
        let scheme = if self.tls_cert.is_some() { "https" } else { "http" };
        match &self.url {
            Some(url) => origin_of(url).map_err(|error| Error::Usage(format!("--url: {error}"))),
            None if address.ip().is_loopback() && !self.behind_proxy => {
                Ok(format!("{scheme}://{address}"))
            }
            None => {
                Err(Error::Usage("say with --url at which address people reach the server".into()))
            }
        }
    }

    async fn open(&self, cli: &Cli, url: String) -> Result<(TeamServer, Option<Lease>)> {
        let mailer = self.smtp_url.as_ref().zip(self.mail_from.as_ref());
        let mailer = mailer
            .map(|(url, from)| Mailer::new(url, from))
            .transpose()
            .map_err(|error| Error::Usage(error.to_string()))?;
        Ok(database::open_team_server(&cli.home, url, self.serving_url.as_deref(), mailer).await?)
    }
}

pub async fn run(cli: &Cli, mut given: Arguments) -> Result {
    let cli = Cli { home: cli.home.server(), ..cli.clone() };
    let command = match given.command.take() {
        None => return serve(&cli, &given).await,
        Some(Command::Db(command)) => return super::super::db::run(&cli, command).await,
        Some(Command::Admin(command)) => command,
    };
    let (mut hub, _lease) = given.open(&cli, String::new()).await?;
    hub.url = match (&given.url, hub.last_url().await?) {
        (None, Some(last)) => last,
        _ => given.url(given.listen)?,
    };
    match command {
        Admin::Organisation { name } => {
            let link = hub.owner_link(&name).await?;
            cli.say(&json!({ "link": link }), &link)
        }
        Admin::Link { email, organisation } => {
            let link = hub.sign_in_link(&email, organisation.as_deref()).await?;
            cli.say(&json!({ "link": link }), &link)
        }
        Admin::Erase { email, yes } => {
            confirm(
                yes,
                &format!("Erase the history of {email} from this server?"),
                "nothing was erased",
            )?;
            hub.erase(&email).await?;
            cli.say(
                &json!({ "erased": true }),
                "Erased. `annals server db reclaim` also takes it out of PostgreSQL's files.",
            )
        }
        Admin::Verify => {
            let (logs, findings) = hub.verify().await?;
            let lines = findings.iter().map(|it| format!("{}: {}\n", it.whose, it.reason));
            let text = format!(
                "{}{} checked, {}.",
                String::from_iter(lines),
                counted(logs, "log"),
                counted(findings.len(), "fault")
            );
            cli.say(&json!({ "ok": findings.is_empty(), "logs": logs, "faults": findings }), text)?;
            if findings.is_empty() { Ok(()) } else { Err(Error::AlreadyReported) }
        }
    }
}

async fn serve(cli: &Cli, given: &Arguments) -> Result {
    if !given.listen.ip().is_loopback() && given.tls_cert.is_none() && !given.behind_proxy {
        return Err(Error::Usage(format!(
            "{} can be reached from other machines, so it needs TLS. Give --tls-cert and --tls-key, or --behind-proxy",
            given.listen
        )));
    }
    let tls = given.tls_cert.as_ref().zip(given.tls_key.as_ref());
    let tls = tls
        .map(|(certificate, key)| Tls::load(certificate, key))
        .transpose()
        .map_err(Error::Failed)?;
    let failed = |error| {
        Error::Failed(format!("cannot serve on {}: {error}. Try another --listen", given.listen))
    };
    let listener = TcpListener::bind(given.listen).await.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    let mut stops = StopSignals::listen()?;
    let (hub, lease) = given.open(cli, given.url(address)?).await?;
    hub.note_url().await?;
    // A faulty price table must stop the server now, and not its first request.
    cli.home.prices()?;
    let options = Options {
        home: cli.home.clone().into(),
        pages: cli.pages,
        tls,
        is_behind_proxy: given.behind_proxy,
        metrics_token: variable("ANNALS_METRICS_TOKEN"),
        limits: Limits { requests: given.rate_limit, sign_ins: given.sign_in_limit },
    };

    let link = hub.first_link(&given.organisation).await?;
    let first = link.iter().map(|link| format!(
        "\nTo become its first owner, open this link or give it to `annals login`. It works once, for a day:\n{link}"
    ));
    let text = format!("The team server is at {}{}", hub.url, String::from_iter(first));
    cli.say(&json!({ "url": hub.url, "listen": address, "link": link }), text)?;
    tracing::info!(url = hub.url, %address, version = env!("CARGO_PKG_VERSION"), "serving");
    if lease.is_some() {
        revive_database(cli.home.clone());
    }
    team::serve(hub, options, listener, stops.next()).await.map_err(failed)
}

/// The private PostgreSQL does not restart itself after a crash.
fn revive_database(home: Home) {
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(REVIVE_EVERY);
            if let Err(error) = home.cluster().start() {
                tracing::error!(%error, "PostgreSQL cannot be started");
                std::thread::sleep(REVIVE_EVERY * 10);
            }
        }
    });
}
