//! `annals forget` and `annals redact`.

use std::io::{self, IsTerminal, Read};

use annals_app::{
    App,
    erasure::{BegunErasure, Erased, SecretToRedact, SessionToForget},
    format::{self, counted},
};
use clap::Args;

use crate::{
    args::SESSION_HELP,
    context::Cli,
    error::{Error, Result},
    stops::StopSignals,
    term::{
        style::{FAINT, PLAIN},
        tell,
    },
};

const MAX_INPUT_BYTES: u64 = 64 << 10;

#[derive(Debug, Args)]
pub struct Forget {
    #[arg(help = SESSION_HELP)]
    session: String,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

#[derive(Debug, Args)]
pub struct Redact {
    /// The id that `annals audit secrets` lists, or the secret itself. Left out, the secret is read
    /// from standard input, which keeps it out of your shell's history
    secret: Option<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub async fn forget(cli: &Cli, app: &App, Forget { session, yes }: &Forget) -> Result {
    let target = SessionToForget::find(app, session).await?;
    let SessionToForget { session, sub_agents, forks } = &target;
    let name = format::short_id(session.id);
    let with = match sub_agents {
        0 => String::new(),
        sub_agents => format!(" and its {}", counted(sub_agents, "sub-agent")),
    };
    if !yes {
        let title = format::title(session);
        tell(format_args!("This erases everything written in session {name}{with}: {title}"));
        for fork in forks {
            let (name, title) = (format::short_id(fork.id), format::title(fork));
            tell(format_args!("  and what session {name} inherited from it: {title}"));
        }
        confirm()?;
    }
    let erased = finish(target.begin(app).await?).await?;
    let mut said = match erased.events {
        0 => format!("Session {name} was already forgotten."),
        events => format!("Forgot session {name}{with}: {} erased.", counted(events, "event")),
    };
    for fork in &erased.forks {
        said += &format!("\nSession {} lost what it had inherited.", format::short_id(*fork));
    }
    report(cli, &said, &erased)
}

pub async fn redact(cli: &Cli, app: &App, Redact { secret, yes }: &Redact) -> Result {
    let (given, may_be_id) = match secret.as_deref() {
        None | Some("-") => (read_secret()?, false),
        Some(given) => (given.into(), true),
    };
    let target = SecretToRedact::find(app, &given, may_be_id).await?;
    if !yes {
        let found = target.occurrences(app).await?;
        tell(format_args!("{found} This erases it there, and keeps it from being stored again."));
        confirm()?;
    }
    let erased = finish(target.begin(app).await?).await?;
    let said = match erased.events {
        0 => "No event holds it, and it will be kept out from now on.".into(),
        events => {
            let sessions = counted(erased.sessions.len(), "session");
            format!("Erased it from {} of {sessions}.", counted(events, "event"))
        }
    };
    report(cli, &said, &erased)
}

fn read_secret() -> Result<String> {
    let (stdin, mut secret) = (io::stdin(), String::new());
    let read = if stdin.is_terminal() {
        tell("The secret:");
        stdin.read_line(&mut secret)
    } else {
        stdin.take(MAX_INPUT_BYTES).read_to_string(&mut secret)
    };
    read.map_err(|cause| {
        Error::Usage(format!("cannot read the secret: {cause}. Give it as text"))
    })?;
    Ok(secret)
}

fn confirm() -> Result {
    crate::term::confirm(false, "It cannot be undone. Go ahead?", "nothing was erased")
}

async fn finish(begun: BegunErasure) -> Result<Erased> {
    const LATER: &str = "The next annals command finishes the erasure";
    let mut stops = StopSignals::listen()?;
    tokio::select! {
        erased = begun.finish() => erased.map_err(|error| Error::Failed(format!("{error}. {LATER}"))),
        () = stops.next() => Err(Error::Failed(format!("interrupted. {LATER}"))),
    }
}

fn report(cli: &Cli, said: &str, erased: &Erased) -> Result {
    let mut out = cli.output();
    if cli.options.json {
        out.json(erased)?;
    } else {
        out.line(PLAIN, said)?;
        if !erased.vendor_files.is_empty() {
            out.line(PLAIN, "The agents' own files still hold it. Annals leaves them to you:")?;
            erased.vendor_files.iter().try_for_each(|path| out.line(PLAIN, format!("  {path}")))?;
        }
        out.line(FAINT, "Backups and exports made earlier are not changed.")?;
        out.finish()?;
    }
    erased.notices().for_each(tell);
    if erased.reclaimed { Ok(()) } else { Err(Error::AlreadyReported) }
}
